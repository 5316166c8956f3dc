#pragma once

#include <plait/ml/inference.hpp>

#include "inference/program.hpp"

namespace plait::ml::exact {

/// The one of its two arrays of logarithms that is in use.
inline const Array<double, 1>& logarithms_of(const Inference& result) {
  return result.log_scores.size() > 0 ? result.log_scores : result.log_partitions;
}

/// The rows that a block takes through a program side by side.
int group_width(Index rows);

/// Fills the arrays of `result`, whose marginals are zeros. Groups of rows take no more than
/// `most_entries` of workspace. False if scaled arithmetic cannot vouch for the result.
bool run_program(const Exec& exec, const FactorGraph& graph, const Program& program,
                 const Array<const int, 2>& evidence, ProgramOptions options, double most_entries,
                 const Inference& result);

}  // namespace plait::ml::exact
