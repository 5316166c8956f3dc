#pragma once

#include <plait/ml/model.hpp>

#include <vector>

namespace plait::ml {

/// The given weights of this rank's rows, checked, or ones. Collective.
std::vector<double> row_weights(const Exec& exec, const Array<const double, 1>& given, Index rows,
                                const Communicator& ranks);

/// Checks the targets, and returns each class's weight, given those of this rank's rows. Refuses a
/// class whose rows all have the weight 0. Collective.
std::vector<double> class_factors(const Exec& exec, const Targets& targets,
                                  const std::vector<double>& weights, const Communicator& ranks);

/// Each of this rank's rows' own weight times its class's. Collective.
std::vector<double> row_weights(const Exec& exec, const Targets& targets, Index rows,
                                const Communicator& ranks);

/// Records class weights in a model's settings.
void note_class_weights(const ClassWeights& weights, io::Settings& settings);

}  // namespace plait::ml
