#pragma once

#include "description/images.hpp"

namespace plait::neuro::detail {

/// Replaces the entries at which `mask` is zero by a spline in tension through the others of their
/// channel: ∇⁴u = t ∇²u, within the range of what is visible. A channel that shows nothing is zero.
template <class T>
void fill_holes(const Images<T>& images, const Images<T>& mask);

/// From 0 where an entry is visible or amid visible ones, to 1 where the patches over it see too
/// little to say anything, and the code fades to zero.
template <class T>
Images<T> depths_in_holes(const Images<T>& mask, Plane patch);

}  // namespace plait::neuro::detail
