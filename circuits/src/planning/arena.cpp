#include <algorithm>
#include <map>
#include <utility>

#include "planning/program.hpp"

namespace plait::circuits::detail {
namespace {

/// Gives each buffer its rows, and reuses them once their last reader has run. Rows that one task
/// wrote and read return to that task at once, while they are in its cache; any others wait for
/// the end of the stage, since its tasks run in any order.
class ArenaPlanner {
 public:
  explicit ArenaPlanner(Program& program)
      : program_(program),
        retention_(program.options.retention),
        readers_(program.ops.size()),
        buffers_(roles * program.ops.size() + program.edges.size()) {
    for (int edge = 0; edge < std::ssize(program.edges); ++edge) {
      readers_[program.edges[edge].op].push_back(edge);
    }
  }

  void run() {
    size_buffers();
    walk();
    counting_ = false;
    end_ = program_.compiled.circuit.variables() + std::ssize(program_.fixed_values);
    walk();
    program_.arena_rows = end_;
    record_places();
    if (runs_backward()) record_backward_places();
  }

 private:
  enum Role { value, work, adjoint, backward_work, value_again, work_again, roles };
  struct Buffer {
    Index rows = 0;
    Index first = 0;
    bool kept = false;
    int uses = 0;
    int task = 0;
  };
  using FreeRows = std::map<Index, std::vector<Index>>;

  Buffer& of(int op, Role role) { return buffers_[Index{roles} * op + role]; }
  Buffer& of_edge(int edge) { return buffers_[roles * program_.ops.size() + edge]; }
  bool runs_backward() const { return retention_ >= Retention::gradient; }

  void size_buffers() {
    for (int i = 0; i < std::ssize(program_.ops); ++i) {
      Op& op = program_.ops[i];
      const Slot& out = op.out;
      op.kept = retention_ != Retention::nothing && !op.recomputed;
      of(i, value) = {.rows = out.all_rows(), .kept = op.kept};
      of(i, adjoint) = {.rows = op.is_real_hadamard() ? 0 : out.rows,
                        .kept = retention_ == Retention::query && op.edge_count == 0};
      of(i, work).rows = program_.work_rows(op);
      of(i, backward_work).rows = program_.backward_work_rows(op);
      if (!op.recomputed) continue;
      of(i, value_again).rows = of(i, value).rows;
      of(i, work_again).rows = of(i, work).rows;
    }
    for (int i = 0; i < std::ssize(program_.edges); ++i) {
      const Edge& edge = program_.edges[i];
      const bool is_output = i >= program_.first_output;
      of_edge(i) = {.rows = edge.slot.rows,
                    .kept = is_output || program_.ops[edge.op].kind == OpKind::density};
      if (is_output) of(edge.op, value).kept = true;
    }
  }

  void define(Buffer& buffer) {
    if (counting_ || buffer.rows == 0) return;
    buffer.task = task_;
    for (FreeRows* pool : {&own_, &common_}) {
      std::vector<Index>& free = (*pool)[buffer.rows];
      // An operation that runs again would write its work over what was kept in those rows.
      if (free.empty() || (buffer.kept && program_.options.reruns)) continue;
      buffer.first = free.back();
      return free.pop_back();
    }
    buffer.first = end_;
    end_ += buffer.rows;
  }

  void use(Buffer& buffer) {
    buffer.uses += counting_ ? 1 : -1;
    if (counting_) return;
    if (buffer.task != task_) buffer.task = -1;
    if (buffer.uses > 0 || buffer.kept || buffer.rows == 0) return;
    (buffer.task == task_ ? own_ : waiting_)[buffer.rows].push_back(buffer.first);
  }

  static void move_all(FreeRows& from, FreeRows& to) {
    for (const auto& [rows, firsts] : from) {
      to[rows].insert(to[rows].end(), firsts.begin(), firsts.end());
    }
    from.clear();
  }

  void use_inputs(int index, Role role) {
    for (const Edge& edge : program_.inputs_of(index)) use(of(edge.op, role));
  }

  /// A step that reads each entry before it writes it frees its inputs first, to work in their
  /// place.
  void forward_op(int index, Role result, Role own) {
    const Op& op = program_.ops[index];
    const bool in_place = op.is_real_hadamard() && op.out.form == Form::shared;
    if (in_place) use_inputs(index, result);
    for (const Role role : {result, own}) define(of(index, role));
    if (!in_place) use_inputs(index, result);
    for (const Role role : {result, own}) use(of(index, role));
  }

  /// The readers' gradients are summed, entry by entry, before anything else is written.
  void backward_op(int index) {
    const Op& op = program_.ops[index];
    define(of(index, backward_work));
    for (const int edge : readers_[index]) use(of_edge(edge));
    define(of(index, adjoint));
    for (int h = 0; h < op.edge_count; ++h) define(of_edge(op.first_edge + h));
    use_inputs(index, value_again);
    use(of(index, value_again));
    for (const Role role : {adjoint, backward_work}) {
      if (program_.defers_gradients() && op.has_gradient()) of(index, role).task = -1;
      use(of(index, role));
    }
  }

  void walk_stage(Index stage, bool backward) {
    const std::vector<int>& order = backward ? program_.backward_order : program_.order;
    const std::vector<int>& starts = backward ? program_.backward_starts : program_.task_starts;
    for (int task = program_.stage_starts[stage]; task < program_.stage_starts[stage + 1]; ++task) {
      ++task_;
      for (int i = starts[task]; i < starts[task + 1]; ++i) {
        if (!backward) {
          forward_op(order[i], value, work);
        } else if (order[i] < 0) {
          forward_op(~order[i], value_again, work_again);
        } else {
          backward_op(order[i]);
        }
      }
      move_all(own_, waiting_);
    }
    move_all(waiting_, common_);
  }

  Buffer& of(const Crossing& crossing) {
    return crossing.edge < 0 ? of(crossing.op, value) : of_edge(crossing.edge);
  }

  /// An exchange is a stage of one task.
  void exchange(const std::vector<Crossing>& crossings) {
    ++task_;
    for (const Crossing& crossing : crossings) {
      if (crossing.to == program_.part) define(of(crossing));
      if (crossing.from == program_.part) use(of(crossing));
    }
    move_all(waiting_, common_);
  }

  void walk() {
    // The factors of a product follow each other, and share its value.
    for (int last = -1; const DensityLeaf& leaf : program_.density_leaves) {
      if (std::exchange(last, leaf.op) != leaf.op) define(of(leaf.op, value));
    }
    for (const Round& round : program_.rounds) {
      for (int stage = round.first_stage; stage < round.end_stage; ++stage)
        walk_stage(stage, false);
      exchange(round.results);
    }
    if (!runs_backward()) return;
    for (int i = program_.first_output; i < std::ssize(program_.edges); ++i) define(of_edge(i));
    for (auto round = program_.rounds.rbegin(); round != program_.rounds.rend(); ++round) {
      exchange(round->gradients);
      for (int stage = round->end_stage - 1; stage >= round->first_stage; --stage)
        walk_stage(stage, true);
    }
  }

  void record_places() {
    for (int i = 0; i < std::ssize(program_.ops); ++i) {
      Op& op = program_.ops[i];
      op.out.first = of(i, value).first;
      op.work = of(i, work).first;
      op.adjoint =
          op.kind == OpKind::density ? of_edge(readers_[i][0]).first : of(i, adjoint).first;
      op.backward_work = of(i, backward_work).first;
      op.first_pull = static_cast<int>(program_.pulls.size());
      op.pull_count = static_cast<int>(readers_[i].size());
      for (const int edge : readers_[i]) {
        program_.edges[edge].slot = op.out;
        program_.pulls.push_back(program_.edges[edge].adjoint = of_edge(edge).first);
      }
    }
    for (Round& round : program_.rounds) {
      for (Crossing& crossing : round.results) crossing.first = of(crossing).first;
      for (Crossing& crossing : round.gradients) crossing.first = of(crossing).first;
    }
    for (DensityLeaf& leaf : program_.density_leaves) {
      leaf.value = program_.ops[leaf.op].out.first;
      leaf.flow = program_.ops[leaf.op].adjoint;
    }
  }

  void record_backward_places() {
    program_.backward_ops = program_.ops;
    program_.backward_edges = program_.edges;
    for (int i = 0; i < std::ssize(program_.ops); ++i) {
      Op& op = program_.backward_ops[i];
      if (!op.recomputed) continue;
      op.out.first = of(i, value_again).first;
      op.work = of(i, work_again).first;
      for (const int edge : readers_[i]) program_.backward_edges[edge].slot = op.out;
    }
  }

  Program& program_;
  Retention retention_;
  std::vector<std::vector<int>> readers_;
  std::vector<Buffer> buffers_;
  bool counting_ = true;
  int task_ = 0;
  Index end_ = 0;
  FreeRows own_;
  FreeRows waiting_;
  FreeRows common_;
};

}  // namespace

void lay_out_arena(Program& program) { ArenaPlanner(program).run(); }

}  // namespace plait::circuits::detail
