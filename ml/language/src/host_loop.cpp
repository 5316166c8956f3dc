#include <plait/ml/detail/evaluation.hpp>

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>

#include "threads.hpp"

namespace plait::ml::detail {
namespace {

/// From this length on, runs end where lines do, so that rows with gaps need no staging.
constexpr Index long_line = 128;

bool is_flat(const Leaf& leaf, const Walk& walk) {
  return !leaf.is_computed && (walk.length == 1 || leaf.next_entry(walk) == 1) &&
         (walk.lines == 1 || leaf.next_line(walk) == walk.length);
}

/// In unsigned numbers, since the start of a piece in cache may lie before any memory.
void* entry_of(const Leaf& leaf, Index offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(leaf.data) +
                                 static_cast<std::uintptr_t>(offset * leaf.entry_bytes));
}

/// Finds the runs of the leaves and of the target, and stages those that are not contiguous.
class Stages {
 public:
  Stages(const Loop& loop, const Leaf* target, const Walk& walk)
      : loop_(loop), target_(target), walk_(walk) {
    Index staged = target == nullptr || is_flat(*target, walk) ? 0 : 1;
    for (const Leaf& leaf : loop.leaves) staged += is_flat(leaf, walk) ? 0 : 1;
    room_ = bytes / std::max<Index>(staged, 1) / 64 * 64;
    longest_ = std::min<Index>(1024, (room_ / 8 - spare - long_line) / 64 * 64);
  }

  /// Calls `loop.run` on each run of the range: for the target, or else for `total`.
  void run(Index first, Index last, void* total) {
    const bool by_lines = walk_.length >= long_line;
    Index line = first / walk_.length;
    Index from = first - line * walk_.length;
    while (first < last) {
      const Index count = std::min({longest_, last - first, by_lines ? walk_.length - from : last});
      const auto in_place = [&](const Leaf& leaf) -> void* {
        if (is_flat(leaf, walk_)) return entry_of(leaf, first);
        if (!by_lines || leaf.is_computed || leaf.next_entry(walk_) != 1) return nullptr;
        return entry_of(leaf, line * leaf.next_line(walk_) + from);
      };
      const void* runs[Loop::most_leaves];
      std::byte* buffer = buffers_;
      for (std::size_t n = 0; n < loop_.leaves.size(); ++n) {
        if ((runs[n] = in_place(loop_.leaves[n])) != nullptr) continue;
        runs[n] = staged(n, first, from, count, buffer);
        buffer += room_;
      }
      void* const out = target_ == nullptr ? total : in_place(*target_);
      loop_.run(loop_.expression, runs, count, out != nullptr ? out : buffer);
      if (out == nullptr) target_->stage(*target_, walk_, first, count, buffer);
      first += count;
      from += count;
      if (from < walk_.length) continue;
      line += by_lines ? 1 : from / walk_.length;
      from = by_lines ? 0 : from % walk_.length;
    }
  }

 private:
  static constexpr Index spare = 16;
  static constexpr Index bytes = (Loop::most_leaves + 1) * 8 * (64 + spare + long_line);

  const void* staged(std::size_t n, Index first, Index from, Index count, std::byte* buffer) {
    const Leaf& leaf = loop_.leaves[n];
    if (walk_.length >= long_line || leaf.next_line(walk_) != 0 || walk_.lines == 1) {
      leaf.stage(leaf, walk_, first, count, buffer);
      return buffer;
    }
    // Short lines that are all alike are staged once.
    if (!std::exchange(repeats_[n], true))
      leaf.stage(leaf, walk_, 0, std::min(longest_ + walk_.length, walk_.size()), buffer);
    return buffer + from * leaf.entry_bytes;
  }

  const Loop& loop_;
  const Leaf* target_;
  Walk walk_;
  /// The bytes of one buffer, and the entries of one run.
  Index room_;
  Index longest_;
  bool repeats_[Loop::most_leaves] = {};
  alignas(64) std::byte buffers_[bytes];
};

/// One call of `loop.run`, if every leaf allows it.
bool run_flat(const Loop& loop, const Walk& walk, Index first, Index last, void* out) {
  const void* runs[Loop::most_leaves];
  const void** next = runs;
  for (const Leaf& leaf : loop.leaves) {
    if (!is_flat(leaf, walk)) return false;
    *next++ = entry_of(leaf, first);
  }
  loop.run(loop.expression, runs, last - first, out);
  return true;
}

[[gnu::noinline]] void run_staged(const Loop& loop, const Leaf* target, const Walk& walk,
                                  Index first, Index last, void* total) {
  Stages(loop, target, walk).run(first, last, total);
}

/// The parts of lines at both ends, and the whole lines between them.
void write_by_rows(const Loop& loop, const Leaf& target, Index first, Index last) {
  while (first < last) {
    const Index line = first / loop.columns;
    const Index from = first - line * loop.columns;
    const Index count = std::min(loop.columns - from, last - first);
    const Index lines = count == loop.columns ? (last - first) / count : 1;
    run_by_rows(loop, line, lines, from, count, entry_of(target, line * target.down + from),
                target.down);
    first += lines * count;
  }
}

double work_of(const Loop& loop) {
  return static_cast<double>(loop.rows * loop.columns) * loop.cost;
}

/// A transposition with a side too short for the tiles of registers.
template <class T>
void copy_thin(const Exec& exec, const Walk& walk, const Leaf& source, const Leaf& target) {
  using L = simd::Lane<T>;
  constexpr Index block = 512;
  const bool few_lines = walk.lines < walk.length;
  const Walk along = few_lines ? walk : Walk{walk.length, walk.lines, !walk.down};
  const Index from_step = source.next_entry(along);
  const Index to_step = target.next_entry(along);
  const auto copy = [=](Index first, Index last) {
    for (; first < last; first += block) {
      for (Index line = 0; line < along.lines; ++line) {
        const T* const from =
            static_cast<const T*>(entry_of(source, line * source.next_line(along)));
        T* const to = static_cast<T*>(entry_of(target, line * target.next_line(along)));
        Index k = first;
        const Index end = std::min(first + block, last);
        for (; to_step == 1 && k + simd::width<L> <= end; k += simd::width<L>)
          simd::store(to + k, simd::generate<L>([&](int n) { return from[(k + n) * from_step]; }));
        for (; k < end; ++k) to[k * to_step] = from[k * from_step];
      }
    }
  };
  share_items("plait::ml::transpose", exec, along.length, 12.0 * static_cast<double>(walk.size()),
              copy);
}

/// Of one run.
template <class T, class Reducer>
void consider_run(const T* run, Index first, Index count, patterns::Indexed<T>& best) {
  constexpr int W = simd::width<simd::Lane<T>>;
  const auto read = [&](Index k, int entries)
                        PLAIT_INLINE { return load_lanes<W>(run + k, entries); };
  const T extreme = fold_lanes<T, W, Reducer>(count, read);
  const bool is_nan = std::isnan(extreme);
  if (best.index >= 0 && (std::isnan(best.value) || Reducer{}(best.value, extreme) == best.value))
    return;
  for (Index k = 0;; k += W) {
    const auto lane = read(k, static_cast<int>(std::min<Index>(W, count - k)));
    // NOLINTNEXTLINE(misc-redundant-expression)
    const std::uint32_t bits = simd::mask_bits(is_nan ? lane != lane : lane == extreme);
    if (bits == 0) continue;
    best = {extreme, first + k + simd::lowest_bit(bits)};
    return;
  }
}

}  // namespace

Walk Loop::walk() const {
  const auto matrix = std::find_if(leaves.begin(), leaves.end(), [](const Leaf& leaf) {
    return !leaf.is_computed && leaf.down != 0 && leaf.across != 0;
  });
  return walk_like(matrix != leaves.end() ? *matrix : Leaf{});
}

bool runs_by_rows(const Loop& loop, const Walk& walk, int least_lanes) {
  const auto is_long = [&](const Leaf& leaf) {
    return walk.length * std::max(leaf.entry_bytes, 4) >= least_lanes * architecture.lane_bytes;
  };
  return loop.run_rows != nullptr && !walk.down &&
         std::all_of(loop.leaves.begin(), loop.leaves.end(), [&](const Leaf& leaf) {
           return is_long(leaf) && (leaf.is_column || leaf.across == 1);
         });
}

void run_by_rows(const Loop& loop, Index top, Index lines, Index first, Index count, void* out,
                 Index out_stride) {
  const void* runs[Loop::most_leaves];
  Index strides[Loop::most_leaves];
  for (std::size_t n = 0; n < loop.leaves.size(); ++n) {
    const Leaf& leaf = loop.leaves[n];
    runs[n] = entry_of(leaf, top * leaf.down + first * leaf.across);
    strides[n] = leaf.down * leaf.entry_bytes;
  }
  loop.run_rows(loop.expression, runs, strides, lines, count, out, out_stride);
}

void write_range(const Loop& loop, const Leaf& target, const Walk& walk, Index first, Index last) {
  if (is_flat(target, walk) && run_flat(loop, walk, first, last, entry_of(target, first))) return;
  if (target.across == 1 && runs_by_rows(loop, walk, 4))
    return write_by_rows(loop, target, first, last);
  run_staged(loop, &target, walk, first, last, nullptr);
}

void fold_range(const Loop& loop, const Walk& walk, Index first, Index last, void* total) {
  if (!run_flat(loop, walk, first, last, total))
    run_staged(loop, nullptr, walk, first, last, total);
}

void write_all(const Exec& exec, const Loop& loop, const Leaf& target) {
  const Walk walk = loop.walk_like(target);
  share_items("plait::ml::assign", exec, walk.size(), work_of(loop),
              [&](Index first, Index last) { write_range(loop, target, walk, first, last); });
}

void fold_all(const Exec& exec, const Loop& loop, void* partials, int partial_bytes) {
  const Walk walk = loop.walk();
  const auto parts =
      patterns::detail::chunks_of_size(walk.size(), entries_per_partial(walk.size()));
  share_items("plait::ml::reduce", exec, parts.count, work_of(loop), [&](Index first, Index last) {
    for (Index part = first; part < last; ++part) {
      fold_range(loop, walk, parts.first(part), parts.last(part),
                 static_cast<std::byte*>(partials) + part * partial_bytes);
    }
  });
}

Leaf buffer_from(void* buffer, const Walk& walk, Index first, int entry_bytes) {
  Leaf leaf{buffer, walk.length, 1, entry_bytes};
  if (walk.down) std::swap(leaf.down, leaf.across);
  leaf.data = entry_of(leaf, -first);
  return leaf;
}

template <class T>
bool copy_in_tiles(const Exec& exec, const Loop& loop, const Leaf& target) {
  const Walk walk = loop.walk_like(target);
  const Leaf& source = loop.leaves.front();
  constexpr Index side = 64;
  if (source.next_line(walk) != 1 || target.next_entry(walk) != 1 || walk.lines == 1) return false;
  const Index across = ceil_div(walk.length, side);
  if (std::min(walk.lines, walk.length) <= simd::width<simd::Lane<T>> / 4) {
    copy_thin<T>(exec, walk, source, target);
    return true;
  }
  const auto copy_tiles = [&](Index first, Index last) {
    for (Index tile = first; tile < last; ++tile) {
      const Index top = tile / across * side;
      const Index left = tile % across * side;
      const Rows<T> from{static_cast<const T*>(source.data), source.next_entry(walk)};
      const Index stride = target.next_line(walk);
      plait::detail::transpose_on_host<T>(
          static_cast<int>(std::min(side, walk.length - left)),
          static_cast<int>(std::min(side, walk.lines - top)),
          {from.data + left * from.stride + top, from.stride},
          {static_cast<T*>(entry_of(target, top * stride + left)), stride});
    }
  };
  share_items("plait::ml::transpose", exec, ceil_div(walk.lines, side) * across, 2 * work_of(loop),
              copy_tiles);
  return true;
}

template <class T>
patterns::Indexed<T> find_extreme(const Exec& exec, const Loop& loop, bool in_place, bool largest) {
  constexpr Index longest = 2048;
  const Walk walk = loop.walk();
  const auto parts =
      patterns::detail::chunks_of_size(walk.size(), entries_per_partial(walk.size()));
  in_place = in_place && is_flat(loop.leaves.front(), walk);
  const auto consider = largest ? consider_run<T, patterns::Max> : consider_run<T, patterns::Min>;
  patterns::Indexed<T> places[most_partials];
  std::fill_n(places, parts.count, patterns::Indexed<T>{{}, -1});
  share_items("plait::ml::place", exec, parts.count, work_of(loop), [&](Index part, Index end) {
    alignas(64) T buffer[longest];
    for (Index first = parts.first(part); first < parts.last(end - 1); first += longest) {
      const Index last = std::min(first + longest, parts.last(end - 1));
      if (!in_place)
        write_range(loop, buffer_from(buffer, walk, first, sizeof(T)), walk, first, last);
      consider(in_place ? static_cast<const T*>(loop.leaves.front().data) + first : buffer, first,
               last - first, places[part]);
    }
  });
  patterns::Indexed<T> best{{}, -1};
  for (const patterns::Indexed<T>& place : std::span(places, parts.count)) {
    if (place.index < 0) continue;
    best = best.index < 0 ? place
           : largest      ? patterns::ArgMax{}(best, place)
                          : patterns::ArgMin{}(best, place);
  }
  return best;
}

PLAIT_INSTANTIATE(stage_stored);
PLAIT_INSTANTIATE(unstage);
PLAIT_INSTANTIATE(copy_in_tiles);
PLAIT_INSTANTIATE(find_extreme);

}  // namespace plait::ml::detail
