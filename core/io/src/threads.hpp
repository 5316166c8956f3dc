#pragma once

#include <plait/core/communicator.hpp>

#include <functional>

namespace plait::io {

/// The host's, or 1 if Kokkos is not running.
Index reading_threads();

/// Cuts `rows` of `width` entries into parts, for the host's threads if they are large enough and
/// Kokkos is running. If several parts throw, the first one's exception comes out.
void share_among_threads(Interval rows, Index width, const std::function<void(Interval)>& work);

}  // namespace plait::io
