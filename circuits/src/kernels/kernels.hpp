#pragma once

#include <plait/circuits/detail/workspace.hpp>
#include <plait/patterns/workspace.hpp>

#include "planning/program.hpp"

/// The launches of the circuit kernels. T is float or double.
namespace plait::circuits::detail {

/// A program's tables in the memory of the execution space.
struct ProgramTables {
  const Op* ops;
  const Edge* edges;
  const Index* pulls;
  const int* sources;
  const int* order;
  const int* task_starts;
  bool maximize;
  Multiply multiply;
  /// See `ProgramOptions`. A zero then keeps the exponent of its operands.
  bool of_values;
};

template <class T>
void run_forward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                 Stage stage);

/// The evaluation or the gradient of these operations, which are products of Gaussians.
template <class T>
void run_gaussian_products(const Exec& exec, const ProgramTables& tables,
                           std::span<const int> products, int most_factors,
                           const DensityCall<T>& call);

/// Before the stage of Tucker operations with a `piece_depth`.
template <class T>
void multiply_pieces(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                     std::span<const WeightPiece> pieces);

/// The backward functions take the program's backward tables.
///
/// With `gradient_copies` of 0 it leaves the parameters' gradients to `add_gradient_pieces`, and
/// takes all tiles at once.
template <class T>
void run_backward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                  Stage stage, int gradient_copies);

template <class T>
void add_gradient_pieces(const Exec& exec, const ProgramTables& tables,
                         const Workspace<T>& workspace, std::span<const WeightPiece> pieces,
                         int gradient_copies);

template <class T>
void carry_pieces_back(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                       std::span<const WeightPiece> pieces);

/// Makes the gradients of the inputs of Tucker operations from what the BLAS or their pieces left.
template <class T>
void finish_tucker_inputs(const Exec& exec, const ProgramTables& tables,
                          const Workspace<T>& workspace, Stage stage);

/// From the units chosen in its readers, chooses those of each operation's inputs, or a value.
template <class T>
void run_top_down(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                  Stage stage, const Completion<T>& completion);

/// Consecutive or listed rows of a row-major table. Without a table, every value is missing.
template <class T>
struct BatchRows {
  const T* table = nullptr;
  const Index* list = nullptr;
  Index first = 0;
  int count = 0;
  /// If not null, the table has `width` columns, which are these variables.
  const int* variables = nullptr;
  int width = 0;
  /// Every so many rows are taken.
  int step = 1;
};

/// What the inputs over one variable accept.
struct ColumnRule {
  double lowest;
  double highest;
  bool whole;
  bool may_be_missing;

  KOKKOS_FUNCTION bool accepts(double x) const {
    return x >= lowest && x <= highest && (!whole || x == static_cast<double>(static_cast<int>(x)));
  }
  KOKKOS_FUNCTION bool refuses(double x) const {
    return !accepts(x) && !(is_missing(x) && may_be_missing);
  }
};

/// Stands in for a check of the data beforehand: a row with a value that its rule refuses is
/// evaluated with zeros there, and has its mark set to the batch's own number.
struct RowMarks {
  const ColumnRule* rules = nullptr;
  Index* marks = nullptr;
  Index batch = 0;
};

template <class T>
void load_batch(const Exec& exec, const Workspace<T>& workspace, const BatchRows<T>& rows,
                int variables, std::span<const T> fixed_values, const RowMarks& marks);

/// The position of the first entry that its column's rule refuses; the table's size if none.
/// All rules accept what `strictest` does.
template <class T>
Index first_refused_entry(const Exec& exec, const T* table, Index rows, int variables,
                          const ColumnRule* rules, ColumnRule strictest,
                          const patterns::Workspace& partials);

enum class ResultForm { value, logarithm, log_magnitude };

/// Where a slot's units go: the leading columns of a row-major table with `stride` columns.
template <class T>
struct ResultColumns {
  T* values;
  T* phases;
  int stride;
  ResultForm form;
  /// Marked rows get NaN.
  RowMarks refused{};
};

template <class T>
void read_slot(const Exec& exec, const Workspace<T>& workspace, const Slot& slot,
               const ResultColumns<T>& results);

/// Starts a backward pass from the gradient of Σ weights · ln |output|, or of Σ weights · output.
template <class T>
void seed_output(const Exec& exec, const Workspace<T>& workspace, const Edge& output,
                 const T* weights, int stride, bool of_values);

template <class T>
void run_parameter_steps(const Exec& exec, const Workspace<T>& workspace,
                         const ParameterStep* steps, const int* starts, int lists);

}  // namespace plait::circuits::detail
