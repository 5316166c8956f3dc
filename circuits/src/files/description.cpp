#include <plait/circuits/files.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/properties.hpp>

#include <nlohmann/json.hpp>

namespace plait::circuits {
namespace {

nlohmann::ordered_json folds_in(const CompiledCircuit& compiled) {
  auto folds = nlohmann::ordered_json::array();
  for (const std::vector<int>& fold : compiled.folds) {
    const Layer& layer = compiled.circuit[fold.front()];
    folds.push_back({{"type", layer.type()},
                     {"layers", fold.size()},
                     {"arity", layer.inputs.size()},
                     {"units", layer.units}});
  }
  return folds;
}

nlohmann::ordered_json memory_of(const Circuit& circuit, int batch, int entry_bytes) {
  const auto inference = memory_need(circuit, {.batch = batch}, entry_bytes);
  const auto training =
      memory_need(circuit, {.batch = batch, .purpose = Purpose::gradient}, entry_bytes);
  // Raw numbers, values and gradient; then the counts of EM, or Adam's two moments.
  return {{"inference", static_cast<Index>(inference.parameters + inference.workspace)},
          {"em", static_cast<Index>(4 * training.parameters + training.workspace)},
          {"adam", static_cast<Index>(5 * training.parameters + training.workspace)}};
}

std::string verdict(const Obstacle& obstacle) { return obstacle ? "no: " + *obstacle : "yes"; }

}  // namespace

std::string describe(const Circuit& circuit, int batch, Precision precision) {
  const CompiledCircuit compiled = compile(circuit);
  nlohmann::ordered_json all{
      {"layers",
       {{"symbolic", circuit.size()},
        {"folded", compile(circuit, {.optimize = false}).folds.size()},
        {"optimized", compiled.folds.size()}}},
      {"parameters", circuit.parameter_count()},
      {"variables", circuit.variables()},
      {"classes", circuit.output_units()},
      {"folds", folds_in(compiled)},
      {"memory_bytes", memory_of(circuit, batch, precision == Precision::float64 ? 8 : 4)},
      {"properties",
       {{"smooth", verdict(why_not_smooth(circuit))},
        {"decomposable", verdict(why_not_decomposable(circuit))},
        {"structured_decomposable", verdict(why_not_structured(circuit))},
        {"monotonic", verdict(why_not_monotonic(circuit))},
        {"normalized", verdict(why_not_normalized(circuit))}}}};
  for (const std::string& name : names_of(Query{})) {
    const std::string answer = verdict(why_unsupported(circuit, named<Query>(name, "a query")));
    all["queries"][name] = answer;
    if (name == "marginal") all["queries"]["conditional"] = answer;
  }
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace plait::circuits
