#pragma once

#include <plait/circuits/compiler.hpp>
#include <plait/circuits/detail/layout.hpp>

#include <plait/core/multiply.hpp>

#include <Kokkos_Macros.hpp>
#include <span>
#include <tuple>
#include <vector>

#include "planning/parameter_program.hpp"

/// A compiled circuit, lowered to a few kinds of operation on the rows of an arena.
///
/// A value is a mantissa times a power of two, so that sums and products need no exp or log and
/// rescale exactly. Gradients are with respect to mantissas, the exponents held constant.
namespace plait::circuits::detail {

/// Up to this many data rows fill no lane, so products run their lanes along the units instead.
inline constexpr int few_rows = 8;

enum class Form {
  /// One exponent for all units: what sums read. No mantissa is far above 1, and if the operation
  /// `normalizes`, the largest is near it.
  shared,
  /// An exponent for each unit, so that products of very unequal units lose nothing.
  separate,
  /// Logarithms, straight from an input.
  logarithm,
};

/// `rows` mantissas from arena row `first` on, then the exponents. In a complex circuit the
/// imaginary parts follow the real ones.
struct Slot {
  Index first = 0;
  int units = 0;
  int rows = 0;
  Form form = Form::shared;

  /// The mantissas and the exponents.
  int all_rows() const {
    return rows + (form == Form::shared ? 1 : form == Form::separate ? units : 0);
  }
};

/// One reading of an operation's result. Its reader leaves the gradient at `adjoint`, and the
/// operation later sums those of all its readers in a fixed order.
struct Edge {
  int op;
  Slot slot;
  Index adjoint = 0;
};

enum class OpKind {
  table,
  polynomial,
  density,
  exponentiate,
  share_exponent,
  hadamard,
  kronecker,
  dense,
  tucker,
  mixing,
  gather,
};

/// Whether the result's exponent starts as the sum of its inputs'.
KOKKOS_INLINE_FUNCTION constexpr bool adds_exponents(OpKind kind) {
  switch (kind) {
    case OpKind::hadamard:
    case OpKind::kronecker:
    case OpKind::dense:
    case OpKind::tucker:
      return true;
    case OpKind::table:
    case OpKind::polynomial:
    case OpKind::density:
    case OpKind::exponentiate:
    case OpKind::share_exponent:
    case OpKind::mixing:
    case OpKind::gather:
      break;
  }
  return false;
}

struct Op {
  OpKind kind = OpKind::table;
  Slot out{};
  int first_edge = 0;
  int edge_count = 0;
  /// Its readers' `adjoint` rows, in `Program::pulls`.
  int first_pull = 0;
  int pull_count = 0;
  /// Arena rows for the operation's own use.
  Index work = 0;
  Index adjoint = 0;
  Index backward_work = 0;

  /// The columns of `weights`: states, coefficients, or the depth of a product.
  int depth = 0;
  /// Inputs: the arena row of the variable.
  int column = 0;
  /// A student layer: its part of `Program::quantities`.
  int first_quantity = 0;
  int quantities = 0;
  /// A density that is the product of several: its part of `Program::density_leaves`.
  int first_factor = 0;
  int factors = 0;
  /// Tucker: if its fast input is a table, the most values that this can take in a tile.
  int fast_values = 0;
  /// Dense: the vectors that are multiplied, y[q, o] = Σ W[o, j] x[j, q].
  int groups = 1;
  /// The BLAS multiplies before the stage: into the result if dense, and for Tucker by the slow
  /// input alone, into `work`. Going backward, it multiplies after the stage.
  bool by_blas = false;
  /// If not 0, a Tucker operation multiplies in the same places as the BLAS would, in pieces of so
  /// many columns of its weights, each on a block of its own.
  int piece_depth = 0;
  /// The weights of each unit are a distribution, so its value lies among those that it weighs.
  bool convex = false;
  bool normalizes = true;
  /// Of a product of two tables, or of a sum over one: it looks their entries up itself, and so
  /// transposes once.
  bool joins_tables = false;
  /// Such a reader does its work.
  bool absorbed = false;
  /// The result stays in the arena until the next batch, and so leaves the cache.
  bool kept = false;
  /// The backward pass computes the result again, which costs less than fetching it.
  bool recomputed = false;
  /// Gather: where `Program::sources` has an edge and a row for each row.
  Index first_source = 0;

  Location weights{};
  Location gradient{};
  /// Tables: the units' values where the variable is missing.
  Location integral{};
  Location integral_gradient{};

  /// A sum or gather that keeps an exponent for each unit, and so is taken term by term.
  KOKKOS_FUNCTION bool is_separate_sum() const {
    return out.form == Form::separate &&
           (kind == OpKind::dense || kind == OpKind::mixing || kind == OpKind::gather);
  }
  KOKKOS_FUNCTION bool multiplies() const {
    return out.form == Form::shared && (kind == OpKind::dense || kind == OpKind::tucker);
  }
  KOKKOS_FUNCTION int pieces() const { return (depth - 1) / piece_depth + 1; }
  KOKKOS_FUNCTION bool is_real_hadamard() const {
    return kind == OpKind::hadamard && out.rows == out.units;
  }
  KOKKOS_FUNCTION bool has_gradient() const {
    return gradient.offset >= 0 || integral_gradient.offset >= 0;
  }
};

/// Some columns of an operation's weights. Those of Tucker are whole units of its
/// slow input, and an operation that does not multiply has one piece.
struct WeightPiece {
  int op;
  int first;
  int end;
};

/// The pieces of a launch beside each stage, and where each task's start.
struct PieceList {
  std::vector<WeightPiece> pieces{};
  std::vector<int> starts{0};

  void end_task() { starts.push_back(static_cast<int>(pieces.size())); }
};

struct DensityGroup {
  std::shared_ptr<const Density> density;
  int first;
  int count;
  int most_units = 0;
  int most_quantities = 0;
  /// Above 0, its leaves are the factors of products of Gaussians, one product after another.
  int most_factors = 0;
};

/// The depth from which a host product repays its start and end.
inline constexpr int least_slice = 32;
/// Whether a Tucker layer gains by multiplying only so many distinct values of its fast input. A
/// small slice is then multiplied less well, and each row has to gather its own product.
KOKKOS_INLINE_FUNCTION bool do_repeats_pay(int fast_units, int outputs, int distinct, int rows) {
  return (1 + 900.0 / fast_units / outputs) * distinct / rows + 9.0 / fast_units < 1;
}
/// The most states of a table whose distinct values a Tucker layer looks for.
inline constexpr int most_listed_states = 1024;
/// It multiplies those by so many slices of its weights before it adds the results up.
inline constexpr int slices_together = 4;
/// The most data rows of a product with one slice.
inline constexpr int tucker_strip = 128;

/// A run of one stage's tasks.
struct Stage {
  int index;
  int first_task;
  int tasks;
};

/// A result that another part reads or, going backward, the gradient that an edge returns for it.
struct Crossing {
  int from;
  int to;
  int op;
  /// −1 for the result.
  int edge;
  int rows;
  /// In the arena of this rank, if it takes part.
  Index first = 0;

  bool operator==(const Crossing&) const = default;
  bool operator<(const Crossing& other) const {
    return std::tie(from, to, op, edge) < std::tie(other.from, other.to, other.op, other.edge);
  }
};

/// The operations that can run once earlier rounds' results have crossed. A whole circuit has one.
struct Round {
  /// Of all parts: what crosses after this round, and before its backward pass.
  std::vector<Crossing> results;
  std::vector<Crossing> gradients;
  /// This rank's stages.
  int first_stage = 0;
  int end_stage = 0;
};

/// The purposes of a plan, and `query`: it keeps the gradients of the inputs, not the parameters.
enum class Retention { nothing, values, gradient, query };

struct ProgramOptions {
  CompileOptions compile{};
  int batch = 128;
  Retention retention = Retention::nothing;
  Products products = Products::automatic;
  Multiply multiply = Multiply::full;
  /// Whether every result must be there after a pass, as a plan's `layer_values` needs.
  bool shows_layers = false;
  /// For calls of so many rows that it pays to compute a sum over a table as a table.
  bool in_bulk = false;
  /// The same in training, for inputs of few categories. No value may be missing: such a row would
  /// add no expected counts to the sum.
  bool tabulates_few_states = false;
  /// Blocks are teams, of which thousands run at once and none has a cache to itself.
  bool teams = false;
  /// Threads, or a GPU's resident blocks. It changes no result.
  int concurrency = 1;
  /// Empty, or for each tensor of the store whether it holds zeros or what is as good as zero.
  std::vector<int> sparse_tensors{};
  /// Inputs follow `Workspace::evidence`, so equal values of the data need not give equal results.
  bool takes_evidence = false;
  /// Any operations may run again alone, in their order, on what the last pass has kept.
  bool reruns = false;
  /// The gradient is of the outputs themselves, and not of their logarithms, and so is there at 0.
  bool of_values = false;
  /// Each row of the batch has parameters of its own; see `Workspace::copies`.
  bool by_row = false;
  /// A chain may run as a `Recurrence`, which takes whole rows and shows no layer.
  bool may_recur = false;
};

struct Program {
  CompiledCircuit compiled;
  ProgramOptions options;
  bool complex = false;
  /// Data rows per tile.
  int width = 0;
  /// From one arena row to the next.
  int stride = 0;
  /// Tiles go round this many copies of the gradient, which lets them run at the same time.
  int gradient_copies = 1;

  std::vector<Op> ops{};
  /// From `first_output` on, one for each output.
  std::vector<Edge> edges{};
  int first_output = 0;
  std::vector<Index> pulls{};
  std::vector<int> sources{};
  /// Per layer, its first operation; then their number. And the one with its result.
  std::vector<int> layer_starts{};
  std::vector<int> layer_results{};

  /// Every rank lists all operations, and schedules those of its own part.
  int part = 0;
  /// Per operation: one of the tensors that it reads, or −1; its part; its round.
  std::vector<int> op_tensors{};
  std::vector<int> op_parts{};
  std::vector<int> op_rounds{};
  std::vector<Round> rounds{};

  /// These follow the variables in the arena.
  std::vector<double> fixed_values{};
  std::vector<DensityLeaf> density_leaves{};
  std::vector<DensityGroup> density_groups{};
  std::vector<LeafQuantity> quantities{};
  /// The operations that are products of Gaussians.
  std::vector<int> gaussian_products{};
  ParameterProgram parameters{};

  /// A task is a run of `order` that one block executes; a stage is a run of independent tasks.
  std::vector<int> order{};
  std::vector<int> task_starts{0};
  std::vector<int> stage_starts{0};
  Index arena_rows = 0;

  /// The same for the backward pass, where ~op computes a result again. Such results lie elsewhere
  /// then, and so it has its own operations and edges.
  std::vector<int> backward_order{};
  std::vector<int> backward_starts{0};
  std::vector<Op> backward_ops{};
  std::vector<Edge> backward_edges{};
  /// Of the operations with a `piece_depth`; and if `defers_gradients`, of the gradients.
  PieceList tucker_pieces{};
  PieceList gradient_pieces{};

  /// Whether the parameters' gradients have a launch of their own after each stage. The stage can
  /// then take all tiles at once, since no two of them add to one place.
  bool defers_gradients() const {
    return options.teams && options.retention == Retention::gradient;
  }
  bool uses_blas() const;
  std::span<const int> ops_of(int first_task, int end_task) const {
    const int first = task_starts[first_task];
    return std::span(order).subspan(first, task_starts[end_task] - first);
  }
  int tiles() const { return (options.batch - 1) / width + 1; }
  std::span<const Edge> inputs_of(int op) const {
    return std::span(edges).subspan(ops[op].first_edge, ops[op].edge_count);
  }
  /// The variables of the data that an operation reads.
  std::vector<int> variables_of(const Op& op) const;
  /// In multiply-adds for one data row, forward.
  double cost_of(int op) const;
  /// The arena rows of `op.work` and of `op.backward_work`.
  Index work_rows(const Op& op) const;
  Index backward_work_rows(const Op& op) const;
  /// The entries of the workspace.
  double entries() const;
};

Program make_program(const Circuit& circuit, const TensorLayout& layout,
                     const ProgramOptions& options);

/// The data rows of a tile.
int tile_width(const Circuit& compiled, int batch);

/// The rows that a training pass takes at once, so that the values that it keeps stay small.
int training_piece(const Circuit& circuit, int parts, Index rows_per_group);

/// The steps of `make_program`, in order.
void lower(Program& program, const TensorLayout& layout);
void spread_over_rows(Program& program);
void cut_into_rounds(Program& program, const Ownership& ownership);
void schedule(Program& program);
void schedule_backward(Program& program);
void lay_out_arena(Program& program);

}  // namespace plait::circuits::detail
