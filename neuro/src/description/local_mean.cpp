#include "description/local_mean.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cstdlib>

namespace plait::neuro::detail {
namespace {

/// Sums with tent weights along the axis whose `length` entries lie `step` apart.
template <class T>
std::vector<T> tent_sums(const std::vector<T>& values, Index length, Index step, int radius) {
  std::vector<T> sums(values.size());
  const Index line = length * step;
  for (Index first = 0; first < static_cast<Index>(values.size()); first += line) {
    for (int offset = -radius; offset <= radius; ++offset) {
      const auto weight = static_cast<T>(radius + 1 - std::abs(offset));
      const Index shift = offset * step;
      const Index end = first + std::min(line, line - shift);
      for (Index i = first + std::max<Index>(0, -shift); i < end; ++i) {
        sums[i] += weight * values[i + shift];
      }
    }
  }
  return sums;
}

}  // namespace

template <class T>
std::vector<T> local_mean(std::span<const T> images, BatchShape shape, int radius) {
  const auto blur = [&](const std::vector<T>& values) {
    return tent_sums(tent_sums(values, shape.columns, shape.channels, radius), shape.rows,
                     Index{shape.columns} * shape.channels, radius);
  };
  std::vector<T> means = blur({images.begin(), images.end()});
  const std::vector<T> weights = blur(std::vector<T>(images.size(), 1));
  for (std::size_t i = 0; i < means.size(); ++i) means[i] /= weights[i];
  return means;
}

PLAIT_INSTANTIATE(local_mean);

}  // namespace plait::neuro::detail
