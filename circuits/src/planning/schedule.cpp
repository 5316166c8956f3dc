#include <plait/core/machine.hpp>

#include <algorithm>
#include <map>

#include "planning/components.hpp"
#include "planning/program.hpp"

namespace plait::circuits::detail {
namespace {

/// Densities have launches of their own.
void add_task(Program& program, const std::vector<int>& ops) {
  for (const int op : ops) {
    if (program.ops[op].kind != OpKind::density) program.order.push_back(op);
  }
  program.task_starts.push_back(static_cast<int>(program.order.size()));
}

void end_stage(Program& program) {
  const int tasks = static_cast<int>(program.task_starts.size()) - 1;
  if (tasks > program.stage_starts.back()) program.stage_starts.push_back(tasks);
}

void schedule_folds(Program& program, const std::vector<int>& depths) {
  for (const std::vector<int>& fold : program.compiled.folds) {
    for (const int layer : fold) {
      std::vector<int> ops(program.layer_starts[layer + 1] - program.layer_starts[layer]);
      std::iota(ops.begin(), ops.end(), program.layer_starts[layer]);
      std::erase_if(ops, [&](int op) { return depths[op] < 0; });
      if (!ops.empty()) add_task(program, ops);
    }
    end_stage(program);
  }
}

/// Among this rank's operations of the round. All others get −1.
std::vector<int> depths_of(const Program& program, int round) {
  std::vector<int> depths(program.ops.size(), -1);
  for (int op = 0; op < std::ssize(depths); ++op) {
    if (program.op_parts[op] != program.part || program.op_rounds[op] != round) continue;
    depths[op] = 0;
    for (const Edge& edge : program.inputs_of(op)) {
      depths[op] = std::max(depths[op], depths[edge.op] + 1);
    }
  }
  return depths;
}

std::vector<std::vector<int>> levels_of(const std::vector<int>& depths) {
  std::vector<std::vector<int>> levels(*std::max_element(depths.begin(), depths.end()) + 1);
  for (int op = 0; op < std::ssize(depths); ++op) {
    if (depths[op] >= 0) levels[depths[op]].push_back(op);
  }
  return levels;
}

/// The few Tucker layers near a root would each keep one block busy for long, and leave the rest
/// idle.
void cut_into_pieces(Program& program, const std::vector<int>& level) {
  const auto in_pieces = [&](int op) { return program.ops[op].piece_depth > 0; };
  const Index blocks = std::count_if(level.begin(), level.end(), in_pieces) * program.tiles();
  for (const int op : level) {
    if (!in_pieces(op)) continue;
    const auto inputs = program.inputs_of(op);
    const Index wanted = std::max<Index>(1, work_sizes<>.blocks_to_fill / blocks);
    program.ops[op].piece_depth = ceil_div(inputs[0].slot.units, wanted) * inputs[1].slot.units;
  }
}

void list_pieces(Program& program) {
  for (int task = 0; task + 1 < std::ssize(program.task_starts); ++task) {
    for (const int index : program.ops_of(task, task + 1)) {
      const Op& op = program.ops[index];
      for (int first = 0; op.piece_depth > 0 && first < op.depth; first += op.piece_depth)
        program.tucker_pieces.pieces.push_back(
            {index, first, std::min(first + op.piece_depth, op.depth)});
    }
    program.tucker_pieces.end_task();
  }
}

/// A task per operation, so that a stage's products are independent and can run before it. A level
/// is cut where its work rows would take much memory.
void schedule_levels(Program& program, const std::vector<int>& depths) {
  constexpr Index most_entries = Index{1} << 26;
  for (const std::vector<int>& level : levels_of(depths)) {
    cut_into_pieces(program, level);
    Index entries = 0;
    for (const int op : level) {
      if (entries > most_entries) {
        end_stage(program);
        entries = 0;
      }
      const bool backward = program.options.retention >= Retention::gradient;
      entries += std::max(program.work_rows(program.ops[op]),
                          backward ? program.backward_work_rows(program.ops[op]) : 0) *
                 program.width * program.tiles();
      add_task(program, {op});
    }
    end_stage(program);
  }
}

/// Cuts the circuit into bands of depths. The connected parts of a band are its tasks, so what a
/// task computes it reads again from cache. A band grows until too few parts would be left.
class BandScheduler {
 public:
  BandScheduler(Program& program, const std::vector<int>& depths)
      : program_(program),
        count_(static_cast<int>(program.ops.size())),
        depths_(depths),
        visited_(count_),
        levels_(levels_of(depths_)) {
    for (int op = 0; op < count_; ++op) visited_[op] = depths[op] < 0;
  }

  void run() {
    Components parts(count_);
    for (int low = 0, high = 0; low < std::ssize(levels_); low = high) {
      high = band_end(low);
      std::vector<int> ops;
      for (int depth = low; depth < high; ++depth) {
        ops.insert(ops.end(), levels_[depth].begin(), levels_[depth].end());
      }
      for (const int op : ops) {
        for (const Edge& edge : program_.inputs_of(op)) {
          if (depths_[edge.op] >= low) parts.join(op, edge.op);
        }
      }
      std::map<int, std::vector<int>> tasks;
      for (auto op = ops.rbegin(); op != ops.rend(); ++op) visit(*op, tasks[parts.find(*op)]);
      add_longest_first(tasks);
    }
  }

 private:
  int band_end(int low) const {
    Components sets;
    std::vector<double> costs;
    const double wanted = 8.0 * program_.options.concurrency;
    double total = 0;
    double largest = 0;
    double widest = 0;
    std::map<int, int> member;
    for (int depth = low; depth < std::ssize(levels_); ++depth) {
      for (const int op : levels_[depth]) {
        const int own = member[op] = sets.add();
        costs.push_back(program_.cost_of(op));
        total += costs[own];
        for (const Edge& edge : program_.inputs_of(op)) {
          if (depths_[edge.op] < low) continue;
          const int root = sets.find(member[edge.op]);
          if (root != own) costs[own] += costs[root];
          sets.join(own, root);
        }
        largest = std::max(largest, costs[own]);
      }
      widest = std::max(widest, total / largest);
      if (total / largest < std::min(wanted, 0.6 * widest)) return depth;
    }
    return static_cast<int>(levels_.size());
  }

  /// Depth first, so that a result is used soon after it is made.
  void visit(int root, std::vector<int>& task) {
    std::vector<std::pair<int, std::size_t>> path;
    if (!visited_[root]) path.emplace_back(root, 0);
    while (!path.empty()) {
      const int op = path.back().first;
      visited_[op] = true;
      const auto inputs = program_.inputs_of(op);
      if (path.back().second == inputs.size()) {
        task.push_back(op);
        path.pop_back();
      } else if (const int next = inputs[path.back().second++].op; !visited_[next]) {
        path.emplace_back(next, 0);
      }
    }
  }

  void add_longest_first(const std::map<int, std::vector<int>>& tasks) {
    std::multimap<double, const std::vector<int>*, std::greater<>> by_cost;
    for (const auto& task : tasks) {
      double cost = 0;
      for (const int op : task.second) cost += program_.cost_of(op);
      by_cost.emplace(cost, &task.second);
    }
    for (const auto& task : by_cost) add_task(program_, *task.second);
    end_stage(program_);
  }

  Program& program_;
  int count_;
  const std::vector<int>& depths_;
  std::vector<bool> visited_;
  std::vector<std::vector<int>> levels_;
};

}  // namespace

void schedule(Program& program) {
  const bool by_levels = std::any_of(program.ops.begin(), program.ops.end(),
                                     [](const Op& op) { return op.by_blas || op.piece_depth > 0; });
  for (int index = 0; index < std::ssize(program.rounds); ++index) {
    const std::vector<int> depths = depths_of(program, index);
    Round& round = program.rounds[index];
    round.first_stage = static_cast<int>(program.stage_starts.size()) - 1;
    if (by_levels) {
      schedule_levels(program, depths);
    } else if (program.options.compile.fold && program.options.compile.optimize) {
      BandScheduler(program, depths).run();
    } else {
      schedule_folds(program, depths);
    }
    round.end_stage = static_cast<int>(program.stage_starts.size()) - 1;
  }
  list_pieces(program);
}

}  // namespace plait::circuits::detail
