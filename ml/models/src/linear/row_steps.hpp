#pragma once

#include <plait/core/simd_math.hpp>
#include <plait/ml/linear.hpp>
#include <plait/patterns/patterns.hpp>

#include "points.hpp"

/// Kernels on arrays with one row for each output that is being fitted.
namespace plait::ml::linear {

inline constexpr int most_outputs = 16;

template <class T>
struct PerOutput {
  T values[most_outputs] = {};

  KOKKOS_FUNCTION T& operator[](Index c) { return values[c]; }
  KOKKOS_FUNCTION T operator[](Index c) const { return values[c]; }
};

/// A range of one output's row.
struct Chunk {
  static constexpr int most = team_form ? 256 : 2048;

  /// Whose numbers in a `PerOutput` apply. Coupled outputs all take the first's.
  int output;
  /// Within the row, and within the whole array.
  Index column;
  Index entry;
  int count;
};

/// Runs `step(block, chunk, sums)` on every chunk. A step writes `Step::sums` numbers.
template <class Step>
struct OnChunks {
  Step step;
  Index length;
  bool coupled;
  double* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index chunks = ceil_div(length, Chunk::most);
    const auto output = static_cast<int>(block.index() / chunks);
    const Index column = block.index() % chunks * Chunk::most;
    step(block,
         Chunk{coupled ? 0 : output, column, output * length + column,
               rows_from(column, Chunk::most, length)},
         sums + block.index() * Step::sums);
  }
};

/// One block for each sum of each output.
struct AddChunks {
  int chunks;
  int sums;
  const double* partial;
  double* totals;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const double* const own = partial + block.index() / sums * chunks * sums + block.index() % sums;
    const double total = block.template sum<double>(chunks, [&](simd::Slice<L> at) {
      return Transposed<double>{own, sums}(0, at);
    });
    block.single([&] { totals[block.index()] = total; });
  }
};

/// A chunk's entries of `x`, with the intercept's multiplied by `factor`.
template <class T, class L>
KOKKOS_FORCEINLINE_FUNCTION L with_intercept_times(T factor, Index width, const T* x, Chunk chunk,
                                                   simd::Slice<L> at) {
  const L values = at.load(x + chunk.entry);
  const Index lane = width - 1 - chunk.column - at.first;
  if (lane >= simd::width<L>) return values;
  return simd::iota<L>() == static_cast<T>(lane) ? factor * values : values;
}

/// y = a·x + b·y, and the sum of y times `against`. The intercept's entry of x counts `intercept`
/// times.
template <class T>
struct Combine {
  static constexpr int sums = 1;
  PerOutput<T> a;
  const T* x;
  PerOutput<T> b;
  T* y;
  const T* against;
  PerOutput<T> intercept;
  Index width;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    const int c = chunk.output;
    const T sum = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      at.store(y + chunk.entry, a[c] * with_intercept_times(intercept[c], width, x, chunk, at) +
                                    b[c] * at.load(y + chunk.entry));
      return at.load(y + chunk.entry) * at.load(against + chunk.entry);
    });
    block.single([&] { *out = sum; });
  }
};

/// x·y, in which the intercept counts `intercept` times.
template <class T>
struct Dot {
  static constexpr int sums = 1;
  const T* x;
  const T* y;
  T intercept;
  Index width;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    const T sum = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      return with_intercept_times(intercept, width, x, chunk, at) * at.load(y + chunk.entry);
    });
    block.single([&] { *out = sum; });
  }
};

/// The squares of a gradient for centred features: of its weights, and of its intercept.
template <class T>
struct GradientSquares {
  static constexpr int sums = 2;
  const T* means;
  Index width;
  const T* x;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    const T last = x[chunk.entry - chunk.column + width - 1];
    const T squares = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      const auto centred =
          with_intercept_times(T{0}, width, x, chunk, at) - last * at.load(means + chunk.column);
      return centred * centred;
    });
    block.single([&] {
      out[0] = squares;
      out[1] = chunk.column == 0 ? static_cast<double>(last) * last : 0;
    });
  }
};

/// A diagonal preconditioner for centred features, whose common part would else be the largest
/// eigenvalue: y = (x − means · x[last]) / (penalty + shares · squares). The sums are x·y and
/// means·y once the latter is taken off y[last].
template <class T>
struct Precondition {
  static constexpr int sums = 2;
  PerOutput<T> shares;
  /// That of a weight is 1.
  PerOutput<T> intercept_penalties;
  const T* means;
  const T* squares;
  Index width;
  const T* x;
  T* y;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    using L = typename Block::template Lane<T>;
    const T last = x[chunk.entry - chunk.column + width - 1];
    const Index column = chunk.column;
    const auto intercept = static_cast<T>(simd::min<Index>(width - 1 - column, Chunk::most));
    const T size = block.template sum<T>(chunk.count, [&](simd::Slice<L> at) PLAIT_INLINE {
      const L centred = at.load(x + chunk.entry) - last * at.load(means + column);
      const L penalty = simd::iota<L>() + static_cast<T>(at.first) == intercept
                            ? simd::broadcast<L>(intercept_penalties[chunk.output])
                            : simd::broadcast<L>(1);
      const L scaled = centred / (penalty + shares[chunk.output] * at.load(squares + column));
      at.store(y + chunk.entry, scaled);
      return centred * scaled;
    });
    const T along = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      return at.load(means + column) * at.load(y + chunk.entry);
    });
    block.single([&] {
      out[0] = size;
      out[1] = along;
    });
  }
};

/// Takes the second sums of `Precondition`, one for each of a row's chunks, off its last entry.
template <class T>
struct LowerLast {
  const double* sums;
  Index width;
  T* values;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const auto chunks = static_cast<int>(ceil_div(width, Chunk::most));
    const Transposed<double> own{sums + 2 * block.index() * chunks + 1, 2};
    const double total =
        block.template sum<double>(chunks, [&](simd::Slice<L> at) { return own(0, at); });
    block.single([&] { values[(block.index() + 1) * width - 1] -= static_cast<T>(total); });
  }
};

template <class T>
struct MultiplyRows {
  const T* factors;
  T* values;
  Index length;

  KOKKOS_FUNCTION void operator()(Index c, Index first, Index last) const {
    for (Index i = c * length + first; i < c * length + last; ++i) values[i] *= factors[i];
  }
};

}  // namespace plait::ml::linear
