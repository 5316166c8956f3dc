#include "planning/program.hpp"

#include <plait/circuits/properties.hpp>
#include <plait/core/machine.hpp>
#include <plait/core/names.hpp>

#include <algorithm>

#include "planning/bulk.hpp"

namespace plait::circuits::detail {
namespace {

void check_semiring(const Circuit& circuit, const ProgramOptions& options) {
  const Semiring semiring = options.compile.semiring;
  if (is_complex(circuit) && semiring == Semiring::sum_product) {
    fail("this circuit has complex parameters; expected a logarithmic semiring, not sum-product");
  }
  if (semiring != Semiring::max_product) return;
  require(options.retention != Retention::gradient, "max-product has no gradient");
  require_supported(circuit, Query::complete);
}

/// cuBLAS costs launches and a trip through memory, which only large layers repay. Other Tucker
/// layers of some size get one piece each for a start.
void choose_products(Program& program) {
  const ProgramOptions& options = program.options;
  if (options.compile.semiring == Semiring::max_product || options.reruns) return;
  for (Op& op : program.ops) {
    const bool plain = op.multiplies() && op.groups == 1;
    const bool large = Index{op.depth} * op.out.rows >= Index{1} << 16 && program.width >= 32;
    op.by_blas = plain && options.products != Products::fused &&
                 (options.products == Products::blas || (options.teams && large));
    if (options.teams && op.kind == OpKind::tucker && !op.by_blas && op.depth >= 64)
      op.piece_depth = op.depth;
    if (!options.teams && op.kind == OpKind::tucker && !op.by_blas && program.width > few_rows) {
      const Op& fast = program.ops[program.edges[op.first_edge + 1].op];
      const int most = std::min(program.width, fast.depth + 1);
      if (fast.kind == OpKind::table &&
          do_repeats_pay(fast.out.rows, op.out.rows, most / 2, program.width) &&
          fast.out.rows >= least_slice && !options.takes_evidence &&
          fast.depth <= most_listed_states)
        op.fast_values = most;
    }
  }
}

/// Rows an odd number of cache lines apart fall into all sets of a cache, so that the columns of a
/// few results stay in it together. The BLAS takes rows without gaps.
int row_stride(const Program& program) {
  const bool staggers = !program.options.teams && !program.uses_blas() && program.width >= 64;
  return staggers ? program.width | 16 : program.width;
}

/// A convex operation's mantissas need no rescaling to stay in range, and a Hadamard product lifts
/// its factors however small they are. A convex sum loses only terms that underflow, which is as
/// much as the entries of a table and the aligned inputs of a mixture have lost already.
void choose_normalization(Program& program) {
  for (Op& op : program.ops) op.normalizes = !op.convex || op.out.form != Form::shared;
  for (int reader = 0; reader < std::ssize(program.ops); ++reader) {
    const Op& op = program.ops[reader];
    for (const Edge& edge : program.inputs_of(reader)) {
      Op& input = program.ops[edge.op];
      const bool averages = op.kind == OpKind::dense && op.convex && !input.multiplies();
      if (op.kind != OpKind::hadamard && !averages) input.normalizes = true;
    }
  }
  for (const Edge& output : std::span(program.edges).subspan(program.first_output))
    program.ops[output.op].normalizes = true;
}

/// Where no one sees the tables' own results.
void join_tables(Program& program) {
  const ProgramOptions& options = program.options;
  if (options.teams || options.retention != Retention::nothing || options.takes_evidence ||
      options.by_row || options.reruns)
    return;
  std::vector<int> readers(program.ops.size());
  for (const Edge& edge : program.edges) ++readers[edge.op];
  const auto is_plain_table = [&](const Edge& edge) {
    const Op& op = program.ops[edge.op];
    return op.kind == OpKind::table && !op.normalizes && op.weights.pool != Pool::packed &&
           readers[edge.op] == 1;
  };
  for (int index = 0; index < std::ssize(program.ops); ++index) {
    Op& op = program.ops[index];
    if (!op.is_real_hadamard() || op.out.form != Form::shared ||
        !std::ranges::all_of(program.inputs_of(index), is_plain_table))
      continue;
    op.joins_tables = true;
    for (const Edge& edge : program.inputs_of(index)) program.ops[edge.op].absorbed = true;
  }
  if (options.multiply != Multiply::full || options.compile.semiring == Semiring::max_product ||
      program.width <= few_rows)
    return;
  for (int index = 0; index < std::ssize(program.ops); ++index) {
    Op& op = program.ops[index];
    if (op.kind != OpKind::dense || !op.convex || op.is_separate_sum() || op.by_blas ||
        op.groups > 1 || op.weights.pool == Pool::packed || op.out.rows != op.out.units ||
        std::min(op.depth, op.out.rows) < 16)
      continue;
    const int input = program.inputs_of(index)[0].op;
    Op& product = program.ops[input];
    if (product.joins_tables && product.kind == OpKind::hadamard && readers[input] == 1)
      op.joins_tables = product.absorbed = true;
  }
}

}  // namespace

/// Wide tiles reuse weights best. A circuit with few layers side by side, such as a chain, finds
/// its parallel work in many narrow ones.
int tile_width(const Circuit& circuit, int batch) {
  if (batch < 8) return batch;
  std::vector<int> depths(circuit.size(), 1);
  for (int i = 0; i < circuit.size(); ++i) {
    for (const int input : circuit[i].inputs) depths[i] = std::max(depths[i], depths[input] + 1);
  }
  const bool slender = circuit.size() < 4 * *std::max_element(depths.begin(), depths.end());
  return static_cast<int>(std::min<Index>(slender ? 64 : 128, padded_size(batch)));
}

int training_piece(const Circuit& circuit, int parts, Index rows_per_group) {
  Index units = 0;
  for (const Layer& layer : circuit.specimen().layers()) units += layer.units;
  if (circuit.is_chain()) units = units / circuit.specimen().size() * circuit.size();
  const Index piece =
      std::clamp<Index>(work_sizes<>.workspace_entries * parts / units / 128 * 128, 128, 4096);
  return static_cast<int>(std::min(piece, rows_per_group));
}

std::vector<int> Program::variables_of(const Op& op) const {
  std::vector<int> rows;
  rows.reserve(op.quantities + op.factors);
  for (int i = 0; i < op.quantities; ++i)
    rows.push_back(quantities[op.first_quantity + i].variable);
  for (int i = 0; i < op.factors; ++i) rows.push_back(density_leaves[op.first_factor + i].column);
  if (op.edge_count == 0 && rows.empty()) rows.push_back(op.column);
  std::erase_if(rows, [this](int row) { return row >= compiled.circuit.variables(); });
  return rows;
}

double Program::cost_of(int op) const {
  constexpr double passes = 8;
  return ops[op].out.rows * (passes + (ops[op].multiplies() ? ops[op].depth : 0) +
                             (ops[op].is_separate_sum() ? passes * ops[op].depth : 0));
}

Index Program::work_rows(const Op& op) const {
  // Each distinct pair of states has its inputs, its sums and two numbers.
  if (op.kind == OpKind::dense && op.joins_tables) return op.depth + op.out.rows + 2;
  if (op.kind != OpKind::tucker) return op.kind == OpKind::table ? op.out.rows : 0;
  if (op.by_blas) return Index{edges[op.first_edge + 1].slot.rows} * op.out.rows;
  if (op.piece_depth > 0) return Index{op.pieces()} * op.out.rows;
  // Room for the outer product of a few data rows.
  const Index of_few = Index{op.depth} * std::min(few_rows, width);
  // Or for a tile's distinct fast inputs, their products with some slices, and the sums of those.
  const Index each = edges[op.first_edge + 1].slot.rows + Index{slices_together} * op.out.rows;
  const Index of_distinct =
      op.fast_values > 0 ? op.fast_values * each + Index{width} * (op.out.rows + 1) : 0;
  // Or for a strip of a wide tile's fast input.
  const Index of_strip =
      width > tucker_strip ? Index{edges[op.first_edge + 1].slot.rows} * (tucker_strip | 16) : 0;
  return ceil_div(std::max({of_few, of_distinct, of_strip}), width);
}

Index Program::backward_work_rows(const Op& op) const {
  // The right operand of the forward product, and later the gradient of Tucker's.
  if (op.by_blas) return op.depth;
  // The transposed gradient of the result; then one group's, or one slice of the outer product's.
  // Each piece has as many rows, for its share of the fast input's gradient.
  if (op.kind == OpKind::tucker) {
    const Index slices = op.piece_depth > 0 ? op.pieces() : 1;
    return op.out.rows + slices * edges[op.first_edge + 1].slot.rows;
  }
  if (op.kind == OpKind::dense) return op.out.rows + (op.groups > 1 ? op.out.rows / op.groups : 0);
  if (op.kind == OpKind::mixing) return op.edge_count;
  return op.kind == OpKind::table ? op.out.rows : 0;
}

bool Program::uses_blas() const {
  return std::any_of(ops.begin(), ops.end(), [](const Op& op) { return op.by_blas; });
}

double Program::entries() const {
  const bool differentiable = options.retention == Retention::gradient;
  const Index own = parameters.derived_size * (differentiable ? 2 : 1) + parameters.partial_size;
  const Index rows = arena_rows + (options.retention == Retention::query ? std::ssize(ops) : 0);
  return static_cast<double>(rows) * stride * tiles() + static_cast<double>(own);
}

Program make_program(const Circuit& circuit, const TensorLayout& layout,
                     const ProgramOptions& options) {
  constexpr int largest_batch = 1 << 24;
  require(options.batch >= 1 && options.batch <= largest_batch, "the batch has ", options.batch,
          " rows; expected 1 to ", largest_batch);
  check_semiring(circuit, options);
  Program program{.compiled = compile(circuit, options.compile),
                  .options = options,
                  .complex = is_complex(circuit)};
  program.width = tile_width(program.compiled.circuit, options.batch);
  if (options.in_bulk) plan_for_bulk(program, layout);
  if (options.tabulates_few_states) tabulate_few_states(program, layout);
  // Such passes have no work side by side but their tiles.
  if (options.reruns) program.width = std::min(program.width, 32);
  if (options.retention == Retention::gradient && !options.by_row) {
    // Sized by the model alone, so that the thread count changes no bit.
    constexpr Index room_for_copies = Index{1} << 22;
    program.gradient_copies = static_cast<int>(std::clamp<Index>(
        room_for_copies / (layout.size + 256 * circuit.size()), 1, std::min(program.tiles(), 64)));
  }
  if (options.by_row) {
    lower(program, TensorLayout(circuit));
    spread_over_rows(program);
  } else {
    lower(program, layout);
  }
  cut_into_rounds(program, layout.ownership);
  choose_products(program);
  program.stride = row_stride(program);
  choose_normalization(program);
  if (layout.ownership.owners.empty()) join_tables(program);
  schedule(program);
  if (options.retention >= Retention::gradient) schedule_backward(program);
  lay_out_arena(program);
  return program;
}

}  // namespace plait::circuits::detail
