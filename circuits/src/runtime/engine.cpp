#include "runtime/engine.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/machine.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>

#include <algorithm>

#include "planning/bulk.hpp"
#include "planning/separate_exponents.hpp"
#include "runtime/recurrence.hpp"

namespace plait::circuits::detail {
namespace {

std::span<const WeightPiece> pieces_of(Stage tasks, const PieceList& list,
                                       const Array<WeightPiece, 1>& on_device) {
  return {on_device.data() + list.starts[tasks.first_task],
          on_device.data() + list.starts[tasks.first_task + tasks.tasks]};
}

/// Double ignores the precision, and packed weights fix it for the passes that read them so.
template <class T>
ProgramOptions for_store(const Exec& exec, StoreState<T>& state, ProgramOptions options) {
  if (!options.by_row) options.sparse_tensors = state.sparse_tensors(exec);
  if (state.layout.packed_size > 0 && options.retention != Retention::query)
    options.multiply = Multiply::bf16;
  if (std::is_same_v<T, double>) options.multiply = Multiply::full;
  return options;
}

/// Null unless it is wanted and pays. It may lower the batch.
template <class T>
std::shared_ptr<Recurrence<T>> recurrence_for(const Exec& exec, const Circuit& circuit,
                                              const ParameterStore<T>& store,
                                              ProgramOptions& options) {
  const CompileOptions& compile = options.compile;
  if (!options.may_recur || !circuit.is_chain() || options.batch < 1 ||
      options.batch > most_recurrent_rows || compile.semiring != Semiring::lse_sum ||
      !compile.fold || !compile.optimize || !may_recur(exec, circuit, store))
    return nullptr;
  options.batch = recurrent_batch(circuit, options.batch);
  return std::make_shared<Recurrence<T>>(exec, circuit, store, options);
}

}  // namespace

ProgramOptions for_space(const Exec& exec, ProgramOptions options) {
  options.concurrency = concurrent_blocks(exec);
  options.teams = team_form;
  return options;
}

template <class T>
Engine<T>::Engine(const Exec& exec, const Circuit& circuit, ParameterStore<T> store,
                  ProgramOptions options)
    : store_(std::move(store)),
      recurrence_(recurrence_for(exec, circuit, store_, options)),
      program_(make_program(recurs() ? circuit.specimen() : circuit, store_.state().layout,
                            for_store(exec, store_.state(), for_space(exec, options)))),
      outputs_(circuit.output_units()),
      rules_(exec, circuit),
      bulk_rows_(recurs() ? simd::largest<Index> : least_bulk_rows(program_)) {
  require_memory(text("a circuit's workspace for a batch of ", batch()),
                 program_.entries() * sizeof(T));
  if (options.retention == Retention::gradient) store_.state().allocate_gradient(exec);
  upload_tables(exec);
  allocate_workspace(exec);
  blas_products_ = {exec, program_, workspace_};
  cut_ = {exec, program_, division().group};
  refresh_parameters(exec);
}

template <class T>
bool Engine<T>::suits_store(const Exec& exec) {
  if (program_.options.by_row) return true;
  if (recurs()) return may_recur(exec, recurrence_->chain(), store_);
  StoreState<T>& state = store_.state();
  const std::vector<int>& sparse = state.sparse_tensors(exec);
  std::vector<int>& planned = program_.options.sparse_tensors;
  if (sparse == planned) return true;
  const Circuit& circuit = program_.compiled.circuit;
  if (separate_exponents(circuit, state.layout, sparse) !=
      separate_exponents(circuit, state.layout, planned)) {
    return false;
  }
  planned = sparse;
  return true;
}

template <class T>
void Engine<T>::upload_tables(const Exec& exec) {
  const std::string label = "plait::circuits::program";
  pulls_ = upload(exec, label, program_.pulls);
  sources_ = upload(exec, label, program_.sources);
  tucker_pieces_ = upload(exec, label, program_.tucker_pieces.pieces);
  gradient_pieces_ = upload(exec, label, program_.gradient_pieces.pieces);
  leaves_ = upload(exec, label, program_.density_leaves);
  if (!program_.quantities.empty()) quantities_ = upload(exec, label, program_.quantities);
  if (!program_.gaussian_products.empty())
    gaussian_products_ = upload(exec, label, program_.gaussian_products);
  fixed_values_ = upload_as<T>(exec, label, program_.fixed_values);
  const auto upload_steps = [&](const StepLists& given) {
    const StepLists lists = program_.options.teams ? spread_over_blocks(given) : given;
    return DeviceSteps{upload(exec, label, lists.steps), upload(exec, label, lists.starts),
                       lists.breaks};
  };
  derivation_ = upload_steps(program_.parameters.forward);
  gradient_steps_ = upload_steps(program_.parameters.backward);
  forward_ = upload_pass(exec, program_.ops, program_.edges, program_.order, program_.task_starts);
  if (program_.options.retention < Retention::gradient) return;
  backward_ = upload_pass(exec, program_.backward_ops, program_.backward_edges,
                          program_.backward_order, program_.backward_starts);
}

template <class T>
typename Engine<T>::DevicePass Engine<T>::upload_pass(const Exec& exec, const std::vector<Op>& ops,
                                                      const std::vector<Edge>& edges,
                                                      const std::vector<int>& order,
                                                      const std::vector<int>& starts) const {
  const std::string label = "plait::circuits::program";
  DevicePass pass{upload(exec, label, ops), upload(exec, label, edges), upload(exec, label, order),
                  upload(exec, label, starts)};
  pass.tables = {pass.ops.data(),
                 pass.edges.data(),
                 pulls_.data(),
                 sources_.data(),
                 pass.order.data(),
                 pass.task_starts.data(),
                 program_.options.compile.semiring == Semiring::max_product,
                 program_.options.multiply,
                 program_.options.of_values};
  return pass;
}

template <class T>
void Engine<T>::allocate_workspace(const Exec& exec) {
  const ParameterProgram& parameters = program_.parameters;
  const Retention retention = program_.options.retention;
  const Index columns = Index{program_.tiles()} * program_.width;
  arena_ = zeros<T>(exec, "plait::circuits::arena",
                    program_.tiles() * program_.arena_rows * program_.stride);
  constants_ = upload_as<T>(exec, "plait::circuits::constants", parameters.constants);
  derived_ = allocate<T>(exec, "plait::circuits::derived_parameters", parameters.derived_size);
  if (retention == Retention::gradient) {
    own_gradient_ = zeros<T>(exec, "plait::circuits::partial_gradient",
                             parameters.derived_size + parameters.partial_size);
  }
  if (retention == Retention::query) {
    choices_ = allocate<int>(exec, "plait::circuits::choices", columns * std::ssize(program_.ops));
  }
  StoreState<T>& state = store_.state();
  state.activate(exec);
  values_ = state.values;
  T* const own = own_gradient_.data();
  workspace_ = {arena_.data(),
                program_.arena_rows,
                program_.width,
                program_.stride,
                0,
                {values_.data(), derived_.data(), constants_.data(), state.gradient.data(), own,
                 own == nullptr ? own : own + parameters.derived_size},
                state.packed.data(),
                choices_.data(),
                static_cast<int>(program_.ops.size()),
                program_.options.by_row ? batch() : 0};
}

template <class T>
void Engine<T>::mark_refused_rows(const Exec& exec) {
  row_marks_ = zeros<Index>(exec, "plait::circuits::refused_rows", batch());
  refused_ = {rules_.on_device(), row_marks_.data()};
  if (recurs()) recurrence_->inputs().mark_refused_rows(exec);
}

template <class T>
void Engine<T>::run_steps(const Exec& exec, const DeviceSteps& lists) const {
  int first = 0;
  const auto run_until = [&](int last) {
    run_parameter_steps(exec, workspace_, lists.steps.data(), lists.starts.data() + first,
                        last - first);
    first = last;
  };
  std::ranges::for_each(lists.breaks, run_until);
  run_until(static_cast<int>(lists.starts.size()) - 1);
}

template <class T>
void Engine<T>::refresh_parameters(const Exec& exec) {
  StoreState<T>& state = store_.state();
  if (derived_at_ == state.clock) return;
  state.activate(exec);
  fill(exec, derived_, T{0});
  run_steps(exec, derivation_);
  derived_at_ = state.clock;
}

template <class T>
void Engine<T>::run_densities(const Exec& exec, DensityTask task, const Completion<T>& completion,
                              const EmStep<T>& em) const {
  for (const DensityGroup& group : program_.density_groups) {
    const DensityCall<T> call{task,
                              leaves_.data() + group.first,
                              group.count,
                              workspace_,
                              tables().maximize,
                              completion,
                              em,
                              quantities_.data(),
                              group.most_units,
                              group.most_quantities};
    if (group.most_factors > 0 && task != DensityTask::maximize) {
      run_gaussian_products(exec, tables(),
                            std::span(gaussian_products_.data(), gaussian_products_.size()),
                            group.most_factors, call);
    } else {
      group.density->kernels->run(exec, call);
    }
  }
}

template <class T>
void Engine<T>::forward(const Exec& exec, const BatchRows<T>& rows,
                        const PartialEvidence<T>& evidence) {
  refresh_parameters(exec);
  workspace_.evidence = evidence;
  workspace_.batch = rows.count;
  if (recurs()) return recurrence_->forward(exec, rows);
  ++refused_.batch;
  load_batch<T>(exec, workspace_, rows, variables(),
                std::span<const T>(fixed_values_.data(), fixed_values_.size()), refused_);
  run_densities(exec, DensityTask::evaluate);
  if (evidence.lower != nullptr) run_densities(exec, DensityTask::bound);
  for (int index = 0; index < std::ssize(program_.rounds); ++index) {
    const Round& round = program_.rounds[index];
    for (int i = round.first_stage; i < round.end_stage && rows.count > 0; ++i) {
      blas_products_.forward(exec, i, workspace_.tiles());
      multiply_pieces(exec, tables(), workspace_,
                      pieces_of(stage(i), program_.tucker_pieces, tucker_pieces_));
      run_forward(exec, tables(), workspace_, stage(i));
    }
    cut_.send_results(exec, workspace_, index);
  }
}

template <class T>
void Engine<T>::read_outputs(const Exec& exec, T* values, T* phases, ResultForm form,
                             int step) const {
  if (recurs()) {
    const std::span<const T> results = recurrence_->results();
    if (phases != nullptr) fill(exec, Array<T, 1>(phases, results.size()), T{0});
    return plait::copy(exec, std::span(values, results.size()), results);
  }
  for (const Edge& output : std::span(program_.edges).subspan(program_.first_output)) {
    read_slot(exec, workspace_, output.slot, {values, phases, step * outputs_, form, refused_});
    values += output.slot.units;
    if (phases != nullptr) phases += output.slot.units;
  }
}

template <class T>
void Engine<T>::evaluate(const Exec& exec, const Array<const T, 2>& data, T* values, T* phases,
                         ResultForm form, const PartialEvidence<T>& evidence) {
  if (division().is_split()) return evaluate_in_group(exec, data, values, phases, form);
  if (extent(data, 0) >= bulk_rows_ && available_memory() > 2 * store_.state().array_bytes()) {
    if (!bulk_ || !bulk_->suits_store(exec))
      bulk_ =
          std::make_unique<Engine>(exec, program_.compiled.circuit, store_, bulk_options(program_));
    if (marks_refused_rows() && !bulk_->marks_refused_rows()) bulk_->mark_refused_rows(exec);
    return bulk_->evaluate(exec, data, values, phases, form, evidence);
  }
  for (Index first = 0; first < extent(data, 0); first += batch()) {
    Progress("evaluate", "rows").update(first);
    const auto count = static_cast<int>(std::min<Index>(batch(), extent(data, 0) - first));
    forward(exec, {.table = data.data(), .first = first, .count = count}, evidence.from_row(first));
    read_outputs(exec, values + first * outputs_,
                 phases != nullptr ? phases + first * outputs_ : nullptr, form);
  }
}

// The group's batches run through its ranks' rows in turn.
template <class T>
void Engine<T>::evaluate_in_group(const Exec& exec, const Array<const T, 2>& data, T* values,
                                  T* phases, ResultForm form) {
  const Communicator& group = division().group;
  const Index entries = Index{batch()} * outputs_;
  if (!group_rows_) {
    group_outputs_ = allocate<T>(exec, "plait::circuits::group_outputs", 2 * entries);
    group_rows_.emplace(exec, program_, group.size(), group);
  }
  std::vector<Index> counts(group.size());
  counts[group.rank()] = extent(data, 0);
  group.all_reduce(std::span(counts));
  const std::vector<Interval> shares = intervals_of(counts);
  const Interval own = shares[group.rank()];
  const Index most = division().world.reduced(shares.back().end, Reduction::max);
  std::vector<OwnRow> held;
  std::vector<int> holders;
  int holder = 0;
  for (Index first = 0; first < most; first += batch()) {
    held.clear();
    holders.clear();
    for (Index row = first; row < std::min(first + batch(), shares.back().end); ++row) {
      while (row >= shares[holder].end) ++holder;
      holders.push_back(holder);
      if (holder == group.rank()) held.push_back({row, row - own.begin});
    }
    forward(exec, group_rows_->fetch(exec, data.data(),
                                     {{first, first + std::ssize(holders)}, held, holders}));
    const Interval kept{std::max(first, own.begin), std::min(first + batch(), own.end)};
    if (kept.size() <= 0) continue;
    T* const read = group_outputs_.data();
    read_outputs(exec, read, read + entries, form);
    for (const auto& [target, source] : {std::pair(values, read), {phases, read + entries}}) {
      if (target == nullptr) continue;
      plait::copy(exec,
                  std::span(target + (kept.begin - own.begin) * outputs_, kept.size() * outputs_),
                  std::span(source + (kept.begin - first) * outputs_, kept.size() * outputs_));
    }
  }
}

template <class T>
void Engine<T>::run_backward_stage(const Exec& exec, Stage tasks) const {
  const ProgramTables& tables = backward_.tables;
  const bool adds =
      program_.options.retention == Retention::gradient && !program_.defers_gradients();
  // With parameters by row, no two tiles add to one place.
  const int ways = program_.options.by_row ? workspace_.tiles() : program_.gradient_copies;
  run_backward(exec, tables, workspace_, tasks, adds ? ways : 0);
  add_gradient_pieces(exec, tables, workspace_,
                      pieces_of(tasks, program_.gradient_pieces, gradient_pieces_), ways);
  const auto pieces = pieces_of(tasks, program_.tucker_pieces, tucker_pieces_);
  carry_pieces_back(exec, tables, workspace_, pieces);
  blas_products_.backward(exec, tasks.index, workspace_.tiles());
  if (!pieces.empty() || blas_products_.has_tucker(tasks.index))
    finish_tucker_inputs(exec, tables, workspace_, tasks);
}

template <class T>
void Engine<T>::run_backward_stages(const Exec& exec, const Round& round) const {
  for (int i = round.end_stage - 1; i >= round.first_stage; --i) run_backward_stage(exec, stage(i));
}

template <class T>
void Engine<T>::seed(const Exec& exec, const T* weights, int step) const {
  for (const Edge& output : std::span(program_.edges).subspan(program_.first_output)) {
    seed_output(exec, workspace_, output, weights, step * outputs_, program_.options.of_values);
    weights += output.slot.units;
  }
}

template <class T>
void Engine<T>::start_backward(const Exec& exec, const T* weights, int step) {
  seed(exec, weights, step);
  for (int round = static_cast<int>(program_.rounds.size()) - 1; round > 0; --round) {
    run_backward_stages(exec, program_.rounds[round]);
    cut_.send_gradients(exec, workspace_, round - 1);
  }
}

template <class T>
void Engine<T>::backward(const Exec& exec, const T* weights, int step) {
  if (recurs()) return recurrence_->backward(exec, weights);
  start_backward(exec, weights, step);
  run_backward_stages(exec, program_.rounds.front());
  if (program_.options.retention == Retention::gradient) run_densities(exec, DensityTask::gradient);
}

template <class T>
void Engine<T>::backward(const Exec& exec, const T* weights, const BackwardChunks& chunks,
                         const std::function<void(int)>& after_chunk) {
  if (recurs()) {
    backward(exec, weights);
    for (int chunk = 1; chunk < BackwardChunks::count; ++chunk) after_chunk(chunk - 1);
    return;
  }
  start_backward(exec, weights);
  for (int chunk = 0; chunk < BackwardChunks::count; ++chunk) {
    if (chunk > 0) after_chunk(chunk - 1);
    for (const Stage& tasks : chunks.launches[chunk]) run_backward_stage(exec, tasks);
  }
  run_densities(exec, DensityTask::gradient);
}

template <class T>
void Engine<T>::finish_gradient(const Exec& exec) {
  run_steps(exec, gradient_steps_);
  fill(exec, own_gradient_, T{0});
}

template <class T>
void Engine<T>::top_down(const Exec& exec, const Completion<T>& completion) const {
  for (int i = stages() - 1; i >= 0; --i) {
    run_top_down(exec, tables(), workspace_, stage(i), completion);
  }
  run_densities(exec, DensityTask::complete, completion);
}

PLAIT_INSTANTIATE_CLASS(Engine);

}  // namespace plait::circuits::detail
