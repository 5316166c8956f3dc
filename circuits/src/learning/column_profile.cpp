#include "learning/column_profile.hpp"

#include <plait/ml/algebra.hpp>
#include <plait/ml/sorting.hpp>

#include <algorithm>
#include <cmath>

#include "kernels/coordinates.hpp"

namespace plait::circuits::detail {
namespace {

using io::ColumnKind;

double quantile_of(const std::vector<double>& sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

/// As the standard deviation of a Gaussian, but unmoved by tails. Above 0.
double robust_spread(const std::vector<double>& sorted, double step) {
  for (const double tail : {0.16, 0.02, 0.0}) {
    const double spread = (quantile_of(sorted, 1 - tail) - quantile_of(sorted, tail)) / 2;
    if (spread > 0) return std::max(spread, step / 2);
  }
  return step > 0 ? step : sorted[0] != 0 ? std::abs(sorted[0]) : 1;
}

}  // namespace

template <class T>
ColumnProfile::ColumnProfile(const ml::Vector<T>& column) : epsilon_(simd::epsilon<T>) {
  const Index count = column.size() - sum(isnan(column));
  const Index kept = std::min<Index>(count, 4096);
  const ml::IndexVector ranks =
      ml::range(column.exec(), 0, kept) * (count - 1) / std::max<Index>(kept - 1, 1);
  values_ = ml::Vector<double>(ml::cast<double>(ml::sort(column)[ranks])).to_vector();
}

template ColumnProfile::ColumnProfile(const ml::Vector<float>&);
template ColumnProfile::ColumnProfile(const ml::Vector<double>&);

double ColumnProfile::count_near(double value, double margin) const {
  return static_cast<double>(std::upper_bound(values_.begin(), values_.end(), value + margin) -
                             std::lower_bound(values_.begin(), values_.end(), value - margin));
}

double ColumnProfile::commonest() const {
  return *std::ranges::max_element(values_, {}, [this](double x) { return count_near(x, 0); });
}

/// Far commoner than the values a step away.
bool ColumnProfile::is_pile(double value, double step) const {
  const double count = count_near(value, 0);
  const double beside =
      step == 0 ? 0
                : std::max(count_near(value - step, step / 4), count_near(value + step, step / 4));
  return count >= std::max(5 * (beside + 1), 0.02 * static_cast<double>(values_.size()));
}

std::vector<double> ColumnProfile::without(double mass) const {
  std::vector<double> others = values_;
  std::erase(others, mass);
  return others.empty() ? values_ : others;
}

std::pair<double, double> ColumnProfile::reach() const {
  const double common = commonest();
  std::vector<double> distances = without(is_pile(common, 0) ? common : NAN);
  const double median = quantile_of(distances, 0.5);
  for (double& value : distances) value = std::abs(value - median);
  std::ranges::sort(distances);
  const Index count = std::ssize(distances);
  const double usual = count < 20 ? 0 : distances[count - 1 - ceil_div<Index>(count, 100)];
  if (usual == 0) return {lowest(), highest()};
  return {std::min(median - 20 * usual, common), std::max(median + 20 * usual, common)};
}

double ColumnProfile::step(ColumnKind kind) const {
  const std::vector<double> others = without(commonest());
  const double largest = std::max({-lowest(), highest(), 1e-30});
  const double range = highest() > lowest() ? highest() - lowest() : largest;
  std::vector<double> steps;
  if (kind == ColumnKind::time) steps = {86400, 3600, 1800, 900, 600, 300, 60};
  const int top = kind == ColumnKind::time ? 0 : static_cast<int>(std::floor(std::log10(range)));
  for (int power = top; power > top - 8; --power) {
    for (const double digits : {5.0, 2.5, 2.0, 1.0})
      steps.push_back(power < 0 ? digits / std::pow(10, -power) : digits * std::pow(10, power));
  }
  for (const double step : steps) {
    if (4 * epsilon_ * largest > 0.02 * step) break;
    // Values may have passed through float.
    const auto is_multiple = [&](double x) {
      return std::abs(x - step * std::nearbyint(x / step)) <=
             std::min(2e-7 * std::abs(x), 0.02 * step);
    };
    const auto multiples = [&](const std::vector<double>& all) {
      return 10 * std::ranges::count_if(all, is_multiple) >= 9 * std::ssize(all);
    };
    if (multiples(others) && multiples(values_)) return step;
  }
  return 0;
}

/// A bound is 0, or a pile at either end, or 1 or 100 if the values reach it undiminished.
void ColumnProfile::set_bounds(Quantity& quantity, ColumnKind kind) const {
  if (kind == ColumnKind::time) return;
  if (lowest() >= 0) quantity.lowest = 0;
  if (highest() <= 0 && lowest() < 0) quantity.ceiling = 0;
  if (lowest() >= 0 && highest() <= 100 && highest() > 50) quantity.ceiling = 100;
  if (lowest() >= 0 && highest() <= 1 && highest() > 0.5) quantity.ceiling = 1;
  // All candidates must allow the same values, and a count input has no other bounds.
  if (kind == ColumnKind::count || lowest() == highest()) return;
  const double top = quantity.ceiling;
  const double last = count_near(top, top / 20);
  const double before = count_near(top, top / 10) - last;
  if (top == 0 || (top <= 100 && last >= 5 && 2 * last >= before)) quantity.highest = top;
  if (is_pile(lowest(), quantity.step)) quantity.lowest = lowest();
  if (is_pile(highest(), quantity.step)) quantity.highest = highest();
}

Quantity ColumnProfile::quantity(int variable, ColumnKind kind, bool logarithmic) const {
  const bool whole = kind == ColumnKind::count;
  Quantity quantity{.variable = variable, .step = whole ? 1 : step(kind), .whole = whole};
  if (const double common = commonest(); is_pile(common, quantity.step)) quantity.mass = common;
  set_bounds(quantity, kind);
  std::vector<double> others = without(quantity.mass);
  const double spread = robust_spread(others, quantity.step);

  quantity.margin = quantity.step > 0 ? quantity.step / 2 : spread / 100;
  for (const double mark : {quantity.lowest, quantity.highest, quantity.mass}) {
    for (const double x : others) {
      if (quantity.step == 0 && x != mark && std::isfinite(mark))
        quantity.margin = std::min(quantity.margin, std::abs(x - mark) / 2);
    }
  }
  // Any less would be lost in the rounding of the mass.
  if (has_mass(quantity))
    quantity.margin = std::max(quantity.margin, 2 * epsilon_ * std::abs(quantity.mass));

  quantity.knee = std::max(spread / 20, quantity.step);
  const double span = std::min(quantile_of(others, 0.99) - quantity.lowest,
                               quantity.highest - quantile_of(others, 0.01));
  if (logarithmic && std::isfinite(span)) quantity.knee = std::max(quantity.knee, span);

  for (double& x : others) x = coordinate_of(quantity, x).value;
  std::erase(others, simd::infinity<double>);
  if (others.empty()) others = {quantity.mass};
  quantity.centre = quantile_of(others, 0.5);
  quantity.scale = robust_spread(others, quantity.step);
  return quantity;
}

double ColumnProfile::normality(const Quantity& quantity) const {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double logs = 0;
  for (const double x : values_) {
    const Coordinate<double> found = coordinate_of(quantity, x);
    if (!std::isfinite(found.value)) continue;
    ++count;
    sum += found.value;
    squares += found.value * found.value;
    logs += found.log_factor;
  }
  return logs / count - std::log(squares / count - sum * sum / count / count) / 2;
}

}  // namespace plait::circuits::detail
