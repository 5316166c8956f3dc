#pragma once

#include <plait/circuits/circuit.hpp>
#include <plait/core/precision.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace plait::circuits {

/// A set of variables, kept as runs so that long chains and large images stay small.
class Scope {
 public:
  Scope() = default;
  explicit Scope(int variable) : runs_{{variable, variable + 1}} {}
  static Scope united(const std::vector<const Scope*>& scopes);

  Index size() const;
  bool empty() const { return runs_.empty(); }
  /// The lowest variable, or −1.
  int first() const { return empty() ? -1 : runs_.front().first; }
  std::vector<int> variables() const;
  bool operator==(const Scope&) const = default;
  bool operator<(const Scope& other) const { return runs_ < other.runs_; }

 private:
  std::vector<std::pair<int, int>> runs_;
};

/// The scope of each layer.
std::vector<Scope> scopes_of(const Circuit& circuit);

/// Empty if a property holds; else the reason why not, which names the offending layer.
using Obstacle = std::optional<std::string>;

/// The inputs of each sum have one scope.
Obstacle why_not_smooth(const Circuit& circuit);
/// The inputs of each product have disjoint scopes.
Obstacle why_not_decomposable(const Circuit& circuit);
/// It is smooth and decomposable, and all its products over one scope split that alike.
Obstacle why_not_structured(const Circuit& circuit);
/// Both are smooth and decomposable, and split each scope in one and the same way.
Obstacle why_not_compatible(const Circuit& first, const Circuit& second);
/// No parameter can be negative or complex.
Obstacle why_not_monotonic(const Circuit& circuit);
/// Every output unit is a distribution, whatever is learned.
Obstacle why_not_normalized(const Circuit& circuit);

bool is_complex(const Circuit& circuit);
/// The most values that any discrete variable takes; 0 if all are continuous.
int most_states_of(const Circuit& circuit);

enum class Query {
  marginal,
  posterior,
  expectation,
  sample,
  complete,
  em,
  square,
  differentiate,
  interval
};
Names names_of(Query);

/// Conditionals are supported where marginals are.
Obstacle why_unsupported(const Circuit& circuit, Query query);
void require_supported(const Circuit& circuit, Query query);

/// Whether its variables have so many levels, up to 256, that they are grey values and no codes.
bool has_byte_pixels(const Circuit& circuit);

/// Double if some density starts so narrow and so far from zero that float cannot place it.
Precision precision_for(const Circuit& circuit);

}  // namespace plait::circuits
