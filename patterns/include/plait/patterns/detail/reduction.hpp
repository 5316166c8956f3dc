#pragma once

#include <plait/patterns/detail/plan.hpp>
#include <plait/patterns/sources.hpp>

namespace plait::patterns::detail {

template <class T>
struct Pointed {
  const T* data;
  KOKKOS_FORCEINLINE_FUNCTION const T& operator()(Index i) const { return data[i]; }
};

template <class V, class Source, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V fold_in_order(const Source& source, const Reducer& reducer,
                                            Index first, Index last, Index step = 1) {
  V total = reducer.template identity<V>();
  for (Index i = first; i < last; i += step) total = reducer(total, static_cast<V>(source(i)));
  return total;
}

template <int Count, class V, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V fold_halves(V* totals, const Reducer& reducer) {
  if constexpr (Count == 1) {
    return totals[0];
  } else {
    for (int j = 0; j < Count / 2; ++j) totals[j] = reducer(totals[j], totals[j + Count / 2]);
    return fold_halves<Count / 2>(totals, reducer);
  }
}

/// Interleaved running totals, which the compiler keeps in SIMD registers. Their number is the same
/// on every processor, and so is the result.
template <class V, class Source, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V fold_interleaved(const Source& source, const Reducer& reducer,
                                               Index first, Index last) {
  constexpr int ways = sizeof(V) <= 4 ? 32 : 16;
  if (last - first < ways) return fold_in_order<V>(source, reducer, first, last);
  V totals[ways];
  for (V& total : totals) total = reducer.template identity<V>();
  for (; first + ways <= last; first += ways) {
    for (int j = 0; j < ways; ++j) {
      totals[j] = reducer(totals[j], static_cast<V>(source(first + j)));
    }
  }
  return reducer(fold_halves<ways>(totals, reducer),
                 fold_in_order<V>(source, reducer, first, last));
}

template <KernelForm Form, class V, class Source, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V fold(const Source& source, const Reducer& reducer, Index first,
                                   Index last) {
  if constexpr (Form == KernelForm::host_simd && Reducer::commutative && sizeof(V) <= 16) {
    return fold_interleaved<V>(source, reducer, first, last);
  } else {
    return fold_in_order<V>(source, reducer, first, last);
  }
}

/// Turns each total into `running` joined with those before it, and returns that joined with all.
template <class V, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION V shift_totals(V* totals, Index count, const Reducer& reducer,
                                           V running) {
  for (Index i = 0; i < count; ++i) {
    const V total = totals[i];
    totals[i] = running;
    running = reducer(running, total);
  }
  return running;
}

/// This is the host's form; `device_reduction.hpp` has a GPU's.
template <KernelForm Form, class V, class Source, class Reducer>
struct ReducePlan {
  static constexpr int passes = 2;
  Source source;
  Reducer reducer;
  V* target;
  Chunks chunks = chunks_for(Form, source.size());
  V* partials = nullptr;

  void carve(Scratch& scratch) { partials = scratch.take<V>(chunks.count); }

  Index begin(int pass, const Exec& /*exec*/) const { return pass == 0 ? chunks.count : 1; }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index chunk) const {
    partials[chunk] = fold<Form, V>(source, reducer, chunks.first(chunk), chunks.last(chunk));
  }
  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index /*only*/) const {
    *target = fold<Form, V>(Pointed<V>{partials}, reducer, 0, chunks.count);
  }
};

inline void require_groups(const std::string& label, Index groups) {
  require(groups >= 0 && groups < simd::largest<int>, label, " has ", groups,
          " groups; expected 0 to 2^31 − 2");
}

/// How a group-by-reduce is shared out. Each chunk of rows fills a table of its own; only the
/// number of chunks affects rounding. Bands of groups and columns add parallelism to few chunks.
struct GroupTiling {
  Chunks rows;
  Chunks groups;
  Chunks columns;
  Index table_stride;
};

GroupTiling tile_groups(Index rows, Index groups, Index width);

/// With `Wide`, each value is a row whose entries `[j]` are reduced apart.
template <KernelForm Form, bool Wide, class V, class Keys, class Values, class Reducer>
struct GroupReducePlan {
  static constexpr int passes = 2;
  static constexpr Index merge_run = 1024;
  Keys keys;
  Values values;
  Reducer reducer;
  V* target;
  Index rows;
  Index groups;
  Index columns;
  GroupTiling tiling = tile_groups(rows, groups, columns);
  V* tables = nullptr;

  KOKKOS_FORCEINLINE_FUNCTION Index width() const { return Wide ? tiling.columns.elements : 1; }
  KOKKOS_FORCEINLINE_FUNCTION Index entries() const { return tiling.groups.elements * width(); }

  void carve(Scratch& scratch) {
    tables =
        tiling.rows.count == 1 ? target : scratch.take<V>(tiling.rows.count * tiling.table_stride);
  }

  Index begin(int pass, const Exec& /*exec*/) const {
    if (pass == 0) return tiling.rows.count * tiling.groups.count * tiling.columns.count;
    return tiling.rows.count == 1 ? 0 : ceil_div(entries(), +merge_run);
  }

  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index item) const {
    const Index column_band = item % tiling.columns.count;
    const Index group_band = item / tiling.columns.count % tiling.groups.count;
    const Index chunk = item / tiling.columns.count / tiling.groups.count;
    const Index left = tiling.columns.first(column_band);
    const Index right = tiling.columns.last(column_band);
    const Index low = tiling.groups.first(group_band);
    const Index high = tiling.groups.last(group_band);
    const Index stride = width();
    V* const table = tables + chunk * tiling.table_stride;

    for (Index group = low; group < high; ++group) {
      for (Index j = left; j < right; ++j) {
        table[group * stride + j] = reducer.template identity<V>();
      }
    }
    const Index last = tiling.rows.last(chunk);
    for (Index i = tiling.rows.first(chunk); i < last; ++i) {
      const auto group = static_cast<Index>(keys(i));
      if (group < low || group >= high) continue;
      V* const totals = table + group * stride;
      if constexpr (Wide) {
        const auto row = values(i);
        for (Index j = left; j < right; ++j) totals[j] = reducer(totals[j], static_cast<V>(row[j]));
      } else {
        *totals = reducer(*totals, static_cast<V>(values(i)));
      }
    }
  }

  KOKKOS_FUNCTION void step(Pass<1> /*pass*/, Index item) const {
    const Index first = item * merge_run;
    const Index last = simd::min(first + merge_run, entries());
    for (Index e = first; e < last; ++e) target[e] = tables[e];
    for (Index chunk = 1; chunk < tiling.rows.count; ++chunk) {
      const V* const table = tables + chunk * tiling.table_stride;
      for (Index e = first; e < last; ++e) target[e] = reducer(target[e], table[e]);
    }
  }
};

template <KernelForm Form, bool Wide, class V, class Keys, class Values, class Reducer>
GroupReducePlan<Form, Wide, V, Keys, Values, Reducer> group_reduce_plan(V* target, Index groups,
                                                                        Index width, Keys keys,
                                                                        Values values,
                                                                        const Reducer& reducer) {
  const Index rows = common_size(keys.size(), values.size());
  require(rows != any_size, "a group-by-reduce has only constants; expected a sequence");
  return {std::move(keys), std::move(values), reducer, target, rows, groups, width};
}

template <class Keep, class V, class Reducer>
struct KeptOrIdentity {
  Keep keep;
  Reducer reducer;

  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& value) const {
    return keep(value) ? value : reducer.template identity<V>();
  }
};

}  // namespace plait::patterns::detail
