#pragma once

#include <plait/core/simd.hpp>

#include <string>
#include <vector>

namespace plait {

/// The precision to which a float product rounds its operands. The sums stay in float, and products
/// in double ignore it.
enum class Multiply { full, tf32, bf16 };

inline std::vector<std::string> names_of(Multiply /*any*/) { return {"float", "tf32", "bf16"}; }

/// The largest relative error of one rounded operand.
constexpr float operand_error(Multiply multiply) {
  return multiply == Multiply::bf16 ? 0x1p-8F : multiply == Multiply::tf32 ? 0x1p-11F : 0;
}

/// The upper half of a float: its range, with 8 bits of precision.
enum class Bf16 : std::uint16_t {};

/// The type that stored entries are computed in.
template <class Entry>
using Widened = std::conditional_t<std::is_same_v<Entry, Bf16>, float, Entry>;

namespace simd {
namespace detail {

/// GCC would convert each half of a lane by itself, and join them.
template <class Words, class Halves>
KOKKOS_FORCEINLINE_FUNCTION Words zero_extended(Halves halves) {
#if defined(PLAIT_AVX512)
  if constexpr (sizeof(Words) == 64)
    return bit_cast<Words>(_mm512_maskz_cvtepu16_epi32(0xffff, bit_cast<__m256i>(halves)));
#elif defined(PLAIT_AVX2)
  if constexpr (sizeof(Words) == 32)
    return bit_cast<Words>(_mm256_cvtepu16_epi32(bit_cast<__m128i>(halves)));
#endif
  return convert<Words>(halves);
}

}  // namespace detail

/// To the nearest bf16, ties to even and subnormal numbers to zero, as AVX-512 BF16 does.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L round_to_bf16(L lane) {
  using Bits = Like<std::uint32_t, L>;
  const auto bits = bit_cast<Bits>(lane);
  const L size = abs(lane);
  const Bits nearest =
      size <= infinity<float> ? bits + 0x7FFFU + (bits >> 16U & 1U) : bits | 1U << 22U;
  return bit_cast<L>(size < smallest_normal<float> ? bits & 1U << 31U : nearest & 0xFFFF0000U);
}

/// To the nearest number of 11 bits, ties away from zero, as a tensor core's conversion does.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L round_to_tf32(L lane) {
  const auto bits = bit_cast<Like<std::uint32_t, L>>(lane);
  return bit_cast<L>((abs(lane) <= infinity<float> ? bits + 0x1000U : bits | 1U << 22U) & ~0x1FFFU);
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L round_operand(L lane, [[maybe_unused]] Multiply multiply) {
  if constexpr (std::is_same_v<Scalar<L>, float>) {
    if (multiply == Multiply::bf16) return round_to_bf16(lane);
    if (multiply == Multiply::tf32) return round_to_tf32(lane);
  }
  return lane;
}

/// A slice of a row of stored entries.
template <class L, class Entry>
KOKKOS_FORCEINLINE_FUNCTION L load_widened(Slice<L> at, const Entry* row) {
  if constexpr (std::is_same_v<Entry, Bf16>) {
    Like<std::uint16_t, L> halves{};
    if (at.whole()) {
      memcpy(&halves, row + at.first, sizeof halves);
    } else {
      memcpy(&halves, row + at.first, at.count * sizeof(Bf16));
    }
    return bit_cast<L>(detail::zero_extended<Like<std::uint32_t, L>>(halves) << 16U);
  } else {
    return at.load(row);
  }
}

}  // namespace simd

KOKKOS_FORCEINLINE_FUNCTION Bf16 to_bf16(float value) {
  return static_cast<Bf16>(simd::bit_cast<std::uint32_t>(simd::round_to_bf16(value)) >> 16U);
}

template <class Entry>
KOKKOS_FORCEINLINE_FUNCTION Widened<Entry> widened(Entry entry) {
  return simd::load_widened(simd::Slice<Widened<Entry>>{0, 1}, &entry);
}

}  // namespace plait
