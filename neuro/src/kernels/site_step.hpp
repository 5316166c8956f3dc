#pragma once

#include <plait/core/simd_math.hpp>

#include "kernels/kernels.hpp"

/// What the analysis of a lone thread and that of a team share.
namespace plait::neuro::detail {

template <class T>
struct PatchesInPlace {
  const T* residual;
  const Site* sites;
  DepthLayout layout;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int m) const { return residual + sites[m].patch; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return layout; }
};

template <class T>
struct AnalysisOperands : Analysis<T> {
  KOKKOS_FUNCTION int padded_atoms() const {
    return round_up(this->shape.atoms, int{lane_width<T>});
  }

  KOKKOS_FUNCTION PatchesInPlace<T> patches(const Site* own) const {
    return {
        this->residual, own, {.run = this->shape.run(), .run_stride = this->shape.row_stride()}};
  }

  /// The group of atoms that begins at `first_atom`, of a matrix that `pack_atoms` made.
  KOKKOS_FUNCTION Rows<T> atom_panel(const T* matrix, int depth, int first_atom) const {
    return {matrix + Index{first_atom} * depth,
            simd::min(int{atom_group<T>}, padded_atoms() - first_atom)};
  }
};

/// What a pass over the sites does before it lists their units.
enum class Pass { list, step, admit };

/// The step of one site's potentials. It holds copies, which stay in registers along the row.
template <class T>
struct SiteStep {
  Recurrence<T> terms;
  Transfer<T> transfer;
  T* potentials;
  T* memory;
  const T* feedback;
  const T* bias;
  const T* factors;
  bool pushes;

  KOKKOS_FORCEINLINE_FUNCTION SiteStep(const Analysis<T>& all, const Site& site)
      : terms(all.rule_per_sample == nullptr
                  ? all.rule
                  : all.rule_per_sample[site.index / all.shape.sample_sites()]),
        transfer(all.transfer),
        potentials(all.potentials + site.index * all.shape.atoms),
        memory(all.memory == nullptr ? nullptr : all.memory + site.index * all.shape.atoms),
        feedback(all.feedback == nullptr ? nullptr : all.feedback + site.above),
        bias(all.bias == nullptr ? nullptr : all.bias + site.index * all.shape.atoms),
        factors(all.factors.of_site(site.index)),
        pushes(all.rule.sign != 0) {}

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L activity(simd::Slice<L> at, L u) const {
    return factors == nullptr ? transfer(u) : transfer(u, at.load(factors));
  }

  /// Of potentials or drives: it lies as far above the transfer's level as they lie above their
  /// own.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L size(simd::Slice<L> at, L u) const {
    if (factors == nullptr) return transfer.size(u);
    return (transfer.size(u) - transfer.level * at.load(factors)) + transfer.level;
  }

  /// Stores the new potentials and returns them.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(simd::Slice<L> at, L drive) const {
    if (feedback != nullptr) drive -= at.load(feedback);
    if (bias != nullptr) drive += at.load(bias);
    const L u = at.load(potentials);
    const L a = activity(at, u);
    L next = terms.keep * u + terms.activity * a + terms.drive * drive;
    if (pushes) {
      const L push =
          factors == nullptr ? simd::broadcast<L>(terms.sign) : terms.sign * at.load(factors);
      next += a > T{0} ? push : a < T{0} ? -push : L{};
    }
    if (memory != nullptr) {
      next += terms.recall * at.load(memory);
      at.store(memory, terms.store_activity * a + terms.store_drive * drive);
    }
    at.store(potentials, next);
    return next;
  }
};

/// What a silent unit's drive must exceed, given the strongest of its site. Those units explain the
/// same pixels, so most that merely exceed lambda would soon fall silent again.
template <class T>
struct AdmissionBar {
  T lambda;
  /// Of the greatest excess. The more values a site has to itself, the more units it will need.
  T share;

  KOKKOS_FORCEINLINE_FUNCTION explicit AdmissionBar(const Analysis<T>& all)
      : lambda(all.transfer.level),
        share(static_cast<T>(0.4) *
              (1 + 1 / simd::sqrt(static_cast<T>(all.shape.stride.rows * all.shape.stride.columns) *
                                  static_cast<T>(all.shape.channels)))) {}

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T strongest) const {
    return lambda + share * simd::max(strongest - lambda, T{0});
  }
};

}  // namespace plait::neuro::detail
