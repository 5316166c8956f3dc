#pragma once

#include <plait/ml/moments.hpp>

namespace plait::ml {

/// Of the features of all ranks. `for_each_batch` calls its argument with this rank's samples,
/// prepared and checked. Collective.
template <class Batches>
std::vector<Moments> feature_moments(const Exec& exec, Index features,
                                     const Batches& for_each_batch, const Communicator& ranks) {
  std::vector<Moments> moments;
  for_each_batch([&](const auto& batch) {
    if (moments.empty()) {
      moments = column_moments(exec, batch);
    } else {
      add_moments(moments, column_moments(exec, batch));
    }
  });
  moments.resize(features);
  join_moments(moments, ranks);
  return moments;
}

/// Samples that are sparse on any rank are only scaled, and may have the moments of some `features`
/// alone; the result then ends with the last of those. Collective.
Standardization standardization_of(std::span<const Moments> moments, bool sparse,
                                   const Communicator& ranks, std::span<const int> features = {});

}  // namespace plait::ml
