#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_math.hpp>
#include <plait/patterns/patterns.hpp>

#include "kernels/tile.hpp"

namespace plait::circuits::detail {
namespace {

/// A thread of the host takes a run of entries, and one of a team very few.
constexpr int variables_per_block = team_form ? 4 : 64;
constexpr int entries_per_check = team_form ? 1 : 256;

template <class T>
struct LoadBatch {
  Workspace<T> workspace;
  BatchRows<T> rows;
  int variables;
  const T* fixed_values;
  int fixed_count;
  RowMarks refused;

  static constexpr int staged_rows = 64;

  /// Whether wide rows go as they are, a lane at a time.
  KOKKOS_FUNCTION bool transposes() const {
    return !team_form && rows.table != nullptr && rows.variables == nullptr &&
           refused.rules == nullptr && rows.width >= 16;
  }

  KOKKOS_FUNCTION Index start_of(int tile, int b) const {
    const Index position = rows.first + Index{tile * workspace.width + b} * rows.step;
    return (rows.list != nullptr ? rows.list[position] : position) * rows.width;
  }

  template <class Block>
  KOKKOS_FUNCTION void transpose(const Block& block, int tile, int first, int count) const {
    T* const staged = block.template scratch<T>();
    for (int top = 0; top < workspace.columns(tile); top += staged_rows) {
      const int some = simd::min(+staged_rows, workspace.columns(tile) - top);
      block.template for_each_slice<T>(some, count, [&](int b, auto at) PLAIT_INLINE {
        at.store(staged + b * variables_per_block,
                 at.load(rows.table + start_of(tile, top + b) + first));
      });
      block.transpose(some, count, Rows<T>{staged, variables_per_block},
                      StoreRows<T>{workspace.row(tile, first) + top, workspace.stride});
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int tile = static_cast<int>(block.index() % workspace.tiles());
    const int first = static_cast<int>(block.index() / workspace.tiles()) * variables_per_block;
    const int last = simd::min(first + variables_per_block, rows.width + fixed_count);
    T* const target = workspace.row(tile, 0);
    const int taken = transposes() ? simd::max(0, simd::min(last, rows.width) - first) : 0;
    if (taken > 0) transpose(block, tile, first, taken);
    block.for_each(workspace.columns(tile), [&](int b) {
      const Index start = start_of(tile, b);
      for (Index c = first + taken; c < simd::min(last, rows.width); ++c) {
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
  ColumnRule strictest;
  Index none;

  /// Of a whole run, by lanes.
  KOKKOS_FUNCTION bool suits_every_column(const T* run) const {
    using L = simd::Lane<double>;
    constexpr double rounder = 0x1p52;
    L faults{};
    simd::for_each_slice<L>(entries_per_check, [&](simd::Slice<L> at) PLAIT_INLINE {
      const L x = simd::convert<L>(at.load(run));
      const L fraction =
          strictest.whole ? simd::abs(((simd::abs(x) + rounder) - rounder) - simd::abs(x)) : L{};
      faults += x >= strictest.lowest && x <= strictest.highest ? fraction : L{} + 1.0;
    });
    return simd::sum_of(faults) == 0;
  }

  KOKKOS_FUNCTION Index operator()(Index run) const {
    const Index first = run * entries_per_check;
    if constexpr (!team_form) {
      if (first + entries_per_check <= none && suits_every_column(table + first)) return none;
    }
    Index column = first % variables;
    for (Index i = first; i < simd::min(first + entries_per_check, none); ++i) {
      if (rules[column].refuses(table[i])) return i;
      if (++column == variables) column = 0;
    }
    return none;
  }
};

/// One unit of a lane of data rows. In double, since the exponent's share of a logarithm is large.
template <class L>
struct SlotEntries {
  L real;
  L imaginary;
  L magnitude;
  L exponent;
  int tile;
  int unit;
  /// The first lane's, within the batch.
  Index row;
};

inline constexpr int units_of_block = 64;

/// Gives a step all entries of a slot.
template <class T, class Step>
struct OnSlot {
  Slot slot;
  Step step;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Workspace<T>& space = step.workspace;
    const int tile = static_cast<int>(block.index() % space.tiles());
    const int first = static_cast<int>(block.index() / space.tiles()) * units_of_block;
    const int units = simd::min(slot.units - first, +units_of_block);
    block.template for_each_slice<double>(
        units, space.columns(tile), [&](int m, simd::Slice<L> at) PLAIT_INLINE {
          const int unit = first + m;
          const auto read = [&](int offset) {
            return simd::convert<L>(at.load(space.row(tile, slot.first + offset)));
          };
          const L real = read(unit);
          const L imaginary = slot.rows > slot.units ? read(slot.units + unit) : L{};
          const L magnitude =
              slot.rows == slot.units ? simd::abs(real) : simd::generate<L>([&](int i) {
                return std::hypot(simd::entry(real, i), simd::entry(imaginary, i));
              });
          step(at, SlotEntries<L>{real, imaginary, magnitude,
                                  read(slot.rows + (slot.form == Form::separate ? unit : 0)), tile,
                                  unit, Index{tile} * space.width + at.first});
        });
  }
};

template <class T, class Step>
void for_each_entry(const char* label, const Exec& exec, const Slot& slot, const Step& step) {
  for_each_block(label, exec,
                 {.blocks = Index{step.workspace.tiles()} * ceil_div(slot.units, units_of_block),
                  .multiplies = false},
                 OnSlot<T, Step>{slot, step});
}

template <class L>
KOKKOS_FUNCTION L whole_powers_of_two(L exponents) {
  return simd::generate<L>([&](int i) { return std::exp2(simd::entry(exponents, i)); });
}

template <class T>
struct ReadSlot {
  Workspace<T> workspace;
  ResultColumns<T> results;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(simd::Slice<L> at, const SlotEntries<L>& y) const {
    L value = y.real;
    if (results.form == ResultForm::value) {
      value = y.magnitude > 0 ? value * whole_powers_of_two(y.exponent) : value;
    } else {
      value = simd::log(y.magnitude) + y.exponent * 0.6931471805599453;
    }
    // A square's imaginary part is only rounding.
    if (results.form == ResultForm::logarithm)
      value = simd::abs(y.imaginary) <= 1e-2 * y.real
                  ? value
                  : simd::broadcast<L>(simd::not_a_number<double>);
    const RowMarks& refused = results.refused;
    for (int i = 0; i < at.count; ++i) {
      const Index target = (y.row + i) * results.stride + y.unit;
      const bool known = refused.marks == nullptr || refused.marks[y.row + i] != refused.batch;
      results.values[target] =
          known ? static_cast<T>(simd::entry(value, i)) : simd::not_a_number<T>;
      if (results.phases == nullptr) continue;
      results.phases[target] =
          known ? static_cast<T>(std::atan2(simd::entry(y.imaginary, i), simd::entry(y.real, i)))
                : simd::not_a_number<T>;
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

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(simd::Slice<L> at, const SlotEntries<L>& y) const {
    const L weight = simd::generate<L>(
        [&](int i) { return i < at.count ? double{weights[(y.row + i) * stride + y.unit]} : 0.0; });
    const auto put = [&](int offset, L gradient) {
      at.store(workspace.row(y.tile, output.adjoint + offset),
               simd::convert<simd::Like<T, L>>(gradient));
    };
    if (of_values) return put(y.unit, weight * whole_powers_of_two(y.exponent));
    const auto of_part = [&](L part) {
      return y.magnitude > 0 ? weight * (part / y.magnitude) / y.magnitude : L{};
    };
    put(y.unit, of_part(y.real));
    if (output.slot.rows > output.slot.units) put(output.slot.units + y.unit, of_part(y.imaginary));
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
           Index{workspace.tiles()} * ceil_div(table.width + fixed_count, variables_per_block),
       .scratch_bytes =
           team_form ? 0 : Index{sizeof(T)} * LoadBatch<T>::staged_rows * variables_per_block},
      LoadBatch<T>{workspace, table, variables, fixed_values.data(), fixed_count, marks});
}

template <class T>
Index first_refused_entry(const Exec& exec, const T* table, Index rows, int variables,
                          const ColumnRule* rules, ColumnRule strictest,
                          const patterns::Workspace& partials) {
  const Index none = rows * variables;
  const auto firsts =
      patterns::generate(ceil_div(none, entries_per_check),
                         FirstRefusedInRun<T>{table, variables, rules, strictest, none});
  return std::min(none, patterns::reduce("plait::circuits::check_data", exec, firsts,
                                         patterns::Min{}, partials));
}

template <class T>
void read_slot(const Exec& exec, const Workspace<T>& workspace, const Slot& slot,
               const ResultColumns<T>& results) {
  for_each_entry<T>("plait::circuits::read_results", exec, slot, ReadSlot<T>{workspace, results});
}

template <class T>
void seed_output(const Exec& exec, const Workspace<T>& workspace, const Edge& output,
                 const T* weights, int stride, bool of_values) {
  for_each_entry<T>("plait::circuits::seed_gradient", exec, output.slot,
                    SeedOutput<T>{workspace, output, weights, stride, of_values});
}

PLAIT_INSTANTIATE(load_batch);
PLAIT_INSTANTIATE(first_refused_entry);
PLAIT_INSTANTIATE(read_slot);
PLAIT_INSTANTIATE(seed_output);

}  // namespace plait::circuits::detail
