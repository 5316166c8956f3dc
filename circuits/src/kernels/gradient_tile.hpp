#pragma once

#include "kernels/separate_sums.hpp"

namespace plait::circuits::detail {

/// Adds one tile's share to the gradient of an operation's parameters, once the backward pass has
/// left the result's gradient and, for tables and products, its transpose in the work rows.
template <class T, class Block>
struct GradientTile : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::workspace, Base::stride, Base::columns, Base::row, Base::edge;
  using typename Base::At;
  using typename Base::L;

  KOKKOS_FUNCTION explicit GradientTile(const Base& tile) : Base(tile) {}

  /// `first` and `end` are those of a `WeightPiece`.
  KOKKOS_FUNCTION void add(const Op& op, int first, int end, const Upcoming& upcoming) const {
    if (op.is_separate_sum())
      return with_separate_sum<T, Block>(*this, op, [](const auto& sum) { sum.add_gradient(); });
    if (workspace.copies > 0) return table_by_row(op);
    if (op.kind == OpKind::table) table(op, row(op.backward_work));
    if (op.kind == OpKind::dense) dense(op, first, end, upcoming);
    if (op.kind == OpKind::tucker) tucker(op, first, end, upcoming);
    if (op.kind == OpKind::mixing) mixing(op);
    if (op.kind == OpKind::polynomial) polynomial(op);
  }

  KOKKOS_FUNCTION T* gradient_at(Location location, Index size) const {
    return location.offset < 0 ? nullptr : workspace.at(location) + this->copy * size;
  }

  KOKKOS_FUNCTION void table(const Op& op, const T* transposed) const {
    const Index rows = op.out.rows;
    T* const entries = gradient_at(op.gradient, rows * op.depth);
    T* const integral = gradient_at(op.integral_gradient, rows);
    const T* const data = row(op.column);
    const auto add_row = [=](int b, int state, At at) PLAIT_INLINE {
      if ((state < 0 ? integral : entries) == nullptr) return;
      T* const target = state < 0 ? integral : entries + rows * state;
      at.store(target, at.load(target) + at.load(transposed + b * rows));
    };
    if constexpr (simd::is_vector<L>) {
      this->for_picks(data, op.out.rows, add_row);
    } else {
      // Each entry has one thread, which takes the data rows in order.
      constexpr int threads = work_sizes<>.block_threads;
      const int ways = simd::max(1, threads / op.out.rows);
      block.template for_each_slice<T>(ways, op.out.rows, [&](int way, At at) {
        for (int b = 0; b < columns; ++b) {
          const int state = state_of(data[b]);
          if ((state + 1) % ways == way) add_row(b, state, at);
        }
      });
    }
  }

  KOKKOS_FUNCTION void table_by_row(const Op& op) const {
    const int rows = op.out.rows;
    block.for_each(columns, [&](int b) {
      const int state = state_of(row(op.column)[b]);
      const Location location = state < 0 ? op.integral_gradient : op.gradient;
      if (location.offset < 0) return;
      T* const sums =
          workspace.by_row(location, Index{rows} * simd::max(state, 0), this->first_row);
      for (Index m = 0; m < rows; ++m) sums[m * workspace.copies + b] += row(op.adjoint + m)[b];
    });
  }

  KOKKOS_FUNCTION void polynomial(const Op& op) const {
    T* const gradient = gradient_at(op.gradient, Index{op.out.rows} * op.depth);
    block.for_each(op.out.rows, [&](int m) {
      simd::for_each_slice<L>(columns, [&](At at) {
        L term = at.load(row(op.adjoint + m));
        for (Index n = 0; n < op.depth; ++n, term *= at.load(row(op.column))) {
          gradient[n * op.out.rows + m] += simd::sum_of(term);
        }
      });
    });
  }

  KOKKOS_FUNCTION void dense(const Op& op, int first, int end, const Upcoming& upcoming) const {
    const int outputs = op.out.rows / op.groups;
    T* const gradient = gradient_at(op.gradient, Index{outputs} * op.depth);
    for (int group = 0; group < op.groups; ++group) {
      const Index input = edge(op, 0).slot.first + Index{first} * op.groups + group;
      block.multiply({end - first, outputs, columns}, Rows<T>{row(input), op.groups * stride},
                     Rows<T>{row(op.backward_work + Index{group} * outputs), outputs},
                     AddRows<T>{gradient + Index{first} * outputs, outputs},
                     group == 0 ? upcoming : Upcoming{});
    }
  }

  KOKKOS_FUNCTION void tucker(const Op& op, int first, int end,
                              [[maybe_unused]] const Upcoming& upcoming) const {
    const Slot& fast = edge(op, 1).slot;
    const int outputs = op.out.rows;
    const Index slice = Index{fast.units} * outputs;
    T* const gradient = gradient_at(op.gradient, Index{outputs} * op.depth);
    const Rows<T> transposed{row(op.backward_work), outputs};
    const Rows<T> values{row(fast.first), stride};
    const Rows<T> slow{row(edge(op, 0).slot.first), stride};
    const int low = first / fast.units;
    const int last = end / fast.units - 1;
    if constexpr (team_form) {
      // The slices lie side by side, which fills a team's tile.
      const Divisor slices(outputs);
      block.multiply(
          WideShape{{fast.units, (last + 1 - low) * outputs, columns}}, values,
          [=](int b, At at) PLAIT_INLINE {
            const int i = slices.quotient(at.first);
            return transposed.row(b)[at.first - i * outputs] * slow.row(low + i)[b];
          },
          [=](int j, At at, L sum) PLAIT_INLINE {
            const int i = slices.quotient(at.first);
            gradient[(low + i) * slice + (j - i) * outputs + at.first] += sum;
          });
    } else {
      for (int i = low; i <= last; ++i) {
        const T* const factors = slow.row(i);
        block.multiply(
            {fast.units, outputs, columns}, values,
            [=](int b, At at) PLAIT_INLINE { return transposed(b, at) * factors[b]; },
            AddRows<T>{gradient + i * slice, outputs},
            i < last ? Upcoming{gradient + (i + 1) * slice, slice * Index{sizeof(T)}} : upcoming);
      }
    }
  }

  /// The work rows hold the inputs' alignments.
  KOKKOS_FUNCTION void mixing(const Op& op) const {
    const int units = op.out.units;
    T* const gradient = gradient_at(op.gradient, Index{units} * op.edge_count);
    block.for_each(op.edge_count * units, [&](int i) {
      const int h = i / units;
      const T* const adjoint = row(op.adjoint + (i - h * units));
      const T* const values = row(edge(op, h).slot.first + (i - h * units));
      const T* const factors = row(op.backward_work + h);
      L sum{};
      simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
        sum += Base::limited(at.load(adjoint) * at.load(factors)) * at.load(values);
      });
      gradient[i] += simd::sum_of(sum);
    });
  }
};

}  // namespace plait::circuits::detail
