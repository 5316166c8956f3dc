#include "inference/passes.hpp"

#include <plait/core/progress.hpp>

#include <algorithm>
#include <cmath>

#include "inference/row_steps.hpp"
#include "inference/tile_steps.hpp"

namespace plait::ml::exact {
namespace {

/// The graph's tables and then the constant 1, as logarithms or scaled.
struct TableValues {
  std::vector<double> values;
  std::vector<Index> starts;
  std::vector<double> exponents;
  /// Whether scaling has left every entry at or above the least.
  bool fits = true;

  TableValues(const FactorGraph& graph, bool is_scaled) {
    const double one = 1;
    for (int t = 0; t <= graph.table_count(); ++t) {
      const auto table = t < graph.table_count() ? graph.table(t) : std::span(&one, 1);
      const int exponent = std::ilogb(std::ranges::max(table));
      starts.push_back(std::ssize(values));
      exponents.push_back(exponent);
      for (const double value : table) {
        values.push_back(is_scaled ? std::ldexp(value, -exponent) : std::log(value));
        fits &= !is_scaled || value == 0 || values.back() >= Scaled::least;
      }
    }
  }
};

class Passes {
 public:
  Passes(const Exec& exec, const Program& program, const Array<const int, 2>& evidence,
         ProgramOptions options, double most_entries, const Inference& result)
      : exec_(exec),
        program_(program),
        rows_(extent(evidence, 0)),
        width_(options.in_tiles ? 1 : group_width(rows_)),
        blocks_(options.in_tiles ? 1 : blocks_within(most_entries)),
        in_tiles_(options.in_tiles),
        steps_(upload(exec, "plait::ml::steps", program.steps)),
        leaves_(upload(exec, "plait::ml::leaves", program.leaves)),
        variables_(upload(exec, "plait::ml::variables", program.variables)),
        junctions_(upload(exec, "plait::ml::junctions", program.junctions)),
        ints_(upload(exec, "plait::ml::offsets", program.lists.ints)),
        axes_(upload(exec, "plait::ml::axes", program.lists.axes)),
        is_inexact_(zeros<int>(exec, "plait::ml::is_inexact", 1)),
        workspace_(allocate<double>(exec, "plait::ml::tables", blocks_ * width_ * program.entries)),
        pass_{.steps = steps_.data(),
              .leaves = leaves_.data(),
              .variables = variables_.data(),
              .junctions = junctions_.data(),
              .ints = ints_.data(),
              .axes = axes_.data(),
              .leaf_count = static_cast<int>(leaves_.size()),
              .variable_count = static_cast<int>(variables_.size()),
              .junction_count = static_cast<int>(junctions_.size()),
              .most_states = static_cast<int>(result.marginals.extent(2)),
              .root = program.root,
              .evidence = evidence.data(),
              .marginals = result.marginals.data(),
              .states = result.states.data(),
              .logarithms = logarithms_of(result).data(),
              .is_inexact = is_inexact_.data()} {
    Index partial = 0;
    Index totals = 0;
    for (const auto& [s, tiling] : program.tilings) {
      if (tiling.parts > 1)
        partial = std::max(partial, Index{tiling.parts} * program.steps[s].out.entries);
      totals = std::max(totals, tiling.tiles * tiling.parts);
    }
    partial_ = allocate<double>(exec, "plait::ml::partial_sums", partial);
    totals_ = allocate<double>(exec, "plait::ml::tile_totals", totals);
  }

  /// False if the semiring cannot hold the model's range.
  template <class Ring>
  bool run(const FactorGraph& graph) {
    const TableValues tables(graph, Ring::is_scaled);
    if (!tables.fits) return false;
    const auto values = upload(exec_, "plait::ml::table_values", tables.values);
    const auto starts = upload(exec_, "plait::ml::table_starts", tables.starts);
    const auto exponents = upload(exec_, "plait::ml::table_exponents", tables.exponents);
    pass_.values = values.data();
    pass_.value_starts = starts.data();
    pass_.exponents = exponents.data();
    Progress progress({}, "inference", rows_, "rows");
    in_tiles_ ? run_row_by_row<Ring>(progress) : run_in_groups<Ring>(progress);
    exec_.fence();
    return !Ring::is_scaled || download(exec_, is_inexact_)[0] == 0;
  }

 private:
  Index blocks_within(double most_entries) const {
    const auto fitting = static_cast<Index>(most_entries) / (program_.entries * width_);
    return std::max<Index>(
        1, std::min({fitting, ceil_div(rows_, width_), Index{concurrent_blocks(exec_)}}));
  }

  template <class Ring>
  void run_in_groups(Progress& progress) const {
    // A launch is short enough for Ctrl-C to be felt.
    const Index chunk = blocks_ * width_ * ceil_div(Index{1} << 24, program_.entries);
    for (Index row = 0; row < rows_; row += chunk) {
      progress.update(row);
      for_each_block("plait::ml::infer_rows", exec_, {.blocks = blocks_, .multiplies = false},
                     RunManyRows<Ring>{pass_, workspace_.data(), program_.entries,
                                       static_cast<int>(steps_.size()), width_, row,
                                       std::min(row + chunk, rows_), blocks_});
    }
  }

  template <class Ring>
  void run_row_by_row(Progress& progress) const {
    for (Index row = 0; row < rows_; ++row) {
      int next = 0;
      const auto run_small_steps = [&](int last) {
        progress.update(row);
        for_each_block("plait::ml::infer_small", exec_,
                       {.blocks = next < last ? 1 : 0, .multiplies = false},
                       RunOneRow<Ring>{pass_, workspace_.data(), row, next, last});
        next = last + 1;
      };
      for (const auto& [s, tiling] : program_.tilings) {
        run_small_steps(s);
        run_tiles<Ring>(program_.steps[s], tiling);
      }
      run_small_steps(static_cast<int>(steps_.size()));
    }
  }

  template <class Ring>
  void run_tiles(const Step& step, const Tiling& tiling) const {
    const TiledStep tiled{
        step,          tiling, ints_.data(), axes_.data(), workspace_.data(), partial_.data(),
        totals_.data()};
    for_each_block("plait::ml::infer_tiles", exec_,
                   {.blocks = tiling.tiles * tiling.parts,
                    .scratch_bytes = tiling.scratch_entries() * Index{sizeof(double)},
                    .multiplies = tiling.products > 0},
                   ContractTile<Ring>{tiled});
    if (!Ring::is_scaled && tiling.parts == 1) return;
    const CloseTiles<Ring> close{tiled};
    for_each_block("plait::ml::infer_close", exec_, {.blocks = close.blocks(), .multiplies = false},
                   close);
  }

  Exec exec_;
  const Program& program_;
  Index rows_;
  int width_;
  Index blocks_;
  bool in_tiles_;
  Array<Step, 1> steps_;
  Array<Leaf, 1> leaves_;
  Array<VariableRecord, 1> variables_;
  Array<Junction, 1> junctions_;
  Array<int, 1> ints_;
  Array<Axis, 1> axes_;
  Array<int, 1> is_inexact_;
  Array<double, 1> workspace_;
  Array<double, 1> partial_;
  Array<double, 1> totals_;
  Pass pass_;
};

}  // namespace

int group_width(Index rows) {
  const auto threads = static_cast<int>(std::clamp<Index>(rows, 1, work_sizes<>.block_threads));
  return round_up(threads, simd::width<simd::Lane<double>>);
}

bool run_program(const Exec& exec, const FactorGraph& graph, const Program& program,
                 const Array<const int, 2>& evidence, ProgramOptions options, double most_entries,
                 const Inference& result) {
  Passes passes(exec, program, evidence, options, most_entries, result);
  switch (options.arithmetic) {
    case Arithmetic::scaled:
      return passes.run<Scaled>(graph);
    case Arithmetic::log_sum:
      return passes.run<LogSum>(graph);
    case Arithmetic::max_product:
      break;
  }
  return passes.run<MaxProduct>(graph);
}

}  // namespace plait::ml::exact
