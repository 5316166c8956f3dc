#pragma once

#include <plait/core/cholesky.hpp>
#include <plait/ml/moments.hpp>

#include <optional>

namespace plait::ml::linear {

/// Under an L2 penalty the weights lie in the span of the rows. So wide rows can be replaced by
/// their coordinates in an orthonormal basis of that span, and the problem is the same.
template <class T>
class RowSpace {
 public:
  /// For dense rows, with their features' moments.
  static bool suits(Index rows, std::span<const Moments> moments);
  /// Of finding it, in multiply-adds of a large product.
  static double cost(double rows, double features) {
    return rows * (rows * (features + 1.5 * rows) + 60 * features);
  }

  explicit RowSpace(const Matrix<const T>& rows);

  /// [rows, rank].
  const Matrix<T>& coordinates() const { return coordinates_; }
  /// From [outputs, rank] weights of the coordinates to [outputs, features].
  Matrix<T> to_features(const Matrix<T>& weights) const;
  /// The other way, to weights that give the same scores.
  Matrix<T> from_features(const Matrix<T>& weights) const;

 private:
  RowSpace(const Matrix<const T>& rows, std::optional<PivotedCholesky> of_distinct);

  Matrix<const T> rows_;
  bool needs_double_;
  PivotedCholesky factor_;
  Matrix<double> root_;
  Matrix<T> coordinates_;
};

}  // namespace plait::ml::linear
