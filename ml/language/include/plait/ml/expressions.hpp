#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/core/simd_functions.hpp>
#include <plait/ml/detail/expression.hpp>

/// Entry-by-entry expressions. Nothing is computed until one is assigned or reduced, and then the
/// whole of it is one loop. As in MATLAB, a number fits anything, a column fits each column of a
/// matrix and a row each row.
namespace plait::ml {

/// The base of a function for `map` or `zip` that takes SIMD lanes as well as numbers.
struct OnLanes {};

namespace detail {

/// The base of the functions that also take lanes of whole numbers.
struct OnAnyLanes : OnLanes {};
/// The base of the functions of truth values, whose lanes are masks.
struct OnMasks {};

/// Marks a function that takes as long as reading so many entries from the cache.
template <int Entries>
struct Costly : OnLanes {
  static constexpr int cost = Entries;
};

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

template <class T>
struct CastTo {
  template <class X>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(X x) const {
    return static_cast<T>(x);
  }
};

/// An operand of whole numbers as one of doubles.
template <class E>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) as_real(const E& value) {
  if constexpr (!Operand<E>) {  // NOLINT(bugprone-branch-clone): a number has no value_type.
    return (value);
  } else if constexpr (std::is_integral_v<typename E::value_type>) {
    return combine(Entrywise<CastTo<double>>{}, value);
  } else {
    return (value);
  }
}

template <class E>
concept Arithmetic = std::is_arithmetic_v<E>;

template <class A, class B>
concept Pair = (Operand<A> && (Operand<B> || Arithmetic<B>)) || (Arithmetic<A> && Operand<B>);

}  // namespace detail

/// function(a_ij).
template <Operand A, class Function>
KOKKOS_FORCEINLINE_FUNCTION auto map(const A& a, const Function& function) {
  return detail::combine(detail::Entrywise<Function>{{}, function}, a);
}

/// function(a_ij, b_ij).
template <class A, class B, class Function>
requires detail::Pair<A, B> KOKKOS_FORCEINLINE_FUNCTION auto zip(const A& a, const B& b,
                                                                 const Function& function) {
  return detail::combine(detail::Entrywise<Function>{{}, function}, detail::operand<B>(a),
                         detail::operand<A>(b));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_ML_BINARY(name, Functor, Base, value)                                           \
  namespace detail {                                                                          \
  struct Functor : Base {                                                                     \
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

#define PLAIT_ML_UNARY(name, Functor, Base, value)                           \
  namespace detail {                                                         \
  struct Functor : Base {                                                    \
    template <class X>                                                       \
    KOKKOS_FORCEINLINE_FUNCTION auto operator()(X x) const {                 \
      return value;                                                          \
    }                                                                        \
  };                                                                         \
  }                                                                          \
  template <Operand A>                                                       \
  KOKKOS_FORCEINLINE_FUNCTION auto name(const A& a) {                        \
    return ml::map(detail::argument<detail::Functor>(a), detail::Functor{}); \
  }
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_ML_BINARY(operator+, Plus, OnAnyLanes, (x + y))
PLAIT_ML_BINARY(operator-, Minus, OnAnyLanes, (x - y))
/// MATLAB's `.*` and `./`.
PLAIT_ML_BINARY(times, Times, OnAnyLanes, (x * y))
PLAIT_ML_BINARY(divide, Divide, Costly<2>, (x / y))
/// NaN if either is.
PLAIT_ML_BINARY(minimum, Lesser, OnAnyLanes, (y < x ? y : y >= x ? x : x + y))
PLAIT_ML_BINARY(maximum, Greater, OnAnyLanes, (y > x ? y : y <= x ? x : x + y))
PLAIT_ML_BINARY(operator<, IsLess, OnAnyLanes, (x < y))
PLAIT_ML_BINARY(operator<=, IsAtMost, OnAnyLanes, (x <= y))
PLAIT_ML_BINARY(operator>, IsGreater, OnAnyLanes, (x > y))
PLAIT_ML_BINARY(operator>=, IsAtLeast, OnAnyLanes, (x >= y))
PLAIT_ML_BINARY(equal, IsEqual, OnAnyLanes, (x == y))
PLAIT_ML_BINARY(not_equal, IsUnequal, OnAnyLanes, (x != y))
/// Logic on masks. A number is true unless it is zero.
PLAIT_ML_BINARY(operator&&, Both, OnMasks, (x && y))
PLAIT_ML_BINARY(operator||, Either, OnMasks, (x || y))

namespace detail {

/// The functions that are not `OnAnyLanes` or `OnMasks` take whole numbers as doubles.
template <class Function, class A>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) argument(const A& a) {
  if constexpr (std::is_base_of_v<OnAnyLanes, Function> || std::is_base_of_v<OnMasks, Function>) {
    return (a);
  } else {
    return as_real(a);
  }
}

}  // namespace detail

PLAIT_ML_UNARY(operator-, Negate, OnAnyLanes, (-x))
PLAIT_ML_UNARY(operator!, Not, OnMasks, (!x))
PLAIT_ML_UNARY(abs, Magnitude, OnAnyLanes, simd::abs(x))
PLAIT_ML_UNARY(square, Square, OnAnyLanes, (x * x))
PLAIT_ML_UNARY(floor, Floor, OnLanes, simd::floor(x))
PLAIT_ML_UNARY(isnan, IsNan, OnLanes, (x != x))  // NOLINT(misc-redundant-expression)
PLAIT_ML_UNARY(isfinite, IsFinite, OnLanes, (simd::abs(x) < simd::infinity<simd::Scalar<X>>))
PLAIT_ML_UNARY(sqrt, SquareRoot, Costly<3>, simd::quick_sqrt(x))
PLAIT_ML_UNARY(exp, Exponential, Costly<5>, simd::exp(x))
PLAIT_ML_UNARY(log, Logarithm, Costly<8>, simd::log(x))
PLAIT_ML_UNARY(tanh, Tangent, Costly<8>, simd::tanh(x))
PLAIT_ML_UNARY(sigmoid, Sigmoid, Costly<7>, simd::sigmoid(x))
/// ln(1 + eˣ).
PLAIT_ML_UNARY(softplus, Softplus, Costly<15>, simd::softplus(x))
#undef PLAIT_ML_BINARY
#undef PLAIT_ML_UNARY

namespace detail {

struct Power : Costly<16> {
  template <class X, class Y>
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(X x, Y y) const {
    using L = plait::detail::Common<X, Y>;
    return simd::pow<L>(x, y);
  }
};

template <class T>
struct PowerOf : Costly<8> {
  static constexpr int most_whole = 16;
  T exponent;
  /// Zero unless the exponent is a small whole number.
  int whole = simd::abs(exponent) <= most_whole && exponent == simd::floor(exponent)
                  ? static_cast<int>(exponent)
                  : 0;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L x) const {
    return whole != 0 ? simd::whole_power(x, whole) : simd::pow(x, simd::broadcast<L>(exponent));
  }
};

template <class E>
inline constexpr bool is_matrix = false;
template <MatrixOperand E>
inline constexpr bool is_matrix<E> = true;

/// A part of `where`. A number takes its type from the other branch.
template <bool InMatrix, class Other, class E>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) branch(const E& value) {
  if constexpr (is_by_column<E> && InMatrix) {
    return combine(Flip{}, value);
  } else if constexpr (Operand<E>) {
    return (value);
  } else if constexpr (Operand<Other>) {
    return operand<Other>(value);
  } else {
    return Number<E>{{}, value};
  }
}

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

/// a_ij to the power b_ij.
template <class A, class B>
requires detail::Pair<A, B> KOKKOS_FORCEINLINE_FUNCTION auto pow(const A& a, const B& b) {
  const auto& base = detail::as_real(a);
  if constexpr (detail::Arithmetic<B>) {
    using T = typename plait::detail::Plain<decltype(base)>::value_type;
    return ml::map(base, detail::PowerOf<T>{{}, static_cast<T>(b)});
  } else {
    return ml::zip(base, detail::as_real(b), detail::Power{});
  }
}

/// a_ij where the mask is true, and b_ij elsewhere. Either may be a number. The mask may be one
/// `bool`, which lets a kernel choose between expressions that differ in form.
template <class Mask, class A, class B>
requires(Operand<Mask> || detail::Pair<A, B>) KOKKOS_FORCEINLINE_FUNCTION
    auto where(const Mask& mask, const A& a, const B& b) {
  constexpr bool matrix = detail::is_matrix<Mask> || detail::is_matrix<A> || detail::is_matrix<B>;
  return detail::combine(detail::Choice{}, detail::branch<matrix, bool>(mask),
                         detail::combine(detail::Branches{}, detail::branch<matrix, B>(a),
                                         detail::branch<matrix, A>(b)));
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
