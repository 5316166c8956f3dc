#pragma once

#include <plait/core/array.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {

std::vector<ColumnRule> column_rules(const Circuit& circuit);
/// Such as "a whole number from 0 to 3".
std::string expectation_of(const ColumnRule& rule);

/// What data a circuit can take.
class DataRules {
 public:
  DataRules(const Exec& exec, const Circuit& circuit);

  /// Refuses a wrong number of columns, or a value that an input cannot take. Messages count rows
  /// from `first_row`.
  template <class T>
  void check(const Exec& exec, const Array<const T, 2>& data, Index first_row) const;

  /// The first half of that, which needs no launch.
  void check_width(Index columns) const;

  const ColumnRule* on_device() const { return device_rules_.data(); }
  int variables() const { return static_cast<int>(rules_.size()); }

 private:
  std::vector<ColumnRule> rules_;
  Array<ColumnRule, 1> device_rules_;
  ColumnRule strictest_{-simd::infinity<double>, simd::infinity<double>, false, false};
  patterns::Workspace partials_;
  std::string why_not_missing_;
};

}  // namespace plait::circuits::detail
