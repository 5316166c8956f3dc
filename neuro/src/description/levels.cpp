#include "description/levels.hpp"

#include <plait/core/simd.hpp>

#include <cmath>

namespace plait::neuro::detail {

template <class T>
Levels::Levels(std::span<const T> images, std::span<const T> mask, BatchShape part,
               const Preparation& preparation, const SumOverTiles& sum_over_tiles) {
  if (!preparation.standardize) return;
  samples_ = part.samples;
  groups_ = preparation.signal ? part.channels : 1;
  const auto sums_of = [&](const auto& term) {
    std::vector<double> sums(samples_ * groups_);
    for_each_entry(images.size(), [&](std::size_t i, Index group) {
      if (mask.empty() || mask[i] != 0) sums[group] += term(static_cast<double>(images[i]), group);
    });
    if (sum_over_tiles) sum_over_tiles(sums);
    return sums;
  };
  const std::vector<double> counts = sums_of([](double /*x*/, Index /*group*/) { return 1.0; });
  means_ = sums_of([](double x, Index /*group*/) { return x; });
  for (std::size_t g = 0; g < counts.size(); ++g) means_[g] /= std::max(counts[g], 1.0);
  deviations_ =
      sums_of([&](double x, Index group) { return (x - means_[group]) * (x - means_[group]); });
  for (std::size_t g = 0; g < counts.size(); ++g) {
    const double deviation = std::sqrt(deviations_[g] / std::max(counts[g], 1.0));
    // A flat image becomes zeros, and not the rounding of its mean, magnified.
    deviations_[g] =
        deviation > counts[g] * simd::epsilon<double> * std::abs(means_[g]) ? deviation : 1;
  }
}

template Levels::Levels(std::span<const float>, std::span<const float>, BatchShape,
                        const Preparation&, const SumOverTiles&);
template Levels::Levels(std::span<const double>, std::span<const double>, BatchShape,
                        const Preparation&, const SumOverTiles&);

}  // namespace plait::neuro::detail
