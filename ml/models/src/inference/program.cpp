#include "inference/program.hpp"

#include <algorithm>

namespace plait::ml::exact {
namespace {

/// A step with more products repays a launch of its own.
constexpr double most_small_products = 4096;

class ProgramWriter {
 public:
  ProgramWriter(Program& program, const Network& network, const ContractionTree& tree,
                ProgramOptions options)
      : program_(program),
        network_(network),
        nodes_(tree.nodes),
        options_(options),
        inner_(tree.inner_nodes()),
        scopes_(nodes_.size()),
        up_(nodes_.size()),
        down_(nodes_.size()),
        axes_(network.states.size()) {
    order_scopes();
    program_.entries = 4 * std::ssize(nodes_);
    for (std::size_t node = 0; node < nodes_.size(); ++node) up_[node] = add_table(node);
    program_.root = up_.back();
  }

  void write_leaves(const FactorGraph& graph, const Domains& domains) {
    std::vector<std::vector<int>> states;
    for (int v = 0; v < graph.variable_count(); ++v) {
      states.push_back(domains.states(v));
      program_.variables.push_back({.states = graph.states(v), .only_state = states[v].front()});
    }
    std::vector<int>& ints = program_.lists.ints;
    for (int node = 0; node < std::ssize(network_.scopes); ++node) {
      Leaf leaf{.table = up_[node], .offsets = std::ssize(ints), .source = graph.table_count()};
      if (node < graph.factor_count()) {
        write_factor(leaf, graph, node, states);
      } else if (node == graph.factor_count()) {
        ints.push_back(0);
      } else {
        leaf.variable = scopes_[node].front();
        program_.variables[leaf.variable].leaf = node;
        ints.insert(ints.end(), states[leaf.variable].begin(), states[leaf.variable].end());
      }
      program_.leaves.push_back(leaf);
    }
    down_.back() = up_[graph.factor_count()];
  }

  void write_steps() {
    const bool decodes = options_.arithmetic == Arithmetic::max_product;
    program_.steps.reserve(3 * inner_.size() + 3);
    program_.steps.push_back({.kind = Step::Kind::load});
    for (const int node : inner_)
      write_step(up(nodes_[node].left), up(nodes_[node].right), up(node), decodes);
    if (decodes) program_.steps.push_back({.kind = Step::Kind::decode});
    for (auto node = inner_.rbegin(); node != inner_.rend(); ++node) write_messages(*node);
    program_.steps.push_back({.kind = Step::Kind::read});
    for (VariableRecord& variable : program_.variables) {
      if (variable.leaf >= 0) variable.message = down_[variable.leaf];
    }
  }

 private:
  struct Operand {
    Table table;
    const Scope* scope;
  };

  Operand up(int node) const { return {up_[node], &scopes_[node]}; }
  Operand down(int node) const { return {down_[node], &scopes_[node]}; }

  /// The variable that is summed last runs fastest, so a step's tables share their long runs.
  void order_scopes() {
    std::vector<int> turn(network_.states.size());
    for (int i = 0; i < std::ssize(inner_); ++i) {
      for (const int child : {nodes_[inner_[i]].left, nodes_[inner_[i]].right}) {
        for (const int variable : nodes_[child].scope) turn[variable] = i;
      }
    }
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      scopes_[node] = nodes_[node].scope;
      std::ranges::sort(scopes_[node], {}, [&](int v) { return std::pair(turn[v], v); });
    }
  }

  Table add_table(std::size_t node) {
    const auto entries = static_cast<int>(nodes_[node].entries);
    if (entries >= 64) program_.entries = round_up(program_.entries, 8);
    program_.entries += entries;
    return {program_.entries - entries, table_count_++, entries};
  }

  void write_factor(Leaf& leaf, const FactorGraph& graph, int factor,
                    const std::vector<std::vector<int>>& states) {
    const std::span<const int> scope = graph.scope(factor);
    const auto stride_of = [&](int variable) {
      int stride = 1;
      for (auto v = scope.rbegin(); *v != variable; ++v) stride *= graph.states(*v);
      return stride;
    };
    std::vector<int>& ints = program_.lists.ints;
    ints.resize(ints.size() + leaf.table.entries);
    int* const offsets = &ints[leaf.offsets];
    int done = 1;
    for (auto v = scopes_[factor].rbegin(); v != scopes_[factor].rend(); ++v) {
      const int stride = stride_of(*v);
      for (Index j = std::ssize(states[*v]) - 1; j >= 0; --j) {
        for (int i = 0; i < done; ++i) offsets[j * done + i] = offsets[i] + states[*v][j] * stride;
      }
      done *= network_.states[*v];
    }
    leaf.source = graph.table_of(factor);
    leaf.given.first = std::ssize(ints);
    for (const int variable : scope) {
      if (network_.states[variable] > 1) continue;
      ints.insert(ints.end(), {variable, stride_of(variable)});
      ++leaf.given.count;
    }
  }

  void write_messages(int node) {
    int smaller = nodes_[node].left;
    int larger = nodes_[node].right;
    if (up_[smaller].entries > up_[larger].entries) std::swap(smaller, larger);
    program_.junctions.push_back({down_[node], up_[smaller], up_[larger]});
    for (const auto& [child, other] : {std::pair{smaller, larger}, {larger, smaller}}) {
      const bool is_leaf = nodes_[child].is_leaf();
      if (is_leaf && program_.leaves[child].variable < 0) continue;
      // Nothing reads the larger child once the smaller has its message.
      down_[child] = child == larger && !is_leaf
                         ? Table{up_[child].start, table_count_++, up_[child].entries}
                         : add_table(child);
      write_step(down(node), up(other), down(child), false);
    }
  }

  /// Those of `out` in its order, and the others.
  void find_axes(Operand left, Operand right, Operand out) {
    for (const auto& [operand, stride] :
         {std::pair{left, &Axis::left}, {right, &Axis::right}, {out, &Axis::out}}) {
      int step = 1;
      for (auto v = operand.scope->rbegin(); v != operand.scope->rend(); ++v) {
        axes_[*v].size = network_.states[*v];
        axes_[*v].*stride = step;
        step *= axes_[*v].size;
      }
    }
    kept_.clear();
    summed_.clear();
    for (const int v : *out.scope) kept_.push_back(std::exchange(axes_[v], {}));
    for (const Scope* scope : {right.scope, left.scope}) {
      for (const int v : *scope) {
        if (axes_[v].size > 1) summed_.push_back(std::exchange(axes_[v], {}));
      }
    }
  }

  void write_step(Operand left, Operand right, Operand out, bool is_decoded) {
    // Lanes run along the right operand.
    if (left.table.entries > right.table.entries) std::swap(left, right);
    find_axes(left, right, out);
    Step step{.left = left.table, .right = right.table, .out = out.table};
    Lists& lists = program_.lists;
    if (is_decoded) {
      step.kept = lists.add_axes(kept_);
      step.summed = lists.add_axes(summed_);
    }
    double products = out.table.entries;
    for (const Axis& axis : summed_) products *= axis.size;
    if (options_.in_tiles && products > most_small_products) {
      kept_.insert(kept_.end(), summed_.begin(), summed_.end());
      program_.tilings.emplace_back(
          program_.steps.size(),
          tiling_of(kept_, options_.arithmetic == Arithmetic::scaled, lists));
    } else {
      step.offsets = lists.add_offset_pairs(kept_).first;
      step.depth = lists.add_offset_pairs(summed_).count;
    }
    program_.steps.push_back(step);
  }

  Program& program_;
  const Network& network_;
  const std::vector<ContractionTree::Node>& nodes_;
  ProgramOptions options_;
  std::vector<int> inner_;
  /// From the slowest variable to the fastest.
  std::vector<Scope> scopes_;
  std::vector<Table> up_;
  std::vector<Table> down_;
  int table_count_ = 0;
  /// By variable, and blank between steps.
  std::vector<Axis> axes_;
  std::vector<Axis> kept_;
  std::vector<Axis> summed_;
};

}  // namespace

Network network_of(const FactorGraph& graph, const Domains& domains) {
  Network network;
  for (int v = 0; v < graph.variable_count(); ++v) {
    const auto states = static_cast<int>(domains.states(v).size());
    network.states.push_back(domains.is_always_observed(v) ? 1 : states);
  }
  const auto is_free = [&](int v) { return network.states[v] > 1; };
  network.scopes.resize(graph.factor_count() + 1);
  for (int f = 0; f < graph.factor_count(); ++f)
    std::ranges::copy_if(graph.scope(f), std::back_inserter(network.scopes[f]), is_free);
  for (int v = 0; v < graph.variable_count(); ++v) {
    if (is_free(v)) network.scopes.push_back({v});
  }
  return network;
}

Program::Program(const FactorGraph& graph, const Domains& domains, const Network& network,
                 const ContractionTree& tree, ProgramOptions options) {
  ProgramWriter writer(*this, network, tree, options);
  writer.write_leaves(graph, domains);
  writer.write_steps();
}

}  // namespace plait::ml::exact
