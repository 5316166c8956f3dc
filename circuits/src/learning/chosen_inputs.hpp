#pragma once

#include <plait/circuits/fit.hpp>
#include <plait/ml/dense.hpp>

namespace plait::circuits::detail {

struct ChosenInputs {
  /// With the kind of each, unless they are pixels.
  io::Columns columns;
  /// The variables that are not left out, and an input for each of them alone.
  std::vector<int> variables;
  std::vector<Input> inputs;
  /// Of those that may share an input, in both kinds of coordinates.
  std::vector<Quantity> linear;
  std::vector<Quantity> logarithmic;
  /// See `Model::unseen`.
  std::vector<double> unseen;
};

/// Decides the kinds that are open, and turns the strays among `rows` into missing values. It warns
/// of those, and of the columns that it leaves out.
template <class T>
ChosenInputs choose_inputs(const ml::Matrix<T>& rows, const FitOptions& options);

}  // namespace plait::circuits::detail
