#pragma once

#include "linear/row_steps.hpp"

/// The losses of the rows along a line, with their slopes and curvatures.
namespace plait::ml::linear {

/// `slack` is a loss with corners' part of the duality gap.
enum LossSum { slope_along, curvature_along, total_curvature, total_loss, slack, loss_sums };

inline bool has_corners(LinearLoss loss) {
  return loss == LinearLoss::hinge || loss == LinearLoss::absolute;
}

/// The losses at scores + length · direction. It stores their slopes and curvatures.
///
/// The hinge has no curvature, so it is solved by the method of multipliers: between updates of the
/// multipliers, its slope is the ramp clamp(multiplier + penalty · (1 − yz), 0, 1). So is the
/// absolute error.
template <class T>
struct EvaluateLosses {
  static constexpr int sums = loss_sums;

  LinearLoss kind;
  T epsilon;
  /// By row of the samples: C times its weight. Each output has its own if `own_costs`.
  const T* costs;
  bool own_costs;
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
        moves && (kind == LinearLoss::hinge || kind == LinearLoss::absolute)
            ? sum([&](simd::Slice<L> at) PLAIT_INLINE {
                return value(chunk, at) + epsilon * simd::abs(at.load(slopes + e)) +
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
    if (kind == LinearLoss::squared) {
      slope = T{2} * shrunk(z - y, epsilon);
      curvature = simd::abs(z - y) >= epsilon ? curvature : L{};
    } else if (kind == LinearLoss::absolute) {
      const auto ramp_at = [&](T penalty) PLAIT_INLINE {
        return shrunk(at.load(multipliers + e) + penalty * (z - y), penalty * epsilon);
      };
      const auto clamped = [&](L x) PLAIT_INLINE { return simd::min(simd::max(x, -one), one); };
      if (renews[chunk.output] > 0)
        at.store(multipliers + e, clamped(ramp_at(renews[chunk.output])));
      const L ramp = ramp_at(penalties[chunk.output]);
      slope = clamped(ramp);
      curvature = slope == ramp ? penalties[chunk.output] * one : L{};
      if (epsilon > 0) curvature = ramp == T{0} ? L{} : curvature;
    } else if (kind == LinearLoss::logistic) {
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
    const L cost = at.load(costs + (own_costs ? chunk.entry : chunk.column));
    at.store(slopes + e, cost * slope);
    at.store(curvatures + e, cost * curvature);
    return cost * slope;
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L value(Chunk chunk, simd::Slice<L> at) const {
    const L y = at.load(targets + chunk.entry);
    const L z = at.load(scores + chunk.entry);
    const L cost = at.load(costs + (own_costs ? chunk.entry : chunk.column));
    if (kind == LinearLoss::logistic) return cost * simd::softplus(-y * z);
    const bool regresses = kind == LinearLoss::squared || kind == LinearLoss::absolute;
    const L miss = simd::max(regresses ? simd::abs(y - z) - epsilon : T{1} - y * z, L{});
    return cost * (kind == LinearLoss::hinge || kind == LinearLoss::absolute ? miss : miss * miss);
  }

  /// x moved towards 0 by at most `amount`.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION static L shrunk(L x, T amount) {
    return x - simd::min(simd::max(x, simd::broadcast<L>(-amount)), simd::broadcast<L>(amount));
  }
};

/// The same for the softmax of all outputs together. A block takes a chunk of the samples, and the
/// `curvatures` are the classes' probabilities.
template <class T>
struct EvaluateSoftmax {
  static constexpr int sums = loss_sums;

  int classes;
  Index rows;
  const T* costs;
  /// 1 for a row's own class.
  const T* targets;
  const T* direction;
  T length;
  bool moves;
  T* scores;
  T* slopes;
  T* curvatures;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block, Chunk chunk, double* out) const {
    using L = typename Block::template Lane<T>;
    // The sum of a term over the chunk and the classes.
    const auto sum = [&](const auto& term) PLAIT_INLINE {
      return block.template sum<T>(chunk.count, [&](simd::Slice<L> at) PLAIT_INLINE {
        L total{};
        for (Index e = chunk.column; e < classes * rows; e += rows) total += term(e, at);
        return total;
      });
    };
    const Index first = chunk.column;
    T totals[sums] = {};
    totals[total_loss] = block.template sum<T>(
        chunk.count, [&](simd::Slice<L> at) PLAIT_INLINE { return differentiate(first, at); });
    totals[slope_along] = sum([&](Index e, simd::Slice<L> at) PLAIT_INLINE {
      return at.load(slopes + e) * at.load(direction + e);
    });
    totals[total_curvature] = sum([&](Index e, simd::Slice<L> at) PLAIT_INLINE {
                                const L p = at.load(curvatures + e);
                                return at.load(costs + first) * p * (T{1} - p);
                              }) /
                              static_cast<T>(classes);
    totals[curvature_along] =
        block.template sum<T>(chunk.count, [&](simd::Slice<L> at) PLAIT_INLINE {
          L mean{};
          L variance{};
          for (Index e = first; e < classes * rows; e += rows)
            mean += at.load(curvatures + e) * at.load(direction + e);
          for (Index e = first; e < classes * rows; e += rows) {
            const L gap = at.load(direction + e) - mean;
            variance += at.load(curvatures + e) * gap * gap;
          }
          return at.load(costs + first) * variance;
        });
    block.single([&] {
      for (int k = 0; k < sums; ++k) out[k] = totals[k];
    });
  }

  /// Returns the loss. All is in terms of the other classes' share, which keeps its digits when a
  /// row's own class has nearly all.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L differentiate(Index first, simd::Slice<L> at) const {
    const Index end = classes * rows;
    L top = simd::broadcast<L>(-simd::largest<T>);
    L own{};
    for (Index e = first; e < end; e += rows) {
      const L z = at.load(scores + e) + length * at.load(direction + e);
      if (moves) at.store(scores + e, z);
      at.store(curvatures + e, z);
      top = simd::max(top, z);
      own = at.load(targets + e) > T{0} ? z : own;
    }
    L others{};
    for (Index e = first; e < end; e += rows) {
      const L term = simd::exp(simd::max(at.load(curvatures + e) - top, simd::broadcast<L>(-80)));
      at.store(curvatures + e, term);
      others += at.load(targets + e) > T{0} ? L{} : term;
    }
    const L inverse = T{1} / (others + simd::exp(own - top));
    const L cost = at.load(costs + first);
    for (Index e = first; e < end; e += rows) {
      const L p = at.load(curvatures + e) * inverse;
      at.store(curvatures + e, p);
      at.store(slopes + e, cost * (at.load(targets + e) > T{0} ? -others * inverse : p));
    }
    return cost * simd::softplus(simd::log(others) + (top - own));
  }
};

/// Multiplies each row's values by the Hessian of its softmax loss, cost · (diag p − p pᵀ).
template <class T>
struct MultiplyBySoftmaxHessian {
  int classes;
  Index rows;
  const T* costs;
  const T* probabilities;
  T* values;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * Chunk::most;
    block.template for_each_slice<T>(
        rows_from(first, Chunk::most, rows), [&](simd::Slice<L> at) PLAIT_INLINE {
          L mean{};
          for (Index e = first; e < classes * rows; e += rows)
            mean += at.load(probabilities + e) * at.load(values + e);
          for (Index e = first; e < classes * rows; e += rows) {
            at.store(values + e, at.load(costs + first) * at.load(probabilities + e) *
                                     (at.load(values + e) - mean));
          }
        });
  }
};

}  // namespace plait::ml::linear
