#include <plait/core/execution.hpp>

#include <algorithm>

#include "planning/program.hpp"

namespace plait::circuits::detail {
namespace {

/// Tables and Hadamard products are half of a CP circuit's results and little of its work. Where
/// the results outgrow the cache, those that no other task reads are computed again.
void choose_recomputed(Program& program) {
  constexpr double cached_entries = 1 << 21;
  const ProgramOptions& options = program.options;
  if (options.retention != Retention::gradient || options.shows_layers || options.teams) return;
  double rows = 0;
  for (const int op : program.order) rows += program.ops[op].out.rows;
  if (rows * program.width * program.tiles() <= cached_entries) return;

  std::vector<int> tasks(program.ops.size(), -1);
  for (int task = 0; task + 1 < std::ssize(program.task_starts); ++task) {
    for (const int index : program.ops_of(task, task + 1)) {
      Op& op = program.ops[index];
      tasks[index] = task;
      op.recomputed =
          op.out.form == Form::shared && (op.kind == OpKind::table || op.is_real_hadamard());
    }
  }
  for (int reader = 0; reader < std::ssize(program.ops); ++reader) {
    for (const Edge& edge : program.inputs_of(reader)) {
      if (tasks[edge.op] != tasks[reader]) program.ops[edge.op].recomputed = false;
    }
  }
  for (const Edge& output : std::span(program.edges).subspan(program.first_output))
    program.ops[output.op].recomputed = false;
}

/// A recomputed product may read recomputed results, to any depth.
void add_recomputations(Program& program, int reader, std::vector<bool>& present) {
  std::vector<int> wanted;
  for (std::vector<int> readers{reader}; !readers.empty();) {
    const auto inputs = program.inputs_of(readers.back());
    readers.pop_back();
    for (const Edge& edge : inputs) {
      if (!program.ops[edge.op].recomputed || present[edge.op]) continue;
      present[edge.op] = true;
      wanted.push_back(edge.op);
      readers.push_back(edge.op);
    }
  }
  std::sort(wanted.begin(), wanted.end());
  for (const int op : wanted) program.backward_order.push_back(~op);
}

void add_gradient_pieces(Program& program, int index) {
  constexpr int least_columns = 64;
  constexpr int widest_tile = 128;
  const Op& op = program.ops[index];
  if (!op.has_gradient() || op.by_blas) return;
  int step = op.multiplies() ? least_columns : std::max(op.depth, 1);
  if (op.kind == OpKind::tucker) {
    const int inner = program.inputs_of(index)[1].slot.units;
    step = std::max(ceil_div(step, inner), ceil_div(widest_tile, op.out.rows)) * inner;
  }
  for (int first = 0; first < std::max(op.depth, 1); first += step)
    program.gradient_pieces.pieces.push_back({index, first, std::min(first + step, op.depth)});
}

}  // namespace

void schedule_backward(Program& program) {
  choose_recomputed(program);
  std::vector<bool> present(program.ops.size());
  for (int task = 0; task + 1 < std::ssize(program.task_starts); ++task) {
    const std::span<const int> ops = program.ops_of(task, task + 1);
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      add_recomputations(program, *op, present);
      program.backward_order.push_back(*op);
      if (program.defers_gradients()) add_gradient_pieces(program, *op);
    }
    program.backward_starts.push_back(static_cast<int>(program.backward_order.size()));
    program.gradient_pieces.end_task();
  }
}

}  // namespace plait::circuits::detail
