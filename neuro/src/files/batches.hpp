#pragma once

#include <plait/neuro/solver.hpp>
#include <plait/neuro/tiling.hpp>

#include <algorithm>

/// What the jobs that go through a file batch by batch share.
namespace plait::neuro::detail {

/// By default, as many samples as keep the potentials in cache. The number of ranks plays no part,
/// since a batch stops as one.
inline Index batch_size(Index wanted, BatchShape all, const LayerSpec& first_layer) {
  const BatchShape code = code_shape(all, first_layer);
  const Index fitting = (Index{1} << 21) / code.rows / code.columns / code.channels;
  return std::clamp<Index>(wanted > 0 ? wanted : fitting, 1, all.samples);
}

inline void add_batch(Settled& total, const Settled& batch) {
  total = {std::max(total.steps, batch.steps),
           batch.converged && (total.converged || total.units == 0),
           total.energy + batch.energy,
           total.squared_error + batch.squared_error,
           total.active_units + batch.active_units,
           total.units + batch.units};
}

/// A rank's samples of the batch that begins at `first`.
inline Interval own_samples(const Tiling& tiling, Index first) {
  return {first + tiling.samples.begin, first + tiling.samples.end};
}

}  // namespace plait::neuro::detail
