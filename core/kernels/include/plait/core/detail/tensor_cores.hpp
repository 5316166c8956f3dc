#pragma once

#include <plait/core/multiply.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define PLAIT_TENSOR_CORES
#endif

namespace plait::detail {

/// One lane's registers of A and B for PTX's mma.m16n8k8 in tf32, or mma.m16n8k16 in bf16.
struct Fragments {
  float a[4];
  float b[2];
};

/// Two bf16 in the bits of one float. CUDA's conversion keeps subnormal numbers.
KOKKOS_FORCEINLINE_FUNCTION float bf16_pair(float low, float high) {
#ifdef PLAIT_TENSOR_CORES
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return __uint_as_float(pair);
#else
  return simd::bit_cast<float>(static_cast<std::uint32_t>(to_bf16(high)) << 16U |
                               static_cast<std::uint32_t>(to_bf16(low)));
#endif
}

KOKKOS_FORCEINLINE_FUNCTION float to_tf32(float value) {
#ifdef PLAIT_TENSOR_CORES
  std::uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
#else
  return simd::round_to_tf32(value);
#endif
}

/// Those of the device that is being compiled for. Without any, rounded operands are multiplied in
/// float.
struct TensorCores {
#ifdef PLAIT_TENSOR_CORES
  static constexpr bool exist = true;

  /// C += A · B. All lanes of a warp must call it together.
  template <Multiply Format>
  __device__ __forceinline__ void add(const Fragments& in, float& c0, float& c1, float& c2,
                                      float& c3) const {
#define PLAIT_MMA(types)                                                          \
  asm volatile("mma.sync.aligned." types                                          \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                           \
               : "r"(__float_as_uint(in.a[0])), "r"(__float_as_uint(in.a[1])),    \
                 "r"(__float_as_uint(in.a[2])), "r"(__float_as_uint(in.a[3])),    \
                 "r"(__float_as_uint(in.b[0])), "r"(__float_as_uint(in.b[1])))
    if constexpr (Format == Multiply::bf16) {
      PLAIT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    } else {
      PLAIT_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    }
#undef PLAIT_MMA
  }
#else
  static constexpr bool exist = false;
#endif
};

}  // namespace plait::detail
