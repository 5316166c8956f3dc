#include "planning/working_set.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>
#include <plait/neuro/coder.hpp>

namespace plait::neuro::detail {
namespace {

/// Empty if there is none.
std::string_view obstacle_to_working_set(const SolverOptions& options, const Network& network) {
  if (options.solver != Solver::fista) return "a solver other than fista";
  if (options.tau) return "a given tau";
  if (options.initial_potential != 0) return "an initial potential";
  if (network.size() > 1) return "several layers";
  if (network.front().sparsity.threshold != Threshold::soft) return "a hard or firm threshold";
  return {};
}

template <class T>
std::vector<T> owned_entries(const TileShape& shape) {
  std::vector<T> owned(shape.pixel(1, 0, 0));
  for (int y = shape.own.top; y < shape.own.bottom; ++y) {
    std::fill_n(owned.begin() + shape.pixel(0, y, shape.own.left),
                shape.own.columns() * shape.channels, T{1});
  }
  return owned;
}

}  // namespace

SolverOptions without_working_set(SolverOptions options, std::string_view obstacle) {
  require(!options.working_set.value_or(false), "a working set does not go with ", obstacle,
          "; expected one or the other");
  options.working_set = false;
  return options;
}

bool uses_working_set(const SolverOptions& options, const Network& network) {
  const std::string_view obstacle = obstacle_to_working_set(options, network);
  return (obstacle.empty() ? options : without_working_set(options, obstacle))
      .working_set.value_or(false);
}

SolverOptions for_codes_alone(SolverOptions options, const Network& network) {
  // A short run may end while the set still grows, and without a penalty every unit is active.
  constexpr int fewest_steps = 64;
  if (!options.working_set && !network.empty()) {
    options.working_set = options.steps >= fewest_steps && network.front().sparsity.lambda > 0 &&
                          obstacle_to_working_set(options, network).empty();
  }
  return options;
}

template <class T>
WorkingSet<T>::WorkingSet(const Exec& exec, const LayerState<T>& layer)
    : atom_squares_(allocate<T>(exec, "plait::neuro::atom_squares", layer.shape.atoms)),
      accepted_(layer.padded_tile(exec, "plait::neuro::accepted_residual")),
      ahead_(layer.padded_tile(exec, "plait::neuro::extrapolated_residual")),
      owned_(upload(exec, "plait::neuro::owned_pixels", owned_entries<T>(layer.shape))),
      lane_places_(upload(exec, "plait::neuro::lane_places", lane_places<T>(layer.shape))),
      chunk_sums_(
          allocate<double>(exec, "plait::neuro::chunk_sums",
                           layer.shape.samples * trial_sum_count * trial_chunks(layer.shape))),
      sums_(allocate<double>(exec, "plait::neuro::trial_sums",
                             layer.shape.samples * trial_sum_count)),
      states_(allocate<TrialState>(exec, "plait::neuro::trial_states", layer.shape.samples)) {}

template <class T>
double WorkingSet<T>::bytes_needed(const LayerTile& tile) {
  return static_cast<double>(2 * tile.halo.samples + 1) *
         static_cast<double>(tile.footprint.size()) * tile.input.channels * sizeof(T);
}

template <class T>
Settled WorkingSet<T>::settle(const Exec& exec, LayerState<T>& layer, const T* images,
                              const SolverOptions& options, const ProcessGrid& grid) {
  const Trials<T> trials{.shape = layer.shape,
                         .lambda = static_cast<T>(layer.spec.sparsity.lambda),
                         .weight = static_cast<T>(layer.spec.weight),
                         .signed_codes = layer.spec.sparsity.signed_codes,
                         .atom_rows = layer.atom_rows(),
                         .lane_places = lane_places_.data(),
                         .atom_squares = atom_squares_.data(),
                         .code = layer.code(),
                         .potentials = layer.potentials.data(),
                         .memory = layer.memory.data(),
                         .accepted = accepted_.data(),
                         .ahead = ahead_.data(),
                         .owned = owned_.data(),
                         .chunk_sums = chunk_sums_.data(),
                         .sums = sums_.data(),
                         .states = states_.data(),
                         .factors = layer.factors()};
  const auto residual_of_lists = [&] {
    layer.start_residual(exec, images);
    layer.finish_residual(exec);
    return layer.residual();
  };
  square_atoms(exec, trials);
  fill(exec, states_, TrialState{});
  // The atoms may have changed since the last residual.
  const Array<const T, 1> start(residual_of_lists(), accepted_.size());
  plait::copy(exec, accepted_, start);
  plait::copy(exec, ahead_, start);

  Settled result;
  while (result.steps < options.steps && !result.converged) {
    Progress("settle", "steps").update(result.steps);
    const int steps = std::min(steps_per_check, options.steps - result.steps);
    const bool checks = options.tolerance > 0 && steps == steps_per_check;
    layer.admit_units(exec, ahead_.data());
    for (int step = 1; step <= steps; ++step) {
      step_units(exec, trials, step > 1, true);
      const T* const residual = residual_of_lists();
      sum_trial(exec, trials, residual);
      all_reduce(exec, grid.tiles(), sums_);
      judge_trial(exec, trials, residual,
                  {.tolerance = checks && step == steps ? options.tolerance : -1,
                   .last = ++result.steps == options.steps});
    }
    step_units(exec, trials, true, false);
    result.converged =
        checks && grid.world().reduced(count_unconverged(exec, states_.data(), size_of(states_)),
                                       Reduction::max) == 0;
  }
  layer.list_code(exec);
  layer.start_residual(exec, images);
  return result;
}

PLAIT_INSTANTIATE_CLASS(WorkingSet);

}  // namespace plait::neuro::detail
