#pragma once

#include "learning/held_rows.hpp"

namespace plait::circuits::detail {

/// What training must know of all ranks' rows, from one pass that also checks them.
struct DataSurvey {
  bool has_missing = false;
  /// Per variable, its mean and standard deviation. Empty for a circuit without densities.
  std::vector<double> means;
  std::vector<double> spreads;
  /// Of the values and the labels, if it was asked for.
  std::string checksum;
};

/// Collective. `labels` are those of all rows.
template <class T>
DataSurvey survey(const Exec& exec, const Circuit& circuit, HeldRows<T>& rows, bool with_checksum);

/// Moves the untrained inputs that start from the data to its means and spreads.
template <class T>
void start_from_data(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                     const DataSurvey& survey);

/// The layout's places, in units that make training independent of those of the columns: a tensor
/// that holds a location or a scale as it is gets its variable's spread.
std::vector<TensorPlace> places_in_data_units(const Circuit& circuit, const TensorLayout& layout,
                                              const std::vector<double>& spreads);

}  // namespace plait::circuits::detail
