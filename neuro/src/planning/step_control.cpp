#include "planning/step_control.hpp"

#include <algorithm>
#include <cmath>

namespace plait::neuro::detail {

void StepClock::observe(double energy) {
  const double old_cap = cap_;
  if (energy > last_energy_ || last_energy_ <= 0) {
    step_ = options_.minimum;
    cap_ = options_.first_cap;
  } else if (energy < last_energy_) {
    step_ *= options_.fraction * last_energy_ / (last_energy_ - energy);
    if (step_ >= cap_) {
      step_ = cap_;
      cap_ *= 1 + options_.cap_growth;
    }
  }
  if (cap_ > options_.knee) {
    cap_ = old_cap + options_.slope * (cap_ - old_cap);
    step_ = std::min(step_, cap_);
  }
  last_energy_ = energy;
}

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
