#pragma once

#include <plait/core/random.hpp>

namespace plait::neuro::detail {

/// What random numbers are drawn for; each has a stream of its own under one seed.
enum class Purpose { atoms, renewal, samples, crops, moving_crops };

inline Random random_for(std::uint64_t seed, Purpose purpose) {
  return Random{seed}.stream(static_cast<std::uint64_t>(purpose));
}

}  // namespace plait::neuro::detail
