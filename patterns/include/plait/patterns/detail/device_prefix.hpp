#pragma once

#include <plait/patterns/detail/device_reduction.hpp>
#include <plait/patterns/detail/prefix.hpp>

/// A GPU's forms of the plans in `prefix.hpp`.
namespace plait::patterns::detail {

template <class V>
struct WriteAt {
  V* target;
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i, const V& value) const { target[i] = value; }
};

template <class V, class Source, class Reducer, class Emit>
struct ScanChunks {
  Source source;
  Reducer reducer;
  Chunks chunks;
  /// The total before each chunk, or null if there is one chunk.
  const V* carries;
  bool inclusive;
  Emit emit;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index chunk = block.index();
    BlockScan<V, Reducer>(block.template scratch<V>(), reducer)
        .scan(block, source, chunks.first(chunk), chunks.last(chunk),
              carries != nullptr ? carries[chunk] : reducer.template identity<V>(), inclusive,
              emit);
  }
};

template <class V, class Source, class Reducer, class Emit>
Index scan_chunks(const std::string& label, const Exec& exec, const Source& source,
                  const Reducer& reducer, Chunks chunks, const V* carries, bool inclusive,
                  const Emit& emit) {
  return launch_blocks(
      label, exec, chunks.count, BlockScan<V, Reducer>::scan_bytes,
      ScanChunks<V, Source, Reducer, Emit>{source, reducer, chunks, carries, inclusive, emit});
}

/// The first `count` values, and then the identity.
template <class V, class Reducer>
struct ThenIdentity {
  const V* values;
  Index count;
  Reducer reducer;

  KOKKOS_FORCEINLINE_FUNCTION V operator()(Index i) const {
    return i < count ? values[i] : reducer.template identity<V>();
  }
};

/// carries[c] = the total before chunk c, for c up to and including the number of chunks.
template <class V, class Source, class Reducer>
Index find_carries(const std::string& label, const Exec& exec, const Source& source,
                   const Reducer& reducer, Chunks chunks, V* carries) {
  reduce_chunks(label, exec, source, reducer, chunks, carries);
  return 1 + scan_chunks<V>(label, exec, ThenIdentity<V, Reducer>{carries, chunks.count, reducer},
                            reducer, chunks_of_size(chunks.count + 1, chunks.count + 1), nullptr,
                            false, WriteAt<V>{carries});
}

template <class V, class Source, class Reducer>
struct ScanPlan<KernelForm::portable, V, Source, Reducer> {
  Source source;
  Reducer reducer;
  V* target;
  bool inclusive;
  Chunks chunks = chunks_for(KernelForm::portable, source.size());
  V* carries = nullptr;

  void carve(Scratch& scratch) {
    if (chunks.count > 1) carries = scratch.take<V>(chunks.count + 1);
  }

  Index launch(const std::string& label, const Exec& exec) const {
    const Index kernels =
        chunks.count > 1 ? find_carries(label, exec, source, reducer, chunks, carries) : 0;
    return kernels + scan_chunks<V>(label, exec, source, reducer, chunks, carries, inclusive,
                                    WriteAt<V>{target});
  }
};

/// Gives each element's length, and keeps it.
template <class Length, class Source, class Count>
struct KeepLengths {
  Source source;
  Count count;
  Length* lengths;

  KOKKOS_FORCEINLINE_FUNCTION Length operator()(Index i) const {
    return lengths[i] = simd::max<Length>(count(source(i)), Length{});
  }
};

template <class V, class Source, class Item>
struct PlaceKept {
  Source source;
  Item item;
  const bool* kept;
  V* target;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i, Index place) const {
    if (kept[i]) target[place] = item(source(i), Index{0});
  }
};

/// An item finds its element, so that a few long lists spread over as many threads as short ones.
template <class Source, class Item>
struct ItemAt {
  Source source;
  Item item;
  const Index* starts;
  Index elements;

  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index place) const {
    const Index i = count_below(starts, elements, place + 1) - 1;
    return item(source(i), place - starts[i]);
  }
};

template <class V, class Source, class Count, class Item>
struct ExpandPlan<KernelForm::portable, V, Source, Count, Item> {
  using Length = ResultOf<Count, typename Source::value_type>;
  Source source;
  Count count;
  Item item;
  Output<V> output;
  Chunks chunks = chunks_for(KernelForm::portable, source.size());
  Index* carries = nullptr;
  Length* lengths = nullptr;

  void carve(Scratch& scratch) {
    carries = scratch.take<Index>(chunks.count + 1);
    lengths = scratch.take<Length>(chunks.elements);
  }

  Index launch(const std::string& label, const Exec& exec) const {
    Index kernels =
        find_carries(label, exec, KeepLengths<Length, Source, Count>{source, count, lengths}, Sum{},
                     chunks, carries);
    const Index total = fetch(exec, carries + chunks.count);
    V* const target = output.reserve(output.owner, total);
    const auto scan_lengths = [&](const auto& emit) {
      return scan_chunks<Index>(label, exec, Pointed<Length>{lengths}, Sum{}, chunks, carries,
                                false, emit);
    };
    if constexpr (std::is_same_v<Length, bool>) {
      return kernels + scan_lengths(PlaceKept<V, Source, Item>{source, item, lengths, target});
    } else {
      kernels += scan_lengths(WriteAt<Index>{lengths});
      const ItemAt<Source, Item> items{source, item, lengths, chunks.elements};
      return kernels +
             launch_items(label, exec, total, StoreAt<V, ItemAt<Source, Item>>{target, items});
    }
  }
};

template <class Values>
struct Gathered {
  Values values;
  const Index* origins;
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index i) const { return values(origins[i]); }
};

template <class V, class Keys, class Values>
struct GroupPlan<KernelForm::portable, V, Keys, Values> {
  Keys keys;
  Values values;
  Index groups;
  Index* offsets;
  Output<V> output;
  Index elements = known_size("a group-by", keys, values);
  KeySort sort{elements, static_cast<int>(groups)};

  void carve(Scratch& scratch) { sort.carve(scratch); }

  Index launch(const std::string& label, const Exec& exec) {
    Index kernels = launch_items(
        label, exec, elements,
        StoreAt<int, BoundedKeys<Keys>>{sort.keys(), {keys, static_cast<int>(groups)}});
    kernels += sort.launch(label, exec);
    kernels += sort.find_offsets(label, exec, offsets);
    const Index total = fetch(exec, offsets + groups);
    return kernels + launch_items(label, exec, total,
                                  StoreAt<V, Gathered<Values>>{output.reserve(output.owner, total),
                                                               {values, sort.origins()}});
  }
};

}  // namespace plait::patterns::detail
