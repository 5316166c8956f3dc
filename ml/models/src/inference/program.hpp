#pragma once

#include "inference/contraction_tree.hpp"
#include "inference/domains.hpp"
#include "inference/tiling.hpp"

namespace plait::ml::exact {

/// A graph over its free variables: those with several possible states, which some row leaves
/// unobserved. Its tables are the graph's factors, the constant 1, and one for each free variable.
Network network_of(const FactorGraph& graph, const Domains& domains);

/// The semiring; see semirings.hpp.
enum class Arithmetic { scaled, log_sum, max_product };

struct ProgramOptions {
  /// Whether large steps are cut into tiles, which serve one row at a time.
  bool in_tiles;
  Arithmetic arithmetic;
};

/// A pass over a tree to its root and back. On the way back each node gets the product of all the
/// tables outside its subtree, which at a variable's leaf gives its marginal.
struct Program {
  Program(const FactorGraph& graph, const Domains& domains, const Network& network,
          const ContractionTree& tree, ProgramOptions options);

  std::vector<Step> steps;
  /// Each with the number of its step, in order.
  std::vector<std::pair<int, Tiling>> tilings;
  std::vector<Leaf> leaves;
  std::vector<VariableRecord> variables;
  std::vector<Junction> junctions;
  Lists lists;
  Table root;
  /// Of the workspace, for one row.
  Index entries = 0;
};

}  // namespace plait::ml::exact
