#include "runtime/sampler_in_turn.hpp"

#include <plait/circuits/properties.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>

#include "kernels/draws.hpp"

namespace plait::circuits::detail {
namespace {

/// The operations whose results depend on each variable, in the order of `pass`.
std::vector<std::vector<int>> ops_above(const Program& program, const std::vector<int>& pass) {
  constexpr Index most_entries = Index{1} << 28;
  std::vector<Scope> scopes(program.ops.size());
  Index entries = 0;
  for (int op = 0; op < std::ssize(scopes); ++op) {
    for (const int variable : program.variables_of(program.ops[op])) scopes[op] = Scope(variable);
    std::vector<const Scope*> parts{&scopes[op]};
    for (const Edge& edge : program.inputs_of(op)) parts.push_back(&scopes[edge.op]);
    scopes[op] = Scope::united(parts);
    entries += scopes[op].size();
  }
  require(entries <= most_entries, "a sample of this circuit takes ", entries,
          " steps; expected at most ", most_entries);
  std::vector<std::vector<int>> lists(program.compiled.circuit.variables());
  for (const int op : pass) {
    for (const int variable : scopes[op].variables()) lists[variable].push_back(op);
  }
  return lists;
}

std::vector<int> backward_pass(const Program& program) {
  std::vector<int> pass;
  for (Index stage = std::ssize(program.stage_starts) - 2; stage >= 0; --stage) {
    const auto start_of = [&](Index index) {
      return program.backward_order.begin() + program.backward_starts[program.stage_starts[index]];
    };
    pass.insert(pass.end(), start_of(stage), start_of(stage + 1));
  }
  return pass;
}

ProgramTables with_tasks(ProgramTables tables, const VariableLists& tasks) {
  tables.order = tasks.entries.data();
  tables.task_starts = tasks.starts.data();
  return tables;
}

}  // namespace

template <class T>
SamplerInTurn<T>::SamplerInTurn(const Exec& exec, const Engine<T>& engine)
    : states_(most_states_of(engine.program().compiled.circuit)),
      most_rows_(most_input_rows(engine.program())),
      leaves_(engine.variables()) {
  const Program& program = engine.program();
  for (int i = 0; i < std::ssize(program.density_leaves); ++i) {
    if (!program.density_leaves[i].fixed) leaves_[program.density_leaves[i].column].push_back(i);
  }
  own_leaves_ = VariableLists::of(exec, leaves_);
  inputs_ = VariableLists::of(exec, inputs_by_variable(program));
  upward_ = VariableLists::of(exec, ops_above(program, program.order));
  downward_ = VariableLists::of(exec, ops_above(program, backward_pass(program)));
  posteriors_ = allocate<T>(exec, "plait::circuits::conditional", Index{engine.batch()} * states_);
}

template <class T>
void SamplerInTurn<T>::sample(const Exec& exec, const Engine<T>& engine,
                              const Completion<T>& completion, const T* shares,
                              const std::function<void()>& weigh_outputs) const {
  const Workspace<T>& workspace = engine.workspace();
  const int* own_leaves = own_leaves_.entries.data();
  for (int variable = 0; variable < engine.variables(); ++variable) {
    const Stage task{0, variable, 1};
    const std::vector<int>& leaves = leaves_[variable];
    weigh_outputs();
    engine.seed(exec, shares);
    run_backward(exec, with_tasks(engine.backward_tables(), downward_), workspace, task, 0);
    if (leaves.empty() && states_ > 0) {
      summarize_inputs(exec, engine.tables(), workspace,
                       {inputs_.starts.data(), inputs_.entries.data(), 1, variable}, shares,
                       engine.outputs(), states_, most_rows_, posteriors_.data());
    }
    draw_variable<T>(exec, workspace,
                     {variable, posteriors_.data(), states_, engine.leaves(), own_leaves,
                      static_cast<int>(leaves.size())},
                     completion);
    own_leaves += leaves.size();
    for (const int leaf : leaves) {
      // Only Gaussians have a square, so there is one family.
      engine.program().density_groups.front().density->kernels->run(
          exec, DensityCall<T>{DensityTask::evaluate, engine.leaves() + leaf, 1, workspace});
    }
    run_forward(exec, with_tasks(engine.tables(), upward_), workspace, task);
  }
}

PLAIT_INSTANTIATE_CLASS(SamplerInTurn);

}  // namespace plait::circuits::detail
