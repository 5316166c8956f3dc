#pragma once

#include <plait/patterns/detail/reduction.hpp>
#include <plait/patterns/reducers.hpp>

/// The host's plans that place each result after those before it.
namespace plait::patterns::detail {

template <KernelForm Form, class V, class Source, class Reducer>
struct ScanPlan {
  static constexpr int passes = 3;
  Source source;
  Reducer reducer;
  V* target;
  bool inclusive;
  Chunks chunks = chunks_for(Form, source.size());
  V* totals = nullptr;

  void carve(Scratch& scratch) { totals = scratch.take<V>(chunks.count); }
  Index begin(int pass, const Exec& /*exec*/) const { return pass == 1 ? 1 : chunks.count; }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    totals[chunk] = fold<Form, V>(source, reducer, chunks.first(chunk), chunks.last(chunk));
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index /*only*/) const {
    shift_totals(totals, chunks.count, reducer, reducer.template identity<V>());
  }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<2> /*pass*/, Index chunk) const {
    V running = totals[chunk];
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
  static constexpr int passes = 3;
  Source source;
  Count count;
  Item item;
  Output<V> output;
  Chunks chunks = chunks_for(Form, source.size());
  Index* totals = nullptr;
  // Kept, because a test on a borderline value may round otherwise in a second loop.
  Length* lengths = nullptr;
  V* target = nullptr;

  void carve(Scratch& scratch) {
    totals = scratch.take<Index>(chunks.count + 1);
    lengths = scratch.take<Length>(chunks.elements);
  }

  Index begin(int pass, const Exec& /*exec*/) {
    if (pass == 2) target = output.reserve(output.owner, totals[chunks.count]);
    return pass == 1 ? 1 : chunks.count;
  }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    Index total = 0;
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const Length length = simd::max<Length>(count(source(i)), Length{});
      lengths[i] = length;
      total += static_cast<Index>(length);
    }
    totals[chunk] = total;
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index /*only*/) const {
    totals[chunks.count] = shift_totals(totals, chunks.count, Sum{}, Index{0});
  }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<2> /*pass*/, Index chunk) const {
    V* next = target + totals[chunk];
    Index last = chunks.last(chunk);
    if constexpr (std::is_same_v<Length, bool>) {
      constexpr Index sparse = 32;
      if ((totals[chunk + 1] - totals[chunk]) * sparse < last - chunks.first(chunk))
        return keep_few(next, chunks.first(chunk), last);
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

  /// Passes over eight dropped elements at a time.
  KOKKOS_FORCEINLINE_FUNCTION void keep_few(V* next, Index first, Index last) const {
    for (; first < last; first += 8) {
      std::uint64_t tests = 1;
      if (first + 8 <= last) memcpy(&tests, lengths + first, 8);
      if (tests == 0) continue;
      for (Index i = first; i < simd::min(first + 8, last); ++i) {
        if (lengths[i]) *next++ = item(source(i), Index{0});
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
Chunks chunks_for_groups(Index elements, Index groups);

/// Whether a source gives the same elements again, at the cost of reading them.
template <class Source>
inline constexpr bool is_stored = false;
template <class T, bool Strided>
inline constexpr bool is_stored<BorrowedEntries<T, Strided>> = true;

/// A stable counting sort.
template <KernelForm Form, class V, class Keys, class Values>
struct GroupPlan {
  static constexpr int passes = 4;
  Keys keys;
  Values values;
  Index groups;
  Index* offsets;
  Output<V> output;
  Chunks chunks = chunks_for_groups(common_size(keys.size(), values.size()), groups);
  Index* counters = nullptr;
  int* kept_keys = nullptr;
  V* target = nullptr;

  void carve(Scratch& scratch) {
    counters = scratch.take<Index>(chunks.count * groups);
    kept_keys = scratch.take<int>(is_stored<Keys> ? 0 : chunks.elements);
  }

  Index begin(int pass, const Exec& /*exec*/) {
    if (pass == 3) target = output.reserve(output.owner, offsets[groups]);
    return pass == 1 ? groups : pass == 2 ? 1 : chunks.count;
  }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    Index* const sizes = counters + chunk * groups;
    for (Index group = 0; group < groups; ++group) sizes[group] = 0;
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const auto group = static_cast<Index>(keys(i));
      const bool inside = group >= 0 && group < groups;
      if constexpr (!is_stored<Keys>) kept_keys[i] = inside ? static_cast<int>(group) : -1;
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
    offsets[group] = total;
  }
  KOKKOS_FUNCTION void step(Pass<2> /*pass*/, Index /*only*/) const {
    offsets[groups] = shift_totals(offsets, groups, Sum{}, Index{0});
  }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<3> /*pass*/, Index chunk) const {
    Index* __restrict const places = counters + chunk * groups;
    for (Index group = 0; group < groups; ++group) places[group] += offsets[group];
    const Index last = chunks.last(chunk);
    for (Index i = chunks.first(chunk); i < last; ++i) {
      const Index group = is_stored<Keys> ? static_cast<Index>(keys(i)) : kept_keys[i];
      if (group < 0 || group >= groups) continue;
      V* const place = target + places[group]++;
      *place = values(i);
      // The processor follows too few streams to do this for all groups.
      simd::prefetch(reinterpret_cast<const char*>(place) + 64);
    }
  }
};

}  // namespace plait::patterns::detail
