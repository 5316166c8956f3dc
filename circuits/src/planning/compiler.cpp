#include <plait/circuits/compiler.hpp>

#include <algorithm>
#include <map>

#include "planning/rewrite.hpp"
#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

// Each rule returns what replaces its match, or nothing.

Parameter fuse_log_softmax(const Parameter& outer) {
  if (outer->operation != Operation::log) return nullptr;
  const Parameter& inner = outer->operands[0];
  if (inner->operation != Operation::softmax) return nullptr;
  return derive(Operation::log_softmax, inner->operands);
}

Parameter fuse_sum_of_pairs(const Parameter& outer) {
  if (outer->operation != Operation::row_sums) return nullptr;
  const Parameter& inner = outer->operands[0];
  if (inner->operation != Operation::pair_rows) return nullptr;
  return derive(Operation::pair_sums, inner->operands);
}

/// The factors that contract one after the other: each takes the slowest axis and leaves its
/// result as the fastest.
std::vector<Parameter> split_kronecker(const Layer& layer) {
  const bool matches = (layer.kind == LayerKind::sum || layer.kind == LayerKind::contraction) &&
                       layer.inputs.size() == 1 &&
                       layer.parameters[0]->operation == Operation::kronecker &&
                       layer.parameters[0]->settings.blocks[1] == 1;
  return matches ? layer.parameters[0]->operands : std::vector<Parameter>{};
}

std::optional<Layer> merge_sums(const Layer& outer, const Layer& inner) {
  if (inner.kind != LayerKind::sum && inner.kind != LayerKind::mixing) return {};
  const Parameter weights =
      derive(Operation::matmul, {outer.parameters[0], algebra::dense_weights(inner)});
  return Layer{.inputs = inner.inputs, .parameters = {weights}};
}

/// Whether the two sums apart take fewer multiplications than their product would.
bool is_low_rank(const Layer& outer, const Layer& inner) {
  if (inner.kind != LayerKind::sum) return false;
  const Parameter& first = inner.parameters[0];
  return first->size() + outer.parameters[0]->size() < Index{outer.units} * first->columns;
}

std::optional<Layer> fuse_tucker(const Layer& outer, const Layer& inner) {
  if (inner.kind != LayerKind::kronecker) return {};
  return Layer{.kind = LayerKind::tucker, .inputs = inner.inputs, .parameters = outer.parameters};
}

std::optional<Layer> fuse_cp_transposed(const Layer& outer, const Layer& inner) {
  if (inner.kind != LayerKind::hadamard) return {};
  return Layer{
      .kind = LayerKind::cp_transposed, .inputs = inner.inputs, .parameters = outer.parameters};
}

bool has_rule(const std::vector<Rule>& rules, Rule rule) {
  return std::find(rules.begin(), rules.end(), rule) != rules.end();
}

/// Replaces outer layers by fused ones, which leaves the inner ones unused.
void fuse_layers(std::vector<Layer>& layers, const std::vector<int>& outputs,
                 const std::vector<Rule>& rules, bool keep_low_rank) {
  std::vector<int> consumers(layers.size());
  for (const int output : outputs) ++consumers[output];
  for (const Layer& layer : layers) {
    for (const int input : layer.inputs) ++consumers[input];
  }
  std::vector<bool> absorbed(layers.size());
  for (Index i = std::ssize(layers) - 1; i >= 0; --i) {
    Layer& outer = layers[i];
    if (absorbed[i] || outer.kind != LayerKind::sum || outer.inputs.size() != 1) continue;
    const int inner = outer.inputs[0];
    if (consumers[inner] != 1 || (keep_low_rank && is_low_rank(outer, layers[inner]))) continue;
    std::optional<Layer> fused;
    if (has_rule(rules, Rule::merge_sums)) fused = merge_sums(outer, layers[inner]);
    if (!fused && has_rule(rules, Rule::tucker)) fused = fuse_tucker(outer, layers[inner]);
    if (!fused && has_rule(rules, Rule::cp_transposed)) {
      fused = fuse_cp_transposed(outer, layers[inner]);
    }
    if (!fused) continue;
    outer = *fused;
    absorbed[inner] = true;
  }
}

Circuit apply_rules(const Circuit& circuit, const std::vector<Rule>& rules, bool keep_low_rank) {
  std::vector<Layer> layers = circuit.layers();
  fuse_layers(layers, circuit.outputs(), rules, keep_low_rank);
  ParameterRewriter rewritten(rules);
  Circuit result(circuit.variables());
  result.image = circuit.image;
  std::vector<int> moved;
  for (Layer& layer : layers) {
    for (int& input : layer.inputs) input = moved[input];
    for (Parameter& parameter : layer.parameters) parameter = rewritten(parameter);
    const std::vector<Parameter> factors = split_kronecker(layer);
    if (factors.empty() || !has_rule(rules, Rule::split_kronecker)) {
      moved.push_back(result.add(std::move(layer)));
      continue;
    }
    int last = layer.inputs[0];
    for (const Parameter& factor : factors) {
      last = result.add({.kind = LayerKind::contraction, .inputs = {last}, .parameters = {factor}});
    }
    moved.push_back(last);
  }
  for (const int output : circuit.outputs()) result.add_output(moved[output]);
  return pruned(result);
}

Circuit optimized(Circuit circuit, Semiring semiring) {
  const std::vector<Rule> splitting{Rule::log_softmax, Rule::sum_of_pairs, Rule::split_kronecker};
  std::vector<Rule> fusion{Rule::tucker, Rule::cp_transposed};
  // A product of matrices sums over paths, of which max-product wants the best.
  if (semiring != Semiring::max_product) fusion.push_back(Rule::merge_sums);
  constexpr int most_rounds = 5;
  for (int round = 0; round < most_rounds; ++round) {
    const int before = circuit.size();
    const Circuit split = rewrite(circuit, splitting);
    circuit = apply_rules(split, fusion, true);
    if (split.size() == before && circuit.size() == before) break;
  }
  return circuit;
}

std::vector<std::vector<int>> folds_of(const Circuit& circuit) {
  std::map<std::pair<std::vector<Index>, std::string>, std::vector<int>> groups;
  std::vector<int> depths(circuit.size());
  for (int i = 0; i < circuit.size(); ++i) {
    const Layer& layer = circuit[i];
    for (const int input : layer.inputs) depths[i] = std::max(depths[i], depths[input] + 1);
    const bool mixing = layer.kind == LayerKind::mixing;
    std::vector<Index> key{depths[i],
                           static_cast<Index>(mixing ? LayerKind::sum : layer.kind),
                           std::ssize(layer.inputs),
                           layer.is_input() ? layer.states() : circuit[layer.inputs[0]].units,
                           layer.units,
                           layer.logarithmic,
                           layer.fixed.has_value()};
    for (const Parameter& parameter : layer.parameters) {
      key.push_back(mixing ? parameter->size() : parameter->columns);
    }
    groups[{key, layer.density ? layer.density->name : ""}].push_back(i);
  }
  std::vector<std::vector<int>> folds;
  folds.reserve(groups.size());
  for (auto& group : groups) folds.push_back(std::move(group.second));
  return folds;
}

}  // namespace

Parameter ParameterRewriter::operator()(const Parameter& parameter) {
  if (!parameter || parameter->operands.empty()) return parameter;
  if (const auto found = done_.find(parameter); found != done_.end()) return found->second;
  std::vector<Parameter> operands = parameter->operands;
  for (Parameter& operand : operands) operand = (*this)(operand);
  const Parameter rebuilt = operands == parameter->operands
                                ? parameter
                                : derive(parameter->operation, operands, parameter->settings);
  Parameter fused;
  if (has_rule(rules_, Rule::log_softmax)) fused = fuse_log_softmax(rebuilt);
  if (!fused && has_rule(rules_, Rule::sum_of_pairs)) fused = fuse_sum_of_pairs(rebuilt);
  return done_[parameter] = fused ? fused : rebuilt;
}

Circuit rewrite(const Circuit& circuit, const std::vector<Rule>& rules) {
  return apply_rules(circuit, rules, false);
}

CompiledCircuit compile(const Circuit& circuit, const CompileOptions& options) {
  require(!circuit.outputs().empty(), "a circuit has no output; expected at least 1");
  CompiledCircuit compiled{options.optimize ? optimized(circuit, options.semiring) : circuit, {}};
  if (options.fold) {
    compiled.folds = folds_of(compiled.circuit);
  } else {
    for (int i = 0; i < compiled.circuit.size(); ++i) compiled.folds.push_back({i});
  }
  return compiled;
}

}  // namespace plait::circuits
