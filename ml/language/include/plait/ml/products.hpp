#pragma once

#include <plait/core/blas.hpp>
#include <plait/ml/axis_reductions.hpp>

namespace plait::ml {
namespace detail {

struct RowDots : Rearranging {
  template <Axes, Axes>
  static constexpr Axes axes = Axes::column;

  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents products, Extents /*unused*/) {
    return {products.valid() ? products.rows : mismatch};
  }
  template <class E>
  KOKKOS_FORCEINLINE_FUNCTION auto at(const E& products, Unused /*unused*/, Index i,
                                      Index /*j*/) const {
    return reduce_line_here<TotalOf<E>>(products, i, products.extents().columns, patterns::Sum{});
  }
};

void require_conformable(Extents left, Extents right);

/// `product` is row-major, and overlaps neither factor. T is float or double.
template <class T>
void multiply(const Exec& exec, Reference<const T, 2> a, Reference<const T, 2> b, T* product);

template <class E>
inline constexpr bool lies_in_memory = is_stored<E>;
template <class A>
inline constexpr bool lies_in_memory<Node<Flip, A, Unused>> = lies_in_memory<A>;

/// This rank's entries in memory: the operand itself if they are. A transposition costs no copy.
template <class E>
decltype(auto) in_memory(const E& e) {
  if constexpr (lies_in_memory<LocalOf<E>>) {
    return (e);
  } else if constexpr (is_flipped<E>) {
    return ml::transpose(in_memory(e.a));
  } else if constexpr (E::axes == Axes::row) {
    return ml::transpose(stored(e));
  } else {
    auto copy = Dense<typename E::value_type, (E::axes == Axes::matrix ? 2 : 1)>::uninitialized(
        checked_exec(e), e.extents());
    copy.assign(e);
    return copy;
  }
}

/// Of this rank's entries. A matrix that is still to be computed meets a vector entry by entry.
template <class A, class B, class T>
void multiply_own(const Exec& exec, const A& a, const B& b, T* product) {
  constexpr bool alike =
      std::is_same_v<typename A::value_type, typename B::value_type> && std::is_floating_point_v<T>;
  if constexpr (B::axes == Axes::column && !(alike && lies_in_memory<LocalOf<A>>)) {
    const auto& x = in_memory(b);
    reduce_axis(exec, ml::times(a, ml::transpose(x)).local(), Axes::column, patterns::Sum{},
                product);
  } else if constexpr (A::axes == Axes::row && !(alike && lies_in_memory<LocalOf<B>>)) {
    const auto& x = in_memory(a);
    reduce_axis(exec, ml::times(x, b).local(), Axes::row, patterns::Sum{}, product);
  } else if constexpr (alike) {
    const auto& left = in_memory(a);
    const auto& right = in_memory(b);
    multiply<T>(exec, as_matrix(left.local()), as_matrix(right.local()), product);
  } else {
    static_assert(alike,
                  "plait::ml: a product of matrices takes both in float or both in double; "
                  "use cast<double>(a)");
  }
}

template <class A, class B>
auto product_of(const A& a, const B& b) {
  constexpr int rank = A::axes == Axes::matrix && B::axes == Axes::matrix ? 2 : 1;
  using T = TotalOf<Node<Entrywise<Times>, A, B>>;
  Inspection left = inspected(a);
  const Inspection right = inspected(b);
  require_conformable(a.extents(), b.extents());
  const Extents shape = A::axes == Axes::row ? Extents{b.extents().columns}
                                             : Extents{a.extents().rows, b.extents().columns};
  if constexpr (is_deferred<A> || is_deferred<B>) {
    const auto multiply = [](const auto& x, const auto& y) { return product_of(x, y); };
    return Deferral<A>::template called<T, rank, Axes::column>(shape, multiply, a, b);
  } else {
    const bool joins = includes(left.divided, Axes::row) || includes(right.divided, Axes::column);
    const bool has_divided_columns = includes(right.divided, Axes::row);
    const bool stays_divided = includes(left.divided, Axes::column) || has_divided_columns;
    if ((joins && stays_divided) || (rank == 2 && has_divided_columns)) fail_on_divided_columns();
    auto product = Dense<T, rank>::uninitialized(*left.exec, shape);
    multiply_own(*left.exec, a, b, product.data());
    if (left.ranks == nullptr) left.ranks = right.ranks;
    if (joins) join_ranks(ranks_of(left), product.flattened(), patterns::Sum{});
    left.divided = stays_divided ? Axes::column : Axes::scalar;
    return std::move(product).divided_like(left);
  }
}

}  // namespace detail

/// The matrix product, as in MATLAB. A row times a column is a number, and a column times a row is
/// `outer`. Products with a matrix are computed at once; transposed factors are not copied.
template <class A, class B>
requires detail::OnHost<A, B>
auto operator*(const A& a, const B& b) {
  if constexpr (A::axes == Axes::column) {
    static_assert(B::axes == Axes::row, "plait::ml: a column times a column; use times or dot");
    return ml::times(a, b);
  } else if constexpr (B::axes == Axes::row) {
    static_assert(B::axes != Axes::row, "plait::ml: only a column can multiply a row");
  } else if constexpr (A::axes == Axes::matrix) {
    return detail::product_of(a, b);
  } else if constexpr (B::axes == Axes::matrix) {
    return ml::transpose(detail::product_of(a, b));
  } else {
    detail::require_conformable(a.extents(), b.extents());
    return ml::dot(ml::transpose(a), b);
  }
}

template <class A, class B>
requires detail::InKernel<A, B> KOKKOS_FORCEINLINE_FUNCTION auto operator*(const A& a, const B& b) {
  if constexpr (A::axes == Axes::column && B::axes == Axes::row) {
    return ml::times(a, b);
  } else {
    static_assert(A::axes != Axes::column && B::axes == Axes::column,
                  "plait::ml: inside a kernel, a matrix or a row multiplies a column only");
    const auto products = ml::times(a, ml::transpose(b.local()));
    if constexpr (A::axes == Axes::row) {
      return ml::sum(products);
    } else {
      return detail::combine(detail::RowDots{}, products);
    }
  }
}

}  // namespace plait::ml
