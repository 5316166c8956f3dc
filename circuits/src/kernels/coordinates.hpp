#pragma once

#include <plait/circuits/detail/workspace.hpp>

/// Between the values of a `Quantity` and their coordinates. The cell of a mass is cut out of the
/// axis first, so that the density of the other values has none of its weight there.
namespace plait::circuits::detail {

/// 1 − exp(−w).
template <class L>
KOKKOS_FUNCTION L rise(L w) {
  using T = simd::Scalar<L>;
  L series = simd::broadcast<L>(1);
  for (int n = 9; n > 1; --n) series = T{1} - series * w * (T{1} / static_cast<T>(n));
  return w < T(0.1) ? w * series : T{1} - simd::exp(-w);
}

KOKKOS_INLINE_FUNCTION bool has_mass(const Quantity& quantity) {
  return !is_missing(quantity.mass);
}
/// Of the axis without the cell of the mass.
KOKKOS_INLINE_FUNCTION double lower_end(const Quantity& quantity) {
  return quantity.lowest - (has_mass(quantity) ? 0 : quantity.margin);
}
KOKKOS_INLINE_FUNCTION double upper_end(const Quantity& quantity) {
  return quantity.highest + (has_mass(quantity) ? 0 : quantity.margin);
}

template <class L>
struct Coordinate {
  /// NaN if the value is missing, and +∞ if it is at the mass.
  L value;
  /// ln of the factor from a density of coordinates, or the probability of the mass, to a density
  /// of values.
  L log_factor;
};

template <class L>
KOKKOS_FUNCTION Coordinate<L> coordinate_of(const Quantity& quantity, L given) {
  using T = simd::Scalar<L>;
  const auto margin = static_cast<T>(quantity.margin);
  const auto knee = static_cast<T>(quantity.knee);
  const auto mass = static_cast<T>(quantity.mass);
  const auto inverse_scale = static_cast<T>(1 / quantity.scale);
  L x = given;
  if (has_mass(quantity)) x = given < mass ? given + margin : given - margin;
  L bent = x - static_cast<T>(quantity.centre);
  L slope = simd::broadcast<L>(1);
  for (int side = 0; side < 2; ++side) {
    const double end = side == 0 ? lower_end(quantity) : upper_end(quantity);
    if (simd::abs(end) == simd::infinity<double>) continue;
    const T sign = side == 0 ? 1 : -1;
    const L room = sign * (x - static_cast<T>(end));
    const L share = rise((room > T(1e-4) * margin ? room : L{} + T(1e-4) * margin) / knee);
    bent += sign * knee * simd::log(share);
    slope += T{1} / share - T{1};
  }
  // So far out, the squares of whitened coordinates still fit.
  const L far = simd::broadcast<L>(T(sizeof(T) == 4 ? 1e12 : 1e100));
  Coordinate<L> result{simd::max(-far, simd::min(bent * inverse_scale, far)),
                       simd::log(slope * inverse_scale)};
  if (has_mass(quantity)) {
    const auto at_mass = simd::abs(given - mass) <= margin;
    result = {at_mass ? L{} + simd::infinity<T> : result.value,
              at_mass ? L{} - simd::log(2 * margin) : result.log_factor};
  }
  return {is_missing(given) ? given : result.value, is_missing(given) ? L{} : result.log_factor};
}

template <class L>
KOKKOS_FUNCTION L value_at(const Quantity& quantity, L coordinate) {
  using T = simd::Scalar<L>;
  const auto knee = static_cast<T>(quantity.knee);
  const auto low = static_cast<T>(lower_end(quantity));
  const auto high = static_cast<T>(upper_end(quantity));
  const L bent = coordinate * static_cast<T>(quantity.scale) + static_cast<T>(quantity.centre);
  L x = bent;
  if (low > -simd::infinity<T>) x = low + knee * simd::softplus((bent - low) / knee);
  if (high < simd::infinity<T>) x -= knee * simd::softplus((bent - high) / knee);
  if (has_mass(quantity)) {
    const auto margin = static_cast<T>(quantity.margin);
    const auto mass = static_cast<T>(quantity.mass);
    x = x < mass || x >= high ? x - margin : x + margin;
  }
  return x;
}

template <class L>
KOKKOS_FUNCTION L within_bounds(const Quantity& quantity, L x) {
  using T = simd::Scalar<L>;
  const auto top = static_cast<T>(simd::min(quantity.highest, quantity.ceiling));
  return simd::max(L{} + static_cast<T>(quantity.lowest), simd::min(x, L{} + top));
}

/// A value as the column would record it.
KOKKOS_INLINE_FUNCTION double recorded(const Quantity& quantity, double x) {
  const double step = quantity.step;
  // Dividing by 10 gives the nearest double to a tenth, and multiplying by 0.1 does not.
  const double per_unit = step > 0 && step < 1 ? std::floor(1 / step + 0.5) : 0;
  if (simd::abs(per_unit * step - 1) < 1e-9) {
    x = std::floor(x * per_unit + 0.5) / per_unit;
  } else if (step > 0) {
    x = std::floor(x / step + 0.5) * step;
  }
  return within_bounds(quantity, x);
}

/// The least deviation that a unit with this location may have.
KOKKOS_INLINE_FUNCTION double least_deviation(const Quantity& quantity, double location) {
  constexpr double of_any_column = 1e-4;
  if (quantity.step == 0) return of_any_column;
  const double bent = location * quantity.scale + quantity.centre;
  const double slope = simd::sigmoid((bent - lower_end(quantity)) / quantity.knee) -
                       simd::sigmoid((bent - upper_end(quantity)) / quantity.knee);
  // Half a step from a bound the slope is the least that any recorded value meets.
  const double at_bound = rise(quantity.step / 2 / quantity.knee);
  return simd::max(quantity.step / 2 / quantity.scale / simd::max(slope, at_bound), of_any_column);
}

}  // namespace plait::circuits::detail
