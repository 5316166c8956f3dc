#pragma once

#include <plait/core/simd_math.hpp>

#include <cstdint>

namespace plait {
namespace detail {

template <class Words>
struct WordPair {
  Words high, low;
};

/// The full 64-bit product of each 32-bit word with `factor`.
template <class Words>
KOKKOS_FORCEINLINE_FUNCTION WordPair<Words> multiply_wide(Words words, std::uint32_t factor) {
#if defined(PLAIT_AVX512) || defined(PLAIT_AVX2)
  if constexpr (sizeof(Words) == architecture.lane_bytes) {
    using Wide = simd::Lane<std::uint64_t>;
    const auto times_factor = [factor](Wide pairs) {
#ifdef PLAIT_AVX512
      return simd::bit_cast<Wide>(
          _mm512_maskz_mul_epu32(0xff, simd::bit_cast<__m512i>(pairs), _mm512_set1_epi64(factor)));
#else
      return simd::bit_cast<Wide>(
          _mm256_mul_epu32(simd::bit_cast<__m256i>(pairs), _mm256_set1_epi64x(factor)));
#endif
    };
    constexpr std::uint64_t low_half = 0xffffffff;
    const Wide even = times_factor(simd::bit_cast<Wide>(words));
    const Wide odd = times_factor(simd::bit_cast<Wide>(words) >> 32);
    return {simd::bit_cast<Words>((even >> 32) | (odd & ~low_half)),
            simd::bit_cast<Words>((even & low_half) | (odd << 32))};
  }
#endif
  const auto high = [&](int i) {
    return static_cast<std::uint32_t>((std::uint64_t{simd::entry(words, i)} * factor) >> 32);
  };
  return {simd::generate<Words>(high), words * factor};
}

template <class Words>
struct PhiloxBlock {
  Words a, b, c, d;
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011), on a lane of counters at once.
template <class Words>
KOKKOS_FORCEINLINE_FUNCTION PhiloxBlock<Words> philox(PhiloxBlock<Words> x, std::uint64_t key) {
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const auto first = multiply_wide(x.a, 0xD2511F53);
    const auto second = multiply_wide(x.c, 0xCD9E8D57);
    x = {second.high ^ x.b ^ key_low, second.low, first.high ^ x.d ^ key_high, first.low};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return x;
}

}  // namespace detail

/// Counter-based random numbers: each is a function of (seed, step, element) alone, so neither
/// threads, ranks nor lane widths change it. A lane holds the draws of consecutive elements.
struct Random {
  std::uint64_t seed = 0;
  std::uint64_t step = 0;

  KOKKOS_FUNCTION Random at_step(std::uint64_t other) const { return {seed, other}; }

  /// An independent generator for another purpose under the same seed.
  KOKKOS_FUNCTION Random stream(std::uint64_t purpose) const {
    return {Random{seed, ~std::uint64_t{0}}.bits(purpose), step};
  }

  KOKKOS_FUNCTION std::uint64_t bits(std::uint64_t element) const {
    const auto words = block<std::uint32_t>(element);
    return std::uint64_t{words.a} << 32 | words.b;
  }

  /// Uniform on 0, 1, ..., count − 1.
  KOKKOS_FUNCTION Index below(Index count, std::uint64_t element) const {
    return static_cast<Index>(bits(element) % static_cast<std::uint64_t>(count));
  }

  /// Uniform on the open interval (0, 1).
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L uniform(std::uint64_t element) const {
    const auto words = block<simd::Like<std::uint32_t, L>>(element);
    return unit_interval<L>(words.a, words.b);
  }

  /// Standard normal, by Box and Muller.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L normal(std::uint64_t element) const {
    using T = simd::Scalar<L>;
    const auto words = block<simd::Like<std::uint32_t, L>>(element);
    const L radius = simd::sqrt(T{-2} * simd::log(unit_interval<L>(words.a, words.b)));
    // The sine over half a turn has the same distribution as over a whole one.
    const L angle = (unit_interval<L>(words.c, words.d) - T{0.5}) * T(3.141592653589793);
    L series = simd::broadcast<L>(1);
    for (int n = sizeof(T) == 4 ? 12 : 20; n > 0; n -= 2) {
      series = T{1} - series * (angle * angle) * (T{1} / static_cast<T>(n * (n + 1)));
    }
    return radius * angle * series;
  }

 private:
  template <class Words>
  KOKKOS_FORCEINLINE_FUNCTION detail::PhiloxBlock<Words> block(std::uint64_t element) const {
    const auto split = [](std::uint64_t value) {
      return detail::WordPair<Words>{
          simd::broadcast<Words>(static_cast<std::uint32_t>(value >> 32)),
          simd::broadcast<Words>(static_cast<std::uint32_t>(value))};
    };
    const auto first = split(element);
    const auto steps = split(step);
    const Words low = first.low + simd::iota<Words>();
    const Words high = low < first.low ? first.high + 1U : first.high;
    return detail::philox<Words>({low, high, steps.low, steps.high}, seed);
  }

  /// Midpoints of a regular grid: exact, and never 0 or 1.
  template <class L, class Words>
  KOKKOS_FORCEINLINE_FUNCTION static L unit_interval(Words high, [[maybe_unused]] Words low) {
    const auto real = [](Words words) {
      return simd::convert<L>(simd::bit_cast<simd::Like<std::int32_t, L>>(words));
    };
    if constexpr (sizeof(simd::Scalar<L>) == 4) {
      return (real(high >> 9) + 0.5F) * 0x1p-23F;
    } else {
      return (real(high >> 6) * 0x1p26 + real(low >> 6) + 0.5) * 0x1p-52;
    }
  }
};

}  // namespace plait
