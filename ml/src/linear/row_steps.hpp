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

template <class T>
struct CopyRows {
  Rows<T> source;
  StoreRows<T> target;

  KOKKOS_FUNCTION void operator()(Index c, Index first, Index last) const {
    for (Index i = first; i < last; ++i) target.data[c * target.stride + i] = source.row(c)[i];
  }
};

template <class T>
struct AddToRows {
  StoreRows<T> target;
  Rows<T> terms;

  KOKKOS_FUNCTION void operator()(Index c, Index first, Index last) const {
    const T term = *terms.row(c);
    for (Index i = first; i < last; ++i) target.data[c * target.stride + i] += term;
  }
};

/// A stretch of one output's row.
struct Chunk {
  static constexpr int most = default_form<> == KernelForm::host_simd ? 2048 : 256;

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
  double* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index chunks = ceil_div(length, Chunk::most);
    const auto output = static_cast<int>(block.index() / chunks);
    const Index column = block.index() % chunks * Chunk::most;
    step(block,
         Chunk{output, column, output * length + column, rows_from(column, Chunk::most, length)},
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

/// y = a·x + b·y, and the sum of y times `against`.
template <class T>
struct Combine {
  static constexpr int sums = 1;
  PerOutput<T> a;
  const T* x;
  PerOutput<T> b;
  T* y;
  const T* against;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    const T sum = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      at.store(y + chunk.entry, a[chunk.output] * at.load(x + chunk.entry) +
                                    b[chunk.output] * at.load(y + chunk.entry));
      return at.load(y + chunk.entry) * at.load(against + chunk.entry);
    });
    block.single([&] { *out = sum; });
  }
};

/// A diagonal preconditioner for centred features, whose common part would else be the largest
/// eigenvalue: y = (x − means · x[last]) / (1 + shares · squares). The sums are x·y and means·y
/// once the latter is taken off y[last].
template <class T>
struct Precondition {
  static constexpr int sums = 2;
  PerOutput<T> shares;
  const T* means;
  const T* squares;
  Index width;
  const T* x;
  T* y;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    const T last = x[(chunk.output + 1) * width - 1];
    const Index column = chunk.column;
    const T size = block.template sum<T>(chunk.count, [&](auto at) PLAIT_INLINE {
      const auto centred = at.load(x + chunk.entry) - last * at.load(means + column);
      const auto scaled = centred / (T{1} + shares[chunk.output] * at.load(squares + column));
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

template <class T>
struct LowerLast {
  PerOutput<T> amounts;
  Index width;
  T* values;

  KOKKOS_FUNCTION void operator()(Index c, Index /*first*/, Index /*last*/) const {
    values[(c + 1) * width - 1] -= amounts[c];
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

/// The losses at scores + length · direction. It stores their slopes and curvatures.
///
/// The hinge has no curvature, so it is solved by the method of multipliers: between updates of the
/// multipliers, its slope is the ramp clamp(multiplier + penalty · (1 − yz), 0, 1).
template <class T>
struct EvaluateLosses {
  /// `slack` is the hinge's part of the duality gap.
  enum Sum { slope_along, curvature_along, total_curvature, loss, slack, sums };

  LinearLoss kind;
  /// By row of the samples: C times its weight.
  const T* costs;
  const T* targets;
  const T* direction;
  PerOutput<T> lengths;
  PerOutput<T> penalties;
  /// Whether the scores move there, and the last two sums are wanted.
  bool moves;
  /// Where above 0, the multipliers first move to the ramp of this penalty.
  PerOutput<T> renews;
  T* scores;
  T* multipliers;
  T* slopes;
  T* curvatures;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    using L = typename Block::template Lane<T>;
    const Index e = chunk.entry;
    const auto sum = [&](const auto& term)
                         PLAIT_INLINE { return block.template sum<T>(chunk.count, term); };
    const auto along = [&](simd::Slice<L> at) PLAIT_INLINE { return at.load(direction + e); };
    const T totals[sums] = {
        sum([&](simd::Slice<L> at) PLAIT_INLINE { return differentiate(chunk, at) * along(at); }),
        sum([&](simd::Slice<L> at)
                PLAIT_INLINE { return at.load(curvatures + e) * along(at) * along(at); }),
        sum([&](simd::Slice<L> at) PLAIT_INLINE { return at.load(curvatures + e); }),
        moves ? sum([&](simd::Slice<L> at) PLAIT_INLINE { return value(chunk, at); }) : T{0},
        moves && kind == LinearLoss::hinge ? sum([&](simd::Slice<L> at) PLAIT_INLINE {
          return value(chunk, at) +
                 at.load(slopes + e) * (at.load(targets + e) - at.load(scores + e));
        })
                                           : T{0}};
    block.single([&] {
      for (int k = 0; k < sums; ++k) out[k] = totals[k];
    });
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L differentiate(Chunk chunk, simd::Slice<L> at) const {
    const Index e = chunk.entry;
    const L one = simd::broadcast<L>(1);
    const L y = at.load(targets + e);
    const L z = at.load(scores + e) + lengths[chunk.output] * at.load(direction + e);
    if (moves) at.store(scores + e, z);
    L slope = T{2} * (z - y);
    L curvature = T{2} * one;
    if (kind == LinearLoss::logistic) {
      const L wrong = simd::sigmoid(simd::max(-y * z, T{-80} * one));
      slope = -y * wrong;
      curvature = wrong * (one - wrong);
    } else if (kind == LinearLoss::squared_hinge) {
      slope = y * z < one ? slope : L{};
      curvature = y * z < one ? curvature : L{};
    } else if (kind == LinearLoss::hinge) {
      const T penalty = penalties[chunk.output];
      const auto clamped = [&](L x) PLAIT_INLINE { return simd::min(simd::max(x, L{}), one); };
      if (renews[chunk.output] > 0) {
        at.store(multipliers + e,
                 clamped(at.load(multipliers + e) + renews[chunk.output] * (one - y * z)));
      }
      const L ramp = at.load(multipliers + e) + penalty * (one - y * z);
      slope = -y * clamped(ramp);
      curvature = clamped(ramp) == ramp ? penalty * one : L{};
    }
    const L cost = at.load(costs + chunk.column);
    at.store(slopes + e, cost * slope);
    at.store(curvatures + e, cost * curvature);
    return cost * slope;
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L value(Chunk chunk, simd::Slice<L> at) const {
    const L y = at.load(targets + chunk.entry);
    const L z = at.load(scores + chunk.entry);
    const L cost = at.load(costs + chunk.column);
    if (kind == LinearLoss::logistic) return cost * simd::softplus(-y * z);
    const L miss = kind == LinearLoss::squared ? y - z : simd::max(T{1} - y * z, L{});
    return cost * (kind == LinearLoss::hinge ? miss : miss * miss);
  }
};

}  // namespace plait::ml::linear
