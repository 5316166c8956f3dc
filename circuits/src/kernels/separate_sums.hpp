#pragma once

#include "kernels/light_steps.hpp"

namespace plait::circuits::detail {

/// Every pass of an operation that `is_separate_sum`. Each unit is scaled by its own largest term,
/// so none underflows beside another. That rules out a matrix product, but zero weights cost
/// little.
template <class T, class Block>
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

  /// Calls `visit(term, weight)` for the terms of row m whose weight is not zero.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_terms(int m, const Visit& visit) const {
    for (int k = 0; k < terms(); ++k) {
      const Term own = term(m, k);
      if (const T weight = weight_of(own); weight != 0) visit(own, weight);
    }
  }

  KOKKOS_FUNCTION void forward() const {
    const Slot out = op.out;
    this->for_rows(out.units, [&](int unit, At at) {
      const L lowest = simd::broadcast<L>(exponent_of_zero<T>);
      L top = lowest;
      for (int m = unit; m < out.rows; m += out.units) {
        for_terms(m, [&](const Term& own, T weight) PLAIT_INLINE {
          const L x = at.load(mantissas_of(own));
          const L exponent =
              at.load(exponents_of(own)) + (simd::exponent_of(x) + simd::exponent_of(weight));
          top = simd::max(top, x != T{0} ? exponent : lowest);
        });
      }
      const auto total = [&](int m) PLAIT_INLINE {
        L sum{};
        for_terms(m, [&](const Term& own, T weight) PLAIT_INLINE {
          const T shift = simd::exponent_of(weight);
          const L scale = simd::power_of_two(at.load(exponents_of(own)) + shift - top);
          const L value =
              at.load(mantissas_of(own)) * scale * (weight * simd::power_of_two(-shift));
          sum = tables.maximize ? simd::max(sum, value) : sum + value;
        });
        return sum;
      };
      const ComplexLane<L> y{total(unit), out.rows > out.units ? total(unit + out.units) : L{}};
      const L magnitude = simd::max(simd::abs(y.real), simd::abs(y.imaginary));
      const L shift = simd::exponent_of(magnitude);
      const L factor = simd::power_of_two(-shift);
      this->store(out.first, out, unit, at, {y.real * factor, y.imaginary * factor});
      at.store(exponents(out, unit),
               LightSteps<T, Block>::finished_exponent(magnitude, top + shift));
    });
  }

  KOKKOS_FUNCTION void to_inputs() const {
    this->for_lanes([&](At at) {
      for (int h = 0; h < op.edge_count; ++h) {
        for (int m = 0; m < edge(op, h).slot.rows; ++m) at.store(row(edge(op, h).adjoint + m), L{});
      }
      for (int m = 0; m < op.out.rows; ++m) {
        const L adjoint = at.load(row(op.adjoint + m));
        for_terms(m, [&](const Term& own, T weight) PLAIT_INLINE {
          T* const target = row(edge(op, own.edge).adjoint + own.row);
          at.store(target,
                   at.load(target) + limited(adjoint * limited(weight * alignment(m, own, at))));
        });
      }
    });
  }

  /// `gradient` is this tile's copy. Each weight has one thread, which takes the groups in order.
  KOKKOS_FUNCTION void add_gradient(T* gradient) const {
    const int outputs = op.out.rows / op.groups;
    block.for_each(outputs * op.depth, [&](int place) {
      L sum{};
      for (int group = 0; group < op.groups; ++group) {
        const int m = Base::dense_row(op, group, place % outputs);
        const Term own = term(m, place / outputs);
        simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
          const L input = limited(at.load(mantissas_of(own)) * alignment(m, own, at));
          sum += limited(at.load(row(op.adjoint + m)) * input);
        });
      }
      gradient[place] += simd::sum_of(sum);
    });
  }
};

}  // namespace plait::circuits::detail
