#pragma once

#include <plait/neuro/network.hpp>

#include <span>

namespace plait::neuro::detail {

/// Each entry's mean over the visible entries of its channel, weighted by a tent that ends `radius`
/// pixels away; zero where none is visible. An empty mask shows everything.
template <class T>
std::vector<T> local_mean(std::span<const T> images, std::span<const T> mask, BatchShape shape,
                          int radius);

}  // namespace plait::neuro::detail
