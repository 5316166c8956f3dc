#include <plait/neuro/network.hpp>

#include <plait/core/io/warning.hpp>
#include <plait/neuro/solver.hpp>

#include <cmath>

namespace plait::neuro {
namespace {

constexpr int most_layers = 64;
constexpr int most_atoms = 1 << 20;
constexpr int longest_side = 1 << 12;

void validate_plane(const std::string& name, Plane plane) {
  require(plane.rows >= 1 && plane.rows <= longest_side && plane.columns >= 1 &&
              plane.columns <= longest_side,
          name, " is ", plane.rows, " x ", plane.columns, "; expected 1 to ", longest_side,
          " per axis");
}

void validate_layer(const LayerSpec& layer, const std::string& of) {
  require(layer.atoms >= 1 && layer.atoms <= most_atoms, "the number of atoms", of, " is ",
          layer.atoms, "; expected 1 to ", most_atoms);
  validate_plane("the patch" + of, layer.patch);
  validate_plane("the stride" + of, layer.stride);
  require_non_negative("lambda" + of, layer.sparsity.lambda);
  require_positive("the weight" + of, layer.weight);
  if (layer.sparsity.threshold == Threshold::firm) {
    require_positive("the width of the firm threshold" + of, layer.sparsity.width);
  } else {
    require(layer.sparsity.width == 0, "the threshold", of, " is ",
            name_of(layer.sparsity.threshold), " and has a width; only a firm threshold has one");
  }
}

}  // namespace

void validate(const Network& network) {
  require(!network.empty() && network.size() <= most_layers, "the network has ", network.size(),
          " layers; expected 1 to ", most_layers);
  for (std::size_t l = 0; l < network.size(); ++l) {
    validate_layer(network[l], network.size() == 1 ? "" : text(" of layer ", l + 1));
  }
}

OptionList options_of(SolverOptions& all) {
  const auto use_adaptive = [&](const io::Setting& on) {
    all.adaptive = std::get<bool>(on) ? std::optional(AdaptiveStep()) : std::nullopt;
  };
  const auto adaptive_step = [&]() -> std::optional<io::Setting> {
    if (!all.adaptive) return std::nullopt;
    const AdaptiveStep& step = *all.adaptive;
    return Option::text_of_reals(
        {step.minimum, step.first_cap, step.fraction, step.cap_growth, step.knee, step.slope});
  };
  const auto set_adaptive_step = [&](const io::Setting& list) {
    const std::vector<double> given = Option::reals_in(std::get<std::string>(list), {});
    require(given.size() == 6, spelled("adaptive_step"), " has ", given.size(),
            " numbers; expected 6");
    all.adaptive = {given[0], given[1], given[2], given[3], given[4], given[5]};
  };
  return {Option("solver", all.solver, "How the code is found"),
          Option("steps", all.steps, "The most solver steps; without a tolerance, exactly these")
              .at_least(0)
              .implies([&] { all.tolerance = 0; }),
          Option("tolerance", all.tolerance, "Stop when ten steps change the energy by this share")
              .keyword("tol")
              .at_least(0),
          Option("tau", all.tau, "The time constant in steps (default: from the dictionary's norm)")
              .above(0),
          Option("working_set", all.working_set,
                 "Step only the units that are active or about to be (FISTA; by default in "
                 "encoding, from 64 steps on)"),
          Option("momentum", all.momentum, "Momentum LCA's share of the last drive")
              .stored_as("solver_momentum")
              .at_least(0)
              .below(1),
          Option("self_interaction", all.self_interaction,
                 "Count a unit's own activity in its drive (LCA)"),
          Option(
              "adaptive", Option::Type::flag, [&] { return io::Setting(all.adaptive.has_value()); },
              use_adaptive, "Take PetaVision's adaptive time step")
              .may_change(),
          Option("adaptive_step", Option::Type::reals, adaptive_step, set_adaptive_step,
                 "The same, with its minimum,first cap,fraction,cap growth,knee,slope"),
          Option("initial_potential", all.initial_potential, "Where potentials start"),
          Option("warm_start", all.warm_start, "Carry potentials from batch to batch")};
}

void validate(const SolverOptions& options) {
  check(options);
  const bool lca = options.solver == Solver::lca;
  require(lca || (options.momentum == 0 && options.self_interaction), "the solver is ",
          name_of(options.solver), "; momentum and self-interaction are settings of lca");
  if (!options.adaptive) return;
  require(lca || options.solver == Solver::petavision_ista, "the solver is ",
          name_of(options.solver), "; the adaptive step needs lca or petavision-ista");
  require_positive("the least adaptive step", options.adaptive->minimum);
  require_positive("the first cap of the adaptive step", options.adaptive->first_cap);
  require_positive("the fraction of the adaptive step", options.adaptive->fraction);
  require_non_negative("the growth of the adaptive step's cap", options.adaptive->cap_growth);
  require_positive("the knee of the adaptive step", options.adaptive->knee);
  require_non_negative("the slope of the adaptive step", options.adaptive->slope);
}

BatchShape code_shape(BatchShape input, const LayerSpec& layer) {
  return {input.samples, (input.rows - 1) / layer.stride.rows + 1,
          (input.columns - 1) / layer.stride.columns + 1, layer.atoms};
}

Names names_of(Threshold /*any*/) { return {"soft", "hard", "firm"}; }

Names names_of(Solver /*any*/) { return {"fista", "lca", "ista", "petavision-ista"}; }

Shape dictionary_shape(Shape stored, bool signal, const std::string& what) {
  const std::string found = text(what, " has shape ", shape_text(stored));
  if (signal && (stored.size() == 2 || stored.size() == 3)) stored.insert(stored.begin() + 1, 1);
  require(stored.size() == 3 || stored.size() == 4, found,
          "; expected [atoms, rows, columns, channels]");
  if (stored.size() == 3 && !signal) {
    const auto oblong = [&](int axis) {
      return std::abs(
          std::log(static_cast<double>(stored[axis]) / static_cast<double>(stored[axis + 1])));
    };
    const std::string readings =
        text(found, ", which may be ", stored[0], " atoms of ", stored[1], " x ", stored[2],
             " or, as SPORCO and MATLAB store them, ", stored[2], " atoms of ", stored[0], " x ",
             stored[1], "; give it four axes, [atoms, rows, columns, 1]");
    require(!(oblong(0) < oblong(1)), readings);
    if (stored[0] == stored[1] && stored[0] > 1) io::warn(readings);
  }
  stored.resize(4, 1);
  return stored;
}

}  // namespace plait::neuro
