#pragma once

#include <plait/core/array.hpp>

#include "kernels/outputs.hpp"

namespace plait::circuits::detail {

/// A list of numbers for each variable, as compressed rows in the memory of the execution space.
struct VariableLists {
  Array<int, 1> starts{};
  Array<int, 1> entries{};

  static VariableLists of(const Exec& exec, const std::vector<std::vector<int>>& lists);
};

/// The input operations over each variable.
std::vector<std::vector<int>> inputs_by_variable(const Program& program);

/// Of any input operation's result.
int most_input_rows(const Program& program);

}  // namespace plait::circuits::detail
