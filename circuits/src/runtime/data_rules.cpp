#include "runtime/data_rules.hpp"

#include <plait/circuits/properties.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace plait::circuits::detail {

std::vector<ColumnRule> column_rules(const Circuit& circuit) {
  if (circuit.is_chain())
    return std::vector(circuit.variables(), column_rules(circuit.specimen()).front());
  constexpr double largest = std::numeric_limits<double>::max();
  const bool tractable = !why_not_smooth(circuit) && !why_not_decomposable(circuit);
  std::vector<ColumnRule> rules(circuit.variables(), {-largest, largest, false, true});
  for (const Layer& layer : circuit.layers()) {
    if (!layer.is_input() || layer.fixed) continue;
    for (const Quantity& quantity : layer.quantities) {
      if (quantity.is_fixed) continue;
      ColumnRule& rule = rules[quantity.variable];
      const double margin = quantity.whole ? 0 : quantity.margin;
      const double most = quantity.whole ? largest_integer : largest;
      rule = {std::max({rule.lowest, quantity.lowest - margin, -most}),
              std::min({rule.highest, quantity.highest + margin, most}),
              rule.whole || quantity.whole, rule.may_be_missing && tractable};
    }
    if (!layer.quantities.empty()) continue;
    ColumnRule& rule = rules[layer.variable];
    if (!tractable || layer.kind == LayerKind::polynomial) rule.may_be_missing = false;
    if (layer.density) {
      rule.lowest = std::max(rule.lowest, layer.density->lowest);
      rule.highest = std::min(rule.highest, layer.density->highest);
      rule.whole = rule.whole || layer.density->whole;
    }
    if (layer.states() == 0) continue;
    rule.lowest = std::max(rule.lowest, 0.0);
    rule.highest = std::min(rule.highest, layer.states() - 1.0);
    rule.whole = true;
  }
  return rules;
}

std::string expectation_of(const ColumnRule& rule) {
  const bool bounded_below = rule.lowest > -simd::largest<double>;
  const bool bounded_above = rule.highest < simd::largest<double>;
  return text(std::setprecision(10), rule.whole ? "a whole number" : "a finite number",
              bounded_below ? text(" from ", rule.lowest) : "",
              bounded_above
                  ? text(std::setprecision(10), bounded_below ? " to " : " up to ", rule.highest)
                  : "");
}

DataRules::DataRules(const Exec& exec, const Circuit& circuit)
    : rules_(column_rules(circuit)),
      device_rules_(upload(exec, "plait::circuits::column_rules", rules_)),
      why_not_missing_(why_unsupported(circuit, Query::marginal).value_or("")) {
  for (const ColumnRule& rule : rules_) {
    strictest_ = ColumnRule{std::max(strictest_.lowest, rule.lowest),
                            std::min(strictest_.highest, rule.highest),
                            strictest_.whole || rule.whole, false};
  }
  if (!strictest_.whole) return;
  strictest_.lowest = std::max<double>(strictest_.lowest, -simd::largest<int>);
  strictest_.highest = std::min<double>(strictest_.highest, simd::largest<int>);
}

void DataRules::check_width(Index columns) const {
  require(columns == variables(), "the data have ", columns, " columns; expected ", variables(),
          ", one for each variable");
}

template <class T>
void DataRules::check(const Exec& exec, const Array<const T, 2>& data, Index first_row) const {
  check_width(extent(data, 1));
  const Index position = first_refused_entry(exec, data.data(), extent(data, 0), variables(),
                                             device_rules_.data(), strictest_, partials_);
  if (position == size_of(data)) return;
  T value{};
  plait::copy(exec, std::span(&value, 1), std::span(data.data() + position, 1));
  exec.fence();
  const Index column = position % variables();
  const std::string place =
      text("row ", first_row + position / variables() + 1, ", column ", column + 1, " of the data");
  if (std::isnan(value)) fail(place, " is missing, but cannot be marginalised: ", why_not_missing_);
  fail(place, " is ", std::setprecision(sizeof(T) == 4 ? 7 : 16), value, "; expected ",
       expectation_of(rules_[column]));
}

template void DataRules::check<float>(const Exec&, const Array<const float, 2>&, Index) const;
template void DataRules::check<double>(const Exec&, const Array<const double, 2>&, Index) const;

}  // namespace plait::circuits::detail
