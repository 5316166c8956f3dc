#pragma once

#include <cstdint>

#include "inference/contraction_tree.hpp"

namespace plait::ml::exact {

struct Annealing {
  /// What a product costs, where an entry of a table costs 1.
  double product_cost;
  /// Rotations to try.
  Index moves;
  /// It falls from this to 0.
  double temperature;
  std::uint64_t seed;
};

/// Lowers a tree's cost by simulated annealing on its rotations, ((a, b), c) to ((a, c), b). Each
/// changes one table only, and is judged by its own two nodes, so small tables move as freely as
/// large ones.
void anneal(ContractionTree& tree, const std::vector<int>& states, const Annealing& annealing);

}  // namespace plait::ml::exact
