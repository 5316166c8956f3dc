#include "kernels/draws.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include "kernels/normal_distribution.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct DrawVariable {
  Workspace<T> workspace;
  Conditional<T> of;
  Completion<T> completion;

  KOKKOS_FUNCTION T& entry(Index row, Index b) const {
    return workspace.row(static_cast<int>(b / workspace.width), row)[b % workspace.width];
  }

  KOKKOS_FUNCTION void operator()(Index b) const {
    T& value = entry(of.variable, b);
    if (!is_missing(value)) return;
    const auto share =
        completion.random.stream(of.variable).template uniform<double>(completion.first_row + b);
    value = static_cast<T>(of.leaf_count == 0 ? state_at(b, share) : quantile(b, share));
    completion.rows[b * completion.variables + of.variable] = value;
  }

  /// Rounding can leave a posterior below 0.
  KOKKOS_FUNCTION double state_at(Index b, double share) const {
    const T* const weights = of.posteriors + b * of.states;
    double remaining = 0;
    for (int s = 0; s < of.states; ++s) remaining += weights[s] > 0 ? weights[s] * share : 0;
    double state = simd::not_a_number<double>;
    for (int s = 0; s < of.states && remaining > 0; ++s) {
      if (!(weights[s] > 0)) continue;
      state = s;
      remaining -= weights[s];
    }
    return state;
  }

  /// Calls `visit(weight, mean, deviation)` for the Gaussians that weigh more than rounding does.
  template <class Visit>
  KOKKOS_FUNCTION void for_gaussians(Index b, const Visit& visit) const {
    for (int i = 0; i < of.leaf_count; ++i) {
      const DensityLeaf& leaf = of.leaves[of.own_leaves[i]];
      for (int unit = 0; unit < leaf.units; ++unit) {
        const double weight = entry(leaf.flow + unit, b);
        if (simd::abs(weight) * leaf.units > simd::epsilon<T>)
          visit(weight, workspace.at(leaf.parameters[0])[unit],
                workspace.at(leaf.parameters[1])[unit]);
      }
    }
  }

  /// Newton's method on the distribution function, within a bracket that it halves where that
  /// fails.
  KOKKOS_FUNCTION double quantile(Index b, double share) const {
    double low = simd::infinity<double>;
    double high = -low;
    double total = 0;
    double x = 0;
    for_gaussians(b, [&](double weight, double mean, double deviation) {
      low = simd::min(low, mean - 9 * deviation);
      high = simd::max(high, mean + 9 * deviation);
      total += weight;
      x += weight * mean;
    });
    if (!(total > 0)) return simd::not_a_number<double>;
    x /= total;
    for (int step = 0; step < 100; ++step) {
      if (!(x > low && x < high)) x = (low + high) / 2;
      double excess = -share * total;
      double density = 0;
      for_gaussians(b, [&](double weight, double mean, double deviation) {
        excess += weight * normal_cdf((x - mean) / deviation);
        density += weight * normal_density((x - mean) / deviation) / deviation;
      });
      if (simd::abs(excess) <= 1e-9 * total) return x;
      (excess > 0 ? high : low) = x;
      x -= excess / density;
    }
    return (low + high) / 2;
  }
};

}  // namespace

template <class T>
void draw_variable(const Exec& exec, const Workspace<T>& workspace,
                   const Conditional<T>& conditional, const Completion<T>& completion) {
  patterns::for_each("plait::circuits::draw_variable", exec, workspace.batch,
                     DrawVariable<T>{workspace, conditional, completion});
}

PLAIT_INSTANTIATE(draw_variable);

}  // namespace plait::circuits::detail
