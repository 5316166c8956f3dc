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

io::Settings settings_of(const SolverOptions& solver) {
  io::Settings settings{{"solver", std::string(name_of(solver.solver))},
                        {"steps", solver.steps},
                        {"tolerance", solver.tolerance},
                        {"tau", solver.tau.value_or(0)},
                        {"solver_momentum", solver.momentum},
                        {"self_interaction", solver.self_interaction},
                        {"initial_potential", solver.initial_potential},
                        {"warm_start", solver.warm_start}};
  if (solver.working_set) settings["working_set"] = *solver.working_set;
  if (const auto& step = solver.adaptive) {
    settings["adaptive_step"] = text(step->minimum, ',', step->first_cap, ',', step->fraction, ',',
                                     step->cap_growth, ',', step->knee, ',', step->slope);
  }
  return settings;
}

void validate(const SolverOptions& options) {
  require(options.steps >= 0, "the number of steps is ", options.steps, "; expected at least 0");
  require_non_negative("the tolerance", options.tolerance);
  if (options.tau) require_positive("tau", *options.tau);
  require(options.momentum >= 0 && options.momentum < 1, "the solver's momentum is ",
          options.momentum, "; expected at least 0 and less than 1");
  require(std::isfinite(options.initial_potential), "the initial potential is ",
          options.initial_potential, "; expected a finite value");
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
