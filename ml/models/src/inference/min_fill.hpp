#pragma once

#include <optional>

#include "inference/contraction_tree.hpp"

namespace plait::ml::exact {

struct FillLimits {
  /// Of the table over a variable's neighbours when it is eliminated.
  double entries;
  /// Tests of whether two variables are neighbours.
  double tests;
};

/// Eliminates, again and again, the variable that joins the fewest pairs of its neighbours anew.
/// Nothing if a limit is passed.
std::optional<std::vector<int>> min_fill_order(const Network& network, FillLimits limits);

}  // namespace plait::ml::exact
