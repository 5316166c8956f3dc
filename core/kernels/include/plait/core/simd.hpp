#pragma once

#include <plait/core/architecture.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/core/index.hpp>

#include <Kokkos_Macros.hpp>

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(PLAIT_AVX512) || defined(PLAIT_AVX2)
#include <immintrin.h>
#endif

/// Marks a lambda that a kernel calls once per lane: `[&](auto at) PLAIT_INLINE { ... }`.
#ifdef PLAIT_VECTOR_LANES
#define PLAIT_INLINE __attribute__((always_inline))
#else
#define PLAIT_INLINE
#endif

/// A lane is a SIMD vector on the host and a plain scalar on a GPU. Both take arithmetic,
/// comparisons, `mask ? a : b` and scalar operands, so code that is generic over the lane type
/// serves either.
namespace plait::simd {
namespace detail {

template <class T, int Count>
struct VectorOf {
#ifdef PLAIT_VECTOR_LANES
  // NOLINTNEXTLINE(modernize-use-using): an alias would drop the attribute.
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
#endif
};
template <class T>
struct VectorOf<T, 1> {
  using type = T;
};

template <class L, bool = std::is_arithmetic_v<L>>
struct ScalarOf {
  using type = L;
};
template <class L>
struct ScalarOf<L, false> {
  using type = plait::detail::Plain<decltype(std::declval<L>()[0])>;
};

template <class T>
inline constexpr int native_width = architecture.lane_bytes == 0
                                        ? 1
                                        : architecture.lane_bytes / static_cast<int>(sizeof(T));

/// A list becomes a tree of shuffles. For entries set in a loop, GCC chains masked loads under
/// AVX-512, and fetches each mask from wherever the linker has put it.
template <class L, class Make, int... I>
KOKKOS_FORCEINLINE_FUNCTION L lane_of_entries(const Make& make,
                                              std::integer_sequence<int, I...> /*entries*/) {
  return L{static_cast<typename ScalarOf<L>::type>(make(I))...};
}

}  // namespace detail

/// The widest lane of T on the host.
template <class T>
using Lane = typename detail::VectorOf<T, detail::native_width<T>>::type;

template <class L>
using Scalar = typename detail::ScalarOf<plait::detail::Plain<L>>::type;

template <class L>
inline constexpr int width = static_cast<int>(sizeof(L) / sizeof(Scalar<L>));

template <class L>
inline constexpr bool is_vector = sizeof(L) > sizeof(Scalar<L>);

/// A lane of T with as many entries as L.
template <class T, class L>
using Like = typename detail::VectorOf<T, width<L>>::type;

template <class L>
using Half = typename detail::VectorOf<Scalar<L>, width<L> / 2>::type;

/// Signed integers with the size and number of L's entries.
template <class L>
using Integers = Like<std::conditional_t<sizeof(Scalar<L>) == 4, std::int32_t, std::int64_t>, L>;

// std::numeric_limits' functions are not callable on a device; these constants are.
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T largest = std::numeric_limits<T>::max();
template <class T>
inline constexpr T smallest_normal = std::numeric_limits<T>::min();
template <class T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L broadcast(Scalar<L> value) {
  return value - L{};
}

/// 0, 1, 2, ...
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L iota() {
  L lane{};
  if constexpr (is_vector<L>) {
    for (int i = 0; i < width<L>; ++i) lane[i] = static_cast<Scalar<L>>(i);
  }
  return lane;
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION Scalar<L> entry(L lane, [[maybe_unused]] int i) {
  if constexpr (width<L> == 1) {
    return lane;
  } else {
    return lane[i];
  }
}

/// The lane whose entry i is `make(i)`.
template <class L, class Make>
KOKKOS_FORCEINLINE_FUNCTION L generate(const Make& make) {
  if constexpr (width<L> == 1) {
    return make(0);
  } else {
    return detail::lane_of_entries<L>(make, std::make_integer_sequence<int, width<L>>{});
  }
}

template <class To, class From>
KOKKOS_FORCEINLINE_FUNCTION To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Converts each entry by value.
template <class To, class From>
KOKKOS_FORCEINLINE_FUNCTION To convert(From from) {
#ifdef PLAIT_VECTOR_LANES
  if constexpr (is_vector<From>) {
    return __builtin_convertvector(from, To);
  } else
#endif
  {
    return static_cast<To>(from);
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L load(const Scalar<L>* source) {
  if constexpr (width<L> == 1) {
    return *source;
  } else {
    // Unlike memcpy, this tells the compiler that only entries of this type are touched.
    typedef L Unaligned __attribute__((aligned(1)));  // NOLINT(modernize-use-using)
    return *reinterpret_cast<const Unaligned*>(source);
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION void store(Scalar<L>* target, L lane) {
  if constexpr (width<L> == 1) {
    *target = lane;
  } else {
    typedef L Unaligned __attribute__((aligned(1)));  // NOLINT(modernize-use-using)
    *reinterpret_cast<Unaligned*>(target) = lane;
  }
}

/// Reads only the first `count` entries; the rest are zero.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L load_first(const Scalar<L>* source, int count) {
#if defined(PLAIT_AVX512)
  if constexpr (sizeof(L) == 64 && sizeof(Scalar<L>) >= 4) {
    const unsigned words = (1U << (count * sizeof(Scalar<L>) / 4)) - 1;
    return bit_cast<L>(_mm512_maskz_loadu_epi32(static_cast<__mmask16>(words), source));
  }
#elif defined(PLAIT_AVX2)
  if constexpr (sizeof(L) == 32 && sizeof(Scalar<L>) >= 4) {
    const auto wanted = bit_cast<__m256i>(iota<Integers<L>>() < count);
    return bit_cast<L>(_mm256_maskload_ps(reinterpret_cast<const float*>(source), wanted));
  }
#endif
  return generate<L>([&](int i) { return i < count ? source[i] : Scalar<L>{}; });
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION void store_first(Scalar<L>* target, L lane, int count) {
#if defined(PLAIT_AVX512)
  if constexpr (sizeof(L) == 64 && sizeof(Scalar<L>) >= 4) {
    const unsigned words = (1U << (count * sizeof(Scalar<L>) / 4)) - 1;
    return _mm512_mask_storeu_epi32(target, static_cast<__mmask16>(words), bit_cast<__m512i>(lane));
  }
#endif
  for (int i = 0; i < count; ++i) target[i] = entry(lane, i);
}

/// Bit i is set where entry i of a comparison's result is true.
template <class Mask>
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t mask_bits(Mask mask) {
#if defined(PLAIT_AVX512)
  if constexpr (sizeof(Mask) == 64 && sizeof(Scalar<Mask>) >= 4) {
    const auto all = bit_cast<__m512i>(mask);
    return width<Mask> == 16 ? _mm512_test_epi32_mask(all, all) : _mm512_test_epi64_mask(all, all);
  }
#elif defined(PLAIT_AVX2)
  if constexpr (sizeof(Mask) == 32 && sizeof(Scalar<Mask>) >= 4) {
    return width<Mask> == 8 ? _mm256_movemask_ps(bit_cast<__m256>(mask))
                            : _mm256_movemask_pd(bit_cast<__m256d>(mask));
  }
#endif
  std::uint32_t bits = 0;
  for (int i = 0; i < width<Mask>; ++i) bits |= (entry(mask, i) ? 1U : 0U) << i;
  return bits;
}

template <class Mask>
KOKKOS_FORCEINLINE_FUNCTION bool any(Mask mask) {
  return mask_bits(mask) != 0;
}

/// The position of the lowest set bit; `bits` is not zero.
KOKKOS_FORCEINLINE_FUNCTION int lowest_bit(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(bits)) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

/// `max` and `min` give `b` if the two are equal or either is NaN, as the instructions do. Beside a
/// constant, GCC would otherwise compare and blend, which takes longer.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L max(L a, L b) {
#if defined(PLAIT_AVX512)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm512_maskz_max_ps(0xffff, a, b);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm512_maskz_max_pd(0xff, a, b);
#elif defined(PLAIT_AVX2)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm256_max_ps(a, b);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm256_max_pd(a, b);
#endif
  return a > b ? a : b;
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L min(L a, L b) {
#if defined(PLAIT_AVX512)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm512_maskz_min_ps(0xffff, a, b);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm512_maskz_min_pd(0xff, a, b);
#elif defined(PLAIT_AVX2)
  if constexpr (std::is_same_v<L, Lane<float>>) return _mm256_min_ps(a, b);
  if constexpr (std::is_same_v<L, Lane<double>>) return _mm256_min_pd(a, b);
#endif
  return a < b ? a : b;
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L abs(L a) {
  if constexpr (std::is_floating_point_v<Scalar<L>>) {
    return bit_cast<L>(bit_cast<Integers<L>>(a) & largest<Scalar<Integers<L>>>);
  } else {
    return max<L>(a, L{} - a);
  }
}

/// Joins the entries of a lane pairwise, in a fixed order.
template <class L, class Join>
KOKKOS_FORCEINLINE_FUNCTION Scalar<L> fold(L lane, const Join& join) {
  if constexpr (width<L> == 1) {
    return lane;
  } else {
    struct Halves {
      Half<L> low, high;
    };
    const auto halves = bit_cast<Halves>(lane);
    return fold(join(halves.low, halves.high), join);
  }
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION Scalar<L> sum_of(L lane) {
  return fold(lane, [](auto a, auto b) { return a + b; });
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION Scalar<L> max_of(L lane) {
  return fold(lane, [](auto a, auto b) { return simd::max(a, b); });
}

template <class L>
KOKKOS_FORCEINLINE_FUNCTION Scalar<L> min_of(L lane) {
  return fold(lane, [](auto a, auto b) { return simd::min(a, b); });
}

/// One lane's worth of a row: `count` columns from `first` on. It hides the ragged end of a row
/// from kernels, which read zeros there and write nothing.
template <class L>
struct Slice {
  using Lane = L;
  int first;
  int count;

  KOKKOS_FORCEINLINE_FUNCTION bool whole() const { return width<L> == 1 || count == width<L>; }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Like<T, L> load(const T* row) const {
    return whole() ? simd::load<Like<T, L>>(row + first)
                   : load_first<Like<T, L>>(row + first, count);
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void store(T* row, Like<T, L> lane) const {
    if (whole()) {
      simd::store(row + first, lane);
    } else {
      store_first(row + first, lane, count);
    }
  }

  /// `lane` inside the row and `outside` past its end.
  KOKKOS_FORCEINLINE_FUNCTION L inside_or(L lane, Scalar<L> outside) const {
    if (whole()) return lane;
    return iota<Integers<L>>() < count ? lane : broadcast<L>(outside);
  }
};

/// The lane type of a slice, for generic lambdas: `using L = simd::LaneOf<decltype(at)>`.
template <class SliceType>
using LaneOf = typename plait::detail::Plain<SliceType>::Lane;

/// Calls `body(slice)` along a row of `columns` entries.
template <class L, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_slice(int columns, const Body& body) {
  int first = 0;
  for (; first + width<L> <= columns; first += width<L>) body(Slice<L>{first, width<L>});
  if constexpr (is_vector<L>) {
    if (first < columns) body(Slice<L>{first, columns - first});
  }
}

/// Starts to bring a cache line into the second-level cache.
KOKKOS_FORCEINLINE_FUNCTION void prefetch([[maybe_unused]] const void* address) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.L2 [%0];" : : "l"(address));
#elif !defined(PLAIT_DEVICE_PASS)
  __builtin_prefetch(address, 0, 2);
#endif
}

}  // namespace plait::simd
