#include <plait/circuits/plan.hpp>
#include <plait/core/detail/instantiate.hpp>

#include "runtime/engine.hpp"

namespace plait::circuits {
namespace {

detail::ProgramOptions program_options(const PlanOptions& options) {
  return {.compile = {options.semiring, options.fold, options.optimize},
          .batch = options.batch,
          .retention = static_cast<detail::Retention>(options.purpose),
          .products = options.products,
          .multiply = options.multiply,
          .shows_layers = true,
          .may_recur = options.purpose == Purpose::evaluate};
}

detail::ResultForm result_form(const detail::Program& program) {
  const Semiring semiring = program.options.compile.semiring;
  if (semiring == Semiring::sum_product) return detail::ResultForm::value;
  return semiring == Semiring::complex_lse_sum ? detail::ResultForm::log_magnitude
                                               : detail::ResultForm::logarithm;
}

}  // namespace

MemoryNeed memory_need(const Circuit& circuit, const PlanOptions& options, int entry_bytes) {
  const detail::TensorLayout layout(circuit);
  const detail::ProgramOptions lowered = detail::for_space(Exec(), program_options(options));
  return {static_cast<double>(layout.size) * entry_bytes,
          make_program(circuit, layout, lowered).entries() * entry_bytes};
}

template <class T>
Plan<T>::Plan(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
              const PlanOptions& options)
    : circuit_(circuit) {
  store.state().division.world.fail_together([&] {
    if (options.purpose != Purpose::evaluate)
      store.state().require_whole("a plan that keeps its layers");
    require(options.check_data || options.purpose == Purpose::evaluate,
            "a plan that keeps its layers is not to check its data; expected Purpose::evaluate");
    engine_ = std::make_unique<detail::Engine<T>>(exec, circuit, store, program_options(options));
    if (!options.check_data && !engine_->division().is_split()) engine_->mark_refused_rows(exec);
  });
}

template <class T>
Plan<T>::Plan(Plan&&) noexcept = default;
template <class T>
Plan<T>& Plan<T>::operator=(Plan&&) noexcept = default;
template <class T>
Plan<T>::~Plan() = default;

template <class T>
const CompiledCircuit& Plan<T>::compiled() const {
  return engine_->program().compiled;
}

template <class T>
void check_data(const Exec& exec, const Circuit& circuit,
                const std::type_identity_t<AnyView<const T, 2>>& data, Index first_row) {
  detail::DataRules(exec, circuit).check<T>(exec, data.packed(exec), first_row);
}

template <class T>
void Plan<T>::evaluate(const Exec& exec, const AnyData& given, const AnyView<T, 2>& result_view,
                       const AnyView<T, 2>& phase_view) {
  const ProfileRegion region("plait::circuits::evaluate");
  // The store outlives any engine.
  const Communicator& world = engine_->division().world;
  world.fail_together([&] {
    const Shape shape{given.extent(0), engine_->outputs()};
    require_shape("the results", result_view.shape(), shape);
    if (phase_view.size() > 0) require_shape("the phases", phase_view.shape(), shape);
    if (!engine_->suits_store(exec)) {
      auto other = std::make_unique<detail::Engine<T>>(exec, circuit_, engine_->store(),
                                                       engine_->program().options);
      if (engine_->marks_refused_rows()) other->mark_refused_rows(exec);
      engine_ = std::move(other);
    }
    const Data data = given.packed(exec);
    const Array<T, 2> results = result_view.packed(exec);
    const Array<T, 2> phases = phase_view.packed(exec);
    engine_->check(exec, data);
    engine_->evaluate(exec, data, results.data(), phases.size() > 0 ? phases.data() : nullptr,
                      result_form(engine_->program()));
    result_view.unpack(exec, results);
    phase_view.unpack(exec, phases);
  });
}

template <class T>
Array<T, 2> Plan<T>::evaluate(const Exec& exec, const AnyData& data) {
  return engine_->division().world.fail_together([&] {
    auto results =
        allocate<T>(exec, "plait::circuits::results", data.extent(0), engine_->outputs());
    evaluate(exec, data, results);
    return results;
  });
}

template <class T>
Array<T, 2> Plan<T>::layer_values(const Exec& exec, int layer) const {
  const detail::Program& program = engine_->program();
  require(program.options.retention != detail::Retention::nothing,
          "this plan keeps no layers; expected one made with Purpose::inspect");
  require(layer >= 0 && layer < compiled().circuit.size(), "there is no layer ", layer,
          "; expected 0 to ", compiled().circuit.size() - 1);
  const detail::Slot& slot = program.ops[program.layer_results[layer]].out;
  auto values =
      allocate<T>(exec, "plait::circuits::layer_values", engine_->workspace().batch, slot.units);
  detail::read_slot(exec, engine_->workspace(), slot,
                    {values.data(), nullptr, slot.units, result_form(program)});
  return values;
}

template <class T>
void Plan<T>::backward(const Exec& exec, const AnyData& weights) {
  const ProfileRegion region("plait::circuits::backward");
  require(engine_->program().options.retention == detail::Retention::gradient,
          "this plan has no backward pass; expected one made with Purpose::gradient");
  require_shape("the weights of the last batch", weights.shape(),
                {engine_->workspace().batch, engine_->outputs()});
  engine_->backward(exec, weights.packed(exec).data());
  engine_->finish_gradient(exec);
}

PLAIT_INSTANTIATE(check_data);
PLAIT_INSTANTIATE_CLASS(Plan);

}  // namespace plait::circuits
