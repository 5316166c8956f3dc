#include <plait/core/detail/instantiate.hpp>

#include "kernels/separate_sums.hpp"

namespace plait::circuits::detail {
namespace {

/// In a decomposable circuit each data row reaches an operation by at most one path, so its
/// readers never write the same choice.
template <class T, class Block>
struct TopDownTile : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::tables, Base::workspace, Base::stride, Base::columns;
  using Base::row, Base::edge, Base::exponents;

  const Completion<T>& completion;
  int tile;

  KOKKOS_FUNCTION TopDownTile(const Base& base, const Completion<T>& target, int index)
      : Base(base), completion(target), tile(index) {}

  /// What one data row asks of an operation.
  struct Visit {
    const Op& op;
    int unit;
    int b;
    /// Uniform on (0, 1).
    T draw;
  };

  KOKKOS_FUNCTION void run(int index) const {
    const Op& op = tables.ops[index];
    const Random random = completion.random.stream(index);
    block.for_each(columns, [&](int b) {
      const int unit = workspace.chosen(tile, index)[b];
      if (unit < 0) return;
      const Index data_row = completion.first_row + tile * workspace.width + b;
      const bool draws = !tables.maximize && op.weights.offset >= 0;
      visit({op, unit, b, draws ? random.uniform<T>(data_row) : T{0}});
    });
  }

  KOKKOS_FUNCTION void choose(const Visit& at, int h, int unit) const {
    workspace.chosen(tile, edge(at.op, h).op)[at.b] = unit;
  }

  KOKKOS_FUNCTION void visit(const Visit& at) const {
    const Op& op = at.op;
    if (op.is_separate_sum()) return separate_sum(at);
    switch (op.kind) {
      case OpKind::table:
        return table(at);
      case OpKind::dense:
        return dense(at);
      case OpKind::tucker:
        return tucker(at);
      case OpKind::mixing:
        return mixing(at);
      case OpKind::kronecker:
        return split(at, at.unit);
      case OpKind::gather: {
        const int* const source = tables.sources + op.first_source + 2 * at.unit;
        return choose(at, source[0], source[1]);
      }
      case OpKind::polynomial:
      case OpKind::density:
      case OpKind::exponentiate:
      case OpKind::share_exponent:
      case OpKind::hadamard:
        break;
    }
    for (int h = 0; h < op.edge_count; ++h) choose(at, h, at.unit);
  }

  KOKKOS_FUNCTION void split(const Visit& at, int pair) const {
    const int inner = edge(at.op, 1).slot.units;
    choose(at, 0, pair / inner);
    choose(at, 1, pair % inner);
  }

  /// The largest of `count` terms, or one drawn in proportion to them; they sum to `total`.
  template <class Term>
  KOKKOS_FUNCTION int pick(const Visit& at, int count, T total, const Term& term) const {
    int picked = 0;
    T best = 0;
    T remaining = at.draw * total;
    for (int k = 0; k < count; ++k) {
      const T weight = term(k);
      if (!(weight > best)) continue;
      picked = k;
      if (tables.maximize) best = weight;
      remaining -= weight;
      if (!tables.maximize && remaining <= 0) break;
    }
    return picked;
  }

  /// The chosen unit's mantissa, relative to the exponents of the first `factors` inputs.
  KOKKOS_FUNCTION T total_of(const Visit& at, int factors) const {
    T exponent = exponents(at.op.out)[at.b];
    for (int h = 0; h < factors; ++h) exponent -= exponents(edge(at.op, h).slot)[at.b];
    return row(at.op.out.first + at.unit)[at.b] * simd::power_of_two(exponent);
  }

  KOKKOS_FUNCTION void table(const Visit& at) const {
    const Op& op = at.op;
    if (op.column >= completion.variables || !is_missing(row(op.column)[at.b])) return;
    const T* const entries = workspace.at(op.weights) + at.unit;
    const T integral = workspace.at(op.integral)[at.unit];
    const bool logarithmic = op.out.form == Form::logarithm;
    const int state = pick(at, op.depth, logarithmic ? T{1} : integral, [&](Index x) {
      const T entry = entries[x * op.out.rows];
      return logarithmic ? simd::exp(entry - integral) : entry;
    });
    const Index data_row = tile * workspace.width + at.b;
    completion.rows[data_row * completion.variables + op.column] = static_cast<T>(state);
  }

  KOKKOS_FUNCTION void dense(const Visit& at) const {
    const Op& op = at.op;
    const int outputs = op.out.units / op.groups;
    const int group = at.unit / outputs;
    const T* const weights = workspace.at(op.weights) + at.unit % outputs;
    const T* const inputs = row(edge(op, 0).slot.first + group) + at.b;
    const int k = pick(at, op.depth, total_of(at, 1), [&](Index j) {
      return weights[j * outputs] * inputs[j * op.groups * stride];
    });
    choose(at, 0, k * op.groups + group);
  }

  KOKKOS_FUNCTION void tucker(const Visit& at) const {
    const Op& op = at.op;
    const T* const weights = workspace.at(op.weights) + at.unit;
    const T* const slow = row(edge(op, 0).slot.first) + at.b;
    const T* const fast = row(edge(op, 1).slot.first) + at.b;
    const int inner = edge(op, 1).slot.units;
    split(at, pick(at, op.depth, total_of(at, 2), [&](int k) {
            return weights[Index{k} * op.out.units] *
                   (slow[k / inner * stride] * fast[k % inner * stride]);
          }));
  }

  KOKKOS_FUNCTION void separate_sum(const Visit& at) const {
    const SeparateSums<T, Block> sum(*this, at.op);
    const T exponent = exponents(at.op.out, at.unit)[at.b];
    const int chosen = pick(at, sum.terms(), row(at.op.out.first + at.unit)[at.b], [&](int k) {
      const auto term = sum.term(at.unit, k);
      return sum.weight_of(term) * simd::power_of_two(sum.exponents_of(term)[at.b] - exponent) *
             sum.mantissas_of(term)[at.b];
    });
    const auto term = sum.term(at.unit, chosen);
    choose(at, term.edge, term.row);
  }

  KOKKOS_FUNCTION void mixing(const Visit& at) const {
    const Op& op = at.op;
    const T* const shares = workspace.at(op.weights) + at.unit;
    const int input = pick(at, op.edge_count, row(op.out.first + at.unit)[at.b], [&](int h) {
      const Slot& in = edge(op, h).slot;
      return shares[Index{h} * op.out.units] * row(in.first + at.unit)[at.b] *
             simd::power_of_two(exponents(in)[at.b] - exponents(op.out)[at.b]);
    });
    choose(at, input, at.unit);
  }
};

template <class T>
struct TopDownStage {
  ProgramTables tables;
  Workspace<T> workspace;
  Completion<T> completion;
  int first_task;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index task = first_task + block.index() / workspace.tiles();
    const int index = static_cast<int>(block.index() % workspace.tiles());
    const TopDownTile<T, Block> tile({block, tables, workspace, index}, completion, index);
    for (int i = tables.task_starts[task + 1] - 1; i >= tables.task_starts[task]; --i) {
      tile.run(tables.order[i]);
    }
  }
};

}  // namespace

template <class T>
void run_top_down(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                  Stage stage, const Completion<T>& completion) {
  for_each_block("plait::circuits::top_down", exec,
                 {.blocks = Index{stage.tasks} * workspace.tiles(), .flush_subnormals = true},
                 TopDownStage<T>{tables, workspace, completion, stage.first_task});
}

PLAIT_INSTANTIATE(run_top_down);

}  // namespace plait::circuits::detail
