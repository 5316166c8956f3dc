#pragma once

#include <plait/core/redistribution.hpp>
#include <plait/neuro/coder.hpp>

#include <array>

#include "planning/layer_state.hpp"
#include "planning/norm_probe.hpp"
#include "planning/petavision.hpp"
#include "planning/step_control.hpp"
#include "planning/working_set.hpp"

namespace plait::neuro::detail {

/// Further quadratic terms of the energy, which act through the layers' biases.
class CouplingTerms {
 public:
  virtual ~CouplingTerms() = default;
  /// Sets the biases from the present codes.
  virtual void drive(const Exec& exec) = 0;
  /// This rank's part of the terms, at the present codes.
  virtual double energy(const Exec& exec) = 0;
  /// A bound on what the terms add to the curvature of a layer.
  virtual double curvature(std::size_t layer) const = 0;
};

/// With a weight above zero, each rank holds the Muggle's copy of its samples after the Oracle's.
/// The copy counts this much in the energy and in learning.
struct MuggleCopy {
  double weight = 0;
  /// If above 0, it counts by minus this in learning.
  double contrast = 0;

  int copies() const { return weight > 0 ? 2 : 1; }
};

/// With the tile's part of the images, and then of a mask or a reconstruction.
template <class T>
struct OwnDivision {
  Redistribution<T> route;
  Array<T, 4> images, other;
};

/// All layers of a network settling together. Its callers run it inside `fail_together`.
template <class T>
class Dynamics {
 public:
  Dynamics(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
           const SolverOptions& options, const Distribution& distribution, MuggleCopy muggle = {});

  const Tiling& tiling() const { return tiling_; }
  const ProcessGrid& grid() const { return grid_; }
  const Communicator& ranks() const { return grid_.world(); }
  MuggleCopy muggle() const { return muggle_; }
  std::vector<LayerState<T>>& layers() { return layers_; }
  LayerState<T>& layer(int index);
  Shape image_shape() const;
  Shape code_shape(int index);

  /// `terms` must outlive all later calls. Follow with `reload_dictionaries`.
  void set_coupling(CouplingTerms* terms) { coupling_ = terms; }
  /// Takes up changed dictionaries. The residuals stay as they are.
  void reload_dictionaries(const Exec& exec);

  /// Set if the caller's images are divided otherwise than the tiles.
  const std::optional<OwnDivision<T>>& own_division() const { return own_division_; }

  void set_lambdas(const Exec& exec, const Array<const T, 1>& lambdas);
  void set_images(const Exec& exec, const Array<const T, 4>& images, const Array<const T, 4>& mask);
  void start_from(const Exec& exec, const Array<const T, 4>& codes, int index);
  Settled settle(const Exec& exec);
  void require_images() const;

  /// Whether the next images start from the present potentials.
  bool carries_potentials() const { return has_potentials_ && options_.warm_start; }
  /// Notes that the caller has filled the potentials.
  void adopt_potentials() { has_potentials_ = true; }

 private:
  enum Total { energy, squared_error, active_units, total_count };
  using Totals = std::array<double, total_count>;

  /// The way down of one sample if a tolerance stops each on its own, else of the whole batch.
  struct Descent {
    /// The energy of the empty code or of the start, whichever is higher.
    double first_energy = 0;
    double last_energy = simd::infinity<double>;
    Extrapolation extrapolation;
    /// The extrapolation of the present step.
    double weight = 0;
    bool converged = false;
  };

  void check_dictionaries(const Exec& exec, int channels) const;
  double step_size(const Exec& exec, std::size_t l);
  Recurrence<T> rule(std::size_t l, double time_step, double extrapolation) const;

  void start_residuals(const Exec& exec);
  void start_without_codes(const Exec& exec);
  void restart(const Exec& exec);
  void set_sample_rules(const Exec& exec);
  void step(const Exec& exec);
  Settled step_all_units(const Exec& exec);
  void measure_samples(const Exec& exec);
  Totals own_totals(const Exec& exec);
  Totals totals(const Exec& exec);
  std::vector<double> own_energies(const Exec& exec);
  void check_convergence(Descent& descent, double now) const;
  Descent& descent_of(std::size_t sample) {
    return descents_[descents_.size() == 1 ? 0 : tiling_.samples.begin + sample];
  }
  void require_stable(double now, double limit, int steps) const;
  [[noreturn]] void report_bad_pixel(const Exec& exec, const Array<const T, 4>& mask) const;

  SolverOptions options_;
  MuggleCopy muggle_;
  ProcessGrid grid_;
  Tiling tiling_;
  std::optional<OwnDivision<T>> own_division_;
  std::vector<Array<const T, 4>> dictionaries_;
  std::vector<LayerState<T>> layers_;
  std::vector<NormProbe<T>> probes_;
  /// If there is one it takes all steps, and the potentials are the code.
  std::optional<WorkingSet<T>> working_set_;
  /// 1/tau per layer.
  std::vector<double> step_sizes_;
  CouplingTerms* coupling_ = nullptr;

  Array<const T, 4> images_;
  bool started_ = false;
  bool has_potentials_ = false;
  /// The sum over the descents, of which every rank has all.
  double first_energy_ = 0;
  /// In time constants of the slowest layer.
  double elapsed_ = 0;
  std::vector<Descent> descents_;

  /// Per sample, over this rank's tile.
  std::vector<double> errors_, penalties_;
  Totals own_totals_{};
  std::optional<AdaptiveClocks> clocks_;
  std::vector<Recurrence<T>> host_sample_rules_;
  std::size_t rules_turn_ = 0;
  Array<Recurrence<T>, 1> sample_rules_;
};

}  // namespace plait::neuro::detail
