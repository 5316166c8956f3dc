#pragma once

#include <plait/ml/detail/lanes.hpp>

#include <array>
#include <span>

/// How the host runs an expression. Its entries are one flat sequence, whatever the shape, cut into
/// *runs*. A leaf that is contiguous over a run is read where it lies, and any other is first
/// staged in a buffer. So each expression compiles one loop, over whole lanes, and the rest is
/// shared. Where a result or an operand has a number for each row, a second loop takes long rows as
/// they lie.
namespace plait::ml::detail {

/// The flat sequence: `lines` rows of `length` entries, or with `down` as many columns.
struct Walk {
  Index lines;
  Index length;
  bool down;

  Index size() const { return lines * length; }
};

struct Leaf {
  /// Moves `count` entries of the walk, from `first` on, between a leaf and a buffer. The buffer
  /// has a lane to spare.
  using Stage = void (*)(const Leaf& leaf, const Walk& walk, Index first, Index count,
                         void* buffer);

  /// The first entry or, of a computed leaf, its expression.
  const void* data;
  /// In entries, to the next row and the next column; zero along an axis that it repeats on.
  Index down;
  Index across;
  int entry_bytes;
  bool is_computed;
  bool is_transposed;
  Stage stage;
  /// Whether it is a vector with one entry for each row.
  bool is_column = false;

  Index next_line(const Walk& walk) const { return walk.down ? across : down; }
  Index next_entry(const Walk& walk) const { return walk.down ? down : across; }
};

/// Calls visit(line, from, count, done) for the parts of lines that a range of the walk has.
template <class Visit>
void for_each_part(const Walk& walk, Index first, Index count, const Visit& visit) {
  Index line = first / walk.length;
  Index from = first - line * walk.length;
  for (Index done = 0; done < count; ++line, from = 0) {
    const Index part = simd::min(walk.length - from, count - done);
    visit(line, from, part, done);
    done += part;
  }
}

template <class T>
void stage_stored(const Leaf& leaf, const Walk& given, Index first, Index count, void* buffer) {
  constexpr int width = std::is_same_v<T, bool> ? 1 : simd::detail::native_width<T>;
  using L = Lanes<T, width>;
  const Walk walk = given;
  const Index stride = leaf.next_line(walk);
  const Index step = leaf.next_entry(walk);
  const auto* const data = static_cast<const T*>(leaf.data);
  const auto by_lines = [&](const auto& move) {
    for_each_part(walk, first, count, [&](Index line, Index from, Index part, Index done) {
      move(data + line * stride + from * step, part, static_cast<T*>(buffer) + done);
    });
  };
  // Whole lanes are stored, and the next line overwrites what is too much.
  if (step == 0) {
    const T* source = data + first / walk.length * stride;
    for (Index start = -(first % walk.length); start < count;
         start += walk.length, source += stride) {
      const L lane = simd::generate<L>([&](int /*entry*/) { return *source; });
      Index k = simd::max<Index>(start, 0);
      do {
        simd::store(static_cast<T*>(buffer) + k, lane);
      } while ((k += width) < simd::min(start + walk.length, count));
    }
  } else if (step == 1) {
    by_lines([](const T* source, Index part, T* out) {
      simd::for_each_slice<L>(static_cast<int>(part), [&](auto at) PLAIT_INLINE {
        simd::store(out + at.first, at.load(source));
      });
    });
  } else {
    by_lines([step](const T* source, Index part, T* out) {
      for (Index k = 0; k < part; ++k) out[k] = source[k * step];
    });
  }
}

template <class T>
void unstage(const Leaf& target, const Walk& walk, Index first, Index count, void* buffer) {
  const Index stride = target.next_line(walk);
  const Index step = target.next_entry(walk);
  T* const data = static_cast<T*>(const_cast<void*>(target.data));
  for_each_part(walk, first, count, [&](Index line, Index from, Index part, Index done) {
    T* const out = data + line * stride + from * step;
    for (Index k = 0; k < part; ++k) out[k * step] = static_cast<const T*>(buffer)[done + k];
  });
}

extern template void stage_stored<float>(const Leaf&, const Walk&, Index, Index, void*);
extern template void stage_stored<double>(const Leaf&, const Walk&, Index, Index, void*);
extern template void unstage<float>(const Leaf&, const Walk&, Index, Index, void*);
extern template void unstage<double>(const Leaf&, const Walk&, Index, Index, void*);

template <class E>
void stage_computed(const Leaf& leaf, const Walk& walk, Index first, Index count, void* buffer) {
  using V = typename E::value_type;
  const E& __restrict e = *static_cast<const E*>(leaf.data);
  for_each_part(walk, first, count, [&](Index line, Index from, Index part, Index done) {
    V* __restrict const out = static_cast<V*>(buffer) + done;
    if (walk.down != leaf.is_transposed) {
      for (Index k = 0; k < part; ++k) out[k] = e.at(from + k, line);
    } else if constexpr (E::axes == Axes::matrix) {
      constexpr int W = width_for<E, V>;
      for (Index k = 0; k < part; k += W) {
        const LineReader<W> reader{line, from + k, static_cast<int>(simd::min<Index>(W, part - k))};
        store_lanes<W>(out + k, lanes_of(e, reader), W);
      }
    } else {
      for (Index k = 0; k < part; ++k) out[k] = e.at(line, from + k);
    }
  });
}

template <class E>
Leaf leaf_of(const E& e, bool transposed) {
  using V = typename E::value_type;
  Leaf leaf{
      &e,        includes(E::axes, Axes::column), includes(E::axes, Axes::row), sizeof(V), true,
      transposed};
  if constexpr (is_stored<E>) {
    leaf = {e.data, e.stride, leaf.across * e.step, sizeof(V), false, transposed, stage_stored<V>};
  } else {
    leaf.stage = stage_computed<E>;
  }
  leaf.is_column = E::axes == (transposed ? Axes::row : Axes::column);
  if (transposed) std::swap(leaf.down, leaf.across);
  return leaf;
}

template <class T, int Rank>
Leaf target_of(const Reference<T, Rank>& target) {
  return {target.data, target.stride, target.step, sizeof(T), false, false, unstage<T>};
}

/// An expression without its type. A vector is a matrix of one column.
struct Loop {
  static constexpr int most_leaves = 32;
  /// Writes `count` entries to `out`, or joins their reduction to the value there. `runs` has where
  /// each leaf's entries start.
  using Run = void (*)(const void* expression, const void* const* runs, Index count, void* out);
  /// The same for `lines` rows, whose leaves start at `runs` and move on by `strides` bytes. A
  /// reduction gives a value for each row.
  using RunRows = void (*)(const void* expression, const void* const* runs, const Index* strides,
                           Index lines, Index count, void* out, Index out_stride);

  const void* expression;
  std::span<const Leaf> leaves;
  Index rows;
  Index columns;
  /// Of an entry, as `Census::cost`.
  int cost;
  Run run;
  /// May be null.
  RunRows run_rows = nullptr;

  /// The order in which the entries of a leaf lie in memory.
  Walk walk_like(const Leaf& leaf) const {
    const bool down = columns == 1 || (rows > 1 && leaf.down < leaf.across);
    return down ? Walk{columns, rows, true} : Walk{rows, columns, false};
  }
  /// That of the first stored matrix.
  Walk walk() const;
};

/// `InRow` is for a run within a row, along which a column has one value.
template <int W, int Leaves, bool InRow>
struct RunReader {
  static constexpr int width = W;
  template <class E, int Flips>
  static constexpr bool stops_at = false;
  const void* runs[Leaves + 1];
  Index first;
  int count;

  template <int Nth, int Flips, class E>
  KOKKOS_FORCEINLINE_FUNCTION LaneOf<E, W> leaf(const E& /*e*/) const {
    using V = typename E::value_type;
    const auto* const run = static_cast<const V*>(runs[Nth]);
    if constexpr (InRow && LineReader<W>::template is_constant<E, Flips>) {
      return repeated<V, W>(*run);
    } else {
      return load_lanes<W>(run + first, count);
    }
  }
};

/// Gives the lanes of a run as read(first, count): that of `runs`, or that `line` strides after it.
template <class V, bool InRow = false, class E>
[[gnu::always_inline]] inline auto lanes_of_run(const E& e, const void* const* runs,
                                                const Index* strides = nullptr, Index line = 0) {
  RunReader<width_for<E, V>, census<E>.leaves, InRow> start{};
  for (int n = 0; n < census<E>.leaves; ++n)
    start.runs[n] = static_cast<const char*>(runs[n]) + (InRow ? line * strides[n] : 0);
  return [&e, start](Index first, int count) PLAIT_INLINE {
    auto reader = start;
    reader.first = first;
    reader.count = count;
    return lanes_as<V>(e, reader);
  };
}

template <int W, class V, class Read>
[[gnu::always_inline]] inline void write_lanes(V* target, Index count, const Read& read) {
  Index first = 0;
  for (; first + W <= count; first += W) store_lanes<W>(target + first, read(first, W), W);
  if constexpr (W > 1) {
    const auto rest = static_cast<int>((count - first) % W);
    if (rest > 0) store_lanes<W>(target + first, read(first, rest), rest);
  }
}

// __restrict keeps the expression's numbers in registers across the stores.
template <class V, class E>
void write_run(const void* __restrict expression, const void* const* runs, Index count, void* out) {
  write_lanes<width_for<E, V>>(static_cast<V*>(out), count,
                               lanes_of_run<V>(*static_cast<const E*>(expression), runs));
}

template <class V, class E>
void write_rows(const void* __restrict expression, const void* const* __restrict runs,
                const Index* __restrict strides, Index lines, Index count, void* out,
                Index out_stride) {
  for (Index line = 0; line < lines; ++line) {
    write_lanes<width_for<E, V>>(
        static_cast<V*>(out) + line * out_stride, count,
        lanes_of_run<V, true>(*static_cast<const E*>(expression), runs, strides, line));
  }
}

template <class V, class E, class Reducer>
void fold_run(const void* __restrict expression, const void* const* runs, Index count, void* out) {
  const auto read = lanes_of_run<V>(*static_cast<const E*>(expression), runs);
  V& total = *static_cast<V*>(out);
  total = Reducer{}(total, fold_lanes<V, width_for<E, V>, Reducer>(count, read));
}

template <class V, class E, class Reducer>
void fold_rows(const void* __restrict expression, const void* const* __restrict runs,
               const Index* __restrict strides, Index lines, Index count, void* out,
               Index /*out_stride*/) {
  constexpr int W = width_for<E, V>;
  Lanes<V, W> parts[W] = {};
  for (Index top = 0; top < lines; top += W) {
    const auto height = static_cast<int>(simd::min<Index>(W, lines - top));
    for (int m = 0; m < height; ++m) {
      parts[m] = fold_to_lane<V, W, Reducer>(
          count, lanes_of_run<V, true>(*static_cast<const E*>(expression), runs, strides, top + m));
    }
    store_lanes<W>(static_cast<V*>(out) + top, simd::fold_each(parts, JoinLanes<Reducer>{}),
                   height);
  }
}

template <class E, class V>
inline constexpr bool runs_on_lanes =
    fits_lanes<V>&& fits_lanes<typename E::value_type>&& census<E>.leaves <= Loop::most_leaves;

/// The Loop of an expression of plain pointers, which it must not outlive.
template <class E>
class LoopOver : public Loop {
 public:
  LoopOver(const E& e, Extents shape, Run loop_run, int result_bytes)
      : Loop{&e,
             leaves_,
             shape.rows,
             shape.columns == any_size ? 1 : shape.columns,
             (census<E>.cost + 1) * simd::max(census<E>.widest, result_bytes) / 4,
             loop_run} {
    Leaf* next = leaves_.data();
    const bool is_row = E::axes == Axes::row && shape.columns == any_size;
    for_each_leaf(e, is_row, [&](const auto& leaf, bool flip) { *next++ = leaf_of(leaf, flip); });
  }
  LoopOver(const LoopOver&) = delete;
  LoopOver& operator=(const LoopOver&) = delete;

 private:
  std::array<Leaf, census<E>.leaves> leaves_;
};

/// The Loop that writes an expression to a target of these extents.
template <class V, int Rank, class E>
class WritingLoop : public LoopOver<E> {
 public:
  WritingLoop(const E& e, Extents shape) : LoopOver<E>(e, shape, write_run<V, E>, sizeof(V)) {
    if constexpr (Rank == 2 && census<E>.vectors > 0 && census<E>.computed == 0)
      this->run_rows = write_rows<V, E>;
  }
};

/// Whether `run_rows` can take the lines of this walk, and they fill so many lanes.
bool runs_by_rows(const Loop& loop, const Walk& walk, int least_lanes);
/// For whole lines, or a part of each.
void run_by_rows(const Loop& loop, Index top, Index lines, Index first, Index count, void* out,
                 Index out_stride);

/// Runs a range of the walk on the calling thread.
void write_range(const Loop& loop, const Leaf& target, const Walk& walk, Index first, Index last);
void fold_range(const Loop& loop, const Walk& walk, Index first, Index last, void* total);

/// A target whose first entry takes entry `first` of the walk.
Leaf buffer_from(void* buffer, const Walk& walk, Index first, int entry_bytes);

/// Runs all of it: on the calling thread if that is quicker than starting the others.
void write_all(const Exec& exec, const Loop& loop, const Leaf& target);

inline constexpr Index most_partials = 1024;
/// The entries that one partial result takes, whatever the number of threads.
inline Index entries_per_partial(Index entries) {
  return simd::max<Index>(8192, round_up(ceil_div(entries, most_partials), 64));
}
/// Joins each part of the entries to its partial result.
void fold_all(const Exec& exec, const Loop& loop, void* partials, int partial_bytes);

}  // namespace plait::ml::detail
