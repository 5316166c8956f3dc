#pragma once

#include <plait/ml/detail/host_loop.hpp>

/// Assignments and reductions of expressions of plain pointers, whose shapes have been checked. The
/// host runs them on lanes. A GPU, and entries that fit no lane, take the patterns.
namespace plait::ml::detail {

template <class E, class V>
inline constexpr bool takes_host_loop = !team_form && runs_on_lanes<E, V>;

/// Whole numbers and truth values add up as Index.
template <class E>
using TotalOf = std::conditional_t<std::is_floating_point_v<typename E::value_type>,
                                   typename E::value_type, Index>;

/// The extents of the Vector or Matrix that would hold it.
template <class E>
KOKKOS_FORCEINLINE_FUNCTION Extents stored_extents(const E& e) {
  return E::axes == Axes::row ? Extents{e.extents().columns} : e.extents();
}

/// The order in which the first stored matrix lies in memory, so that a GPU's reads coalesce.
template <class E>
Walk walk_of(const E& e) {
  const Extents shape = stored_extents(e);
  if constexpr (E::axes != Axes::matrix) return {1, shape.rows, true};
  int down = -1;
  for_each_leaf(e, false, [&]<class L>(const L& leaf, [[maybe_unused]] bool transposed) {
    if constexpr (is_stored<L> && L::axes == Axes::matrix) {
      if (down < 0 && leaf.rows > 1) down = (leaf.stride < leaf.step) != transposed ? 1 : 0;
    }
  });
  return down > 0 ? Walk{shape.columns, shape.rows, true} : Walk{shape.rows, shape.columns, false};
}

/// The entries of an expression as V: by their place in a walk, or by line and place in the line.
template <class V, class E>
struct Walked {
  E e;
  Walk walk;

  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index line, Index k) const {
    return static_cast<V>(walk.down ? e.at(k, line) : e.at(line, k));
  }
  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index k) const {
    if constexpr (E::axes == Axes::matrix) {
      return (*this)(k / walk.length, k % walk.length);
    } else {
      return static_cast<V>(e.at(k, k));
    }
  }
};

/// The entries as a source for the patterns. Those of a matrix come in any order.
template <class V, class E>
auto entries_of(const E& e) {
  const Walk walk = walk_of(e);
  return patterns::generate(walk.size(), Walked<V, E>{e, walk});
}

template <class Target, class Source>
struct AssignEntries {
  Target target;
  Source source;
  bool down;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i) const {
    target.at(i, 0) = static_cast<typename Target::value_type>(source.at(i, i));
  }
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index line, Index first, Index last) const {
    for (Index k = first; k < last; ++k) {
      const Index i = down ? k : line;
      const Index j = down ? line : k;
      target.at(i, j) = static_cast<typename Target::value_type>(source.at(i, j));
    }
  }
};

/// Copies a matrix whose rows are the target's columns in memory, tile by tile; else returns false.
template <class T>
bool copy_in_tiles(const Exec& exec, const Loop& loop, const Leaf& target);

template <class E>
inline constexpr bool is_stored_transpose = false;
template <class T>
inline constexpr bool is_stored_transpose<Node<Flip, Reference<T, 2>, Unused>> = true;

/// Whether its entries, as V, are those of its one leaf.
template <class E, class V>
inline constexpr bool is_in_place = std::is_same_v<V, typename E::value_type> &&
                                    (is_stored<E> || is_stored_transpose<E>);

/// Stored entries, or their transpose, as a matrix.
template <class E>
Reference<const typename E::value_type, 2> as_matrix(const E& e) {
  if constexpr (is_flipped<E>) {
    const auto a = as_matrix(e.a);
    return {{}, a.data, a.columns, a.rows, a.step, a.stride};
  } else {
    return {{}, e.data, e.rows, e.columns, e.stride, e.step};
  }
}

/// One fused loop. The source does not alias the target.
template <class T, int Rank, class Source>
void write_entries(const Exec& exec, const Reference<T, Rank>& target, const Source& source) {
  if constexpr (takes_host_loop<Source, T>) {
    const WritingLoop<T, Rank, Source> loop(source, target.extents());
    if constexpr (Source::axes == Axes::matrix && std::is_floating_point_v<T> &&
                  is_in_place<Source, T>) {
      if (copy_in_tiles<T>(exec, loop, target_of(target))) return;
    }
    write_all(exec, loop, target_of(target));
  } else {
    static const std::string label = "plait::ml::assign";
    const bool down = target.rows > 1 && target.stride < target.step;
    const AssignEntries<Reference<T, Rank>, Source> assign{target, source, down};
    if constexpr (Rank == 1) {
      patterns::for_each(label, exec, target.rows, assign);
    } else {
      patterns::for_each_run(label, exec, down ? target.columns : target.rows,
                             down ? target.rows : target.columns, assign);
    }
  }
}

template <class V, class Reducer>
[[gnu::noinline]] V join_partials(const V* partials, Index count) {
  if (count == 1) return *partials;
  return patterns::fold(0, count, patterns::detail::Pointed<V>{partials}, Reducer{});
}

template <class V, class E, class Reducer>
V reduce_entries(const Exec& exec, const E& e, [[maybe_unused]] const Reducer& reducer) {
  if constexpr (takes_host_loop<E, V> && joins_lanes<Reducer> && !std::is_same_v<V, bool>) {
    V partials[most_partials];
    const Index count = ceil_div(e.size(), entries_per_partial(e.size()));
    std::fill_n(partials, count, reducer.template identity<V>());
    fold_all(exec, LoopOver<E>(e, stored_extents(e), fold_run<V, E, Reducer>, sizeof(V)), partials,
             sizeof(V));
    return join_partials<V, Reducer>(partials, count);
  } else {
    static const std::string label = "plait::ml::reduce";
    Walk walk = walk_of(e);
    if (E::axes == Axes::matrix && walk.down && !Reducer::commutative)
      walk = {walk.length, walk.lines, false};
    return patterns::reduce(label, exec, patterns::generate(walk.size(), Walked<V, E>{e, walk}),
                            reducer);
  }
}

/// The first extreme entry of a vector that `loop` writes as T, or its first NaN.
template <class T>
patterns::Indexed<T> find_extreme(const Exec& exec, const Loop& loop, bool in_place, bool largest);

template <class E, class Reducer>
patterns::Indexed<typename E::value_type> place_of_extreme(const Exec& exec, const E& vector,
                                                           [[maybe_unused]] Reducer reducer) {
  using V = typename E::value_type;
  if constexpr (takes_host_loop<E, V> && std::is_floating_point_v<V>) {
    return find_extreme<V>(exec,
                           LoopOver<E>(vector, stored_extents(vector), write_run<V, E>, sizeof(V)),
                           is_in_place<E, V>, std::is_same_v<Reducer, patterns::ArgMax>);
  } else {
    return patterns::reduce("plait::ml::place", exec, patterns::indexed(entries_of<V>(vector)),
                            reducer);
  }
}

template <class V, class E>
struct EntryOfLine {
  const Walked<V, E>& entries;
  Index line;
  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index k) const { return entries(line, k); }
};

/// The reduction of each line: by one thread, or as a kernel of blocks by one block.
template <class V, class E, class Reducer>
struct ReduceEachLine {
  Walked<V, E> entries;
  Reducer reducer;
  V* totals;

  KOKKOS_FUNCTION void operator()(Index line) const {
    totals[line] =
        patterns::fold(0, entries.walk.length, EntryOfLine<V, E>{entries, line}, reducer);
  }
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const V total =
        patterns::detail::BlockScan<V, Reducer>(block.template scratch<V>(), reducer)
            .reduce(block, EntryOfLine<V, E>{entries, block.index()}, 0, entries.walk.length);
    block.single([&] { totals[block.index()] = total; });
  }
};

/// The host's kernels for a `loop` that writes T, which is float, double or Index.
template <class T, class Reducer>
void reduce_axis_on_host(const Exec& exec, Loop loop, bool in_place, Axes kept, T* totals);

/// The first extreme entry, or NaN, of each row of a matrix that has contiguous ones.
template <class T>
void find_row_extremes(const Exec& exec, Reference<const T, 2> matrix, bool largest, Index* places);

/// Reduces each row if `kept` is `column`, and each column if it is `row`.
template <class V, class E, class Reducer>
void reduce_axis(const Exec& exec, const E& matrix, Axes kept,
                 [[maybe_unused]] const Reducer& reducer, V* totals) {
  if constexpr (takes_host_loop<E, V> && joins_lanes<Reducer> &&
                (std::is_floating_point_v<V> || std::is_same_v<V, Index>)) {
    LoopOver<E> loop(matrix, matrix.extents(), write_run<V, E>, sizeof(V));
    if constexpr (!is_in_place<E, V> && census<E>.computed == 0) {
      if (kept == Axes::column) loop.run_rows = fold_rows<V, E, Reducer>;
    }
    reduce_axis_on_host<V, Reducer>(exec, loop, is_in_place<E, V>, kept, totals);
  } else {
    const Walked<V, E> entries{matrix, walk_of(matrix)};
    const Walk& walk = entries.walk;
    const char* const label = kept == Axes::row ? "plait::ml::column_sums" : "plait::ml::row_sums";
    if (walk.down != (kept == Axes::row)) {
      return patterns::reduce_rows(label, exec, Array<V, 1>(totals, walk.length),
                                   patterns::generate_rows(walk.lines, entries), reducer);
    }
    const ReduceEachLine<V, E, Reducer> each{entries, reducer, totals};
    if constexpr (team_form) {
      // From this length on, a block's threads read along a line.
      constexpr Index long_line = 32;
      if (walk.length >= long_line) {
        patterns::detail::launch_blocks(
            label, exec, walk.lines, patterns::detail::BlockScan<V, Reducer>::reduce_bytes, each);
        return;
      }
    }
    patterns::for_each(label, exec, walk.lines, each);
  }
}

/// On the calling thread, inside a kernel.
template <class V, class E, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V reduce_line_here(const E& e, Index line, Index length,
                                               const Reducer& reducer) {
  constexpr int flips = E::axes == Axes::column ? 1 : 0;
  if constexpr (takes_host_loop<E, V> && joins_lanes<Reducer> && !std::is_same_v<V, bool>) {
    constexpr int W = width_for<E, V>;
    if (length > W / 2) {
      return fold_lanes<V, W, Reducer>(length, [&](Index first, int count) PLAIT_INLINE {
        return lanes_as<V, flips>(e, LineReader<W>{line, first, count});
      });
    }
  }
  V total = reducer.template identity<V>();
  for (Index k = 0; k < length; ++k)
    total = reducer(total, static_cast<V>(flips == 1 ? e.at(k, line) : e.at(line, k)));
  return total;
}

template <class V, class E, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V reduce_here(const E& e, const Reducer& reducer) {
  const Extents shape = e.extents();
  // A kernel cannot throw, so operands that differ in shape spoil the result.
  if (!shape.valid()) return simd::not_a_number<V>;
  if constexpr (E::axes == Axes::matrix) {
    V total = reducer.template identity<V>();
    for (Index i = 0; i < shape.rows; ++i)
      total = reducer(total, reduce_line_here<V>(e, i, shape.columns, reducer));
    return total;
  } else {
    return reduce_line_here<V>(e, 0, e.size(), reducer);
  }
}

}  // namespace plait::ml::detail
