#include <plait/core/detail/instantiate.hpp>

#include "kernels/gradient_tile.hpp"
#include "kernels/light_steps.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/tucker.hpp"

namespace plait::circuits::detail {
namespace {

/// Carries gradients from a result to the inputs, and leaves what `GradientTile` needs.
template <class T, class Block>
struct BackwardTile : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::tables, Base::workspace, Base::stride, Base::columns;
  using Base::for_lanes, Base::for_rows, Base::limited;
  using Base::row, Base::edge, Base::exponents, Base::load, Base::store, Base::dense_row;
  using typename Base::At;
  using typename Base::L;

  /// Whether it adds the parameters' gradients too, which a team leaves to a later launch.
  bool adds;

  KOKKOS_FUNCTION BackwardTile(const Base& tile, bool adds_gradients)
      : Base(tile), adds(adds_gradients) {}

  KOKKOS_FUNCTION void run(const Op& op, const UpcomingPair& upcoming) const {
    if (op.is_real_hadamard()) return hadamard(op);
    if (!team_form && op.kind == OpKind::table && adds && op.has_gradient() &&
        workspace.copies == 0)
      return table_in_strips(op);
    pull(op);
    if (op.by_blas) return prepare_for_blas(op);
    to_inputs(op, upcoming.first);
    if (!team_form && adds && op.has_gradient())
      GradientTile<T, Block>(*this).add(op, 0, op.depth, upcoming.second);
  }

  KOKKOS_FUNCTION void to_inputs(const Op& op, const Upcoming& upcoming) const {
    if (op.is_separate_sum())
      return with_separate_sum<T, Block>(*this, op, [](const auto& sum) { sum.to_inputs(); });
    switch (op.kind) {
      case OpKind::table:
        return transpose_adjoint(op);
      case OpKind::exponentiate:
        return exponentiate(op);
      case OpKind::share_exponent:
        return share_exponent(op);
      case OpKind::hadamard:
      case OpKind::kronecker:
        factor(op, 0);
        return factor(op, 1);
      case OpKind::dense:
        return dense(op, upcoming);
      case OpKind::tucker:
        return tucker(op);
      case OpKind::mixing:
        return mixing(op);
      case OpKind::gather:
        return gather(op);
      case OpKind::polynomial:
      case OpKind::density:
        return;
    }
  }

  /// The power of two that the forward pass multiplied a unit by to give it the result's exponent.
  KOKKOS_FORCEINLINE_FUNCTION L shift_of(const Op& op, int unit, At at) const {
    if (op.out.form == Form::logarithm || op.is_separate_sum()) return L{};
    if (!adds_exponents(op.kind) && op.edge_count > 0) return L{};
    L exponent{};
    for (int h = 0; h < op.edge_count; ++h) exponent += at.load(exponents(edge(op, h).slot, unit));
    return exponent - at.load(exponents(op.out, unit));
  }

  /// Calls `take(pulled)`, where `pulled(m, at)` is the sum of what the readers left for a row.
  template <class Take>
  KOKKOS_FORCEINLINE_FUNCTION void with_pulled(const Op& op, const Take& take) const {
    const Index* const pulls = tables.pulls + op.first_pull;
    const int count = op.pull_count;
    const Rows<T> first{count > 0 ? row(pulls[0]) : nullptr, stride};
    const Rows<T> second{count > 1 ? row(pulls[1]) : nullptr, stride};
    if (count == 1) return take(first);
    if (count == 2)
      return take([=](int m, At at) PLAIT_INLINE { return first(m, at) + second(m, at); });
    take([&](int m, At at) PLAIT_INLINE {
      L sum{};
      for (int i = 0; i < count; ++i) sum += at.load(row(pulls[i] + m));
      return sum;
    });
  }

  /// Sums what the readers left, and undoes the rescaling where it is the same for all inputs.
  KOKKOS_FUNCTION void pull(const Op& op) const {
    if (!op.normalizes && op.pull_count == 1 && tables.pulls[op.first_pull] == op.adjoint) return;
    const bool separate = op.out.form == Form::separate;
    const int units = op.out.units;
    const auto scale_of = [&](int m, At at) PLAIT_INLINE {
      return simd::power_of_two(shift_of(op, m < units ? m : m - units, at));
    };
    with_pulled(op, [&](const auto& pulled) PLAIT_INLINE {
      this->map_rows(
          op.out.rows, [&](At at) PLAIT_INLINE { return scale_of(0, at); },
          [&](int m, At at, L shared) PLAIT_INLINE {
            return limited(pulled(m, at) * (separate ? scale_of(m, at) : shared));
          },
          StoreRows<T>{row(op.adjoint), stride});
    });
  }

  /// The rescaling meets the other factor first, which may be as small as the rescaling is large.
  KOKKOS_FUNCTION void hadamard(const Op& op) const {
    const Rows<T> x{row(edge(op, 0).slot.first), stride};
    const Rows<T> y{row(edge(op, 1).slot.first), stride};
    const StoreRows<T> of_x{row(edge(op, 0).adjoint), stride};
    const StoreRows<T> of_y{row(edge(op, 1).adjoint), stride};
    const bool separate = op.out.form == Form::separate;
    const auto scale_of = [&](int unit, At at) PLAIT_INLINE {
      const L most = simd::broadcast<L>(sizeof(T) == 4 ? T{123} : T{1019});
      return simd::power_of_two(simd::min(shift_of(op, unit, at), most));
    };
    with_pulled(op, [&](const auto& pulled) PLAIT_INLINE {
      this->map_rows(
          op.out.rows, [&](At at) PLAIT_INLINE { return scale_of(0, at); },
          [&](int m, At at, L shared) PLAIT_INLINE {
            const L sum = pulled(m, at);
            const L scale = separate ? scale_of(m, at) : shared;
            return LanePair<L>{limited(sum * (y(m, at) * scale)),
                               limited(sum * (x(m, at) * scale))};
          },
          [&](int m, At at, const LanePair<L>& gradients) PLAIT_INLINE {
            of_x(m, at, gradients.first);
            of_y(m, at, gradients.second);
          });
    });
  }

  KOKKOS_FUNCTION void transpose_adjoint(const Op& op) const {
    if (!op.has_gradient() || workspace.copies > 0) return;
    block.transpose(op.out.rows, columns, Rows<T>{row(op.adjoint), stride},
                    StoreRows<T>{row(op.backward_work), op.out.rows});
  }

  KOKKOS_FUNCTION void table_in_strips(const Op& op) const {
    T* const transposed = row(op.backward_work);
    this->for_strips([&](const Base& strip) {
      BackwardTile(strip, adds).pull(op);
      block.transpose(op.out.rows, strip.columns, Rows<T>{strip.row(op.adjoint), stride},
                      StoreRows<T>{transposed, op.out.rows});
      GradientTile<T, Block>(strip).table(op, transposed);
    });
  }

  /// The BLAS sums over whole tiles, so its operands get zeros past the last data row.
  KOKKOS_FUNCTION void prepare_for_blas(const Op& op) const {
    if (!op.has_gradient()) return;
    const int spare = workspace.width - columns;
    block.for_each(op.out.rows * spare,
                   [&](int i) { row(op.adjoint + i / spare)[columns + i % spare] = 0; });
    const Rows<T> slow{row(edge(op, 0).slot.first), stride};
    const Slot& fast = edge(op, op.edge_count - 1).slot;
    block.template for_each_slice<T>(op.depth, workspace.width, [&](int k, At at) PLAIT_INLINE {
      const L operand = op.kind == OpKind::dense
                            ? slow(k, at)
                            : slow(k / fast.units, at) * at.load(row(fast.first + k % fast.units));
      const auto inside = simd::iota<L>() + static_cast<T>(at.first) < static_cast<T>(columns);
      at.store(row(op.backward_work + k), inside ? operand : L{});
    });
  }

  KOKKOS_FUNCTION void exponentiate(const Op& op) const {
    const Index flows = edge(op, 0).adjoint;
    for_rows(op.out.units, [&](int unit, At at) PLAIT_INLINE {
      at.store(row(flows + unit),
               at.load(row(op.adjoint + unit)) * at.load(row(op.out.first + unit)));
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION L alignment(const Op& op, const Slot& in, int unit, At at) const {
    return simd::power_of_two(at.load(exponents(in, unit)) - at.load(exponents(op.out)));
  }

  KOKKOS_FUNCTION void share_exponent(const Op& op) const {
    const Edge in = edge(op, 0);
    for_rows(op.out.rows, [&](int m, At at) PLAIT_INLINE {
      const L scale = alignment(op, in.slot, m < in.slot.units ? m : m - in.slot.units, at);
      at.store(row(in.adjoint + m), at.load(row(op.adjoint + m)) * scale);
    });
  }

  /// The gradient of one factor of a product: the result's times the other factor's conjugate.
  KOKKOS_FUNCTION void factor(const Op& op, int h) const {
    const Slot out = op.out;
    const Index adjoint = op.adjoint;
    const Edge own = edge(op, h);
    const Slot other = edge(op, 1 - h).slot;
    const bool outer = op.kind == OpKind::kronecker;
    for_rows(own.slot.units, [&](int i, At at) PLAIT_INLINE {
      ComplexLane<L> sum{};
      for (int j = outer ? 0 : i; j < (outer ? other.units : i + 1); ++j) {
        const int unit = !outer ? i : h == 0 ? i * other.units + j : j * own.slot.units + i;
        const ComplexLane<L> g = load(adjoint, out, unit, at);
        const ComplexLane<L> x = load(other.first, other, j, at);
        sum.real += g.real * x.real + g.imaginary * x.imaginary;
        sum.imaginary += g.imaginary * x.real - g.real * x.imaginary;
      }
      store(own.adjoint, own.slot, i, at, sum);
    });
  }

  KOKKOS_FUNCTION void dense(const Op& op, const Upcoming& upcoming) const {
    const int outputs = op.out.rows / op.groups;
    for (int group = 0; group < op.groups; ++group) {
      // A group's rows are brought together.
      T* const own = row(op.groups == 1 ? op.adjoint : op.backward_work + op.out.rows);
      if (op.groups > 1) {
        for_rows(outputs, [&](int m, At at) {
          at.store(own + m * stride, at.load(row(op.adjoint + dense_row(op, group, m))));
        });
      }
      block.multiply(WideShape{{op.depth, columns, outputs}},
                     Rows<T>{workspace.at(op.weights), outputs}, Rows<T>{own, stride},
                     StoreRows<T>{row(edge(op, 0).adjoint + group), op.groups * stride},
                     group == 0 ? upcoming : Upcoming{});
      if (!op.has_gradient()) continue;
      block.transpose(outputs, columns, Rows<T>{own, stride},
                      StoreRows<T>{row(op.backward_work + Index{group} * outputs), outputs});
    }
  }

  KOKKOS_FUNCTION void tucker(const Op& op) const {
    transpose_adjoint(op);
    if (op.piece_depth > 0) return;
    if constexpr (team_form) {
      tucker_to_inputs_by_outer_products<T, Block>(*this, op, 0, edge(op, 0).slot.units,
                                                   edge(op, 1).adjoint);
    } else {
      tucker_to_inputs_by_slices<T, Block>(*this, op);
    }
  }

  /// It leaves each input's alignment in a work row.
  KOKKOS_FUNCTION void mixing(const Op& op) const {
    const int units = op.out.units;
    const Rows<T> adjoint{row(op.adjoint), stride};
    for (int h = 0; h < op.edge_count; ++h) {
      const Edge in = edge(op, h);
      const T* const shares = workspace.at(op.weights) + Index{h} * units;
      T* const factors = row(op.backward_work + h);
      for_lanes([&](At at) PLAIT_INLINE { at.store(factors, alignment(op, in.slot, 0, at)); });
      this->map_rows(
          units, [&](At at) PLAIT_INLINE { return at.load(factors); },
          [&](int unit, At at, L factor)
              PLAIT_INLINE { return limited(adjoint(unit, at) * factor) * shares[unit]; },
          StoreRows<T>{row(in.adjoint), stride});
    }
  }

  KOKKOS_FUNCTION void gather(const Op& op) const {
    const int* const sources = tables.sources + op.first_source;
    const Edge only = edge(op, 0);
    if (op.out.rows < only.slot.rows) {
      for_rows(only.slot.rows, [&](int m, At at) { at.store(row(only.adjoint + m), L{}); });
    }
    for_rows(op.out.rows, [&](int m, At at) {
      const Edge& in = edge(op, sources[2 * m]);
      at.store(row(in.adjoint + sources[2 * m + 1]),
               limited(at.load(row(op.adjoint + m)) * alignment(op, in.slot, 0, at)));
    });
  }
};

template <class T>
struct BackwardStage {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_task;
  /// The blocks of one task.
  int ways;
  bool adds;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index task = first_task + block.index() / ways;
    const int way = static_cast<int>(block.index() % ways);
    const int end = tables.task_starts[task + 1];
    for (int index = way; index < workspace.tiles(); index += ways) {
      const BackwardTile<T, Block> tile({block, tables, workspace, index, way}, adds);
      Lookahead<T, Block> lookahead(tile, end);
      for (int i = tables.task_starts[task]; i < end; ++i) {
        const int step = tables.order[i];
        // A team computes nothing again.
        if (team_form || step >= 0) {
          tile.run(tables.ops[step], lookahead.backward(i));
        } else if (tables.ops[~step].kind == OpKind::table) {
          LightSteps<T, Block>(tile).table(tables.ops[~step]);
        } else {
          LightSteps<T, Block>(tile).hadamard(tables.ops[~step]);
        }
      }
    }
  }
};

}  // namespace

template <class T>
void run_backward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                  Stage stage, int gradient_copies) {
  const int ways = gradient_copies > 0 ? gradient_copies : workspace.tiles();
  for_each_block(
      "plait::circuits::backward", exec,
      {.blocks = Index{stage.tasks} * ways, .flush_subnormals = true, .multiply = tables.multiply},
      BackwardStage<T>{tables, workspace, stage.first_task, ways, gradient_copies > 0});
}

PLAIT_INSTANTIATE(run_backward);

}  // namespace plait::circuits::detail
