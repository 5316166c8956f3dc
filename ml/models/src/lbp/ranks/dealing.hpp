#pragma once

#include <plait/ml/divided_factor_graph.hpp>

#include <functional>

#include "lbp/ranks/assignment.hpp"

namespace plait::ml::lbp {

/// Gives the table of each factor of an outline in turn.
using NextTable = std::function<std::span<const double>(Index factor)>;

/// Collective. Partitions the graph that the ranks' outlines make up, and sends the tables to their
/// ranks a few at a time. `states` are those of the own rows. Of the errors of `next_table`, that
/// of the lowest rank is thrown.
DividedFactorGraph deal_factors(const Outline& outline, const Blocks& rows,
                                const std::vector<int>& states, const NextTable& next_table);

}  // namespace plait::ml::lbp
