#pragma once

#include "kernels/tile.hpp"

namespace plait::circuits::detail {

/// Where a table's variable is missing, its states weighed by the evidence stand for its integral.
template <class T, class Block>
struct WeighedStates : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::workspace, Base::columns, Base::first_row;
  using typename Base::At;
  using typename Base::L;

  const Op& op;

  KOKKOS_FUNCTION WeighedStates(const Base& tile, const Op& own) : Base(tile), op(own) {}

  /// `picked` is [data rows, units].
  KOKKOS_FUNCTION void amend(T* picked) const {
    const PartialEvidence<T>& evidence = workspace.evidence;
    if (op.column >= evidence.variables) return;
    const T* const data = this->row(op.column);
    const Index rows = op.out.rows;
    const Rows<T> entries{workspace.at(op.weights), rows};
    const Index stride = Index{evidence.variables} * evidence.states;
    const Index first = first_row * stride + Index{op.column} * evidence.states;
    const auto put = [=](int b, At at, L sum) {
      if (is_missing(data[b])) at.store(picked + b * rows, sum);
    };
    if (evidence.weights != nullptr && op.out.form == Form::shared) {
      return block.multiply({columns, op.out.rows, op.depth},
                            Rows<T>{evidence.weights + first, stride}, entries, put);
    }
    this->for_picks(data, op.out.rows, [&](int b, int /*state*/, At at) {
      if (evidence.weights != nullptr)
        return put(b, at, sum_of(entries, at, 0, op.depth, evidence.weights + first + b * stride));
      const auto ends = evidence.bounds(first_row + b, op.column);
      if (!ends.are_open())
        put(b, at,
            sum_of(entries, at, state_from(ends.lower), state_from(std::floor(ends.upper) + 1)));
    });
  }

  KOKKOS_FUNCTION int state_from(double value) const {
    return static_cast<int>(simd::max(0.0, simd::min<double>(std::ceil(value), op.depth)));
  }

  /// Over the states from `first` to before `end`, in the table's own form.
  KOKKOS_FUNCTION L sum_of(Rows<T> entries, At at, int first, int end,
                           const T* weights = nullptr) const {
    L sum{};
    if (op.out.form == Form::shared) {
      for (int s = first; s < end; ++s) sum += entries(s, at);
      return sum;
    }
    const auto term = [&](int s) {
      return entries(s, at) + (weights == nullptr ? T{0} : simd::log(weights[s]));
    };
    L top = simd::broadcast<L>(-simd::largest<T>);
    for (int s = first; s < end; ++s) top = simd::max(top, term(s));
    for (int s = first; s < end; ++s) sum += simd::exp(term(s) - top);
    return simd::log(sum) + top;
  }
};

}  // namespace plait::circuits::detail
