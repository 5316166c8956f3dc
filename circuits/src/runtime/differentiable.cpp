#include <plait/circuits/differentiable.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/machine.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>

#include "runtime/engine.hpp"

namespace plait::circuits {
namespace {

bool runs_by_row(const Layer& layer) {
  return layer.kind != LayerKind::polynomial && layer.quantities.empty();
}

}  // namespace

template <class T>
struct Differentiable<T>::State {
  using Data = Array<const T, 2>;
  /// Fewer groups fill no lane.
  static constexpr Index least_copies = 8;

  Circuit circuit;
  DifferentiableOptions options;
  Index size = circuit.parameter_count();
  int outputs = circuit.output_units();
  bool may_run_by_row = std::ranges::all_of(circuit.layers(), runs_by_row);
  std::optional<ParameterStore<T>> store{};
  std::optional<detail::Engine<T>> engine{};
  /// The groups that the store holds at once.
  int copies = 0;
  /// [parameters, copies].
  Array<T, 2> interleaved{};
  Index ticket = 0;

  bool is_of_values() const { return options.semiring == Semiring::sum_product; }

  /// Rows that share their weights multiply faster, once they repay a group's own launches.
  int copies_for(Index groups, Index each) const {
    constexpr Index products_of_launches = Index{1} << 16;
    const Index fitting = std::max(Index{16}, work_sizes<>.buffer_entries / size / 16 * 16);
    const Index wanted = std::min({groups, Index{options.batch}, fitting});
    const bool pays = may_run_by_row && wanted >= least_copies &&
                      wanted * size <= most_matrix_entries &&
                      (each <= 2 || each * size <= products_of_launches);
    if (!pays) return 1;
    return copies <= wanted && 3 * wanted <= 4 * copies ? copies : static_cast<int>(wanted);
  }

  void load(const Exec& exec, const Data& raw, Index first) {
    const Data own(raw.data() + first * size, copies, size);
    if (copies > 1) ml::Matrix<T>(exec, interleaved) = transpose(ml::Matrix<const T>(exec, own));
    store->set_all_raw(
        exec, Array<const T, 1>(copies > 1 ? interleaved.data() : own.data(), copies * size));
  }

  void read_gradients(const Exec& exec, const Array<T, 2>& gradients, Index first) {
    const Array<T, 2> own(gradients.data() + first * size, copies, size);
    engine->finish_gradient(exec);
    store->read_all_gradients(
        exec, Array<T, 1>(copies > 1 ? interleaved.data() : own.data(), copies * size));
    if (copies > 1) ml::Matrix<T>(exec, own) = transpose(ml::Matrix<const T>(exec, interleaved));
  }

  /// Makes room for these groups, and returns the rows of each.
  Index prepare(const Exec& exec, const Data& raw, const Data& data) {
    const Index groups = extent(raw, 0);
    require_shape("the raw numbers", shape_of(raw), {std::max<Index>(groups, 1), size});
    require(extent(data, 0) > 0 && extent(data, 0) % groups == 0, "the data have ", extent(data, 0),
            " rows; expected ", groups, " equal groups");
    const Index each = extent(data, 0) / groups;
    if (const int wanted = copies_for(groups, each); wanted != copies) {
      engine.reset();
      copies = 0;
      store.emplace(
          std::make_shared<detail::StoreState<T>>(exec, circuit, detail::Division{}, wanted));
      interleaved = allocate<T>(exec, "plait::circuits::raw_by_row", wanted > 1 ? size : 0, wanted);
      copies = wanted;
    }
    return each;
  }

  /// It grows to the largest batch that it has met.
  void suit_engine(const Exec& exec, Index each) {
    const int batch = copies > 1 ? copies : static_cast<int>(std::min<Index>(each, options.batch));
    if (engine && engine->batch() >= batch && engine->suits_store(exec)) return;
    engine.emplace(exec, circuit, *store,
                   detail::ProgramOptions{.compile = {is_of_values() ? Semiring::sum_product
                                                                     : Semiring::complex_lse_sum},
                                          .batch = batch,
                                          .retention = detail::Retention::gradient,
                                          .multiply = options.multiply,
                                          .of_values = is_of_values(),
                                          .by_row = copies > 1});
  }

  /// The last groups overlap those before, so that the store is always full.
  template <class Visit>
  void for_loads(Index groups, const Visit& visit) const {
    for (Index first = 0; first < groups; first += copies) visit(std::min(first, groups - copies));
  }

  /// Of the groups in the store. Side by side, a batch has one row of each.
  std::vector<detail::BatchRows<T>> batches_of(const Data& data, Index first, Index each) const {
    std::vector<detail::BatchRows<T>> batches;
    for (Index row = 0; row<each; row += copies> 1 ? 1 : engine->batch()) {
      const Index count = copies > 1 ? copies : std::min<Index>(engine->batch(), each - row);
      batches.push_back({.table = data.data(),
                         .first = first * each + row,
                         .count = static_cast<int>(count),
                         .step = copies > 1 ? static_cast<int>(each) : 1});
    }
    return batches;
  }
};

template <class T>
Differentiable<T>::Differentiable(const Circuit& circuit, const DifferentiableOptions& options)
    : state_(new State{circuit, options}) {
  check(options);
  require(options.semiring != Semiring::max_product, "max-product has no gradient");
  require(state_->size > 0, "the circuit has no parameters; expected some to differentiate by");
}

template <class T>
Differentiable<T>::Differentiable(Differentiable&&) noexcept = default;
template <class T>
Differentiable<T>& Differentiable<T>::operator=(Differentiable&&) noexcept = default;
template <class T>
Differentiable<T>::~Differentiable() = default;

template <class T>
Index Differentiable<T>::forward(const Exec& exec, const Operand& raw, const Operand& data,
                                 const AnyView<T, 2>& results) {
  State& state = *state_;
  ++state.ticket;
  const Array<const T, 2> numbers = raw.packed(exec);
  const Array<const T, 2> rows = data.packed(exec);
  const Index each = state.prepare(exec, numbers, rows);
  require_shape("the results", results.shape(), {extent(rows, 0), state.outputs});
  const Array<T, 2> out = results.packed(exec);
  const auto form =
      state.is_of_values() ? detail::ResultForm::value : detail::ResultForm::log_magnitude;
  state.for_loads(extent(numbers, 0), [&](Index first) {
    state.load(exec, numbers, first);
    state.suit_engine(exec, each);
    if (first == 0) state.engine->check(exec, rows);
    for (const detail::BatchRows<T>& batch : state.batches_of(rows, first, each)) {
      state.engine->forward(exec, batch);
      state.engine->read_outputs(exec, out.data() + batch.first * state.outputs, nullptr, form,
                                 batch.step);
    }
  });
  results.unpack(exec, out);
  return state.ticket;
}

template <class T>
void Differentiable<T>::backward(const Exec& exec, const Operand& raw, const Operand& data,
                                 const Operand& weights, const AnyView<T, 2>& gradients,
                                 Index ticket) {
  State& state = *state_;
  const bool follows = ticket == state.ticket++ && ticket > 0;
  const Array<const T, 2> numbers = raw.packed(exec);
  const Array<const T, 2> rows = data.packed(exec);
  const Index each = state.prepare(exec, numbers, rows);
  require_shape("the weights", weights.shape(), {extent(rows, 0), state.outputs});
  require_shape("the gradients", gradients.shape(), raw.shape());
  const Array<const T, 2> slopes = weights.packed(exec);
  const Array<T, 2> out = gradients.packed(exec);
  const bool is_loaded = follows && state.copies == extent(numbers, 0);
  state.for_loads(extent(numbers, 0), [&](Index first) {
    if (!is_loaded) state.load(exec, numbers, first);
    state.suit_engine(exec, each);
    if (first == 0 && !follows) state.engine->check(exec, rows);
    state.store->clear_gradient(exec);
    // The last batch goes first, since its values may still be there.
    const std::vector<detail::BatchRows<T>> batches = state.batches_of(rows, first, each);
    for (auto batch = batches.rbegin(); batch != batches.rend(); ++batch) {
      if (!is_loaded || batch != batches.rbegin()) state.engine->forward(exec, *batch);
      state.engine->backward(exec, slopes.data() + batch->first * state.outputs, batch->step);
    }
    state.read_gradients(exec, out, first);
  });
  gradients.unpack(exec, out);
}

PLAIT_INSTANTIATE_CLASS(Differentiable);

}  // namespace plait::circuits
