#pragma once

#include <optional>

#include "inference/contraction_tree.hpp"

namespace plait::ml::exact {

struct Budget {
  /// What a product costs, where an entry of a table costs 1.
  double product_cost;
  /// How often the tree will be run, which says how much search repays.
  double passes;
  double most_entries;
  double effort;
};

/// A cheap tree within the budget, if one is found. No clock is read, so the result repeats.
std::optional<ContractionTree> search_tree(const Network& network, const Budget& budget);

}  // namespace plait::ml::exact
