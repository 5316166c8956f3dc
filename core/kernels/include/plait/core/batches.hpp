#pragma once

#include <plait/core/simd.hpp>

namespace plait {

/// Calls `put(i, get(i))` from `first` up to `end`, but gets several before it puts any. A GPU's
/// thread then waits for memory once for them all; its compiler may not move a read past a write.
template <int Together = 8, class Get, class Put>
KOKKOS_FORCEINLINE_FUNCTION void map_in_batches(int first, int end, const Get& get,
                                                const Put& put) {
  for (; first + Together <= end; first += Together) {
    decltype(get(first)) got[Together];
    PLAIT_DEVICE_UNROLL(Together)
    for (int i = 0; i < Together; ++i) got[i] = get(first + i);
    PLAIT_DEVICE_UNROLL(Together)
    for (int i = 0; i < Together; ++i) put(first + i, got[i]);
  }
  PLAIT_DEVICE_UNROLL(1)
  for (; first < end; ++first) put(first, get(first));
}

}  // namespace plait
