#include <plait/patterns/patterns.hpp>

#include "kernels/tile.hpp"

namespace plait::circuits::detail {
namespace {

constexpr int variables_per_block = 64;

template <class T>
struct LoadBatch {
  Workspace<T> workspace;
  BatchRows<T> rows;
  int variables;
  const T* fixed_values;
  int fixed_count;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int tile = static_cast<int>(block.index() % workspace.tiles());
    const int first = static_cast<int>(block.index() / workspace.tiles()) * variables_per_block;
    const int last = simd::min(first + variables_per_block, rows.width + fixed_count);
    T* const target = workspace.row(tile, 0);
    block.for_each(workspace.columns(tile), [&](int b) {
      const Index position = rows.first + tile * workspace.width + b;
      const Index start = (rows.list != nullptr ? rows.list[position] : position) * rows.width;
      for (Index c = first; c < simd::min(last, rows.width); ++c) {
        target[(rows.variables != nullptr ? rows.variables[c] : c) * workspace.width + b] =
            rows.table != nullptr ? rows.table[start + c] : simd::not_a_number<T>;
      }
      for (Index c = simd::max(first, rows.width) - rows.width; c < last - rows.width; ++c)
        target[(variables + c) * workspace.width + b] = fixed_values[c];
    });
  }
};

template <class T>
struct FirstRefusedInRow {
  const T* table;
  int variables;
  const ColumnRule* rules;
  Index none;

  KOKKOS_FUNCTION Index operator()(Index row) const {
    for (int v = 0; v < variables; ++v) {
      const double x = table[row * variables + v];
      const ColumnRule& rule = rules[v];
      if (!rule.accepts(x) && !(is_missing(x) && rule.may_be_missing)) return row * variables + v;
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
    results.values[target] = static_cast<T>(value);
    if (results.phases != nullptr) {
      results.phases[target] = static_cast<T>(std::atan2(y.imaginary, y.real));
    }
  }
};

template <class T>
struct SeedOutput {
  Workspace<T> workspace;
  Edge output;
  const T* weights;
  int stride;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Slot& slot = output.slot;
    const SlotEntry y = entry_of(workspace, slot, i);
    const double magnitude = std::hypot(y.real, y.imaginary);
    const double weight = weights[i / slot.units * stride + y.unit];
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
                int variables, const T* fixed_values, int fixed_count) {
  BatchRows<T> table = rows;
  if (rows.variables == nullptr) table.width = variables;
  for_each_block("plait::circuits::load_batch", exec,
                 {.blocks = Index{workspace.tiles()} *
                            ceil_div(table.width + fixed_count, variables_per_block)},
                 LoadBatch<T>{workspace, table, variables, fixed_values, fixed_count});
}

template <class T>
Index first_refused_entry(const Exec& exec, const T* table, Index rows, int variables,
                          const ColumnRule* rules) {
  const Index none = rows * variables;
  const auto firsts = patterns::generate(rows, FirstRefusedInRow<T>{table, variables, rules, none});
  return std::min(none,
                  patterns::reduce("plait::circuits::check_data", exec, firsts, patterns::Min{}));
}

template <class T>
void read_slot(const Exec& exec, const Workspace<T>& workspace, const Slot& slot,
               const ResultColumns<T>& results) {
  patterns::for_each("plait::circuits::read_results", exec, Index{workspace.batch} * slot.units,
                     ReadSlot<T>{workspace, slot, results});
}

template <class T>
void seed_output(const Exec& exec, const Workspace<T>& workspace, const Edge& output,
                 const T* weights, int stride) {
  patterns::for_each("plait::circuits::seed_gradient", exec,
                     Index{workspace.batch} * output.slot.units,
                     SeedOutput<T>{workspace, output, weights, stride});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_BATCH_KERNELS(T)                                                                     \
  template void load_batch(const Exec&, const Workspace<T>&, const BatchRows<T>&, int, const T*,   \
                           int);                                                                   \
  template Index first_refused_entry(const Exec&, const T*, Index, int, const ColumnRule*);        \
  template void read_slot(const Exec&, const Workspace<T>&, const Slot&, const ResultColumns<T>&); \
  template void seed_output(const Exec&, const Workspace<T>&, const Edge&, const T*, int);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_BATCH_KERNELS(float)
PLAIT_BATCH_KERNELS(double)

}  // namespace plait::circuits::detail
