#pragma once

#include <plait/neuro/network.hpp>

#include <span>

namespace plait::neuro::detail {

/// Each entry's mean over its channel, weighted by a tent that ends `radius` pixels away.
template <class T>
std::vector<T> local_mean(std::span<const T> images, BatchShape shape, int radius);

}  // namespace plait::neuro::detail
