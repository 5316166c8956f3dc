#pragma once

#include <plait/ml/divided_factor_graph.hpp>

#include "lbp/uai_words.hpp"

namespace plait::ml::lbp {

/// Collective. Each rank parses a share of the states, of the scopes and of the tables.
DividedFactorGraph read_network_in_shares(UaiText text, const Communicator& ranks);

}  // namespace plait::ml::lbp
