#include "learning/data_survey.hpp"

#include <plait/core/checksum.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <map>

#include "learning/column_survey.hpp"
#include "runtime/data_rules.hpp"
#include "runtime/store_state.hpp"
#include "symbolic/algebra.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct CountMissing {
  KOKKOS_FUNCTION Index operator()(T value) const { return is_missing(value) ? 1 : 0; }
};

struct ChecksumOfEntry {
  Index first;

  template <class T>
  KOKKOS_FUNCTION std::uint64_t operator()(patterns::Indexed<T> entry) const {
    return Checksum::term(first + entry.index, entry.value);
  }
};

bool reads_a_density(const Layer& layer) { return layer.density && !layer.fixed; }

}  // namespace

template <class T>
DataSurvey survey(const Exec& exec, const Circuit& circuit, HeldRows<T>& rows, bool with_checksum) {
  const Communicator& holders = rows.holders();
  const Index variables = circuit.variables();
  const bool with_spreads = std::ranges::any_of(circuit.specimen().layers(), reads_a_density);
  const DataRules rules(exec, circuit);
  // All steps of a chain are one quantity.
  const Index width = circuit.is_chain() ? 1 : variables;
  ColumnSurvey columns(with_spreads ? width : 0);
  Checksum sum;
  Index missing = 0;
  rows.for_each_block(exec, [&](const Array<const T, 2>& block, Index first) {
    rules.check<T>(exec, block, first);
    if (circuit.square_root)
      missing +=
          patterns::map_reduce("plait::circuits::count_missing", exec, block, CountMissing<T>{});
    if (with_spreads)
      columns.add(ml::Matrix<const T>(exec, reshape(block, size_of(block) / width, width)));
    if (!with_checksum) return;
    sum.add_all(rows.total() * variables + first, rows.labels_of(first, extent(block, 0)));
    sum += patterns::reduce(
        "plait::circuits::checksum", exec,
        patterns::map(patterns::indexed(block), ChecksumOfEntry{first * variables}));
  });
  DataSurvey found{.has_missing = holders.reduced(missing) > 0};
  for (const ColumnSummary& column : columns.summaries(holders)) {
    found.means.insert(found.means.end(), variables / width, column.mean);
    found.spreads.insert(found.spreads.end(), variables / width, column.stddev);
  }
  if (with_checksum) found.checksum = sum.total(holders);
  return found;
}

template <class T>
void start_from_data(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                     const DataSurvey& survey) {
  // Several variables may share a tensor.
  std::map<std::pair<Parameter, Parameter>, std::vector<int>> variables;
  const StoreState<T>& state = store.state();
  for (const Layer& layer :
       (circuit.square_root ? *circuit.square_root : circuit).specimen().layers()) {
    if (reads_a_density(layer) && state.awaits_data(layer))
      variables[{layer.parameters[0], layer.parameters[1]}].push_back(layer.variable);
  }
  for (const auto& [tensors, columns] : variables) {
    const auto& [location, log_scale] = tensors;
    if (!store.holds(location)) continue;
    const auto count = static_cast<double>(columns.size());
    double mean = 0;
    double variance = 0;
    for (const int v : columns) mean += survey.means[v] / count;
    for (const int v : columns)
      variance += (std::pow(survey.spreads[v], 2) + std::pow(survey.means[v] - mean, 2)) / count;
    const auto move = [&](const Parameter& tensor, double factor, double offset) {
      std::vector<T> raw = store.raw(exec, tensor);
      for (T& number : raw) number = static_cast<T>(factor * number + offset);
      store.set_raw(exec, tensor, raw);
    };
    move(location, std::sqrt(variance), mean);
    move(log_scale, 1, std::log(variance) / 2);
  }
}

PLAIT_INSTANTIATE(start_from_data);
PLAIT_INSTANTIATE(survey);

std::vector<TensorPlace> places_in_data_units(const Circuit& circuit, const TensorLayout& layout,
                                              const std::vector<double>& spreads) {
  std::vector<TensorPlace> places = layout.places;
  for (const Layer& layer : circuit.specimen().layers()) {
    if (!reads_a_density(layer)) continue;
    if (!algebra::is_gaussian(layer) && !algebra::is_rounded_logistic(layer)) continue;
    for (const Parameter& length : {layer.parameters[0], layer.parameters[1]}) {
      const Activation activation = length->parameterization.activation;
      if (layout.holds(length) &&
          (activation == Activation::none || activation == Activation::clamp))
        places[layout.index_of(length)].unit = spreads[layer.variable];
    }
  }
  return places;
}

}  // namespace plait::circuits::detail
