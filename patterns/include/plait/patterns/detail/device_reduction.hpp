#pragma once

#include <plait/patterns/detail/block_scan.hpp>
#include <plait/patterns/detail/key_sort.hpp>

/// A GPU's forms of the plans in `reduction.hpp`.
namespace plait::patterns::detail {

template <class V, class Source, class Reducer>
struct ReduceChunks {
  Source source;
  Reducer reducer;
  Chunks chunks;
  V* totals;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index chunk = block.index();
    const V total = BlockScan<V, Reducer>(block.template scratch<V>(), reducer)
                        .reduce(block, source, chunks.first(chunk), chunks.last(chunk));
    block.single([&] { totals[chunk] = total; });
  }
};

/// totals[c] = the reduction of chunk c. An empty sequence counts as one chunk.
template <class V, class Source, class Reducer>
Index reduce_chunks(const std::string& label, const Exec& exec, const Source& source,
                    const Reducer& reducer, Chunks chunks, V* totals) {
  return launch_blocks(label, exec, simd::max<Index>(chunks.count, 1),
                       BlockScan<V, Reducer>::reduce_bytes,
                       ReduceChunks<V, Source, Reducer>{source, reducer, chunks, totals});
}

template <class V, class Source, class Reducer>
struct ReducePlan<KernelForm::portable, V, Source, Reducer> {
  Source source;
  Reducer reducer;
  /// Null: in scratch.
  V* target;
  Chunks chunks = chunks_for(KernelForm::portable, source.size());
  V* partials = nullptr;
  V* result = nullptr;

  void carve(Scratch& scratch) {
    result = target != nullptr ? target : scratch.take<V>(1);
    partials = chunks.count > 1 ? scratch.take<V>(chunks.count) : result;
  }

  Index launch(const std::string& label, const Exec& exec) const {
    reduce_chunks(label, exec, source, reducer, chunks, partials);
    if (chunks.count <= 1) return 1;
    return 1 + reduce_chunks(label, exec, Pointed<V>{partials}, reducer,
                             chunks_of_size(chunks.count, chunks.count), result);
  }
};

/// One level of a reduction of terms that are sorted by group. A thread takes one column of a run
/// of terms. It leaves the total of the run's first group, which may have begun earlier, as a term
/// of the next level, and joins the others to the target: no other thread of this level has them.
/// So a group's terms reach the target in their order.
template <class V, class Terms, class Reducer>
struct ReduceRuns {
  Terms terms;
  Reducer reducer;
  Chunks runs;
  Index width;
  /// Also the key of a term that is dropped.
  int groups;
  V* target;
  /// Not written by the last level, which has one run.
  int* next_keys;
  V* next_values;

  KOKKOS_FUNCTION void operator()(Index item) const {
    const Index run = item / width;
    const Index column = item - run * width;
    bool passes_on = runs.count > 1;
    int group = groups;
    V total = reducer.template identity<V>();
    const auto finish_group = [&] {
      if (passes_on) {
        if (column == 0) next_keys[run] = group;
        next_values[item] = total;
      } else if (group != groups) {
        V& entry = target[group * width + column];
        entry = reducer(entry, total);
      }
      passes_on = false;
      total = reducer.template identity<V>();
    };
    const Index last = runs.last(run);
    for (Index i = runs.first(run); i < last; ++i) {
      const int key = terms.key(i);
      if (key == groups) continue;
      if (key != group && group != groups) finish_group();
      group = key;
      total = reducer(total, static_cast<V>(terms.value(i, column)));
    }
    finish_group();
  }
};

/// The terms that an earlier level left.
template <class V>
struct LeftTerms {
  const int* keys;
  const V* values;
  Index width;

  KOKKOS_FORCEINLINE_FUNCTION int key(Index i) const { return keys[i]; }
  KOKKOS_FORCEINLINE_FUNCTION const V& value(Index i, Index j) const {
    return values[i * width + j];
  }
};

/// The caller's terms in the order of their keys.
template <bool Wide, class Keys, class Values>
struct SortedTerms {
  BoundedKeys<Keys> keys;
  Values values;
  /// Both are null if there is one group, whose terms are in order as they are.
  const int* sorted_keys;
  const Index* origins;

  KOKKOS_FORCEINLINE_FUNCTION int key(Index i) const {
    return sorted_keys != nullptr ? sorted_keys[i] : keys(i);
  }
  KOKKOS_FORCEINLINE_FUNCTION auto value(Index i, [[maybe_unused]] Index j) const {
    const Index origin = origins != nullptr ? origins[i] : i;
    if constexpr (Wide) {
      return values(origin)[j];
    } else {
      return values(origin);
    }
  }
};

/// The runs of the first level: about as many threads as fill a GPU.
Chunks first_runs(Index rows, Index width);

/// Sorts by key, so that the work is in proportion to the input however the keys fall.
template <bool Wide, class V, class Keys, class Values, class Reducer>
struct GroupReducePlan<KernelForm::portable, Wide, V, Keys, Values, Reducer> {
  static constexpr Index later_run = 32;
  Keys keys;
  Values values;
  Reducer reducer;
  V* target;
  Index rows;
  Index groups;
  Index width;
  KeySort sort{groups > 1 ? rows : 0, static_cast<int>(groups)};
  Chunks runs = first_runs(rows, width);
  /// Levels write to these in turn.
  int* left_keys[2]{};
  V* left_values[2]{};

  void carve(Scratch& scratch) {
    sort.carve(scratch);
    for (const int turn : {0, 1}) {
      const Index count = turn == 0 ? runs.count : ceil_div(runs.count, +later_run);
      left_keys[turn] = scratch.take<int>(count > 1 ? count : 0);
      left_values[turn] = scratch.take<V>(count > 1 ? count * width : 0);
    }
  }

  Index launch(const std::string& label, const Exec& exec) {
    require_groups(label, groups);
    if (groups * width == 0) return 0;
    Index kernels = launch_items(label, exec, groups * width,
                                 plait::detail::Fill<V>{target, reducer.template identity<V>()});
    SortedTerms<Wide, Keys, Values> terms{{keys, static_cast<int>(groups)}, values, {}, {}};
    if (groups > 1) {
      kernels +=
          launch_items(label, exec, rows, StoreAt<int, BoundedKeys<Keys>>{sort.keys(), terms.keys});
      kernels += sort.launch(label, exec);
      terms.sorted_keys = sort.keys();
      terms.origins = sort.origins();
    }
    Chunks level = runs;
    kernels += launch_level(label, exec, terms, level, 0);
    for (int turn = 0; level.count > 1; turn ^= 1) {
      level = chunks_of_size(level.count, later_run);
      kernels += launch_level(label, exec, LeftTerms<V>{left_keys[turn], left_values[turn], width},
                              level, turn ^ 1);
    }
    return kernels;
  }

  template <class Terms>
  Index launch_level(const std::string& label, const Exec& exec, const Terms& terms, Chunks level,
                     int turn) const {
    return launch_items(
        label, exec, level.count * width,
        ReduceRuns<V, Terms, Reducer>{terms, reducer, level, width, static_cast<int>(groups),
                                      target, left_keys[turn], left_values[turn]});
  }
};

}  // namespace plait::patterns::detail
