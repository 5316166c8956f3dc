#pragma once

#include <plait/ml/building.hpp>

#include <functional>

#include "support/support.hpp"

namespace plait::test {

/// A matrix for plain loops in double.
struct Plain {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> entries = std::vector<double>(rows * columns);

  double& operator()(Index i, Index j = 0) { return entries[i * columns + j]; }
  double operator()(Index i, Index j = 0) const { return entries[i * columns + j]; }

  static Plain of(Index rows, Index columns, const std::function<double(Index, Index)>& entry) {
    Plain made{rows, columns};
    for (Index e = 0; e < rows * columns; ++e) made.entries[e] = entry(e / columns, e % columns);
    return made;
  }
  /// Entries that a float holds exactly.
  static Plain random(Index rows, Index columns, std::uint64_t seed, double low = -1,
                      double high = 1) {
    const auto values = uniform_values<float>(rows * columns, seed, low, high);
    return {rows, columns, {values.begin(), values.end()}};
  }

  Plain turned() const {
    return of(columns, rows, [&](Index i, Index j) { return (*this)(j, i); });
  }
  Plain operator*(const Plain& right) const {
    return of(rows, right.columns, [&](Index i, Index j) {
      double total = 0;
      for (Index k = 0; k < columns; ++k) total += (*this)(i, k) * right(k, j);
      return total;
    });
  }

  /// In one of the `layouts`: row-major, with gaps between the rows, or column-major.
  template <class T>
  ml::Matrix<T> matrix(int layout = 0) const {
    const Exec exec;
    ml::Matrix<T> packed(
        exec, upload(exec, "a", std::vector<T>(entries.begin(), entries.end()), rows, columns));
    if (layout == 0) return packed;
    ml::Matrix<T> result =
        layout == 1 ? ml::Matrix<T>(exec, rows, columns + 3).slice({0, rows}, {1, columns + 1})
                    : ml::Matrix<T>(exec, columns, rows).transposed();
    plait::copy(exec, result, packed);
    return result;
  }
  template <class T>
  ml::Vector<T> vector() const {
    return matrix<T>().flattened();
  }
};

inline constexpr int layouts = 3;

template <class T>
inline constexpr double tolerance_of = sizeof(T) == 4 ? 2e-5 : 1e-12;

}  // namespace plait::test
