#pragma once

#include <plait/neuro/network.hpp>

#include <span>

namespace plait::neuro::detail {

/// Replaces the entries at which `mask` is zero by a spline in tension through the others of their
/// channel: ∇⁴u = t ∇²u, within the range of what is visible. A channel that shows nothing is zero.
template <class T>
void fill_holes(std::span<T> images, std::span<const T> mask, BatchShape shape);

}  // namespace plait::neuro::detail
