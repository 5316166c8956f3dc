#include "linear/ridge.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <cmath>
#include <numeric>

#include "linear/hessian.hpp"

namespace plait::ml::linear {

template <class T>
RidgeLoss<T>::RidgeLoss(const DesignMatrix<T>& design, const Task<T>& task,
                        const Matrix<double>& hessian, const std::vector<T>& weights)
    : ranks_(design.ranks()),
      has_free_intercept_(design.has_free_intercept()),
      weights_(weights.begin(), weights.end()),
      hessian_(hessian.to_vector()) {
  const auto row_of = [&](const std::vector<T>& values) {
    return Matrix<T>(design.exec(),
                     upload(design.exec(), "plait::ml::ridge", values, 1, values.size()));
  };
  const Matrix<T> errors(design.exec(), 1, design.rows());
  design.times(row_of(weights).view(), errors.view());
  errors -= row_of(task.targets);
  const Matrix<T> slopes = 2 * times(row_of(task.costs), errors);
  loss_ = ranks_.reduced(sum(cast<double>(times(slopes, errors))) / 2);
  const Matrix<T> gradient(design.exec(), 1, design.width());
  design.transposed_times(slopes.view(), gradient.view());
  gradient_ = Matrix<double>(cast<double>(gradient)).to_vector();
}

template <class T>
std::optional<Solution<T>> RidgeLoss<T>::solve(const LinearOptions& options) const {
  const auto width = std::ssize(weights_);
  const auto penalty = [&](Index i) { return i + 1 == width && has_free_intercept_ ? 0 : 1; };
  const auto row = [&](const std::vector<double>& matrix, Index i) {
    return matrix.begin() + i * width;
  };
  std::vector<double> matrix = hessian_;
  for (double& entry : matrix) entry *= options.c;
  std::vector<double> slopes(width);
  for (Index i = 0; i < width; ++i) {
    matrix[i * width + i] += penalty(i);
    slopes[i] = options.c * gradient_[i] + penalty(i) * weights_[i];
  }
  std::vector<double> root = inverse_root(matrix, static_cast<int>(width), 0);
  // All ranks must decide alike, however their LAPACK rounds.
  if (ranks_.reduced(root.empty() ? 1 : 0) > 0) return {};
  ranks_.broadcast(std::span(root));

  std::vector<double> step(width);
  // Of the matrix, once its diagonal is scaled to 1: the trace of the inverse.
  double condition = 0;
  for (Index i = 0; i < width; ++i) {
    const double along = std::inner_product(slopes.begin(), slopes.end(), row(root, i), 0.0);
    for (Index j = 0; j <= i; ++j) {
      step[j] -= along * row(root, i)[j];
      condition += row(root, i)[j] * row(root, i)[j] * row(matrix, j)[j];
    }
  }

  Solution<T> solution{.objective = options.c * loss_, .iterations = 1, .converged = true};
  double reach = 0;
  for (Index i = 0; i < width; ++i) {
    const double bent = std::inner_product(step.begin(), step.end(), row(hessian_, i), 0.0);
    const double weight = weights_[i] + step[i];
    solution.weights.push_back(static_cast<T>(weight));
    solution.objective +=
        options.c * step[i] * (gradient_[i] + bent / 2) + penalty(i) * weight * weight / 2;
    reach += std::sqrt(row(matrix, i)[i]) * std::abs(step[i]);
  }
  // An entry of the Hessian is off by this share of the root of its two diagonal ones.
  constexpr double rounding = 16 * simd::epsilon<T>;
  const bool is_sure = rounding * condition < 0.1 &&
                       rounding * reach * reach <= 0.01 * options.tolerance * solution.objective;
  return is_sure ? std::optional(solution) : std::nullopt;
}

PLAIT_INSTANTIATE_CLASS(RidgeLoss);

}  // namespace plait::ml::linear
