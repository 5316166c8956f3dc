#pragma once

#include "kernels/tile.hpp"

namespace plait::circuits::detail {

/// The forward steps that the backward pass may take again, and the rescaling of results.
template <class T, class Block>
struct LightSteps : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::workspace, Base::stride, Base::columns;
  using Base::for_lanes, Base::row, Base::edge, Base::exponents;
  using typename Base::At;
  using typename Base::L;

  /// Lifts a product of two small mantissas clear of underflow.
  static constexpr T lift = T(0x1p60);
  static constexpr T lift_exponent = 2 * 60;
  /// For `factors` below: relative to the exponents that the result already has.
  static constexpr int own_exponents = -1;

  KOKKOS_FUNCTION explicit LightSteps(const Base& tile) : Base(tile) {}

  /// Of a result that was rescaled by `shift` from the exponent `before`.
  KOKKOS_FORCEINLINE_FUNCTION L finished_exponent(L magnitude, L before, L shift) const {
    const L lowest = simd::broadcast<L>(exponent_of_zero<T>);
    const L of_zero = this->tables.of_values ? before : lowest;
    return simd::max(magnitude > T{0} ? before + shift : of_zero, lowest);
  }

  KOKKOS_FORCEINLINE_FUNCTION L exponent_before(const Op& op, int factors, At at) const {
    L exponent = factors < 0 ? at.load(exponents(op.out)) : L{};
    for (int h = 0; h < factors; ++h) exponent += at.load(exponents(edge(op, h).slot));
    return exponent;
  }

  /// Gives the result its exponents, and if it `normalizes`, brings the largest mantissa of each
  /// data row into [1, 2). Until then, the mantissas are relative to the exponents of the first
  /// `factors` inputs plus `offset`.
  KOKKOS_FUNCTION void finish(const Op& op, int factors, T offset = 0) const {
    if (op.normalizes)
      return normalize<true>(op, factors, offset, Rows<T>{row(op.out.first), stride});
    for_lanes([&](At at) PLAIT_INLINE {
      at.store(exponents(op.out), exponent_before(op, factors, at) + offset);
    });
  }

  /// `make(m, at)` returns a mantissa, which the result holds already if it is `Written`.
  template <bool Written, class Make>
  KOKKOS_FORCEINLINE_FUNCTION void normalize(const Op& op, int factors, T offset,
                                             const Make& make) const {
    if constexpr (team_form) {
      normalize_together(op, factors, offset, make);
    } else {
      const StoreRows<T> target{row(op.out.first), stride};
      normalize_in_place(op, factors, offset, [=](int m, At at) PLAIT_INLINE {
        const L mantissa = make(m, at);
        if constexpr (!Written) target(m, at, mantissa);
        return mantissa;
      });
    }
  }

  /// Makes each mantissa twice, which costs a team less than to write it twice.
  template <class Make>
  KOKKOS_FUNCTION void normalize_together(const Op& op, int factors, T offset,
                                          const Make make) const {
    T* const tops = block.template scratch<T>();
    this->for_shares(op.out.rows, [&](int way, int first, int end, At at) PLAIT_INLINE {
      L top{};
      plait::map_in_batches(
          first, end, [&](int m) PLAIT_INLINE { return simd::abs(make(m, at)); },
          [&](int /*m*/, L size) PLAIT_INLINE { top = simd::max(top, size); });
      at.store(tops + way * columns, top);
    });
    const int ways = this->ways();
    for_lanes([&](At at) PLAIT_INLINE {
      L top{};
      for (int way = 0; way < ways; ++way) top = simd::max(top, at.load(tops + way * columns));
      const L shift = simd::exponent_of(top);
      at.store(tops, simd::power_of_two(-shift));
      at.store(exponents(op.out),
               finished_exponent(top, exponent_before(op, factors, at), shift + offset));
    });
    this->map_rows(
        op.out.rows, [&](At at) PLAIT_INLINE { return at.load(tops); },
        [&](int m, At at, L factor) PLAIT_INLINE { return make(m, at) * factor; },
        StoreRows<T>{row(op.out.first), stride});
  }

  /// `make` writes the mantissa too.
  template <class Make>
  KOKKOS_FUNCTION void normalize_in_place(const Op& op, int factors, T offset,
                                          const Make make) const {
    T* const first = row(op.out.first);
    const int rows = op.out.rows;
    const Index step = stride;
    for_lanes([&](At at) PLAIT_INLINE {
      const auto size = [&](int m) PLAIT_INLINE { return simd::abs(make(m, at)); };
      L top{};
      // Four rows a step, so that the running maximum is not what the loop waits for.
      int next = 0;
      for (; next + 4 <= rows; next += 4) {
        top = simd::max(top, simd::max(simd::max(size(next), size(next + 1)),
                                       simd::max(size(next + 2), size(next + 3))));
      }
      for (; next < rows; ++next) top = simd::max(top, size(next));
      const L shift = simd::exponent_of(top);
      const L factor = simd::power_of_two(-shift);
      const auto scale = [&](int m) PLAIT_INLINE {
        at.store(first + m * step, at.load(first + m * step) * factor);
      };
      for (next = 0; next + 4 <= rows; next += 4) {
        scale(next);
        scale(next + 1);
        scale(next + 2);
        scale(next + 3);
      }
      for (; next < rows; ++next) scale(next);
      at.store(exponents(op.out),
               finished_exponent(top, exponent_before(op, factors, at), shift + offset));
    });
  }

  KOKKOS_FUNCTION void table(const Op& op) const {
    table(op, [](const Base& /*strip*/, T* /*picked*/) {});
  }

  /// `amend(strip, picked)` may change the [data rows, units] values that were looked up.
  template <class Amend>
  KOKKOS_FUNCTION void table(const Op& op, const Amend& amend) const {
    if (workspace.copies > 0) return table_by_row(op);
    if (team_form && workspace.evidence.variables == 0) return table_in_place(op);
    const T* const integral = workspace.at(op.integral);
    T* const picked = row(op.work);
    const Index rows = op.out.rows;
    this->for_strips([&](const Base& strip) {
      const T* const data = strip.row(op.column);
      this->with_entries(op.weights, [&](const auto* entries) {
        strip.for_picks(data, op.out.rows, [=](int b, int state, At at) PLAIT_INLINE {
          at.store(picked + b * rows,
                   state < 0 ? at.load(integral) : simd::load_widened(at, entries + rows * state));
        });
      });
      amend(strip, picked);
      block.transpose(strip.columns, op.out.rows, Rows<T>{picked, rows},
                      StoreRows<T>{strip.row(op.out.first), stride});
      if (op.out.form == Form::shared) LightSteps(strip).finish(op, 0);
    });
  }

  /// A thread reads a run of its data row's entries, and needs no transposition.
  KOKKOS_FUNCTION void table_in_place([[maybe_unused]] const Op& op) const {
    if constexpr (team_form) {
      const T* const integral = workspace.at(op.integral);
      const T* const data = row(op.column);
      const Index rows = op.out.rows;
      this->with_entries(op.weights, [&](const auto* entries) {
        this->map_rows(
            op.out.rows, [&](At at) PLAIT_INLINE { return state_of(at.load(data)); },
            [&](int m, At /*at*/, int state) PLAIT_INLINE {
              return state < 0 ? integral[m] : widened(entries[rows * state + m]);
            },
            StoreRows<T>{row(op.out.first), stride});
      });
      if (op.out.form == Form::shared) finish(op, 0);
    }
  }

  KOKKOS_FUNCTION void table_by_row(const Op& op) const {
    const int rows = op.out.rows;
    block.for_each(columns, [&](int b) {
      const int state = state_of(row(op.column)[b]);
      const T* const entries = workspace.by_row(state < 0 ? op.integral : op.weights,
                                                Index{rows} * simd::max(state, 0), this->first_row);
      for (Index m = 0; m < rows; ++m) row(op.out.first + m)[b] = entries[m * workspace.copies + b];
    });
    if (op.out.form == Form::shared) finish(op, 0);
  }

  /// Gives a strip its result from lifted mantissas. `lanes_of(b, first)` returns what loads those
  /// of data row b, from unit `first` on.
  template <class LanesOf>
  KOKKOS_FORCEINLINE_FUNCTION void store_by_row(const Op& op, const LanesOf& lanes_of) const {
    constexpr int most_units = 64;
    alignas(64) T picked[Base::strip_columns][most_units];
    for (int first = 0; first < op.out.rows; first += most_units) {
      const int units = simd::min(most_units, op.out.rows - first);
      for (int b = 0; b < columns; ++b) {
        const auto lanes = lanes_of(b, first);
        simd::for_each_slice<L>(
            units, [&](At at) PLAIT_INLINE { simd::store(picked[b] + at.first, lanes(at)); });
      }
      block.transpose(columns, units, Rows<T>{picked[0], most_units},
                      StoreRows<T>{row(op.out.first + first), stride});
    }
    normalize<true>(op, 0, -lift_exponent, Rows<T>{row(op.out.first), stride});
  }

  /// The same numbers as `hadamard` of two `table`s, whose exponents are 0.
  KOKKOS_FUNCTION void product_of_tables(const Op& op) const {
    this->for_strips([&](const Base& strip) {
      const TablePicks<T> x = strip.picks_of(this->tables.ops[edge(op, 0).op]);
      const TablePicks<T> y = strip.picks_of(this->tables.ops[edge(op, 1).op]);
      LightSteps(strip).store_by_row(op, [&](int b, int first) PLAIT_INLINE {
        return [of_x = x.entries(b) + first, of_y = y.entries(b) + first](At at)
                   PLAIT_INLINE { return (at.load(of_x) * (lift * lift)) * at.load(of_y); };
      });
    });
  }

  /// Of real values with shared exponents. The result may lie where a factor does.
  KOKKOS_FUNCTION void hadamard(const Op& op) const {
    const Rows<T> x{row(edge(op, 0).slot.first), stride};
    const Rows<T> y{row(edge(op, 1).slot.first), stride};
    normalize<false>(op, 2, -lift_exponent, [=](int m, At at) PLAIT_INLINE {
      return (x(m, at) * (lift * lift)) * y(m, at);
    });
  }
};

}  // namespace plait::circuits::detail
