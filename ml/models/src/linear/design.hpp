#pragma once

#include <plait/ml/linear.hpp>
#include <plait/ml/sparse_matrix.hpp>

#include <optional>

#include "linear/row_space.hpp"
#include "used_features.hpp"

namespace plait::ml::linear {

/// One weight of one output. The feature after the last is the intercept's.
struct Variable {
  int output;
  int feature;
};

/// The rows of all ranks, with a constant feature after their last. Its products take several
/// vectors at once, one to a row.
template <class T>
class DesignMatrix {
 public:
  /// Beside a free intercept, dense features that lie far from zero are centred. Sparse rows may be
  /// replaced by their `UsedFeatures`.
  DesignMatrix(const Exec& exec, const Samples<T>& samples, const LinearOptions& options,
               const Communicator& ranks);

  const Exec& exec() const { return exec_; }
  const Communicator& ranks() const { return ranks_; }
  /// As the solvers see them, without the constant.
  const Samples<T>& samples() const { return samples_; }
  Index rows() const { return samples_.rows; }
  Index width() const { return samples_.features + 1; }
  /// Over all ranks.
  double total_rows() const { return total_rows_; }
  double total_entries() const { return total_entries_; }
  bool is_sparse_anywhere() const { return is_sparse_anywhere_; }

  /// 0 without an intercept.
  T constant() const { return constant_; }
  bool has_free_intercept() const { return has_free_intercept_; }
  /// Each feature's mean, in units of the constant, and Σ (x − mean)². The constant's mean counts
  /// as 0, and so do all without an intercept.
  const Array<T, 1>& means() const { return means_; }
  const Array<T, 1>& squares() const { return squares_; }

  /// Of a step of conjugate gradients on so many vectors, in multiply-adds of a large product.
  double step_cost(double vectors) const { return step_cost(vectors, total_entries_); }
  /// After how many such steps the `RowSpace` would have repaid its cost; infinite if never.
  double row_space_price(double vectors) const;
  /// Replaces the rows by their `RowSpace`, and so changes the width.
  void enter_row_space();
  /// One output's weights from before that, as they are now.
  std::vector<T> in_row_space(const std::vector<T>& weights) const;

  /// scores[c] = X · weights[c], for this rank's rows.
  void times(const Array<T, 2>& weights, const Array<T, 2>& scores) const;
  /// sums[c] = Xᵀ · factors[c]. Collective.
  void transposed_times(const Array<T, 2>& factors, const Array<T, 2>& sums) const;

  /// ZᵀZ, where Z has a column roots(output, row) · x(row, feature) for each variable, or without
  /// any for each feature of the first output. No root is negative. Collective.
  Matrix<double> gram(const Matrix<T>& roots, std::span<const Variable> variables = {}) const;

  /// Sets the weights and intercepts from [outputs, width] weights of this matrix.
  void to_model(const Matrix<T>& weights, Linear<T>& model) const;
  /// The other way, for one output's weights and intercept.
  std::vector<T> from_model(std::span<const double> weights, double intercept) const;

 private:
  double step_cost(double vectors, double entries) const;
  void describe(std::span<const Moments> moments);
  /// Of sparse samples, made when it is first needed.
  const Samples<T>& transposed() const;
  /// Scratch of this shape.
  Matrix<T> buffer(int which, Index rows, Index columns) const;
  void multiply_sparse(const Samples<T>& left, const Matrix<T>& vectors,
                       const Matrix<T>& products) const;
  void add_dense_gram(const Matrix<T>& roots, const Variable* variables,
                      const Matrix<double>& total) const;

  Exec exec_;
  Samples<T> samples_;
  Communicator ranks_;
  T constant_;
  bool has_free_intercept_;
  bool is_sparse_anywhere_;
  double total_rows_;
  double total_entries_ = 0;
  /// Empty, or what was taken off each feature.
  std::vector<double> origin_;
  bool suits_row_space_ = false;
  std::optional<RowSpace<T>> row_space_;
  std::optional<UsedFeatures<T>> used_;
  Array<T, 1> means_, squares_;
  mutable Samples<T> transposed_;
  mutable Vector<T> buffers_[2];
  patterns::Workspace workspace_;
};

}  // namespace plait::ml::linear
