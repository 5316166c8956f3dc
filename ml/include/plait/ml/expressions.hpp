#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/core/simd_math.hpp>
#include <plait/ml/detail/expression.hpp>

/// Entry-by-entry expressions. Nothing is computed until one is assigned or reduced, and then the
/// whole of it is one loop. As in MATLAB, a number fits anything, a column fits each column of a
/// matrix and a row each row.
namespace plait::ml {

/// The base of a function for `map` or `zip` that takes SIMD lanes as well as numbers.
struct OnLanes {};

namespace detail {

/// A number takes the precision of the floating-point operand beside it, and sums of columns lie
/// along the rows of a matrix.
template <class Beside, class E>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operand(const E& value) {
  if constexpr (is_by_column<E> && MatrixOperand<Beside>) {
    return combine(Flip{}, value);
  } else if constexpr (Operand<E>) {
    return (value);
  } else {
    using Other = typename Beside::value_type;
    using Promoted = plait::detail::Common<plait::detail::Common<Other, E>, int>;
    using T = std::conditional_t<std::is_floating_point_v<Other>, Other, Promoted>;
    return Number<T>{{}, static_cast<T>(value)};
  }
}

template <class X>
KOKKOS_FORCEINLINE_FUNCTION auto as_real(X x) {
  return static_cast<std::conditional_t<std::is_integral_v<X>, double, X>>(x);
}

template <class E>
concept Arithmetic = std::is_arithmetic_v<E>;

template <class A, class B>
concept Pair = (Operand<A> && (Operand<B> || Arithmetic<B>)) || (Arithmetic<A> && Operand<B>);

}  // namespace detail

/// function(a_ij).
template <Operand A, class Function>
KOKKOS_FORCEINLINE_FUNCTION auto map(const A& a, const Function& function) {
  return detail::combine(detail::Entrywise<Function>{function}, a);
}

/// function(a_ij, b_ij).
template <class A, class B, class Function>
requires detail::Pair<A, B> KOKKOS_FORCEINLINE_FUNCTION auto zip(const A& a, const B& b,
                                                                 const Function& function) {
  return detail::combine(detail::Entrywise<Function>{function}, detail::operand<B>(a),
                         detail::operand<A>(b));
}

#define PLAIT_ML_BINARY(name, Functor, value)                                                 \
  namespace detail {                                                                          \
  struct Functor : OnLanes {                                                                  \
    template <class X, class Y>                                                               \
    KOKKOS_FORCEINLINE_FUNCTION auto operator()(X x, Y y) const {                             \
      return value;                                                                           \
    }                                                                                         \
  };                                                                                          \
  }                                                                                           \
  template <class A, class B>                                                                 \
  requires detail::Pair<A, B> KOKKOS_FORCEINLINE_FUNCTION auto name(const A& a, const B& b) { \
    return ml::zip(a, b, detail::Functor{});                                                  \
  }

PLAIT_ML_BINARY(operator+, Plus, (x + y))
PLAIT_ML_BINARY(operator-, Minus, (x - y))
/// MATLAB's `.*` and `./`.
PLAIT_ML_BINARY(times, Times, (x * y))
PLAIT_ML_BINARY(divide, Divide, (x / y))
/// NaN if either is.
PLAIT_ML_BINARY(minimum, Lesser, (y < x ? y : y >= x ? x : x + y))
PLAIT_ML_BINARY(maximum, Greater, (y > x ? y : y <= x ? x : x + y))
PLAIT_ML_BINARY(operator<, IsLess, (x < y))
PLAIT_ML_BINARY(operator<=, IsAtMost, (x <= y))
PLAIT_ML_BINARY(operator>, IsGreater, (x > y))
PLAIT_ML_BINARY(operator>=, IsAtLeast, (x >= y))
PLAIT_ML_BINARY(equal, IsEqual, (x == y))
PLAIT_ML_BINARY(not_equal, IsUnequal, (x != y))
#undef PLAIT_ML_BINARY

#define PLAIT_ML_UNARY(name, Functor, value)                 \
  namespace detail {                                         \
  struct Functor : OnLanes {                                 \
    template <class X>                                       \
    KOKKOS_FORCEINLINE_FUNCTION auto operator()(X x) const { \
      return value;                                          \
    }                                                        \
  };                                                         \
  }                                                          \
  template <Operand A>                                       \
  KOKKOS_FORCEINLINE_FUNCTION auto name(const A& a) {        \
    return ml::map(a, detail::Functor{});                    \
  }

PLAIT_ML_UNARY(operator-, Negate, (-x))
PLAIT_ML_UNARY(abs, Magnitude, simd::abs(x))
PLAIT_ML_UNARY(square, Square, (x * x))
PLAIT_ML_UNARY(sqrt, SquareRoot, simd::sqrt(as_real(x)))
PLAIT_ML_UNARY(exp, Exponential, simd::exp(as_real(x)))
PLAIT_ML_UNARY(log, Logarithm, simd::log(as_real(x)))
PLAIT_ML_UNARY(sigmoid, Sigmoid, simd::sigmoid(as_real(x)))
/// ln(1 + eˣ).
PLAIT_ML_UNARY(softplus, Softplus, simd::softplus(as_real(x)))
#undef PLAIT_ML_UNARY

namespace detail {

template <class T>
struct CastTo {
  template <class X>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(X x) const {
    return static_cast<T>(x);
  }
};

/// A column times a row, which `sum` turns into a matrix product.
template <class E>
inline constexpr bool is_outer = false;
template <class A, class B>
inline constexpr bool is_outer<Node<Entrywise<Times>, A, B>> = (A::axes == Axes::column &&
                                                                B::axes == Axes::row);

}  // namespace detail

template <class T, Operand A>
KOKKOS_FORCEINLINE_FUNCTION auto cast(const A& a) {
  return ml::map(a, detail::CastTo<T>{});
}

/// `a[list]` without the check of the list, and so also for an expression or inside a kernel.
template <Operand A, Operand List>
KOKKOS_FORCEINLINE_FUNCTION auto unchecked_rows(const A& a, const List& list) {
  return detail::combine(detail::PickRows{}, a, list);
}

/// A vector is a column; its transpose is a row.
template <Operand A>
KOKKOS_FORCEINLINE_FUNCTION auto transpose(const A& a) {
  return detail::combine(detail::Flip{}, a);
}

/// a bᵀ.
template <VectorOperand A, VectorOperand B>
KOKKOS_FORCEINLINE_FUNCTION auto outer(const A& a, const B& b) {
  static_assert(A::axes == Axes::column && B::axes == Axes::column,
                "plait::ml::outer takes two columns");
  return ml::times(a, ml::transpose(b));
}

template <detail::Arithmetic S, Operand A>
KOKKOS_FORCEINLINE_FUNCTION auto operator*(S scale, const A& a) {
  if constexpr (detail::is_outer<A>) {
    return ml::times(ml::times(scale, a.a), a.b);
  } else {
    return ml::times(scale, a);
  }
}

template <Operand A, detail::Arithmetic S>
KOKKOS_FORCEINLINE_FUNCTION auto operator*(const A& a, S scale) {
  return scale * a;
}

template <class A, class B>
requires(detail::Pair<A, B> &&
         (detail::Arithmetic<A> || detail::Arithmetic<B>)) KOKKOS_FORCEINLINE_FUNCTION auto
operator/(const A& a, const B& b) {
  return ml::divide(a, b);
}

}  // namespace plait::ml
