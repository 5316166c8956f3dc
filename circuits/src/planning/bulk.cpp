#include "planning/bulk.hpp"

#include <plait/core/machine.hpp>

#include <algorithm>
#include <limits>

namespace plait::circuits::detail {
namespace {

/// Rows of a tile, among which the values of a discrete input repeat.
constexpr int bulk_width = 1024;
/// Fewer rows do not repay a second program.
constexpr Index least_rows = 1024;
/// A shallower product costs less than looking its result up.
constexpr int least_tabulated_depth = 16;
/// Of a batch that repays a table in training.
constexpr int rows_for_each_state = 4;

bool is_distribution(const Parameter& matrix) { return matrix->normalized && matrix->non_negative; }

/// Only distributions are sure to keep their product in range.
bool is_tabulable(const Circuit& circuit, const Layer& layer) {
  if (layer.kind != LayerKind::sum || layer.inputs.size() != 1) return false;
  const Layer& input = circuit[layer.inputs[0]];
  return input.kind == LayerKind::categorical && !input.logarithmic && !input.fixed &&
         input.units >= least_tabulated_depth && is_distribution(input.parameters[0]) &&
         is_distribution(layer.parameters[0]);
}

/// A small circuit finishes a batch in less time than its launches take.
int batch_for_launches(const Program& program) {
  const double rows =
      static_cast<double>(work_sizes<>.buffer_entries) / static_cast<double>(program.arena_rows);
  return static_cast<int>(std::min(4096.0, rows)) / program.width * program.width;
}

bool repeats_values(const Op& op) { return op.fast_values > 0; }

Index least_rows_for_tables(const Circuit& circuit) {
  // Planning a table takes as long as so many multiply-adds.
  constexpr double planning = 1 << 24;
  double cost = 0;
  double saved_by_row = 0;
  for (const Layer& layer : circuit.layers()) {
    if (!is_tabulable(circuit, layer)) continue;
    const Layer& input = circuit[layer.inputs[0]];
    const double products = 1.0 * layer.units * input.units;
    cost += std::max(planning, 8.0 * input.states() * products);
    saved_by_row += products;
  }
  if (saved_by_row == 0) return std::numeric_limits<Index>::max();
  return std::max(least_rows, static_cast<Index>(cost / saved_by_row));
}

void tabulate_sums(Program& program, const TensorLayout& layout, int most_states) {
  const Circuit& circuit = program.compiled.circuit;
  const auto qualifies = [&](const Layer& layer) {
    return is_tabulable(circuit, layer) && circuit[layer.inputs[0]].states() <= most_states;
  };
  if (program.options.multiply != Multiply::full ||
      std::ranges::none_of(circuit.layers(), qualifies))
    return;
  Index room = layout.size * 5 / 4 + (1 << 20);
  Circuit changed(circuit.variables());
  for (Layer layer : circuit.layers()) {
    if (qualifies(layer)) {
      Layer table = circuit[layer.inputs[0]];
      table.parameters = {derive(Operation::matmul, {layer.parameters[0], table.parameters[0]})};
      if ((room -= table.parameters[0]->size()) >= 0) layer = table;
    }
    changed.add(std::move(layer));
  }
  for (const int output : circuit.outputs()) changed.add_output(output);
  CompileOptions options = program.options.compile;
  options.optimize = false;
  program.compiled = compile(pruned(changed), options);
}

}  // namespace

Index least_bulk_rows(const Program& program) {
  const ProgramOptions& options = program.options;
  Index least = std::numeric_limits<Index>::max();
  if (options.in_bulk || options.teams || options.retention != Retention::nothing ||
      !options.compile.optimize || options.compile.semiring == Semiring::max_product ||
      program.uses_blas())
    return least;
  if (options.batch < bulk_width && std::ranges::any_of(program.ops, repeats_values))
    least = least_rows;
  if (batch_for_launches(program) >= 4 * options.batch) least = least_rows;
  if (options.multiply == Multiply::full)
    least = std::min(least, least_rows_for_tables(program.compiled.circuit));
  // The second program also has a second workspace to fault in.
  return std::max(least, Index{4} * options.batch);
}

ProgramOptions bulk_options(const Program& program) {
  ProgramOptions options = program.options;
  options.in_bulk = true;
  options.batch = std::max(options.batch, batch_for_launches(program));
  return options;
}

void plan_for_bulk(Program& program, const TensorLayout& layout) {
  const Circuit& circuit = program.compiled.circuit;
  for (const Layer& layer : circuit.layers()) {
    const bool is_tucker =
        layer.kind == LayerKind::tucker && circuit[layer.inputs.back()].states() > 0;
    if (is_tucker && circuit[layer.inputs.back()].units >= least_slice) {
      program.options.batch = std::max(program.options.batch, bulk_width);
      program.width = bulk_width;
    }
  }
  tabulate_sums(program, layout, std::numeric_limits<int>::max());
}

void tabulate_few_states(Program& program, const TensorLayout& layout) {
  const ProgramOptions& options = program.options;
  if (!options.teams && layout.ownership.owners.empty())
    tabulate_sums(program, layout, options.batch / rows_for_each_state);
}

}  // namespace plait::circuits::detail
