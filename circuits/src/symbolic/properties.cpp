#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

/// The first layer with a flaw; `flaw` returns what completes "layer N (type) ...", or null.
Obstacle first_flaw(const Circuit& circuit, const std::function<const char*(const Layer&)>& flaw) {
  if (circuit.is_chain() && !first_flaw(circuit.specimen(), flaw)) return {};
  for (int i = 0; i < circuit.size(); ++i) {
    if (const char* found = flaw(circuit[i])) return text(circuit.label(i), " ", found);
  }
  return {};
}

const char* negative_flaw(const Layer& layer) {
  if (layer.kind == LayerKind::polynomial) return "may be negative";
  if (layer.density || layer.logarithmic || layer.parameters.empty()) return nullptr;
  return layer.parameters[0]->non_negative ? nullptr : "may have negative or complex parameters";
}

const char* normalization_flaw(const Layer& layer) {
  if (layer.fixed && !std::isnan(*layer.fixed)) return "is fixed at a value";
  for (const Quantity& quantity : layer.quantities) {
    if (quantity.is_fixed && !std::isnan(quantity.fixed)) return "is fixed at a value";
  }
  if (layer.density) return layer.log_partition() ? "has a free ln Z" : nullptr;
  if (layer.parameters.empty()) return nullptr;
  const bool normalized =
      layer.parameters[0]->normalized && !layer.logarithmic && layer.kind != LayerKind::polynomial;
  return normalized ? nullptr : "has parameters that need not sum to 1";
}

const char* em_flaw(const Layer& layer) {
  for (const Parameter& parameter : layer.parameters) {
    if (parameter->operation != Operation::tensor) return "has a parameter that is not a tensor";
  }
  return layer.density && !layer.density->has_maximize ? "has no maximisation step" : nullptr;
}

const char* input_flaw(const Layer& layer, Query query) {
  if (!layer.is_input() || layer.fixed) return nullptr;
  const bool is_polynomial = layer.kind == LayerKind::polynomial;
  if (query == Query::differentiate) return is_polynomial ? nullptr : "is not a polynomial";
  if (is_polynomial) return "has no integral";
  if (!layer.density || algebra::is_binomial(layer)) return nullptr;
  if (query == Query::posterior && layer.states() > 0) return "has no table of probabilities";
  if (query == Query::expectation && !layer.density->has_mean) return "has no mean";
  if (query == Query::sample && !layer.density->has_sample) return "has no sampler";
  if (query == Query::interval && !layer.density->has_log_mass)
    return "has no distribution function";
  const auto is_given = [](const Quantity& own) { return own.is_fixed && !std::isnan(own.fixed); };
  if (query == Query::interval && !layer.free_variables().empty() &&
      std::ranges::any_of(layer.quantities, is_given))
    return "joins free variables with a fixed one";
  if (query == Query::complete && !layer.density->has_mode) return "has no mode";
  return nullptr;
}

}  // namespace

Scope Scope::united(const std::vector<const Scope*>& scopes) {
  std::vector<std::pair<int, int>> runs;
  for (const Scope* scope : scopes)
    runs.insert(runs.end(), scope->runs_.begin(), scope->runs_.end());
  std::sort(runs.begin(), runs.end());
  Scope all;
  for (const auto& run : runs) {
    if (!all.empty() && run.first <= all.runs_.back().second) {
      all.runs_.back().second = std::max(all.runs_.back().second, run.second);
    } else {
      all.runs_.push_back(run);
    }
  }
  return all;
}

Index Scope::size() const {
  Index count = 0;
  for (const auto& run : runs_) count += run.second - run.first;
  return count;
}

std::vector<int> Scope::variables() const {
  std::vector<int> all;
  for (const auto& run : runs_) {
    for (int variable = run.first; variable < run.second; ++variable) all.push_back(variable);
  }
  return all;
}

std::vector<Scope> scopes_of(const Circuit& circuit) {
  std::vector<Scope> scopes(circuit.size());
  for (int i = 0; i < circuit.size(); ++i) {
    const Layer& layer = circuit[i];
    std::vector<const Scope*> parts;
    for (const int input : layer.inputs) parts.push_back(&scopes[input]);
    const std::vector<int> read = layer.free_variables();
    const std::vector<Scope> own(read.begin(), read.end());
    for (const Scope& variable : own) parts.push_back(&variable);
    scopes[i] = Scope::united(parts);
  }
  return scopes;
}

Obstacle why_not_smooth(const Circuit& circuit) {
  if (circuit.is_chain()) return {};
  const std::vector<Scope> scopes = scopes_of(circuit);
  return first_flaw(circuit, [&](const Layer& layer) -> const char* {
    if (traits_of(layer.kind).multiplies) return nullptr;
    for (const int input : layer.inputs) {
      if (scopes[input] != scopes[layer.inputs[0]]) {
        return "is not smooth: its inputs have different scopes";
      }
    }
    return nullptr;
  });
}

Obstacle why_not_decomposable(const Circuit& circuit) {
  if (circuit.is_chain()) return {};
  const std::vector<Scope> scopes = scopes_of(circuit);
  return first_flaw(circuit, [&](const Layer& layer) -> const char* {
    if (!traits_of(layer.kind).multiplies) return nullptr;
    Index total = 0;
    for (const int input : layer.inputs) total += scopes[input].size();
    const bool disjoint = total == scopes[&layer - circuit.layers().data()].size();
    return disjoint ? nullptr : "is not decomposable: its inputs share a variable";
  });
}

Obstacle why_not_structured(const Circuit& circuit) {
  if (circuit.is_chain()) return {};
  if (Obstacle obstacle = why_not_smooth(circuit)) return obstacle;
  if (Obstacle obstacle = why_not_decomposable(circuit)) return obstacle;
  const std::vector<Scope> scopes = scopes_of(circuit);
  std::map<Scope, std::set<Scope>> splits;
  return first_flaw(circuit, [&](const Layer& layer) -> const char* {
    std::set<Scope> parts;
    for (const int input : layer.inputs) {
      if (!scopes[input].empty()) parts.insert(scopes[input]);
    }
    if (parts.size() < 2) return nullptr;
    const auto known = splits.try_emplace(scopes[&layer - circuit.layers().data()], parts).first;
    return known->second == parts ? nullptr : "splits its scope unlike an earlier product";
  });
}

Obstacle why_not_monotonic(const Circuit& circuit) { return first_flaw(circuit, negative_flaw); }

Obstacle why_not_normalized(const Circuit& circuit) {
  if (Obstacle obstacle = first_flaw(circuit, normalization_flaw)) return obstacle;
  return why_unsupported(circuit, Query::marginal);
}

bool is_complex(const Circuit& circuit) {
  return std::ranges::any_of(circuit.specimen().layers(), [](const Layer& layer) {
    return !layer.parameters.empty() && layer.parameters[0]->complex;
  });
}

int most_states_of(const Circuit& circuit) {
  int most = 0;
  for (const Layer& layer : circuit.specimen().layers()) {
    if (!layer.fixed) most = std::max(most, layer.states());
  }
  return most;
}

bool has_byte_pixels(const Circuit& circuit) {
  return most_states_of(circuit) > 32 && most_states_of(circuit) <= 256;
}

Obstacle why_unsupported(const Circuit& circuit, Query query) {
  if (query == Query::square) return why_not_compatible(circuit, circuit);
  if (query == Query::em) {
    if (Obstacle obstacle = why_not_normalized(circuit)) return obstacle;
    return first_flaw(circuit, em_flaw);
  }
  if (Obstacle obstacle = why_not_smooth(circuit)) return obstacle;
  if (Obstacle obstacle = why_not_decomposable(circuit)) return obstacle;
  if ((query == Query::sample && !circuit.square_root) || query == Query::complete) {
    if (Obstacle obstacle = why_not_monotonic(circuit)) return obstacle;
  }
  if (query == Query::posterior && most_states_of(circuit) == 0) {
    return "no variable is discrete; ask for expectations instead";
  }
  return first_flaw(circuit, [query](const Layer& layer) { return input_flaw(layer, query); });
}

void require_supported(const Circuit& circuit, Query query) {
  if (const Obstacle obstacle = why_unsupported(circuit, query)) {
    fail("this circuit does not support '", name_of(query), "': ", *obstacle);
  }
}

Precision precision_for(const Circuit& circuit) {
  for (const Layer& layer :
       (circuit.square_root ? *circuit.square_root : circuit).specimen().layers()) {
    for (const Quantity& quantity : layer.quantities) {
      if (is_close_in_float(quantity.centre, quantity.scale)) return Precision::float64;
    }
    if (!algebra::is_gaussian(layer) && !algebra::is_rounded_logistic(layer)) continue;
    const ParameterNode& locations = *layer.parameters[0];
    const ParameterNode& scales = *layer.parameters[1];
    for (int unit = 0; unit < layer.units; ++unit) {
      const double location =
          locations.values.empty() ? locations.parameterization.location : locations.values[unit];
      const double scale =
          scales.values.empty() ? std::exp(scales.parameterization.location) : scales.values[unit];
      if (is_close_in_float(location, scale)) return Precision::float64;
    }
  }
  return Precision::float32;
}

}  // namespace plait::circuits
