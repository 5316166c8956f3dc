#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include "kernels/tile.hpp"

namespace plait::circuits::detail {
namespace {

/// A thread of the host takes a run of entries, and one of a team very few.
constexpr bool teams = work_sizes<>.block_threads > 1;
constexpr int variables_per_block = teams ? 4 : 64;
constexpr int entries_per_check = teams ? 1 : 256;

template <class T>
struct LoadBatch {
  Workspace<T> workspace;
  BatchRows<T> rows;
  int variables;
  const T* fixed_values;
  int fixed_count;
  RowMarks refused;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int tile = static_cast<int>(block.index() % workspace.tiles());
    const int first = static_cast<int>(block.index() / workspace.tiles()) * variables_per_block;
    const int last = simd::min(first + variables_per_block, rows.width + fixed_count);
    T* const target = workspace.row(tile, 0);
    block.for_each(workspace.columns(tile), [&](int b) {
      const Index position = rows.first + Index{tile * workspace.width + b} * rows.step;
      const Index start = (rows.list != nullptr ? rows.list[position] : position) * rows.width;
      for (Index c = first; c < simd::min(last, rows.width); ++c) {
        T value = rows.table != nullptr ? rows.table[start + c] : simd::not_a_number<T>;
        if (refused.rules != nullptr && refused.rules[c].refuses(value)) {
          refused.marks[tile * workspace.width + b] = refused.batch;
          value = 0;
        }
        target[(rows.variables != nullptr ? rows.variables[c] : c) * workspace.stride + b] = value;
      }
      for (Index c = simd::max(first, rows.width) - rows.width; c < last - rows.width; ++c)
        target[(variables + c) * workspace.stride + b] = fixed_values[c];
    });
  }
};

template <class T>
struct FirstRefusedInRun {
  const T* table;
  int variables;
  const ColumnRule* rules;
  Index none;

  KOKKOS_FUNCTION Index operator()(Index run) const {
    const Index first = run * entries_per_check;
    Index column = first % variables;
    for (Index i = first; i < simd::min(first + entries_per_check, none); ++i) {
      if (rules[column].refuses(table[i])) return i;
      if (++column == variables) column = 0;
    }
    return none;
  }
};

/// One unit of one data row. In double, since the exponent's share of a logarithm is large.
struct SlotEntry {
  double real;
  double imaginary;
  double exponent;
  int tile;
  int b;
  int unit;
};

template <class T>
KOKKOS_FUNCTION SlotEntry entry_of(const Workspace<T>& workspace, const Slot& slot, Index i) {
  const int position = static_cast<int>(i / slot.units);
  const int unit = static_cast<int>(i % slot.units);
  const int tile = position / workspace.width;
  const int b = position % workspace.width;
  const auto at = [&](int offset) { return workspace.row(tile, slot.first + offset)[b]; };
  return {at(unit),
          slot.rows > slot.units ? at(slot.units + unit) : T{0},
          at(slot.rows + (slot.form == Form::separate ? unit : 0)),
          tile,
          b,
          unit};
}

template <class T>
struct ReadSlot {
  Workspace<T> workspace;
  Slot slot;
  ResultColumns<T> results;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const SlotEntry y = entry_of(workspace, slot, i);
    const Index target = i / slot.units * results.stride + y.unit;
    const double magnitude = std::hypot(y.real, y.imaginary);
    double value = std::log(magnitude) + y.exponent * 0.6931471805599453;
    if (results.form == ResultForm::value)
      value = magnitude > 0 ? y.real * std::exp2(y.exponent) : y.real;
    // A square's imaginary part is only rounding.
    const bool positive = y.real >= 0 && simd::abs(y.imaginary) <= 1e-2 * y.real;
    if (results.form == ResultForm::logarithm && !positive) value = simd::not_a_number<double>;
    const RowMarks& refused = results.refused;
    const bool known = refused.marks == nullptr || refused.marks[i / slot.units] != refused.batch;
    results.values[target] = known ? static_cast<T>(value) : simd::not_a_number<T>;
    if (results.phases != nullptr) {
      results.phases[target] =
          known ? static_cast<T>(std::atan2(y.imaginary, y.real)) : simd::not_a_number<T>;
    }
  }
};

template <class T>
struct SeedOutput {
  Workspace<T> workspace;
  Edge output;
  const T* weights;
  int stride;
  bool of_values;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Slot& slot = output.slot;
    const SlotEntry y = entry_of(workspace, slot, i);
    const double magnitude = std::hypot(y.real, y.imaginary);
    const double weight = weights[i / slot.units * stride + y.unit];
    if (of_values) {
      workspace.row(y.tile, output.adjoint + y.unit)[y.b] =
          static_cast<T>(weight * std::exp2(y.exponent));
      return;
    }
    const auto put = [&](int offset, double part) {
      workspace.row(y.tile, output.adjoint + offset)[y.b] =
          magnitude > 0 ? static_cast<T>(weight * (part / magnitude) / magnitude) : T{0};
    };
    put(y.unit, y.real);
    if (slot.rows > slot.units) put(slot.units + y.unit, y.imaginary);
  }
};

}  // namespace

template <class T>
void load_batch(const Exec& exec, const Workspace<T>& workspace, const BatchRows<T>& rows,
                int variables, std::span<const T> fixed_values, const RowMarks& marks) {
  const auto fixed_count = static_cast<int>(fixed_values.size());
  BatchRows<T> table = rows;
  if (rows.variables == nullptr) table.width = variables;
  for_each_block(
      "plait::circuits::load_batch", exec,
      {.blocks =
           Index{workspace.tiles()} * ceil_div(table.width + fixed_count, variables_per_block)},
      LoadBatch<T>{workspace, table, variables, fixed_values.data(), fixed_count, marks});
}

template <class T>
Index first_refused_entry(const Exec& exec, const T* table, Index rows, int variables,
                          const ColumnRule* rules, const patterns::Workspace& partials) {
  const Index none = rows * variables;
  const auto firsts = patterns::generate(ceil_div(none, entries_per_check),
                                         FirstRefusedInRun<T>{table, variables, rules, none});
  return std::min(none, patterns::reduce("plait::circuits::check_data", exec, firsts,
                                         patterns::Min{}, partials));
}

template <class T>
void read_slot(const Exec& exec, const Workspace<T>& workspace, const Slot& slot,
               const ResultColumns<T>& results) {
  patterns::for_each("plait::circuits::read_results", exec, Index{workspace.batch} * slot.units,
                     ReadSlot<T>{workspace, slot, results});
}

template <class T>
void seed_output(const Exec& exec, const Workspace<T>& workspace, const Edge& output,
                 const T* weights, int stride, bool of_values) {
  patterns::for_each("plait::circuits::seed_gradient", exec,
                     Index{workspace.batch} * output.slot.units,
                     SeedOutput<T>{workspace, output, weights, stride, of_values});
}

PLAIT_INSTANTIATE(load_batch);
PLAIT_INSTANTIATE(first_refused_entry);
PLAIT_INSTANTIATE(read_slot);
PLAIT_INSTANTIATE(seed_output);

}  // namespace plait::circuits::detail
