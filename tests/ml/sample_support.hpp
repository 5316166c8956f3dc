#pragma once

#include <plait/ml/model.hpp>

#include "support/support.hpp"

namespace plait::test {

/// Rows on the host, for references, with their dense and sparse forms for the library.
struct HostRows {
  std::vector<double> values;
  Index features;

  Index rows() const { return static_cast<Index>(values.size()) / features; }
  const double* row(Index i) const { return values.data() + i * features; }
  HostRows part(Interval range) const { return {{row(range.begin), row(range.end)}, features}; }

  template <class T>
  Array<T, 2> dense() const {
    return upload(Exec(), "rows", std::vector<T>(values.begin(), values.end()), rows(), features);
  }

  template <class T>
  ml::Samples<T> sparse() const {
    io::SparseRows<T> kept;
    for (Index i = 0; i < rows(); ++i) {
      for (int f = 0; f < features; ++f) {
        if (row(i)[f] == 0) continue;
        kept.columns.push_back(f);
        kept.values.push_back(static_cast<T>(row(i)[f]));
      }
      kept.offsets.push_back(static_cast<Index>(kept.values.size()));
    }
    return ml::to_samples(Exec(), features, kept);
  }
};

/// Row i lies around the centre i % groups. A third of the entries are zero; all are exact in
/// float.
inline HostRows overlapping_groups(Index rows, Index features, Index groups, std::uint64_t seed) {
  const auto centres = uniform_values<float>(groups * features, seed, -0.5, 0.5);
  const auto noise = uniform_values<float>(rows * features, seed + 1);
  const auto kept = uniform_values<float>(rows * features, seed + 2, 0, 3);
  HostRows data{std::vector<double>(noise.size()), features};
  for (std::size_t i = 0; i < noise.size(); ++i) {
    data.values[i] = kept[i] < 1 ? 0 : centres[i % centres.size()] + noise[i];
  }
  return data;
}

/// Rows near a plane of `rank` dimensions, all exact in float.
inline HostRows near_a_plane(Index rows, Index features, Index rank, double offset = 0) {
  const auto factors = uniform_values<float>(rows * rank, 1);
  const auto loadings = uniform_values<float>(rank * features, 2);
  const auto noise = uniform_values<float>(rows * features, 3, -0.03, 0.03);
  HostRows data{{noise.begin(), noise.end()}, features};
  for (Index i = 0; i < rows * features; ++i) {
    for (Index r = 0; r < rank; ++r)
      data.values[i] += factors[i / features * rank + r] * loadings[r * features + i % features];
    data.values[i] = offset + std::round(64 * data.values[i]) / 64;
  }
  return data;
}

inline ml::Targets cyclic_targets(Index rows, Index classes) {
  io::Labels labels;
  for (Index i = 0; i < rows; ++i) labels.values.push_back(static_cast<double>(i % classes));
  return ml::encode_labels(Exec(), labels);
}

inline double squared_gap(const double* a, const double* b, Index features) {
  double sum = 0;
  for (Index f = 0; f < features; ++f) sum += (a[f] - b[f]) * (a[f] - b[f]);
  return sum;
}

}  // namespace plait::test
