#include "planning/step_control.hpp"

#include <algorithm>
#include <cmath>

namespace plait::neuro::detail {

double largest_eigenvalue(std::span<const double> diagonal, std::span<const double> coupling) {
  // x lies above all eigenvalues exactly when x·I − A has only positive pivots.
  const auto lies_above = [&](double x) {
    double pivot = 1;
    for (std::size_t i = 0; i < diagonal.size() && pivot > 0; ++i) {
      pivot = x - diagonal[i] - (i == 0 ? 0 : coupling[i] * coupling[i] / pivot);
    }
    return pivot > 0;
  };
  double low = 0;
  double high = 0;
  for (const double entry : diagonal) high += entry;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (low + high) / 2;
    (lies_above(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace plait::neuro::detail
