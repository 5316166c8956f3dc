#pragma once

#include <plait/core/sparse_product.hpp>
#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

#include <span>

namespace plait::ml {

/// A matrix of compressed rows. Its pattern is fixed; its stored values are a Vector, to which
/// any expression can be assigned. Like a Matrix it is a handle. T is float or double.
template <class T>
class SparseMatrix {
 public:
  struct Entry {
    Index row;
    Index column;
    T value;
  };

  /// The stored entries of a row, inside a kernel.
  struct Row {
    const int* columns;
    T* values;
    Index count;

    template <VectorOperand E>
    KOKKOS_FUNCTION T dot(const E& vector) const {
      T total{};
      for (Index e = 0; e < count; ++e) total += values[e] * vector.at(columns[e], columns[e]);
      return total;
    }
  };

  /// Shares the arrays that are contiguous, and copies any other. Columns ascend within a row.
  SparseMatrix(const Exec& exec, Index width, const AnyView<const Index, 1>& offsets,
               const AnyView<const int, 1>& columns,
               const std::type_identity_t<AnyView<T, 1>>& values);

  /// From entries in any order; those in the same place are added.
  SparseMatrix(const Exec& exec, Index rows, Index columns, std::span<const Entry> entries);

  /// The entries that are not zero.
  explicit SparseMatrix(const Matrix<const T>& dense);

  const Exec& exec() const { return values_.exec(); }
  KOKKOS_FUNCTION Index rows() const { return size_of(offsets_) - 1; }
  KOKKOS_FUNCTION Index columns() const { return width_; }
  const Vector<T>& values() const { return values_; }

  KOKKOS_FUNCTION Row operator()(Index i) const {
    return {columns_.data() + offsets_(i), values_.data() + offsets_(i),
            offsets_(i + 1) - offsets_(i)};
  }

  /// The same pattern with other values: `a.with_values(sqrt(a.values()))`.
  SparseMatrix with_values(const Vector<T>& values) const;
  Matrix<T> dense() const;
  /// A new matrix: keep it if it multiplies more than once.
  SparseMatrix transposed() const;
  Samples<T> samples() const { return {width_, offsets_, columns_, values_.view()}; }

  /// target = this · x with no allocation. Both are contiguous and do not overlap.
  void multiply(const Vector<const T>& x, const Vector<T>& target) const;
  Vector<T> times_vector(const Vector<const T>& x) const;
  Matrix<T> times_matrix(const Matrix<const T>& right) const;
  SparseMatrix times_sparse(const SparseMatrix& right) const;

  /// Entry by entry: the sum over both patterns, and the product over what they share.
  SparseMatrix plus(const SparseMatrix& other) const;
  SparseMatrix times(const SparseMatrix& other) const;

 private:
  Index width_ = 0;
  Array<const Index, 1> offsets_;
  Array<const int, 1> columns_;
  Vector<T> values_;
};

template <class T>
SparseMatrix<T> transpose(const SparseMatrix<T>& a) {
  return a.transposed();
}

template <class T, Operand E>
auto operator*(const SparseMatrix<T>& a, const E& right) {
  static_assert(E::axes != Axes::row, "plait::ml: only a column can multiply a row");
  if constexpr (!std::is_same_v<T, typename E::value_type>) {
    static_assert(
        std::is_same_v<T, typename E::value_type>,
        "plait::ml: a sparse product takes both factors in one precision; use cast<T>(b)");
  } else if constexpr (E::axes == Axes::column) {
    return a.times_vector(detail::stored(right).gathered());
  } else {
    return a.times_matrix(detail::stored(right).gathered());
  }
}

template <class T, class U>
SparseMatrix<T> operator*(const SparseMatrix<T>& a, const SparseMatrix<U>& b) {
  static_assert(std::is_same_v<T, U>,
                "plait::ml: a sparse product takes both factors in one precision");
  if constexpr (std::is_same_v<T, U>) return a.times_sparse(b);
}

template <class T>
SparseMatrix<T> operator*(std::type_identity_t<T> scale, const SparseMatrix<T>& a) {
  return a.with_values(scale * a.values());
}

template <class T>
SparseMatrix<T> operator+(const SparseMatrix<T>& a, const SparseMatrix<T>& b) {
  return a.plus(b);
}

template <class T>
SparseMatrix<T> operator-(const SparseMatrix<T>& a, const SparseMatrix<T>& b) {
  return a.plus(T{-1} * b);
}

template <class T>
SparseMatrix<T> times(const SparseMatrix<T>& a, const SparseMatrix<T>& b) {
  return a.times(b);
}

}  // namespace plait::ml
