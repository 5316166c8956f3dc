#include "runtime/variable_lists.hpp"

#include <algorithm>

namespace plait::circuits::detail {

VariableLists VariableLists::of(const Exec& exec, const std::vector<std::vector<int>>& lists) {
  std::vector<int> starts{0};
  std::vector<int> entries;
  for (const std::vector<int>& list : lists) {
    entries.insert(entries.end(), list.begin(), list.end());
    starts.push_back(static_cast<int>(entries.size()));
  }
  return {upload(exec, "plait::circuits::list_starts", starts),
          upload(exec, "plait::circuits::list_entries", entries)};
}

std::vector<std::vector<int>> inputs_by_variable(const Program& program) {
  std::vector<std::vector<int>> lists(program.compiled.circuit.variables());
  for (int op = 0; op < std::ssize(program.ops); ++op) {
    for (const int variable : program.variables_of(program.ops[op])) lists[variable].push_back(op);
  }
  return lists;
}

int most_input_rows(const Program& program) {
  int most = 0;
  for (const Op& op : program.ops) most = std::max(most, op.edge_count == 0 ? op.out.rows : 0);
  return most;
}

}  // namespace plait::circuits::detail
