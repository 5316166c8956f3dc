#pragma once

#include <plait/circuits/fit.hpp>

namespace plait::circuits::detail {

struct ChosenInputs {
  std::vector<Input> inputs;
  /// See `Model::unseen`.
  std::vector<double> unseen;
};

/// One for each variable of row-major data on the host.
template <class T>
ChosenInputs choose_inputs(const Exec& exec, const Array<const T, 2>& data,
                           const FitOptions& options);

}  // namespace plait::circuits::detail
