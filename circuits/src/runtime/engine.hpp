#pragma once

#include <plait/circuits/parameter_store.hpp>

#include "planning/backward_chunks.hpp"
#include "runtime/blas_products.hpp"
#include "runtime/cut_exchange.hpp"
#include "runtime/data_rules.hpp"
#include "runtime/row_exchange.hpp"
#include "runtime/store_state.hpp"

namespace plait::circuits::detail {

template <class T>
class Recurrence;

/// A program with its memory: the passes over one batch that plans, queries and training share.
/// If the store is split, a pass is collective, and the ranks of a group give it the same rows.
/// If a `Recurrence` takes the passes, the program is that of the chain's specimen.
template <class T>
class Engine {
 public:
  Engine(const Exec& exec, const Circuit& circuit, ParameterStore<T> store, ProgramOptions options);

  /// False if zeros have come or gone among the weights so that another program is needed.
  bool suits_store(const Exec& exec);
  const ParameterStore<T>& store() const { return store_; }

  const Program& program() const { return program_; }
  const ProgramTables& tables() const { return forward_.tables; }
  const ProgramTables& backward_tables() const { return backward_.tables; }
  const DensityLeaf* leaves() const { return leaves_.data(); }
  const Workspace<T>& workspace() const { return workspace_; }
  const Division& division() const { return store_.state().division; }
  int batch() const { return program_.options.batch; }
  int variables() const { return rules_.variables(); }
  bool recurs() const { return recurrence_ != nullptr; }
  int outputs() const { return outputs_; }

  void check(const Exec& exec, const Array<const T, 2>& data, Index first_row = 0) const {
    refused_.marks == nullptr ? rules_.check<T>(exec, data, first_row)
                              : rules_.check_width(extent(data, 1));
  }
  /// From now on, `check` leaves the values to the forward pass, and refused rows get NaN.
  void mark_refused_rows(const Exec& exec);
  bool marks_refused_rows() const { return refused_.marks != nullptr; }

  void forward(const Exec& exec, const BatchRows<T>& rows, const PartialEvidence<T>& evidence = {});
  /// [batch, outputs], row-major, in every `step` rows; `phases` may be null.
  void read_outputs(const Exec& exec, T* values, T* phases, ResultForm form, int step = 1) const;

  /// The two above for any number of rows. If the store is split, each rank gives its own.
  void evaluate(const Exec& exec, const Array<const T, 2>& data, T* values, T* phases,
                ResultForm form, const PartialEvidence<T>& evidence = {});

  /// From weights that lie as outputs do. Parameter gradients are whole only after
  /// `finish_gradient`, which may follow several batches.
  void backward(const Exec& exec, const T* weights, int step = 1);
  /// Its start: the gradients of the outputs.
  void seed(const Exec& exec, const T* weights, int step = 1) const;
  /// The same, with a call after each chunk but the last.
  void backward(const Exec& exec, const T* weights, const BackwardChunks& chunks,
                const std::function<void(int)>& after_chunk);
  void finish_gradient(const Exec& exec);

  /// Follows the choices that have been made for the outputs.
  void top_down(const Exec& exec, const Completion<T>& completion) const;

  void run_densities(const Exec& exec, DensityTask task, const Completion<T>& completion = {},
                     const EmStep<T>& em = {}) const;

  /// Forgets all choices.
  void clear_choices(const Exec& exec) const { fill(exec, choices_, -1); }

 private:
  struct DeviceSteps {
    Array<ParameterStep, 1> steps;
    Array<int, 1> starts;
    std::vector<int> breaks;
  };

  struct DevicePass {
    Array<Op, 1> ops;
    Array<Edge, 1> edges;
    Array<int, 1> order;
    Array<int, 1> task_starts;
    ProgramTables tables{};
  };

  void upload_tables(const Exec& exec);
  DevicePass upload_pass(const Exec& exec, const std::vector<Op>& ops,
                         const std::vector<Edge>& edges, const std::vector<int>& order,
                         const std::vector<int>& starts) const;
  void allocate_workspace(const Exec& exec);
  void refresh_parameters(const Exec& exec);
  void evaluate_in_group(const Exec& exec, const Array<const T, 2>& data, T* values, T* phases,
                         ResultForm form);
  /// All of a backward pass up to the first round's stages.
  void start_backward(const Exec& exec, const T* weights, int step = 1);
  void run_backward_stage(const Exec& exec, Stage tasks) const;
  void run_backward_stages(const Exec& exec, const Round& round) const;
  void run_steps(const Exec& exec, const DeviceSteps& lists) const;
  int stages() const { return static_cast<int>(program_.stage_starts.size()) - 1; }
  Stage stage(int index) const {
    const int first = program_.stage_starts[index];
    return {index, first, program_.stage_starts[index + 1] - first};
  }

  ParameterStore<T> store_;
  std::shared_ptr<Recurrence<T>> recurrence_;
  Program program_;
  int outputs_;
  DataRules rules_;
  Index derived_at_ = 0;

  DevicePass forward_;
  DevicePass backward_;
  Array<Index, 1> pulls_;
  Array<int, 1> sources_;
  Array<WeightPiece, 1> tucker_pieces_;
  Array<WeightPiece, 1> gradient_pieces_;
  Array<DensityLeaf, 1> leaves_;
  Array<LeafQuantity, 1> quantities_;
  Array<int, 1> gaussian_products_;
  Array<T, 1> fixed_values_;
  DeviceSteps derivation_;
  DeviceSteps gradient_steps_;

  /// The store's, which it lets go of if it is packed later.
  Array<T, 1> values_;
  Array<T, 1> arena_;
  Array<T, 1> constants_;
  Array<T, 1> derived_;
  Array<T, 1> own_gradient_;
  Array<int, 1> choices_;
  Array<Index, 1> row_marks_;
  RowMarks refused_;
  Workspace<T> workspace_{};
  BlasProducts<T> blas_products_;
  CutExchange<T> cut_;
  /// For `evaluate_in_group`.
  std::optional<RowExchange<T>> group_rows_;
  Array<T, 1> group_outputs_;
  /// What `evaluate` hands calls of so many rows to.
  Index bulk_rows_;
  std::unique_ptr<Engine> bulk_;
};

/// The options with what planning needs to know of the execution space.
ProgramOptions for_space(const Exec& exec, ProgramOptions options);

}  // namespace plait::circuits::detail
