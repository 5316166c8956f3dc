#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/core/random.hpp>
#include <plait/ml/expressions.hpp>

/// Expressions a SIMD lane at a time, as the epilogue of a product needs them.
namespace plait::ml::detail {

/// Entry by entry, which is right anywhere. `fuse` finds it and runs the blocked product instead.
struct MatrixProduct : Rearranging {
  template <Axes, Axes>
  static constexpr Axes axes = Axes::matrix;

  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents a, Extents b) {
    return a.valid() && a.columns == b.rows ? Extents{a.rows, b.columns} : Extents{mismatch};
  }
  template <class A, class B>
  KOKKOS_FUNCTION auto at(const A& a, const B& b, Index i, Index j) const {
    plait::detail::Common<typename A::value_type, typename B::value_type> total{};
    for (Index k = 0; k < a.extents().columns; ++k) total += a.at(i, k) * b.at(k, j);
    return total;
  }
};

/// The row 0, 1, 2, ...
struct ColumnNumbers : Expression<ColumnNumbers> {
  using value_type = Index;
  static constexpr Axes axes = Axes::row;
  static constexpr bool in_kernel = false;
  Index count;

  KOKKOS_FORCEINLINE_FUNCTION Extents extents() const { return {any_size, count}; }
  KOKKOS_FORCEINLINE_FUNCTION Index at(Index /*i*/, Index j) const { return j; }
  KOKKOS_FORCEINLINE_FUNCTION ColumnNumbers local() const { return *this; }
  KOKKOS_FORCEINLINE_FUNCTION bool same_as(const ColumnNumbers& other) const {
    return count == other.count;
  }
  void inspect(Inspection& /*inspection*/) const {}
};

template <class T>
struct UniformDraw {
  Random random;
  Index columns;

  template <class L = T>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(Index row, Index column) const {
    return random.uniform<L>(row * columns + column);
  }
};

/// Where the rows of a stored matrix, or its listed rows, lie.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* row_of(const Reference<T, 2>& matrix, Index i) {
  return matrix.data + i * matrix.stride;
}
template <class T, class List>
KOKKOS_FORCEINLINE_FUNCTION T* row_of(const Node<PickRows, Reference<T, 2>, List>& rows, Index i) {
  return row_of(rows.a, rows.b.at(i, 0));
}

template <class E>
concept StoredRows = requires(const E& e) {
  detail::row_of(e, 0);
};

template <class E>
inline constexpr bool is_product = false;
template <class A, class B>
inline constexpr bool is_product<Node<MatrixProduct, A, B>> = true;

template <class E>
inline constexpr bool is_stored_row = false;
template <class T>
inline constexpr bool is_stored_row<Node<Flip, Reference<T, 1>, Unused>> = true;

template <class E>
inline constexpr bool is_draw = false;
template <class T, class Rows>
inline constexpr bool is_draw<Node<Entrywise<UniformDraw<T>>, Rows, ColumnNumbers>> = true;

/// Whether the function at the root of E computes in T, so that lanes of T give the same result.
template <class T, class E>
inline constexpr bool computes_in = false;
template <class T, class Function, class A, class B>
inline constexpr bool computes_in<T, Node<Entrywise<Function>, A, B>> =
    std::is_same_v<T, plait::detail::Common<typename A::value_type, typename B::value_type>>;

/// The products whose entry (i, j) feeds entry (i, j) of E.
template <class E>
inline constexpr int products_in = is_product<E> ? 1 : 0;
template <class Function, class A, class B>
inline constexpr int products_in<Node<Entrywise<Function>, A, B>> = products_in<A> + products_in<B>;

template <class E>
auto product_in(const E& expression) {
  if constexpr (is_product<E>) {
    return expression;
  } else if constexpr (products_in<decltype(expression.a)> != 0) {
    return product_in(expression.a);
  } else {
    return product_in(expression.b);
  }
}

template <class L, class Function, class... Lanes>
KOKKOS_FORCEINLINE_FUNCTION L apply_to_lanes(const Function& function, Lanes... lanes) {
  using T = simd::Scalar<L>;
  if constexpr (!std::is_base_of_v<OnLanes, Function>) {
    return simd::generate<L>(
        [&](int n) { return static_cast<T>(function(simd::entry(lanes, n)...)); });
  } else if constexpr (std::is_same_v<decltype(function(lanes...)), L>) {
    return function(lanes...);
  } else {
    return function(lanes...) ? simd::broadcast<L>(1) : L{};
  }
}

/// The entries `at` of row i. `product` holds those of the product in the expression, if any.
template <class E, class L>
KOKKOS_FORCEINLINE_FUNCTION L lane_of(const E& e, Index i, simd::Slice<L> at,
                                      [[maybe_unused]] L product) {
  using T = simd::Scalar<L>;
  constexpr bool in_precision = std::is_same_v<typename E::value_type, T>;
  if constexpr (is_product<E>) {
    return product;
  } else if constexpr (E::axes == Axes::scalar || E::axes == Axes::column) {
    return simd::broadcast<L>(static_cast<T>(e.at(i, 0)));
  } else if constexpr (StoredRows<E> && in_precision) {
    return at.load(detail::row_of(e, i));
  } else if constexpr (is_draw<E> && in_precision) {
    return e.rule.function.template operator()<L>(e.a.at(i, 0), at.first);
  } else if constexpr (computes_in<T, E>) {
    if constexpr (std::is_same_v<decltype(e.b), Unused>) {
      return apply_to_lanes<L>(e.rule.function, lane_of(e.a, i, at, product));
    } else {
      return apply_to_lanes<L>(e.rule.function, lane_of(e.a, i, at, product),
                               lane_of(e.b, i, at, product));
    }
  } else {
    if constexpr (is_stored_row<E> && in_precision) {
      if (e.a.stride == 1) return at.load(e.a.data);
    }
    return simd::generate<L>(
        [&](int n) { return n < at.count ? static_cast<T>(e.at(i, at.first + n)) : T{}; });
  }
}

}  // namespace plait::ml::detail
