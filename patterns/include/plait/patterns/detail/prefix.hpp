#pragma once

#include <plait/patterns/detail/reduction.hpp>
#include <plait/patterns/reducers.hpp>

/// The plans that place each result after those before it.
namespace plait::patterns::detail {

/// Turns one total per chunk into the total of all earlier chunks, in two passes.
template <KernelForm Form, class V, class Reducer>
struct ChunkPrefix {
  Reducer reducer;
  Index chunks;
  Chunks batches = chunks_of_size(chunks, Form == KernelForm::portable ? 256 : chunks);
  V* totals = nullptr;
  /// One more than there are batches: the last becomes the total of everything.
  V* batch_totals = nullptr;

  void carve(Scratch& scratch) {
    totals = scratch.take<V>(chunks);
    batch_totals = scratch.take<V>(batches.count + 1);
  }

  KOKKOS_FUNCTION V shift(V* values, Index first, Index last) const {
    V running = reducer.template identity<V>();
    for (Index i = first; i < last; ++i) {
      const V value = values[i];
      values[i] = running;
      running = reducer(running, value);
    }
    return running;
  }
  KOKKOS_FUNCTION void within(Index batch) const {
    batch_totals[batch] = shift(totals, batches.first(batch), batches.last(batch));
  }
  KOKKOS_FUNCTION void across() const {
    batch_totals[batches.count] = shift(batch_totals, 0, batches.count);
  }
  KOKKOS_FUNCTION V before(Index chunk) const {
    return reducer(batch_totals[chunk / batches.size], totals[chunk]);
  }
  const V* total() const { return batch_totals + batches.count; }

  /// The items of a plan that totals its chunks, calls `within` and `across`, and writes.
  Index items(int pass) const { return pass == 1 ? batches.count : pass == 2 ? 1 : chunks; }
};

template <KernelForm Form, class V, class Source, class Reducer>
struct ScanPlan {
  static constexpr int passes = 4;
  Source source;
  Reducer reducer;
  V* target;
  bool inclusive;
  Chunks chunks = chunks_for(Form, source.size());
  ChunkPrefix<Form, V, Reducer> prefix{reducer, chunks.count};

  void carve(Scratch& scratch) { prefix.carve(scratch); }
  Index begin(int pass, const Exec& /*exec*/) const { return prefix.items(pass); }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    prefix.totals[chunk] = fold<Form, V>(source, reducer, chunks.first(chunk), chunks.last(chunk));
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index batch) const { prefix.within(batch); }
  KOKKOS_FUNCTION void step(Pass<2> /*pass*/, Index /*only*/) const { prefix.across(); }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<3> /*pass*/, Index chunk) const {
    V running = prefix.before(chunk);
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const V next = reducer(running, static_cast<V>(source(i)));
      target[i] = inclusive ? next : running;
      running = next;
    }
  }
};

/// Gives memory to a result whose size only the pattern can tell.
template <class V>
struct Output {
  V* (*reserve)(void* owner, Index size);
  void* owner;
};

/// Element x becomes item(x, 0), ..., item(x, count(x) − 1).
template <KernelForm Form, class V, class Source, class Count, class Item>
struct ExpandPlan {
  using Value = typename Source::value_type;
  using Length = ResultOf<Count, Value>;
  static constexpr int passes = 4;
  Source source;
  Count count;
  Item item;
  Output<V> output;
  Chunks chunks = chunks_for(Form, source.size());
  ChunkPrefix<Form, Index, Sum> prefix{{}, chunks.count};
  // Kept, because a test on a borderline value may round otherwise in a second loop.
  Length* lengths = nullptr;
  V* target = nullptr;

  void carve(Scratch& scratch) {
    prefix.carve(scratch);
    lengths = scratch.take<Length>(chunks.elements);
  }

  Index begin(int pass, const Exec& exec) {
    if (pass == 3) target = output.reserve(output.owner, fetch<Form>(exec, prefix.total()));
    return prefix.items(pass);
  }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    Index total = 0;
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const Length length = simd::max<Length>(count(source(i)), Length{});
      lengths[i] = length;
      total += static_cast<Index>(length);
    }
    prefix.totals[chunk] = total;
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index batch) const { prefix.within(batch); }
  KOKKOS_FUNCTION void step(Pass<2> /*pass*/, Index /*only*/) const { prefix.across(); }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<3> /*pass*/, Index chunk) const {
    V* next = target + prefix.before(chunk);
    Index last = chunks.last(chunk);
    if constexpr (std::is_same_v<Length, bool>) {
      // No branch to mispredict: a dropped element is overwritten by the next one that is kept.
      while (last > chunks.first(chunk) && !lengths[last - 1]) --last;
      for (Index i = chunks.first(chunk); i < last; ++i) {
        *next = item(source(i), Index{0});
        next += lengths[i] ? 1 : 0;
      }
    } else {
      for (Index i = chunks.first(chunk); i < last; ++i) {
        const auto length = static_cast<Index>(lengths[i]);
        if (length == 0) continue;
        const Value value = source(i);
        for (Index k = 0; k < length; ++k) *next++ = item(value, k);
      }
    }
  }
};

template <class Keep>
struct Passes {
  Keep keep;
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(const V& value) const {
    return keep(value);
  }
};

/// A count that is never a bool, which would tell the plan that every item may be computed.
template <class Count>
struct Counted {
  Count count;
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION Index operator()(const V& value) const {
    return static_cast<Index>(count(value));
  }
};

struct WholeElement {
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& value, Index /*k*/) const {
    return value;
  }
};

/// The chunks of a group-by: each has a counter per group.
Chunks chunks_for_groups(KernelForm form, Index elements, Index groups);

/// A stable counting sort.
template <KernelForm Form, class V, class Keys, class Values>
struct GroupPlan {
  static constexpr int passes = 6;
  Keys keys;
  Values values;
  Index groups;
  Index* offsets;
  Output<V> output;
  Chunks chunks = chunks_for_groups(Form, common_size(keys.size(), values.size()), groups);
  ChunkPrefix<Form, Index, Sum> prefix{{}, groups};
  Index* counters = nullptr;
  int* kept_keys = nullptr;
  V* target = nullptr;

  void carve(Scratch& scratch) {
    prefix.carve(scratch);
    counters = scratch.take<Index>(chunks.count * groups);
    kept_keys = scratch.take<int>(chunks.elements);
  }

  Index begin(int pass, const Exec& exec) {
    if (pass == 5) target = output.reserve(output.owner, fetch<Form>(exec, prefix.total()));
    if (pass == 0 || pass == 5) return chunks.count;
    return pass == 4 ? groups + 1 : prefix.items(pass - 1);
  }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    Index* const sizes = counters + chunk * groups;
    for (Index group = 0; group < groups; ++group) sizes[group] = 0;
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const auto group = static_cast<Index>(keys(i));
      const bool inside = group >= 0 && group < groups;
      kept_keys[i] = inside ? static_cast<int>(group) : -1;
      if (inside) ++sizes[group];
    }
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index group) const {
    Index total = 0;
    for (Index chunk = 0; chunk < chunks.count; ++chunk) {
      const Index size = counters[chunk * groups + group];
      counters[chunk * groups + group] = total;
      total += size;
    }
    prefix.totals[group] = total;
  }
  KOKKOS_FUNCTION void step(Pass<2> /*pass*/, Index batch) const { prefix.within(batch); }
  KOKKOS_FUNCTION void step(Pass<3> /*pass*/, Index /*only*/) const { prefix.across(); }
  KOKKOS_FUNCTION void step(Pass<4> /*pass*/, Index group) const {
    offsets[group] =
        group < groups ? prefix.before(group) : prefix.batch_totals[prefix.batches.count];
  }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<5> /*pass*/, Index chunk) const {
    Index* const placed = counters + chunk * groups;
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const int group = kept_keys[i];
      if (group >= 0) target[offsets[group] + placed[group]++] = values(i);
    }
  }
};

inline void require_groups(const std::string& label, Index groups) {
  require(groups >= 0 && groups < simd::largest<int>, label, " has ", groups,
          " groups; expected 0 to 2^31 − 2");
}

}  // namespace plait::patterns::detail
