#pragma once

#include "kernels/kernels.hpp"

/// Kernels at the two ends of a query or a training step: over outputs, and over inputs.
namespace plait::circuits::detail {

/// Replaces [rows, outputs] logarithms by each unit's share of their sum, or by 1 for the `asked`
/// unit alone if that is not negative. A row of probability 0 gets zeros. `log_weights`, if not
/// null, are added first.
template <class T>
void share_outputs(const Exec& exec, T* logarithms, int rows, int outputs, int asked,
                   const T* log_weights);

/// Starts a top-down pass: draws an output unit by its share, or takes the largest.
template <class T>
void choose_outputs(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                    int first_output, const T* shares, int outputs, const Random& random,
                    Index first_row);

/// The input operations of each variable, as compressed rows.
struct VariableInputs {
  const int* starts;
  const int* ops;
  /// Results are for so many variables, from `first` on.
  int variables;
  int first = 0;
};

/// After a backward pass: [batch, variables, states] posteriors or, with no states, means.
template <class T>
void summarize_inputs(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                      const VariableInputs& inputs, const T* shares, int outputs, int states,
                      int most_rows, T* results);

/// The loss of a batch, from [rows, outputs] values of ln |output|.
template <class T>
struct LossRows {
  /// Replaced by the weights for the backward pass.
  T* logarithms;
  int rows;
  int outputs;
  /// The density is |output| to this power, over its integral if `log_partition` is not null.
  T power;
  const T* log_partition;
  /// The integral's own weights, which are added to.
  T* partition_weights;
  T scale;
  bool discriminative;
  /// Null, or the label of row b is labels[list[b]].
  const int* labels;
  const Index* list;
  double* losses;
  /// ln p(class).
  const T* log_shares;
};

template <class T>
void weigh_loss(const Exec& exec, const LossRows<T>& rows);

}  // namespace plait::circuits::detail
