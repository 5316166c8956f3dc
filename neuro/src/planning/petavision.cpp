#include "planning/petavision.hpp"

#include <algorithm>

namespace plait::neuro::detail {

void AdaptiveClocks::adapt(const std::vector<double>& penalties_after, const Communicator& tiles) {
  for (std::size_t n = 0; n < clocks_.size(); ++n) energies_[n] += penalties_after[n];
  tiles.all_reduce(std::span(energies_));
  for (std::size_t n = 0; n < clocks_.size(); ++n) observe(clocks_[n], energies_[n]);
}

void AdaptiveClocks::observe(Clock& clock, double energy) const {
  const double old_cap = clock.cap;
  if (energy > clock.last_energy || clock.last_energy <= 0) {
    clock.step = options_.minimum;
    clock.cap = options_.first_cap;
  } else if (energy < clock.last_energy) {
    clock.step *= options_.fraction * clock.last_energy / (clock.last_energy - energy);
    if (clock.step >= clock.cap) {
      clock.step = clock.cap;
      clock.cap *= 1 + options_.cap_growth;
    }
  }
  if (clock.cap > options_.knee) {
    clock.cap = old_cap + options_.slope * (clock.cap - old_cap);
    clock.step = std::min(clock.step, clock.cap);
  }
  clock.last_energy = energy;
}

}  // namespace plait::neuro::detail
