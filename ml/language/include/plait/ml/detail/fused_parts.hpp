#pragma once

#include <plait/core/random.hpp>
#include <plait/ml/detail/lanes.hpp>

/// The operands that only `fuse` computes well, and its way into the evaluator.
namespace plait::ml::detail {

[[noreturn]] void fail_on_divided_depth();

/// Entry by entry, which is right anywhere. `fuse` finds it and runs the blocked product instead.
struct MatrixProduct : Rearranging {
  template <Axes, Axes>
  static constexpr Axes axes = Axes::matrix;

  static Axes divided(Axes a, Axes b) {
    if (includes(a, Axes::row) || includes(b, Axes::column)) fail_on_divided_depth();
    return either(a, b);
  }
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

template <class A, class B>
inline constexpr bool is_product<Node<MatrixProduct, A, B>> = true;

/// Of a vector of row numbers.
template <class T>
struct UniformDraw : Rearranging {
  template <Axes, Axes>
  static constexpr Axes axes = Axes::matrix;
  static constexpr bool stateless = false;
  Random random;
  Index columns;

  KOKKOS_FORCEINLINE_FUNCTION Extents extents(Extents rows, Extents /*unused*/) const {
    return {rows.rows, columns};
  }
  template <class L, class Rows>
  KOKKOS_FORCEINLINE_FUNCTION L lanes(const Rows& rows, Index i, Index first) const {
    return random.uniform<L>(rows.at(i, 0) * columns + first);
  }
  template <class Rows>
  KOKKOS_FORCEINLINE_FUNCTION T at(const Rows& rows, Unused /*unused*/, Index i, Index j) const {
    return lanes<T>(rows, i, j);
  }
};

/// Where the rows of a stored matrix, or its listed rows, lie, and how far apart their entries.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* row_of(const Reference<T, 2>& matrix, Index i) {
  return matrix.data + i * matrix.stride;
}
template <class T, class List>
KOKKOS_FORCEINLINE_FUNCTION T* row_of(const Node<PickRows, Reference<T, 2>, List>& rows, Index i) {
  return row_of(rows.a, rows.b.at(i, 0));
}
template <class E>
KOKKOS_FORCEINLINE_FUNCTION Index step_of(const E& rows) {
  if constexpr (is_picked<E>) {
    return rows.a.step;
  } else {
    return rows.step;
  }
}

template <class E>
concept StoredRows = requires(const E& e) {
  detail::row_of(e, 0);
};

/// The products whose entry (i, j) feeds entry (i, j) of E.
template <class E>
inline constexpr int products_in = 0;
template <class Rule, class A, class B>
inline constexpr int products_in<Node<Rule, A, B>> =
    Rule::in_step ? products_in<A> + products_in<B> : int{is_product<Node<Rule, A, B>>};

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

/// The entries `at` of row i. `product` holds those of the product in the expression, if any.
template <class E, class L, class Product = NoProduct>
KOKKOS_FORCEINLINE_FUNCTION L lane_of(const E& e, Index i, simd::Slice<L> at,
                                      Product product = {}) {
  using T = simd::Scalar<L>;
  const LineReader<simd::width<L>, Product> reader{i, at.first, at.count, product};
  if constexpr (has_lanes<E> &&
                (sizeof(typename E::value_type) <= sizeof(T) || !simd::is_vector<L>)) {
    return lanes_as<T>(e, reader);
  } else {
    return simd::from_entries<L>(
        at.count, [&](int n) PLAIT_INLINE { return static_cast<T>(e.at(i, at.first + n)); });
  }
}

template <class T, int W>
[[gnu::noinline]] KOKKOS_FUNCTION void scatter_lanes(T* target, Index step, Lanes<T, W> lane,
                                                     int count) {
  const Entries<T, W> entries(lane);
  for (int n = 0; n < count; ++n) target[n * step] = entries[n];
}

/// Writes the entries `at` of row i, counted from `offset`.
template <class Target, class L>
KOKKOS_FORCEINLINE_FUNCTION void store_in_row(const Target& target, Index i, simd::Slice<L> at,
                                              L lane, Index offset = 0) {
  const Index step = step_of(target);
  simd::Scalar<L>* const first = row_of(target, i) + (offset + at.first) * step;
  if (__builtin_expect(step == 1 || !simd::is_vector<L>, 1)) {
    store_lanes<simd::width<L>>(first, lane, at.count);
  } else {
    scatter_lanes<simd::Scalar<L>, simd::width<L>>(first, step, lane, at.count);
  }
}

}  // namespace plait::ml::detail
