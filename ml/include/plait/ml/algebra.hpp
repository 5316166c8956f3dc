#pragma once

#include <plait/core/blas.hpp>
#include <plait/ml/dense.hpp>

/// Reductions and products. On the host they run in parallel. Inside a kernel, where an operand
/// comes from `m(i)`, a window or `local()`, the same calls run on the calling thread.
namespace plait::ml {
namespace detail {

/// Whole numbers and truth values add up as Index.
template <class E>
using TotalOf = std::conditional_t<std::is_floating_point_v<typename E::value_type>,
                                   typename E::value_type, Index>;

template <class V, class E>
struct EntryOfVector {
  E vector;
  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index i) const {
    return static_cast<V>(vector.at(i, i));
  }
};

template <class V, class E>
struct EntryOfMatrix {
  E matrix;
  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index i, Index j) const {
    return static_cast<V>(matrix.at(i, j));
  }
};

template <class V, class E>
struct EntryOfRow {
  const E& matrix;
  Index row;
  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index j) const {
    return static_cast<V>(matrix.at(row, j));
  }
};

/// The reduction of one run of one row.
template <class V, class E, class Reducer>
struct RunTotal {
  E matrix;
  Reducer reducer;
  Index run_length;
  Index runs;

  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index item) const {
    const Index first = item % runs * run_length;
    return patterns::fold(first, simd::min(first + run_length, matrix.extents().columns),
                          EntryOfRow<V, E>{matrix, item / runs}, reducer);
  }
};

template <class V, class E, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V reduce_here(const E& expression, const Reducer& reducer) {
  const Extents shape = expression.extents();
  // A kernel cannot throw, so operands that differ in shape spoil the result.
  if (!shape.valid()) return simd::not_a_number<V>;
  if constexpr (E::axes == Axes::matrix) {
    V total = reducer.template identity<V>();
    for (Index i = 0; i < shape.rows; ++i) {
      total = reducer(total,
                      patterns::fold(0, shape.columns, EntryOfRow<V, E>{expression, i}, reducer));
    }
    return total;
  } else {
    return patterns::fold(0, expression.size(), EntryOfVector<V, E>{expression}, reducer);
  }
}

template <class V, class E, class Reducer>
V reduce_in_parallel(const E& expression, const Reducer& reducer,
                     const patterns::Workspace& workspace = {}) {
  static const std::string label = "plait::ml::reduce";
  const Exec& exec = checked_exec(expression);
  if constexpr (E::axes == Axes::matrix) {
    const Extents shape = expression.extents();
    const Index runs = ceil_div(shape.columns, patterns::run_length);
    const RunTotal<V, LocalOf<E>, Reducer> run{expression.local(), reducer, patterns::run_length,
                                               runs};
    return patterns::reduce(label, exec, patterns::generate(shape.rows * runs, run), reducer,
                            workspace);
  } else {
    const EntryOfVector<V, LocalOf<E>> entry{expression.local()};
    return patterns::reduce(label, exec, patterns::generate(expression.size(), entry), reducer,
                            workspace);
  }
}

template <class E, class Reducer>
Index place_of(const E& vector, const Reducer& reducer) {
  static_assert(VectorOperand<E>, "plait::ml: argmin and argmax take a vector");
  const EntryOfVector<typename E::value_type, LocalOf<E>> entry{vector.local()};
  const Exec& exec = checked_exec(vector);
  return patterns::reduce("plait::ml::place", exec,
                          patterns::indexed(patterns::generate(vector.size(), entry)), reducer)
      .index;
}

template <class E, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION Index place_here(const E& vector, const Reducer& reducer) {
  static_assert(VectorOperand<E>, "plait::ml: argmin and argmax take a vector");
  using Place = patterns::Indexed<typename E::value_type>;
  auto best = reducer.template identity<Place>();
  for (Index i = 0; i < vector.size(); ++i) best = reducer(best, Place{vector.at(i, i), i});
  return best.index;
}

template <class A, class B>
concept OnHost = Operand<A> && Operand<B> && !A::in_kernel && !B::in_kernel;
template <class A, class B>
concept InKernel = Operand<A> && Operand<B> &&(A::in_kernel || B::in_kernel);

}  // namespace detail

// Each reduction is a host function that launches a kernel, and a device function that loops.
#define PLAIT_ML_REDUCTION(name, Result, on_host, in_kernel)                            \
  template <class E>                                                                    \
  requires detail::OnHost<E, E> Result name(const E& e) { return on_host; }             \
  template <class E>                                                                    \
  requires detail::InKernel<E, E> KOKKOS_FORCEINLINE_FUNCTION Result name(const E& e) { \
    return in_kernel;                                                                   \
  }

PLAIT_ML_REDUCTION(sum, detail::TotalOf<E>,
                   detail::reduce_in_parallel<detail::TotalOf<E>>(e, patterns::Sum{}),
                   detail::reduce_here<detail::TotalOf<E>>(e, patterns::Sum{}))
PLAIT_ML_REDUCTION(min, typename E::value_type,
                   detail::reduce_in_parallel<typename E::value_type>(e, patterns::Min{}),
                   detail::reduce_here<typename E::value_type>(e, patterns::Min{}))
PLAIT_ML_REDUCTION(max, typename E::value_type,
                   detail::reduce_in_parallel<typename E::value_type>(e, patterns::Max{}),
                   detail::reduce_here<typename E::value_type>(e, patterns::Max{}))
/// The first such entry of a vector, or its first NaN; −1 if it is empty.
PLAIT_ML_REDUCTION(argmin, Index, detail::place_of(e, patterns::ArgMin{}),
                   detail::place_here(e, patterns::ArgMin{}))
PLAIT_ML_REDUCTION(argmax, Index, detail::place_of(e, patterns::ArgMax{}),
                   detail::place_here(e, patterns::ArgMax{}))
PLAIT_ML_REDUCTION(mean, double, static_cast<double>(ml::sum(e)) / static_cast<double>(e.size()),
                   static_cast<double>(ml::sum(e)) / static_cast<double>(e.size()))
/// Euclidean, or Frobenius.
PLAIT_ML_REDUCTION(norm, auto, std::sqrt(ml::sum(ml::square(e))), std::sqrt(ml::sum(ml::square(e))))
#undef PLAIT_ML_REDUCTION

template <class A, class B>
requires detail::OnHost<A, B>
auto dot(const A& a, const B& b) {
  static_assert(A::axes == B::axes, "plait::ml::dot takes two operands of one kind");
  return ml::sum(ml::times(a, b));
}

template <class A, class B>
requires detail::InKernel<A, B> KOKKOS_FORCEINLINE_FUNCTION auto dot(const A& a, const B& b) {
  static_assert(A::axes == B::axes, "plait::ml::dot takes two operands of one kind");
  return ml::sum(ml::times(a, b));
}

/// Entry j is the sum of column j.
template <MatrixOperand E>
ByColumn<detail::TotalOf<E>> column_sums(const E& matrix) {
  using V = detail::TotalOf<E>;
  const Exec& exec = detail::checked_exec(matrix);
  auto sums = Vector<V>::uninitialized(exec, matrix.extents().columns);
  const detail::EntryOfMatrix<V, detail::LocalOf<E>> entry{matrix.local()};
  patterns::reduce_rows("plait::ml::column_sums", exec, sums.view(),
                        patterns::generate_rows(matrix.extents().rows, entry));
  return {sums};
}

namespace detail {

/// One block per few rows, so that a GPU's threads read along a row.
template <class V, class E>
struct RowSums {
  static constexpr int rows_per_block = 16;
  E matrix;
  V* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Extents shape = matrix.extents();
    const Index last = simd::min<Index>((block.index() + 1) * rows_per_block, shape.rows);
    for (Index i = block.index() * rows_per_block; i < last; ++i) {
      const EntryOfRow<V, E> entry{matrix, i};
      V total{};
      if constexpr (default_form<> == KernelForm::portable) {
        total = block.template sum<V>(static_cast<int>(shape.columns),
                                      [&](simd::Slice<V> at) { return entry(at.first); });
      } else {
        total = patterns::fold(0, shape.columns, entry);
      }
      block.single([&] { sums[i] = total; });
    }
  }
};

struct RowDots : Rearranging {
  template <Axes, Axes>
  static constexpr Axes axes = Axes::column;

  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents products, Extents /*unused*/) {
    return {products.valid() ? products.rows : mismatch};
  }
  template <class E>
  KOKKOS_FORCEINLINE_FUNCTION auto at(const E& products, Unused /*unused*/, Index i,
                                      Index /*j*/) const {
    return patterns::fold(0, products.extents().columns, EntryOfRow<TotalOf<E>, E>{products, i});
  }
};

template <class E>
inline constexpr bool is_flipped = false;
template <class A>
inline constexpr bool is_flipped<Node<Flip, A, Unused>> = true;

/// A factor as BLAS takes it, but for a transposition.
template <class E>
auto stored_factor(const E& factor) {
  if constexpr (is_flipped<E>) {
    return ml::evaluate(factor.a).packed();
  } else {
    return ml::evaluate(factor).packed();
  }
}

void require_conformable(Extents left, Extents right);

}  // namespace detail

/// Entry i is the sum of row i.
template <MatrixOperand E>
Vector<detail::TotalOf<E>> row_sums(const E& matrix) {
  using Kernel = detail::RowSums<detail::TotalOf<E>, detail::LocalOf<E>>;
  const Exec& exec = detail::checked_exec(matrix);
  auto sums = Vector<detail::TotalOf<E>>::uninitialized(exec, matrix.extents().rows);
  for_each_block("plait::ml::row_sums", exec,
                 {.blocks = ceil_div(sums.size(), Kernel::rows_per_block)},
                 Kernel{matrix.local(), sums.data()});
  return sums;
}

/// The matrix product, as in MATLAB. A row times a column is a number, and a column times a row is
/// `outer`. Products with a matrix are computed at once; transposed factors are not copied.
template <class A, class B>
requires detail::OnHost<A, B>
auto operator*(const A& a, const B& b) {
  if constexpr (A::axes == Axes::column) {
    static_assert(B::axes == Axes::row, "plait::ml: a column times a column; use times or dot");
    return ml::times(a, b);
  } else {
    static_assert(B::axes != Axes::row, "plait::ml: only a column can multiply a row");
    const Exec& exec = detail::checked_exec(a);
    detail::checked_exec(b);
    detail::require_conformable(a.extents(), b.extents());
    if constexpr (A::axes == Axes::row && B::axes == Axes::column) {
      return ml::dot(ml::transpose(a), b);
    } else if constexpr (A::axes == Axes::row) {
      return ml::transpose(ml::column_sums(ml::times(ml::evaluate(a), b)));
    } else if constexpr (B::axes == Axes::column && detail::is_flipped<A>) {
      const auto sums = ml::column_sums(ml::times(a.a, ml::evaluate(b).slice(0, b.size())));
      return sums.slice(0, sums.size());
    } else if constexpr (B::axes == Axes::column) {
      return ml::row_sums(ml::times(a, ml::transpose(ml::evaluate(b).packed())));
    } else {
      auto product = Matrix<typename A::value_type>::uninitialized(exec, a.extents().rows,
                                                                   b.extents().columns);
      gemm(exec, detail::stored_factor(a).view(), detail::stored_factor(b).view(), product.view(),
           {.transpose_a = detail::is_flipped<A>, .transpose_b = detail::is_flipped<B>});
      return product;
    }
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
