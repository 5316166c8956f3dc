#pragma once

#include <plait/circuits/from_data.hpp>

#include "runtime/store_state.hpp"
#include "symbolic/algebra.hpp"

namespace plait::circuits::detail {

/// What makes training independent of the unit of each column.
template <class T>
struct DataUnits {
  /// Per variable, its standard deviation. Empty for a circuit without densities.
  Array<T, 1> of_variables;
  /// The layout's. A tensor that holds a location or a scale as it is has its variable's spread as
  /// its unit.
  std::vector<TensorPlace> places;

  DataUnits(const Exec& exec, const Circuit& circuit, const TensorLayout& layout,
            const Array<const T, 2>& data)
      : places(layout.places) {
    std::vector<T> spreads;
    for (int i = 0; i < circuit.size(); ++i) {
      const Layer& layer = circuit[i];
      if (!layer.density || layer.fixed) continue;
      if (spreads.empty()) spreads = spreads_of(exec, data);
      if (!algebra::is_gaussian(layer) && !algebra::is_rounded_logistic(layer)) continue;
      for (const Parameter& length : {layer.parameters[0], layer.parameters[1]}) {
        const Activation activation = length->parameterization.activation;
        if (layout.holds(length) &&
            (activation == Activation::none || activation == Activation::clamp)) {
          places[layout.index_of(length)].unit = spreads[layer.variable];
        }
      }
    }
    of_variables = upload(exec, "plait::circuits::spreads", spreads);
  }

 private:
  static std::vector<T> spreads_of(const Exec& exec, const Array<const T, 2>& data) {
    const auto rows = to_host(exec, data);
    std::vector<T> spreads;
    for (const ColumnSummary& column :
         summarize_columns<T>({rows.data(), rows.size()}, extent(data, 1))) {
      spreads.push_back(static_cast<T>(column.stddev));
    }
    return spreads;
  }
};

}  // namespace plait::circuits::detail
