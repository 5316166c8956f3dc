#pragma once

#include <plait/core/index.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace plait::detail {

/// The position of the first infinity, or NaN if those are not allowed; else −1. On the host.
template <class T>
Index first_not_finite(std::span<const T> values, bool allows_nan = false) {
  const auto is_refused = [allows_nan](T value) {
    constexpr T largest = std::numeric_limits<T>::max();
    return allows_nan ? std::abs(value) > largest : !(std::abs(value) <= largest);
  };
  // With no early exit, this loop vectorises.
  int any = 0;
  for (const T value : values) any |= is_refused(value) ? 1 : 0;
  if (any == 0) return -1;
  return std::find_if(values.begin(), values.end(), is_refused) - values.begin();
}

}  // namespace plait::detail
