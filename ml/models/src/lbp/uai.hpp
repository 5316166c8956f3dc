#pragma once

#include <plait/ml/factor_graph.hpp>

#include "lbp/uai_words.hpp"

/// The steps of reading a UAI file, which one rank takes in order and several share.
namespace plait::ml::lbp {

/// The first two words.
int read_variable_count(UaiWords& words);
int read_factor_count(UaiWords& words);
void read_scope(UaiWords& words, std::vector<int>& scope);
void read_table(UaiWords& words, Index factor, Index size, std::vector<double>& values);

FactorGraph read_network(UaiText text);
/// Each sample of an evidence file.
std::vector<std::vector<Observation>> read_samples(UaiText text);
/// Collective. This rank's share of an evidence file of one sample.
std::vector<Observation> read_observations(UaiWords& words, const Communicator& ranks);
void read_evidence(UaiText text, FactorGraph& graph);

}  // namespace plait::ml::lbp
