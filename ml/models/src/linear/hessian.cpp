#include "linear/hessian.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include "lapack.hpp"

namespace plait::ml::linear {
namespace {

constexpr double most_factor_bytes = 1 << 29;
constexpr double widest_factor = 4096;

}  // namespace

std::vector<double> inverse_root(const std::vector<double>& matrix, int size, double rounding) {
  for (int attempt = 0; attempt < (rounding > 0 ? 8 : 1); ++attempt, rounding *= 100) {
    std::vector<double> root = matrix;
    for (Index i = 0; i < size; ++i) {
      root[i * size + i] *= 1 + rounding;
      std::fill(root.begin() + i * size + i + 1, root.begin() + (i + 1) * size, 0);
    }
    // The upper triangle by columns is the lower by rows.
    int info = 0;
    lapack::dpotrf_("U", size, root.data(), size, &info, 1);
    if (info == 0) lapack::dtrtri_("U", "N", size, root.data(), size, &info, 1, 1);
    if (info == 0) return root;
  }
  return {};
}

template <class T>
Vector<T> LossHessian<T>::curvatures_of(int output) const {
  const Vector<T> own = curvatures.row(output);
  return softmax_costs ? Vector<T>(times(*softmax_costs, times(own, maximum(1 - own, 0)))) : own;
}

template <class T>
Matrix<double> LossHessian<T>::over(std::span<const Variable> variables) const {
  const auto count = std::ssize(variables);
  Matrix<double> all = Matrix<double>::uninitialized(design.exec(), count, count);
  if (softmax_costs)
    all.assign(-design.gram(times(curvatures, transpose(sqrt(*softmax_costs))), variables));
  for (Index first = 0; first < count;) {
    const int output = variables[first].output;
    std::vector<Variable> own;
    for (Index a = first; a < count && variables[a].output == output; ++a)
      own.push_back({0, variables[a].feature});
    const Interval block{first, first + std::ssize(own)};
    all.slice(block, block) = design.gram(Vector<T>(sqrt(curvatures_of(output))).transposed(), own);
    first = block.end;
  }
  return all;
}

template <class T>
InverseHessians<T>::InverseHessians(const LossHessian<T>& hessian, const LinearOptions& options,
                                    Matrix<double>* of_ridge)
    : hessian_(hessian), options_(options), of_ridge_(of_ridge) {}

template <class T>
double InverseHessians<T>::price(int outputs) const {
  const DesignMatrix<T>& design = hessian_.design;
  const auto width = static_cast<double>(design.width());
  const auto vectors = static_cast<double>(hessian_.curvatures.rows());
  if (width > widest_factor || vectors * width * width * sizeof(T) > most_factor_bytes ||
      (of_ridge_ != nullptr && !empty()))
    return simd::infinity<double>;
  const double entries = design.total_entries() / design.ranks().size();
  const bool sparse = design.is_sparse_anywhere();
  const double per_entry = sparse ? 40 * design.total_entries() / design.total_rows() : 0.7 * width;
  const bool known = of_ridge_ != nullptr && of_ridge_->size() > 0;
  const double gram = known ? 0 : curved_share_ * entries * (30 + per_entry);
  return outputs * (1e6 + gram + width * width * (width + 200)) / design.step_cost(vectors);
}

template <class T>
Matrix<double> InverseHessians<T>::of_loss(int output) {
  if (of_ridge_ != nullptr && of_ridge_->size() > 0) return options_.c * *of_ridge_;
  const DesignMatrix<T>& design = hessian_.design;
  const Vector<T> curvatures = hessian_.curvatures_of(output).over_ranks(design.ranks());
  // Most rows of a good logistic model have next to none.
  const auto least = static_cast<T>(
      options_.loss == LinearLoss::logistic ? 0.01 * sum(curvatures) / design.total_rows() : 0);
  curved_share_ = static_cast<double>(sum(curvatures > least)) / design.total_rows();
  const Vector<T> roots = sqrt(where(curvatures > least, curvatures, 0));
  Matrix<double> gram = design.gram(roots.own_rows().transposed());
  if (of_ridge_ != nullptr) *of_ridge_ = gram / options_.c;
  return gram;
}

template <class T>
void InverseHessians<T>::renew(int output, double intercept_curvature) {
  const DesignMatrix<T>& design = hessian_.design;
  const Index width = design.width();
  std::vector<double> matrix = of_loss(output).to_vector();
  for (Index i = 0; i < width; ++i)
    matrix[i * width + i] += i + 1 < width ? 1 : intercept_curvature;
  const std::vector<double> root =
      inverse_root(matrix, static_cast<int>(width), 4 * simd::epsilon<T>);
  require(!root.empty(), "the linear model's Hessian overflows; scale the features, or lower C");
  const auto held = upload_as<T>(design.exec(), "plait::ml::linear_hessian", root, width, width);
  // All ranks must take the same steps, however their LAPACK rounds.
  broadcast(design.exec(), design.ranks(), held);
  if (empty()) between_ = Vector<T>(design.exec(), width);
  roots_.resize(hessian_.curvatures.rows());
  roots_[output] = Matrix<T>(design.exec(), held);
}

template <class T>
void InverseHessians<T>::apply(const Matrix<T>& residuals, const Matrix<T>& steps) const {
  const auto multiply = [&](const Matrix<const T>& left, const Vector<T>& right, T* product) {
    const Matrix<const T> column = right.reshaped(right.size(), 1);
    ml::detail::multiply<T>(steps.exec(), left.local(), column.local(), product);
  };
  for (Index c = 0; c < steps.rows(); ++c) {
    if (roots_[c].size() == 0) {
      steps.row(c).assign(0);
      continue;
    }
    multiply(roots_[c], residuals.row(c), between_.data());
    multiply(roots_[c].transposed(), between_, steps.row(c).data());
  }
  // A step common to all classes changes no softmax, though each class's own Hessian says so.
  if (hessian_.softmax_costs) steps -= column_means(steps);
}

template struct LossHessian<float>;
template struct LossHessian<double>;
PLAIT_INSTANTIATE_CLASS(InverseHessians);

}  // namespace plait::ml::linear
