#include "linear/row_space.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <numeric>

namespace plait::ml::linear {
namespace {

/// Past this, the products of all pairs of rows cost more than most fits.
constexpr Index most_reduced_rows = 2048;

/// The matrix itself, if it has that type.
template <class To, class From>
Matrix<To> converted(const Matrix<From>& x) {
  if constexpr (std::is_same_v<const To, const From>) {
    return x;
  } else {
    return Matrix<std::remove_const_t<To>>(cast<std::remove_const_t<To>>(x));
  }
}

/// visit(columns, their entries in double).
template <class T, class Visit>
void for_each_panel(const Matrix<const T>& x, const Visit& visit) {
  constexpr Index step = 2048;
  for (Index first = 0; first < x.columns(); first += step) {
    const Interval columns{first, std::min(first + step, x.columns())};
    visit(columns, converted<const double>(x.slice({0, x.rows()}, columns)));
  }
}

/// Products in float serve where every row has a good share that the others do not explain.
template <class T>
std::optional<PivotedCholesky> factor_if_distinct(const Matrix<const T>& x) {
  constexpr Index probed = 32;
  if (std::is_same_v<T, double> ||
      (x.rows() > 2 * probed && !factor_if_distinct(x.slice(0, probed))))
    return {};
  const Matrix<T> products = x * transpose(x);
  PivotedCholesky factor(x.exec(), Matrix<double>(cast<double>(products)).view(), 0.05);
  return factor.rank() == x.rows() ? std::optional(std::move(factor)) : std::nullopt;
}

template <class T>
PivotedCholesky factor_of_products(const Matrix<const T>& x) {
  const Matrix<double> products(x.exec(), x.rows(), x.rows());
  for_each_panel(
      x, [&](Interval /*columns*/, const auto& panel) { products += panel * transpose(panel); });
  return {x.exec(), products.view(), static_cast<double>(x.rows()) * simd::epsilon<double>};
}

}  // namespace

template <class T>
bool RowSpace<T>::suits(Index rows, std::span<const Moments> moments) {
  if (rows > most_reduced_rows || 3 * rows > 2 * std::ssize(moments)) return false;
  std::vector<double> spreads;
  double total = 0;
  for (const Moments& feature : moments) {
    total += feature.squares + feature.count * feature.mean * feature.mean;
    if (feature.squares > 0) spreads.push_back(feature.squares);
  }
  const auto middle = spreads.begin() + std::ssize(spreads) / 2;
  std::nth_element(spreads.begin(), middle, spreads.end());
  // In the products of rows, a huge feature would drown the usual ones.
  return !spreads.empty() && total < 1e9 * *middle;
}

template <class T>
RowSpace<T>::RowSpace(const Matrix<const T>& rows) : RowSpace(rows, factor_if_distinct(rows)) {}

template <class T>
RowSpace<T>::RowSpace(const Matrix<const T>& rows, std::optional<PivotedCholesky> of_distinct)
    : rows_(rows),
      needs_double_(std::is_same_v<T, float> && !of_distinct),
      factor_(of_distinct ? std::move(*of_distinct) : factor_of_products(rows)),
      root_(rows.exec(), factor_.root(rows.exec())),
      coordinates_(converted<T>(root_)) {}

template <class T>
Matrix<T> RowSpace<T>::to_features(const Matrix<T>& weights) const {
  const Exec& exec = rows_.exec();
  const Matrix<double> scores = cast<double>(weights) * transpose(root_);
  const Matrix<double> shares(exec, factor_.solve(exec, scores.view()));
  if (!needs_double_) return Matrix<T>(cast<T>(shares)) * rows_;
  auto result = Matrix<T>::uninitialized(exec, weights.rows(), rows_.columns());
  for_each_panel(rows_, [&](Interval columns, const auto& panel) {
    result.slice({0, result.rows()}, columns) = shares * panel;
  });
  return result;
}

template <class T>
Matrix<T> RowSpace<T>::from_features(const Matrix<T>& weights) const {
  const Matrix<double> scores = converted<double>(Matrix<T>(weights * transpose(rows_)));
  const Matrix<double> shares(rows_.exec(), factor_.solve(rows_.exec(), scores.view()));
  return converted<T>(Matrix<double>(shares * root_));
}

PLAIT_INSTANTIATE_CLASS(RowSpace);

}  // namespace plait::ml::linear
