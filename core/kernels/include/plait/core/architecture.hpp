#pragma once

#include <plait/core/config.hpp>

// Lanes are the library's, whatever wider ones a program's own flags allow: its kernels call
// micro-kernels that are already compiled. nvcc cannot parse vector extensions, so under it a lane
// is a scalar on the host too.
#if PLAIT_LANE_BYTES > 0 && !defined(__CUDACC__)
#define PLAIT_VECTOR_LANES
#if PLAIT_LANE_BYTES == 64 && defined(__AVX512F__)
#define PLAIT_AVX512
#ifdef __AVX512BF16__
#define PLAIT_AVX512_BF16
#endif
#elif PLAIT_LANE_BYTES == 32 && defined(__AVX2__)
#define PLAIT_AVX2
#endif
#endif

// A device compiler reads each file twice, and this is the pass that makes the device's code.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)
#define PLAIT_DEVICE_PASS
#endif

// Arrays stay in registers only if every index is a constant. The host unrolls as it likes.
#ifdef PLAIT_DEVICE_PASS
#define PLAIT_PRAGMA(text) _Pragma(#text)
#define PLAIT_DEVICE_UNROLL(count) PLAIT_PRAGMA(unroll count)
#else
#define PLAIT_DEVICE_UNROLL(count)
#endif

namespace plait {

/// What the host kernels know of a processor.
struct Architecture {
  const char* simd;
  int lane_bytes;
  /// The register tile of the fused product is tile_rows × tile_lanes accumulators.
  int tile_rows;
  int tile_lanes;
  /// The depth of a packed panel, chosen so that the panel stays in the first-level cache.
  int panel_depth;
};

#if defined(PLAIT_AVX512) && defined(PLAIT_KNL_TILES)
// Two decoded instructions a cycle: a narrow tile folds each broadcast into its multiply-add.
inline constexpr Architecture architecture{"avx512-knl", 64, 12, 2, 128};
#elif defined(PLAIT_AVX512)
inline constexpr Architecture architecture{"avx512", 64, 6, 4, 64};
#elif defined(PLAIT_AVX2)
inline constexpr Architecture architecture{"avx2", 32, 6, 2, 64};
#elif defined(PLAIT_VECTOR_LANES)
inline constexpr Architecture architecture{"128-bit", 16, 4, 3, 256};
#else
inline constexpr Architecture architecture{"scalar", 0, 4, 3, 256};
#endif

}  // namespace plait
