#include <plait/patterns/detail/key_sort.hpp>

#include <plait/patterns/detail/device_prefix.hpp>

#include <bit>

namespace plait::patterns::detail {
namespace {

using CountScan = BlockScan<int, Sum>;

constexpr int digit_bits = 4;
constexpr int radix = 1 << digit_bits;
constexpr int sort_threads = CountScan::threads;
/// The keys of a tile that one thread ranks.
constexpr int keys_per_thread = 9;
constexpr int sort_tile = sort_threads * keys_per_thread;

/// A block's scratch. Each thread has a counter for each digit, so none needs an atomic operation.
struct SortScratch {
  /// The counters are [digit][thread], in rows of `radix` with a gap that spreads them over banks.
  static constexpr int row_stride = radix + 1;
  static constexpr int rows_per_digit = sort_threads / radix;

  Index next[radix];
  int scan[CountScan::parts_bytes / sizeof(int)];
  int counters[sort_threads * row_stride];
  int starts[radix + 1];
  std::uint16_t sorted[sort_tile];
  std::uint8_t digits[sort_tile];

  KOKKOS_FORCEINLINE_FUNCTION int& counter(int digit, int thread) {
    return counters[(digit * rows_per_digit + thread / radix) * row_stride + thread % radix];
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear(int thread) {
    for (int digit = 0; digit < radix; ++digit) counter(digit, thread) = 0;
  }

  /// Turns each counter into the sum of those before it, and `starts` into that of earlier digits.
  template <class Block>
  KOKKOS_FUNCTION void scan_counters(const Block& block) {
    const Sum sum;
    const CountScan rows(scan, sum);
    block.for_each(sort_threads, [&](int row) {
      rows.parts()[row] =
          fold_in_order<int>(Pointed<int>{counters + row * row_stride}, sum, 0, radix);
    });
    const int total = rows.scan_parts(block, sort_threads, 0);
    block.for_each(sort_threads, [&](int row) {
      shift_totals(counters + row * row_stride, radix, sum, rows.before(row));
      if (row % rows_per_digit == 0) starts[row / rows_per_digit] = rows.before(row);
      if (row == 0) starts[radix] = total;
    });
  }
};

/// One digit of the keys, which blocks take by chunks.
struct DigitPass {
  const int* keys;
  Chunks chunks;
  int shift;
  /// [digit][chunk]: first the number of such keys, and then where they go.
  Index* counts;

  KOKKOS_FORCEINLINE_FUNCTION int digit(Index i) const { return keys[i] >> shift & (radix - 1); }
};

struct CountDigits {
  DigitPass pass;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    SortScratch& own = *block.template scratch<SortScratch>();
    const Index chunk = block.index();
    const Index last = pass.chunks.last(chunk);
    block.for_each(sort_threads, [&](int thread) {
      own.clear(thread);
      for (Index i = pass.chunks.first(chunk) + thread; i < last; i += sort_threads) {
        ++own.counter(pass.digit(i), thread);
      }
    });
    own.scan_counters(block);
    block.for_each(radix, [&](int digit) {
      pass.counts[digit * pass.chunks.count + chunk] = own.starts[digit + 1] - own.starts[digit];
    });
  }
};

/// A tile is sorted in scratch first, so that neighbouring threads write neighbouring places.
struct MoveByDigit {
  DigitPass pass;
  /// Null in the first pass.
  const Index* origins;
  int* moved_keys;
  Index* moved_origins;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    SortScratch& own = *block.template scratch<SortScratch>();
    const Index chunk = block.index();
    const Index last = pass.chunks.last(chunk);
    block.for_each(radix, [&](int d) { own.next[d] = pass.counts[d * pass.chunks.count + chunk]; });
    for (Index first = pass.chunks.first(chunk); first < last; first += sort_tile) {
      const auto count = static_cast<int>(simd::min(last - first, Index{sort_tile}));
      sort_tile_by_digit(block, own, first, count);
      block.for_each(count, [&](int rank) {
        const int digit = own.digits[own.sorted[rank]];
        const Index from = first + own.sorted[rank];
        const Index to = own.next[digit] + (rank - own.starts[digit]);
        moved_keys[to] = pass.keys[from];
        moved_origins[to] = origins != nullptr ? origins[from] : from;
      });
      block.for_each(radix, [&](int d) { own.next[d] += own.starts[d + 1] - own.starts[d]; });
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void sort_tile_by_digit(const Block& block, SortScratch& own, Index first,
                                          int count) const {
    const auto end_of = [&](int thread) {
      return simd::min(count, (thread + 1) * keys_per_thread);
    };
    block.for_each(
        count, [&](int i) { own.digits[i] = static_cast<std::uint8_t>(pass.digit(first + i)); });
    block.for_each(sort_threads, [&](int thread) {
      own.clear(thread);
      for (int i = thread * keys_per_thread; i < end_of(thread); ++i) {
        ++own.counter(own.digits[i], thread);
      }
    });
    own.scan_counters(block);
    block.for_each(sort_threads, [&](int thread) {
      for (int i = thread * keys_per_thread; i < end_of(thread); ++i) {
        own.sorted[own.counter(own.digits[i], thread)++] = static_cast<std::uint16_t>(i);
      }
    });
  }
};

struct KeysBelow {
  const int* keys;
  Index count;
  KOKKOS_FUNCTION Index operator()(Index group) const { return count_below(keys, count, group); }
};

/// Whole tiles, since a part of one costs as many counters.
Chunks sort_chunks(Index count) {
  return chunks_of_size(count, round_up(chunks_for(KernelForm::portable, count).size, sort_tile));
}

ScanPlan<KernelForm::portable, Index, BorrowedEntries<Index>, Sum> scan_of(Index* counts,
                                                                           Chunks chunks) {
  return {{counts, radix * chunks.count}, {}, counts, false};
}

}  // namespace

void KeySort::carve(Scratch& scratch) {
  for (const int turn : {0, 1}) {
    keys_[turn] = scratch.take<int>(count_);
    origins_[turn] = scratch.take<Index>(count_);
  }
  const Chunks chunks = sort_chunks(count_);
  digit_counts_ = scratch.take<Index>(radix * chunks.count);
  auto scan = scan_of(digit_counts_, chunks);
  scan.carve(scratch);
  scan_carries_ = scan.carries;
}

Index KeySort::launch(const std::string& label, const Exec& exec) {
  const Chunks chunks = sort_chunks(count_);
  auto scan = scan_of(digit_counts_, chunks);
  scan.carries = scan_carries_;
  const auto bits = static_cast<int>(std::bit_width(static_cast<unsigned>(largest_) | 1U));
  Index kernels = 0;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const DigitPass pass{keys_[0], chunks, shift, digit_counts_};
    kernels += launch_blocks(label, exec, chunks.count, sizeof(SortScratch), CountDigits{pass});
    kernels += scan.launch(label, exec);
    kernels +=
        launch_blocks(label, exec, chunks.count, sizeof(SortScratch),
                      MoveByDigit{pass, shift > 0 ? origins_[0] : nullptr, keys_[1], origins_[1]});
    std::swap(keys_[0], keys_[1]);
    std::swap(origins_[0], origins_[1]);
  }
  return kernels;
}

Index KeySort::find_offsets(const std::string& label, const Exec& exec, Index* offsets) const {
  return launch_items(label, exec, Index{largest_} + 1,
                      StoreAt<Index, KeysBelow>{offsets, {keys_[0], count_}});
}

}  // namespace plait::patterns::detail
