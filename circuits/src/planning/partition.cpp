#include "planning/partition.hpp"

#include <plait/circuits/properties.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace plait::circuits {
namespace detail {
namespace {

// What other things cost, in multiply-adds of a core that does 40 a nanosecond.
constexpr double work_per_byte_sent = 16;
constexpr double work_per_message = 1 << 16;
constexpr double work_to_read_a_parameter = 10;
constexpr double work_to_update_a_parameter = 80;

TensorLayout layout_without_a_part(const Circuit& circuit) {
  return TensorLayout(circuit, {.owners = std::vector<int>(circuit.tensors().size()), .part = -1});
}

/// Adds what each part sends.
void count_crossings(const std::vector<Crossing>& crossings, Index bytes_per_row,
                     std::vector<PhaseCost>& sent) {
  const Crossing* last = nullptr;
  for (const Crossing& crossing : crossings) {
    if (last == nullptr || last->from != crossing.from || last->to != crossing.to)
      ++sent[crossing.from].messages;
    sent[crossing.from].bytes += crossing.rows * bytes_per_row;
    last = &crossing;
  }
}

}  // namespace

int given_parts(int ranks, const SplitOptions& options) {
  require(ranks >= 1, "there are ", ranks, " ranks; expected at least 1");
  require(options.batch >= 0, "the batch has ", options.batch, " rows; expected at least 0");
  require(options.parts == 0 || (options.parts > 0 && ranks % options.parts == 0), "the model has ",
          options.parts, " parts; expected a divisor of the number of ranks, ", ranks);
  require(options.split != Split::rows || options.parts <= 1, "the model has ", options.parts,
          " parts; expected 1 where only the rows are split");
  if (options.parts > 0) return options.parts;
  if (options.split == Split::model) return ranks;
  return options.split == Split::rows || ranks == 1 ? 1 : 0;
}

// Training on complete rows evaluates only the root of a square.
Partitioner::Partitioner(const Circuit& circuit, int ranks, const SplitOptions& options,
                         int entry_bytes)
    : evaluated_(circuit.square_root && options.training ? *circuit.square_root : circuit),
      ranks_(ranks),
      options_(options),
      entry_bytes_(entry_bytes),
      layout_(layout_without_a_part(circuit)),
      program_{.compiled = compile(evaluated_), .complex = is_complex(evaluated_)},
      groups_(static_cast<int>(layout_.tensors.size())) {
  constexpr Index many_rows = Index{1} << 16;
  if (options_.batch == 0) options_.batch = many_rows;
  lower(program_, layout_);
  group_tensors(program_.compiled.circuit);
  if (circuit.square_root)
    group_tensors(compile(options.training ? circuit : *circuit.square_root).circuit);
  order_ops();
}

void Partitioner::group_tensors(const Circuit& compiled) {
  for (const Layer& layer : compiled.layers()) {
    const std::vector<Parameter> tensors = layer.tensors();
    for (const Parameter& tensor : tensors)
      groups_.join(layout_.index_of(tensors.front()), layout_.index_of(tensor));
  }
}

// The deepest input comes first, so that a chain's inputs lie beside the links that read them.
void Partitioner::order_ops() {
  std::vector<int> depths(program_.ops.size());
  for (int op = 0; op < std::ssize(depths); ++op) {
    for (const Edge& edge : program_.inputs_of(op))
      depths[op] = std::max(depths[op], depths[edge.op] + 1);
  }
  std::vector<bool> opened(program_.ops.size());
  // An operation, and whether its inputs are done.
  std::vector<std::pair<int, bool>> stack;
  for (Index edge = std::ssize(program_.edges) - 1; edge >= program_.first_output; --edge)
    stack.emplace_back(program_.edges[edge].op, false);
  while (!stack.empty()) {
    const auto [op, done] = stack.back();
    stack.pop_back();
    if (done) order_.push_back(op);
    if (opened[op]) continue;
    opened[op] = true;
    stack.emplace_back(op, true);
    const Index first = std::ssize(stack);
    const std::span<const Edge> inputs = program_.inputs_of(op);
    for (auto edge = inputs.rbegin(); edge != inputs.rend(); ++edge)
      stack.emplace_back(edge->op, false);
    std::stable_sort(stack.begin() + first, stack.end(), [&](const auto& a, const auto& b) {
      return depths[a.first] < depths[b.first];
    });
  }
}

Index Partitioner::rows_per_group(int parts) const {
  return ceil_div(options_.batch, Index{ranks_ / parts});
}

double Partitioner::work_per_parameter(int parts) const {
  const double updating = options_.training ? work_to_update_a_parameter * parts / ranks_ : 0;
  return passes() * work_to_read_a_parameter + updating;
}

std::vector<int> Partitioner::owners(int parts) const {
  const auto tensors = static_cast<int>(layout_.tensors.size());
  // A group's whole cost falls where it is first used.
  std::vector<double> of_group(tensors);
  std::vector<double> of_op(program_.ops.size());
  for (int tensor = 0; tensor < tensors; ++tensor) {
    of_group[groups_.find(tensor)] +=
        work_per_parameter(parts) * static_cast<double>(layout_.tensors[tensor]->size());
  }
  for (const int op : order_) {
    const int tensor = program_.op_tensors[op];
    (tensor < 0 ? of_op[op] : of_group[groups_.find(tensor)]) +=
        passes() * program_.cost_of(op) * static_cast<double>(rows_per_group(parts));
  }
  const double total = std::accumulate(of_group.begin(), of_group.end(), 0.0) +
                       std::accumulate(of_op.begin(), of_op.end(), 0.0);
  std::vector<int> owners(tensors);
  double before = 0;
  for (const int op : order_) {
    before += of_op[op];
    if (program_.op_tensors[op] < 0) continue;
    const int group = groups_.find(program_.op_tensors[op]);
    const double cost = std::exchange(of_group[group], 0);
    if (cost > 0)
      owners[group] = std::min(parts - 1, static_cast<int>((before + cost / 2) / total * parts));
    before += cost;
  }
  for (int tensor = 0; tensor < tensors; ++tensor) owners[tensor] = owners[groups_.find(tensor)];
  return owners;
}

Traffic Partitioner::traffic(int parts) {
  const Ownership ownership{owners(parts), parts, -1};
  cut_into_rounds(program_, ownership);
  Traffic traffic{.parts = parts};
  std::vector<Index> parameters(parts);
  for (int tensor = 0; tensor < std::ssize(layout_.tensors); ++tensor)
    parameters[ownership.owners[tensor]] += layout_.tensors[tensor]->size();
  traffic.parameters = *std::max_element(parameters.begin(), parameters.end());

  // A round lasts as long as its busiest part needs.
  const Index rows = rows_per_group(parts);
  std::map<std::pair<int, int>, double> costs;
  std::vector<double> longest(program_.rounds.size());
  for (const int op : order_) {
    const int round = program_.op_rounds[op];
    longest[round] =
        std::max(longest[round], costs[{round, program_.op_parts[op]}] += program_.cost_of(op));
  }
  traffic.work =
      passes() * static_cast<double>(rows) * std::accumulate(longest.begin(), longest.end(), 0.0) +
      work_per_parameter(parts) * static_cast<double>(traffic.parameters);

  const Index piece = options_.training ? training_piece(evaluated_, parts, rows) : rows;
  const Index width =
      tile_width(program_.compiled.circuit, static_cast<int>(std::min<Index>(piece, 1 << 24)));
  const Index pieces = ceil_div(rows, piece);
  const Index columns =
      (rows / piece * ceil_div(piece, width) + ceil_div(rows % piece, width)) * width;
  std::vector<PhaseCost> sent(parts);
  for (const Round& round : program_.rounds) {
    count_crossings(round.results, columns * entry_bytes_, sent);
    traffic.meetings += round.results.empty() ? 0 : pieces;
    if (!options_.training) continue;
    count_crossings(round.gradients, columns * entry_bytes_, sent);
    traffic.meetings += round.gradients.empty() ? 0 : pieces;
  }
  for (const PhaseCost& cost : sent) {
    traffic.cut.messages = std::max(traffic.cut.messages, cost.messages * pieces);
    traffic.cut.bytes = std::max(traffic.cut.bytes, cost.bytes);
  }
  if (!options_.training || ranks_ == 1) return traffic;

  const Index groups = ranks_ / parts;
  const Index collectives =
      groups > 1 ? 2 * ceil_div(traffic.parameters, longest_gradient_share * groups) : 0;
  traffic.gradient = {.messages = collectives,
                      .bytes = 2 * traffic.parameters * entry_bytes_ * (groups - 1) / groups};
  // The last is for the loss.
  traffic.meetings += collectives + 1;
  return traffic;
}

int Partitioner::choose_parts(double memory) {
  if (const int given = given_parts(ranks_, options_); given > 0) return given;
  // Raw numbers, values, gradient, and two arrays that are the optimiser's or in flight.
  const double bytes_per_parameter = (options_.training ? 5.0 : 1.0) * entry_bytes_;
  const auto hops = static_cast<double>(std::bit_width(static_cast<unsigned>(ranks_)));
  int best = 1;
  std::pair<double, double> least{std::numeric_limits<double>::infinity(), 0};
  for (int parts = 1; parts <= ranks_; ++parts) {
    if (ranks_ % parts != 0) continue;
    const Traffic step = traffic(parts);
    const double messages = static_cast<double>(step.cut.messages) +
                            hops * static_cast<double>(step.meetings + step.gradient.messages);
    const std::pair cost{
        std::max(0.0, bytes_per_parameter * static_cast<double>(step.parameters) - memory),
        step.work + work_per_message * messages +
            work_per_byte_sent * static_cast<double>(step.cut.bytes + step.gradient.bytes)};
    if (cost < least) best = parts;
    least = std::min(least, cost);
  }
  return best;
}

}  // namespace detail

Names names_of(Split /*any*/) { return {"auto", "rows", "model"}; }

Traffic count_traffic(const Circuit& circuit, int ranks, const SplitOptions& options,
                      int entry_bytes) {
  detail::Partitioner partitioner(circuit, ranks, options, entry_bytes);
  return partitioner.traffic(partitioner.choose_parts(std::numeric_limits<double>::infinity()));
}

}  // namespace plait::circuits
