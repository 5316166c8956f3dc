#pragma once

#include <plait/core/block.hpp>

#include "kernels/student_unit.hpp"

namespace plait::circuits::detail {

/// A step of EM for a student layer, from the batch's gradient. It works in each unit's whitened
/// coordinates, where the old covariance is the identity, and so needs no inverse.
///
/// The pseudocount's rows are uncorrelated, and as narrow as the layer's units typically are given
/// the other variables. So they keep a small unit from collapsing, and leave a tight relation
/// tight.
template <class T>
struct StudentStep {
  /// A unit with fewer would learn them by heart, and an anomaly would then score well. It becomes
  /// a copy of the heaviest.
  static constexpr T least_rows = 3;
  DensityCall<T> call;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const DensityLeaf& leaf = call.leaves[block.index()];
    if (!leaf.owns_parameters) return;
    const EmStep<T>& em = call.em;
    T* const totals = em.counts + leaf.parameters[0].offset;
    auto* const typical = block.template scratch<double>();
    block.for_each(leaf.units, [&](int unit) {
      const auto weight = static_cast<T>(em.add * weighted_flow(leaf, unit));
      totals[unit] = em.keep * (em.first ? weight / (1 - em.keep) : totals[unit]) + weight;
    });
    block.for_each(leaf.quantities, [&](int j) { typical[j] = typical_variance(leaf, totals, j); });
    block.for_each(leaf.units, [&](int unit) { update(leaf, unit, totals[unit], typical); });
    if (em.pseudocount == 0) return;
    int heaviest = 0;
    for (int unit = 1; unit < leaf.units; ++unit)
      heaviest = totals[unit] > totals[heaviest] ? unit : heaviest;
    block.for_each(leaf.units, [&](int unit) {
      if (unit != heaviest && totals[unit] < least_rows) copy_unit(leaf, heaviest, unit);
    });
  }

  KOKKOS_FUNCTION void copy_unit(const DensityLeaf& leaf, int from, int to) const {
    const StudentUnit<T> source = parameters_of(leaf, from);
    const StudentUnit<T> target = parameters_of(leaf, to);
    for (int i = 0; i < source.size; ++i) {
      target.location(i) = source.location(i);
      target.mass(i) = source.mass(i);
      for (int j = 0; j <= i; ++j) target.whitening(i, j) = source.whitening(i, j);
    }
  }

  KOKKOS_FUNCTION StudentUnit<T> parameters_of(const DensityLeaf& leaf, int unit) const {
    return {call.workspace, leaf, leaf.parameters, unit};
  }
  KOKKOS_FUNCTION StudentUnit<T> gradient_of(const DensityLeaf& leaf, int unit) const {
    Location places[3];
    for (int i = 0; i < 3; ++i) places[i] = {leaf.parameters[i].offset, Pool::gradient};
    return {call.workspace, leaf, places, unit};
  }

  /// The flow with each row's weight (ν + d) / (ν + distance), which the trace of the gradient has.
  KOKKOS_FUNCTION double weighted_flow(const DensityLeaf& leaf, int index) const {
    const StudentUnit<T> unit = parameters_of(leaf, index);
    const StudentUnit<T> slopes = gradient_of(leaf, index);
    double trace = 0;
    for (int i = 0; i < unit.size; ++i) {
      for (int j = 0; j <= i; ++j) trace += double{slopes.whitening(i, j)} * unit.whitening(i, j);
    }
    const double weight = slopes.flow() + trace / leaf.degrees;
    return weight > 0 && weight < simd::infinity<double> ? weight : 0;
  }

  KOKKOS_FUNCTION double typical_variance(const DensityLeaf& leaf, const T* totals, int j) const {
    double logs = 0;
    double weights = 0;
    for (int index = 0; index < leaf.units; ++index) {
      const StudentUnit<T> unit = parameters_of(leaf, index);
      double precision = 0;
      for (int i = j; i < unit.size; ++i)
        precision += double{unit.whitening(i, j)} * unit.whitening(i, j);
      const double weight = totals[index] + 1e-9;
      logs -= weight * std::log(precision);
      weights += weight;
    }
    return std::exp(logs / weights);
  }

  KOKKOS_FUNCTION void update(const DensityLeaf& leaf, int index, double total,
                              const double* typical) const {
    const StudentUnit<T> unit = parameters_of(leaf, index);
    const StudentUnit<T> slopes = gradient_of(leaf, index);
    const LeafQuantity* const quantities = call.quantities + leaf.first_quantity;
    const int size = unit.size;
    const double weight = weighted_flow(leaf, index);
    if (weight == 0) return;
    const double share = call.em.add / (total + call.em.pseudocount);
    const double prior = (1 - call.em.keep) * call.em.pseudocount / (total + call.em.pseudocount);

    double shift[most_joint_variables];
    double noise[most_joint_variables];
    for (int i = size - 1; i >= 0; --i) {
      double sum = share * slopes.location(i);
      for (int k = i + 1; k < size; ++k) sum -= unit.whitening(k, i) * shift[k];
      shift[i] = sum / unit.whitening(i, i);
      const double least = least_deviation(quantities[i], unit.location(i));
      noise[i] = prior * typical[i] + (prior + share * weight) * least * least;
    }
    // The Cholesky factor of the new covariance.
    double root[most_packed_entries];
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j <= i; ++j) {
        double entry = -shift[i] * shift[j];
        if (i == j) entry += 1 - prior + share * (slopes.flow() - weight);
        for (int k = 0; k <= j; ++k)
          entry += (noise[k] * unit.whitening(i, k) - share * slopes.whitening(i, k)) *
                   unit.whitening(j, k);
        for (int k = 0; k < j; ++k) entry -= root[packed_at(i, k)] * root[packed_at(j, k)];
        if (!(simd::abs(entry) < simd::infinity<double>)) return;
        // The gradient's rounding would decide a direction that shrank faster.
        root[packed_at(i, j)] =
            i == j ? std::sqrt(simd::max(entry, 1e-3)) : entry / root[packed_at(j, j)];
      }
    }
    for (int i = 0; i < size; ++i) {
      for (int k = 0; k < i; ++k) shift[i] -= unit.whitening(i, k) * shift[k];
      shift[i] /= unit.whitening(i, i);
      unit.location(i) += static_cast<T>(shift[i]);
    }
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j <= i; ++j) {
        double entry = unit.whitening(i, j);
        for (int k = j; k < i; ++k) entry -= root[packed_at(i, k)] * unit.whitening(k, j);
        unit.whitening(i, j) = static_cast<T>(entry / root[packed_at(i, i)]);
      }
      if (!has_mass(quantities[i])) continue;
      // A fiftieth of the pseudocount, so that a unit can keep to one side.
      const double mass = unit.mass(i);
      const double next = mass +
                          share * weight / slopes.flow() * mass * (1 - mass) * slopes.mass(i) +
                          prior / 50 * (0.5 - mass);
      unit.mass(i) = static_cast<T>(simd::max(1e-5, simd::min(next, 1 - 1e-5)));
    }
  }
};

}  // namespace plait::circuits::detail
