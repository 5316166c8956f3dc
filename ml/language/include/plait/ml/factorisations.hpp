#pragma once

#include <plait/ml/dense.hpp>

/// Linear systems and factorisations in float or double, with NumPy's conventions. LAPACK computes
/// them on the host, so on a GPU each copies its operands there and its results back. An entry that
/// is not finite is an Error. A divided operand is gathered first.
namespace plait::ml {

/// a = q r, where q has min(rows, columns) orthonormal columns and r is upper triangular.
template <class T>
struct Qr {
  Matrix<T> q;
  Matrix<T> r;
};

/// The eigenvalues in ascending order, and the eigenvector of each as a column.
template <class T>
struct Eigenpairs {
  Vector<T> values;
  Matrix<T> vectors;
};

/// a = u · diagonal_matrix(values) · vt, with min(rows, columns) values in descending order.
template <class T>
struct Svd {
  Matrix<T> u;
  Vector<T> values;
  Matrix<T> vt;
};

namespace detail {

struct Determinant {
  /// 0 for a matrix that is singular to working precision.
  double sign;
  double log_magnitude;
};

template <class T>
struct Factorise {
  using Given = const Matrix<const T>&;

  static Matrix<T> solve(Given a, Given b);
  static Matrix<T> least_squares(Given a, Given b);
  static Matrix<T> inverse(Given a);
  static Determinant determinant(Given a, bool may_be_singular);
  static Matrix<T> cholesky(Given a);
  static Qr<T> qr(Given a);
  static Eigenpairs<T> eigh(Given a);
  static Svd<T> svd(Given a);
};

template <class A, class B = A>
struct FactoriserFor {
  static_assert(
      std::is_floating_point_v<typename A::value_type> &&
          std::is_same_v<typename A::value_type, typename B::value_type>,
      "plait::ml: a solver takes its operands all in float or all in double; use cast<double>(a)");
  using type = Factorise<typename A::value_type>;
};
template <class A, class B = A>
using Lapack = typename FactoriserFor<A, B>::type;

/// The solution has the form of the right-hand side.
template <class A, class B, class T>
auto solved(Matrix<T> (*solver)(const Matrix<const T>&, const Matrix<const T>&), const A& a,
            const B& b) {
  static_assert(B::axes != Axes::row, "plait::ml: a right-hand side is a column or a matrix");
  if constexpr (!std::is_same_v<T, typename B::value_type>) {
    return Dense<T, (B::axes == Axes::matrix ? 2 : 1)>();
  } else if constexpr (B::axes == Axes::matrix) {
    return solver(stored(a), stored(b));
  } else {
    return solver(stored(a), stored(b).packed().reshaped(b.size(), 1)).flattened();
  }
}

}  // namespace detail

/// The x with a x = b, for a vector or a matrix b. Refuses an a that is singular to working
/// precision once its rows and columns are scaled alike.
template <MatrixOperand A, Operand B>
auto solve(const A& a, const B& b) {
  return detail::solved(detail::Lapack<A, B>::solve, a, b);
}

/// The x that minimises |a x − b|; if several do, the shortest.
template <MatrixOperand A, Operand B>
auto least_squares(const A& a, const B& b) {
  return detail::solved(detail::Lapack<A, B>::least_squares, a, b);
}

/// Refuses what `solve` refuses.
template <MatrixOperand A>
Matrix<typename A::value_type> inverse(const A& a) {
  return detail::Lapack<A>::inverse(detail::stored(a));
}

/// ln |det a|. Refuses what `solve` refuses.
template <MatrixOperand A>
double log_determinant(const A& a) {
  return detail::Lapack<A>::determinant(detail::stored(a), false).log_magnitude;
}

/// With its sign; 0 for a matrix that `solve` refuses as singular.
template <MatrixOperand A>
double determinant(const A& a) {
  const auto [sign, log_magnitude] = detail::Lapack<A>::determinant(detail::stored(a), true);
  return sign * std::exp(log_magnitude);
}

/// The lower triangular l with l lᵀ = a, for a symmetric positive definite a.
template <MatrixOperand A>
Matrix<typename A::value_type> cholesky(const A& a) {
  return detail::Lapack<A>::cholesky(detail::stored(a));
}

template <MatrixOperand A>
Qr<typename A::value_type> qr(const A& a) {
  return detail::Lapack<A>::qr(detail::stored(a));
}

/// Of a symmetric matrix.
template <MatrixOperand A>
Eigenpairs<typename A::value_type> eigh(const A& a) {
  return detail::Lapack<A>::eigh(detail::stored(a));
}

template <MatrixOperand A>
Svd<typename A::value_type> svd(const A& a) {
  return detail::Lapack<A>::svd(detail::stored(a));
}

}  // namespace plait::ml
