#pragma once

#include "kernels/light_steps.hpp"

namespace plait::circuits::detail {

/// Every pass of an operation that `is_separate_sum`. Each unit is scaled by its own largest term,
/// so none underflows beside another. That rules out a matrix product, but zero weights cost
/// little. `ByRow` is for weights that differ by data row.
template <class T, class Block, bool ByRow = false>
struct SeparateSums : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::tables, Base::workspace, Base::columns;
  using Base::row, Base::edge, Base::exponents, Base::limited;
  using typename Base::At;
  using typename Base::L;

  const Op& op;

  KOKKOS_FUNCTION SeparateSums(const Base& tile, const Op& own) : Base(tile), op(own) {}

  struct Term {
    int edge;
    /// Among the rows of that input.
    int row;
    /// −1 for a weight of 1.
    Index place;
  };

  KOKKOS_FUNCTION int terms() const { return op.kind == OpKind::gather ? 1 : op.depth; }

  /// Term k of row m of the result.
  KOKKOS_FORCEINLINE_FUNCTION Term term(int m, int k) const {
    if (op.kind == OpKind::mixing) return {k, m, Index{k} * op.out.units + m};
    if (op.kind == OpKind::gather) {
      const int* const source = tables.sources + op.first_source + 2 * m;
      return {source[0], source[1], -1};
    }
    const int each = op.out.units / op.groups;
    const int unit = m % op.out.units;
    const int output = m / op.out.units * each + unit % each;
    return {0, k * op.groups + unit / each, Index{k} * (op.out.rows / op.groups) + output};
  }

  KOKKOS_FORCEINLINE_FUNCTION T weight_of(const Term& term) const {
    T weight = 1;
    if (term.place < 0) return weight;
    this->with_entries(op.weights, [&](const auto* weights) PLAIT_INLINE {
      weight = static_cast<T>(widened(weights[term.place]));
    });
    return weight;
  }
  KOKKOS_FORCEINLINE_FUNCTION const T* mantissas_of(const Term& term) const {
    return row(edge(op, term.edge).slot.first + term.row);
  }
  KOKKOS_FORCEINLINE_FUNCTION const T* exponents_of(const Term& term) const {
    const Slot& in = edge(op, term.edge).slot;
    return exponents(in, term.row < in.units ? term.row : term.row - in.units);
  }
  /// What a term's input is multiplied by to bring it to the exponent of row m of the result.
  KOKKOS_FORCEINLINE_FUNCTION L alignment(int m, const Term& term, At at) const {
    return simd::power_of_two(at.load(exponents_of(term)) -
                              at.load(exponents(op.out, m % op.out.units)));
  }

  using Weight = std::conditional_t<ByRow, L, T>;

  /// Calls `visit(term, weight)` for the terms of row m, but for those of weight 0 in all data
  /// rows.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_terms(int m, [[maybe_unused]] At at,
                                             const Visit& visit) const {
    for (int k = 0; k < terms(); ++k) {
      const Term own = term(m, k);
      if constexpr (ByRow) {
        visit(own, at.load(workspace.by_row(op.weights, own.place, this->first_row)));
      } else if (const T weight = weight_of(own); weight != 0) {
        visit(own, weight);
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static L where_weighted([[maybe_unused]] Weight weight, L value,
                                                      [[maybe_unused]] L otherwise) {
    if constexpr (ByRow) {
      return weight != T{0} ? value : otherwise;
    } else {
      return value;
    }
  }

  /// The largest among a unit's inputs, whatever their weights.
  KOKKOS_FUNCTION L exponent_of_inputs(int unit, At at) const {
    L top = simd::broadcast<L>(exponent_of_zero<T>);
    for (int k = 0; k < terms(); ++k) top = simd::max(top, at.load(exponents_of(term(unit, k))));
    return top;
  }

  KOKKOS_FUNCTION void forward() const {
    const Slot out = op.out;
    this->for_rows(out.units, [&](int unit, At at) {
      const L lowest = simd::broadcast<L>(exponent_of_zero<T>);
      L top = lowest;
      for (int m = unit; m < out.rows; m += out.units) {
        for_terms(m, at, [&](const Term& own, Weight weight) PLAIT_INLINE {
          const L x = at.load(mantissas_of(own));
          const L exponent =
              at.load(exponents_of(own)) + (simd::exponent_of(x) + simd::exponent_of(weight));
          top = simd::max(top, where_weighted(weight, x != T{0} ? exponent : lowest, lowest));
        });
      }
      const auto total = [&](int m) PLAIT_INLINE {
        L sum{};
        for_terms(m, at, [&](const Term& own, Weight weight) PLAIT_INLINE {
          const Weight shift = simd::exponent_of(weight);
          const L scale = simd::power_of_two(at.load(exponents_of(own)) + shift - top);
          const L value = where_weighted(
              weight, at.load(mantissas_of(own)) * scale * (weight * simd::power_of_two(-shift)),
              L{});
          sum = tables.maximize ? simd::max(sum, value) : sum + value;
        });
        return sum;
      };
      const ComplexLane<L> y{total(unit), out.rows > out.units ? total(unit + out.units) : L{}};
      const L magnitude = simd::max(simd::abs(y.real), simd::abs(y.imaginary));
      const L shift = simd::exponent_of(magnitude);
      const L factor = simd::power_of_two(-shift);
      this->store(out.first, out, unit, at, {y.real * factor, y.imaginary * factor});
      if (tables.of_values) top = magnitude > T{0} ? top : exponent_of_inputs(unit, at);
      at.store(exponents(out, unit),
               LightSteps<T, Block>(*this).finished_exponent(magnitude, top, shift));
    });
  }

  KOKKOS_FUNCTION void to_inputs() const {
    this->for_lanes([&](At at) {
      for (int h = 0; h < op.edge_count; ++h) {
        for (int m = 0; m < edge(op, h).slot.rows; ++m) at.store(row(edge(op, h).adjoint + m), L{});
      }
      for (int m = 0; m < op.out.rows; ++m) {
        const L adjoint = at.load(row(op.adjoint + m));
        for_terms(m, at, [&](const Term& own, Weight weight) PLAIT_INLINE {
          T* const target = row(edge(op, own.edge).adjoint + own.row);
          at.store(target,
                   at.load(target) + limited(adjoint * limited(weight * alignment(m, own, at))));
        });
      }
    });
  }

  /// Of the weight at this place, for each data row.
  KOKKOS_FORCEINLINE_FUNCTION L slope_of(int place, int group, At at) const {
    const int outputs = op.out.rows / op.groups;
    const int m = Base::dense_row(op, group, place % outputs);
    const Term own = term(m, place / outputs);
    const L input = limited(at.load(mantissas_of(own)) * alignment(m, own, at));
    return limited(at.load(row(op.adjoint + m)) * input);
  }

  /// Each weight has one thread, which takes the groups in order.
  KOKKOS_FUNCTION void add_gradient() const {
    const int size = op.out.rows / op.groups * op.depth;
    if constexpr (ByRow) {
      this->for_rows(size, [this](int place, At at) PLAIT_INLINE {
        T* const gradient = workspace.by_row(op.gradient, place, this->first_row);
        L sum = at.load(gradient);
        for (int group = 0; group < op.groups; ++group) sum += slope_of(place, group, at);
        at.store(gradient, sum);
      });
    } else {
      T* const gradient = workspace.at(op.gradient) + Index{this->copy} * size;
      block.for_each(size, [this, gradient](int place) {
        L sum{};
        for (int group = 0; group < op.groups; ++group) {
          simd::for_each_slice<L>(columns,
                                  [&](At at) PLAIT_INLINE { sum += slope_of(place, group, at); });
        }
        gradient[place] += simd::sum_of(sum);
      });
    }
  }
};

template <class T, class Block, class Use>
KOKKOS_FORCEINLINE_FUNCTION void with_separate_sum(const Tile<T, Block>& tile, const Op& op,
                                                   const Use& use) {
  if (tile.workspace.copies > 0 && op.kind != OpKind::gather)
    return use(SeparateSums<T, Block, true>(tile, op));
  use(SeparateSums<T, Block>(tile, op));
}

}  // namespace plait::circuits::detail
