#pragma once

#include <plait/core/block.hpp>

namespace plait {

/// The largest term and its lowest column; with no term above −∞, the column is −1.
template <class T>
struct Largest {
  T value = -simd::infinity<T>;
  int column = -1;

  KOKKOS_FORCEINLINE_FUNCTION void consider(const Largest& other) {
    if (other.value > value || (other.value == value && other.column < column)) *this = other;
  }
};

/// Room in a block's scratch for `arg_max`.
template <class T>
struct ArgMaxScratch {
  static constexpr int side = 16;
  Largest<T> threads[side * side];
  Largest<T> groups[side];
};

/// A step of a block: the largest of the lanes that `term(at)` returns. NaN is passed over.
template <class T, class Term>
KOKKOS_FORCEINLINE_FUNCTION Largest<T> arg_max(const detail::HostBlock& /*block*/,
                                               ArgMaxScratch<T>* /*scratch*/, int columns,
                                               const Term& term) {
  using L = simd::Lane<T>;
  using Columns = simd::Integers<L>;
  L best = simd::broadcast<L>(-simd::infinity<T>);
  Columns where = simd::broadcast<Columns>(-1);
  Columns column = simd::iota<Columns>();
  simd::for_each_slice<L>(columns, [&](auto at) PLAIT_INLINE {
    const L value = at.inside_or(term(at), -simd::infinity<T>);
    where = value > best ? column : where;
    best = simd::max(value, best);
    column += simd::width<L>;
  });
  const T value = simd::max_of(best);
  const Columns winners = best == value ? where : simd::broadcast<Columns>(columns);
  return {value, static_cast<int>(simd::min_of(winners))};
}

template <class T, class Member, class Term>
KOKKOS_FUNCTION Largest<T> arg_max(const detail::TeamBlock<Member>& block,
                                   ArgMaxScratch<T>* scratch, int columns, const Term& term) {
  constexpr int side = ArgMaxScratch<T>::side;
  block.for_each(side * side, [&](int thread) {
    Largest<T> own;
    for (int n = thread; n < columns; n += side * side)
      own.consider({term(simd::Slice<T>{n, 1}), n});
    scratch->threads[thread] = own;
  });
  block.for_each(side, [&](int group) {
    Largest<T> own;
    for (int i = 0; i < side; ++i) own.consider(scratch->threads[i * side + group]);
    scratch->groups[group] = own;
  });
  Largest<T> all;
  for (const Largest<T>& group : scratch->groups) all.consider(group);
  return all;
}

}  // namespace plait
