#include "kernels/outputs.hpp"

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

namespace plait::circuits::detail {
namespace {

/// Replaces logarithms by their shares, and returns the logarithm of their sum.
template <class T>
KOKKOS_FUNCTION double to_shares(T* row, int count) {
  T top = -simd::infinity<T>;
  for (int c = 0; c < count; ++c) top = simd::max(top, row[c]);
  const bool possible = simd::abs(top) <= simd::largest<T>;
  T total = 0;
  for (int c = 0; c < count; ++c) total += row[c] = possible ? simd::exp(row[c] - top) : T{0};
  for (int c = 0; c < count && possible; ++c) row[c] /= total;
  return possible ? static_cast<double>(top) + simd::log(total) : top;
}

template <class T>
struct ShareOutputs {
  T* logarithms;
  int outputs;
  int asked;
  const T* log_weights;

  KOKKOS_FUNCTION void operator()(Index b) const {
    T* const row = logarithms + b * outputs;
    for (int c = 0; c < outputs; ++c) {
      if (log_weights != nullptr) row[c] += log_weights[c];
      if (asked >= 0 && c != asked) row[c] = -simd::infinity<T>;
    }
    to_shares(row, outputs);
  }
};

template <class T>
struct ChooseOutputs {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_output;
  const T* shares;
  int outputs;
  Random random;
  Index first_row;

  KOKKOS_FUNCTION void operator()(Index b) const {
    const T* const row = shares + b * outputs;
    T remaining = random.uniform<T>(first_row + b);
    int unit = -1;
    for (int c = 0; c < outputs && (tables.maximize || remaining > 0); ++c) {
      if (row[c] > (tables.maximize && unit >= 0 ? row[unit] : T{0})) unit = c;
      remaining -= row[c];
    }
    if (unit < 0) return;
    const Edge* output = tables.edges + first_output;
    for (; unit >= output->slot.units; ++output) unit -= output->slot.units;
    workspace.chosen(static_cast<int>(b / workspace.width), output->op)[b % workspace.width] = unit;
  }
};

/// A circuit is linear in the inputs over one variable, so their gradients weigh its states.
template <class T>
struct SummarizeInputs {
  ProgramTables tables;
  Workspace<T> workspace;
  VariableInputs inputs;
  const T* shares;
  int outputs;
  int states;
  T* results;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int variable = inputs.first + static_cast<int>(block.index() / workspace.tiles());
    const int tile = static_cast<int>(block.index() % workspace.tiles());
    const Index width = simd::max(states, 1);
    const Index stride = inputs.variables * width;
    T* const out =
        results + Index{tile} * workspace.width * stride + (variable - inputs.first) * width;
    const T* const data = workspace.row(tile, variable);
    const int first = inputs.starts[variable];
    const int last = inputs.starts[variable + 1];
    const bool answered =
        first < last && (states == 0 || tables.ops[inputs.ops[first]].kind == OpKind::table);

    block.for_each(workspace.columns(tile), [&](int b) {
      T total = 0;
      for (int c = 0; c < outputs; ++c)
        total += shares[(Index{tile} * workspace.width + b) * outputs + c];
      const bool known = !is_missing(data[b]);
      const bool defined = states == 0 ? known || (answered && total > 0) : answered && total > 0;
      for (int s = 0; s < width; ++s) out[b * stride + s] = defined ? T{0} : simd::not_a_number<T>;
      if (known && defined)
        out[b * stride + (states == 0 ? 0 : int(data[b]))] = states == 0 ? data[b] : T{1};
    });
    for (int i = first; i < last && answered; ++i) {
      const Op& op = tables.ops[inputs.ops[i]];
      if (op.quantities > 0) continue;
      if (states == 0) {
        add_means(block, op, tile, out);
      } else if (op.kind == OpKind::table) {
        add_posteriors(block, op, tile, out);
      }
    }
  }

  template <class L>
  KOKKOS_FUNCTION L entries_of(const Op& op, int unit, simd::Slice<L> at) const {
    const L entries = Transposed<T>{workspace.at(op.weights), op.out.rows}(unit, at);
    return op.out.form == Form::logarithm ? simd::exp(entries - workspace.at(op.integral)[unit])
                                          : entries;
  }

  template <class Block>
  KOKKOS_FUNCTION void add_posteriors(const Block& block, const Op& op, int tile, T* out) const {
    using L = typename Block::template Lane<T>;
    const T* const data = workspace.row(tile, op.column);
    block.multiply(
        {workspace.columns(tile), op.depth, op.out.rows},
        Transposed<T>{workspace.row(tile, op.adjoint), workspace.stride},
        [&](int unit, simd::Slice<L> at) { return entries_of(op, unit, at); },
        [&](int b, simd::Slice<L> at, L sum) {
          T* const row = out + Index{b} * inputs.variables * states;
          if (is_missing(data[b])) at.store(row, at.load(row) + sum);
        });
  }

  /// A density has already weighed its flows by its means.
  template <class Block>
  KOKKOS_FUNCTION void add_means(const Block& block, const Op& op, int tile, T* out) const {
    T* const means = block.template scratch<T>();
    block.for_each(op.out.rows, [&](int unit) {
      T mean = op.kind == OpKind::table ? 0 : 1;
      for (int s = 0; s < op.depth; ++s) {
        mean += static_cast<T>(s) * entries_of(op, unit, simd::Slice<T>{s, 1});
      }
      means[unit] = mean;
    });
    block.for_each(workspace.columns(tile), [&](int b) {
      if (!is_missing(workspace.row(tile, op.column)[b])) return;
      T sum = 0;
      for (int m = 0; m < op.out.rows; ++m)
        sum += workspace.row(tile, op.adjoint + m)[b] * means[m];
      out[Index{b} * inputs.variables] += sum;
    });
  }
};

template <class T>
struct WeighRow {
  LossRows<T> batch;

  KOKKOS_FUNCTION void operator()(Index b) const {
    T* const row = batch.logarithms + b * batch.outputs;
    for (int c = 0; c < batch.outputs; ++c) {
      row[c] = batch.power * row[c] - (batch.log_partition != nullptr ? batch.log_partition[c] : 0);
    }
    const int label = batch.labels != nullptr ? batch.labels[batch.list[b]] : -1;
    const double own = label >= 0 ? row[label] : 0;
    for (int c = 0; c < batch.outputs; ++c) row[c] += batch.log_shares[c];
    const double total = to_shares(row, batch.outputs);
    const double loss = label < 0              ? -total
                        : batch.discriminative ? total - own - batch.log_shares[label]
                                               : -own;
    const bool possible = simd::abs(loss) <= simd::largest<double>;
    batch.losses[b] = possible ? loss : simd::infinity<double>;
    for (int c = 0; c < batch.outputs; ++c) {
      const T hit = c == label ? 1 : 0;
      const T weight = label < 0 ? row[c] : batch.discriminative ? hit - row[c] : hit;
      row[c] = possible ? weight * batch.scale * batch.power : T{0};
    }
  }
};

template <class T>
struct WeighPartition {
  LossRows<T> batch;

  KOKKOS_FUNCTION void operator()(Index c) const {
    double sum = 0;
    for (Index b = 0; b < batch.rows; ++b) sum += batch.logarithms[b * batch.outputs + c];
    batch.partition_weights[c] -= static_cast<T>(sum) / batch.power;
  }
};

}  // namespace

template <class T>
void share_outputs(const Exec& exec, T* logarithms, int rows, int outputs, int asked,
                   const T* log_weights) {
  patterns::for_each("plait::circuits::share_outputs", exec, rows,
                     ShareOutputs<T>{logarithms, outputs, asked, log_weights});
}

template <class T>
void choose_outputs(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                    int first_output, const T* shares, int outputs, const Random& random,
                    Index first_row) {
  patterns::for_each(
      "plait::circuits::choose_outputs", exec, workspace.batch,
      ChooseOutputs<T>{tables, workspace, first_output, shares, outputs, random, first_row});
}

template <class T>
void summarize_inputs(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                      const VariableInputs& inputs, const T* shares, int outputs, int states,
                      int most_rows, T* results) {
  for_each_block("plait::circuits::summarize_inputs", exec,
                 {.blocks = Index{inputs.variables} * workspace.tiles(),
                  .scratch_bytes = most_rows * Index{sizeof(T)},
                  .flush_subnormals = true},
                 SummarizeInputs<T>{tables, workspace, inputs, shares, outputs, states, results});
}

template <class T>
void weigh_loss(const Exec& exec, const LossRows<T>& rows) {
  patterns::for_each("plait::circuits::loss", exec, rows.rows, WeighRow<T>{rows});
  if (rows.log_partition == nullptr) return;
  patterns::for_each("plait::circuits::weigh_partition", exec, rows.outputs,
                     WeighPartition<T>{rows});
}

PLAIT_INSTANTIATE(share_outputs);
PLAIT_INSTANTIATE(choose_outputs);
PLAIT_INSTANTIATE(summarize_inputs);
PLAIT_INSTANTIATE(weigh_loss);

}  // namespace plait::circuits::detail
