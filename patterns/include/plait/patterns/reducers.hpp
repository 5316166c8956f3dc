#pragma once

#include <plait/patterns/values.hpp>

#include <cstdint>
#include <limits>
#include <utility>

/// A reducer has an associative `operator()(a, b)`, its `identity<Value>()`, and a constant
/// `commutative`. Terms are joined in index order unless that is true.
namespace plait::patterns {
namespace detail {

template <class T, class Limits = std::numeric_limits<T>>
inline constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
template <class T, class Limits = std::numeric_limits<T>>
inline constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

template <class V>
KOKKOS_FORCEINLINE_FUNCTION bool is_nan(V value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

template <bool Largest>
struct Extreme {
  static constexpr bool commutative = true;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return Largest ? lowest<V> : highest<V>;
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(V a, V b) const {
    const V extreme = (Largest ? b > a : b < a) ? b : a;
    return is_nan(b) ? b : extreme;
  }
};

template <bool Largest>
struct ExtremePlace {
  static constexpr bool commutative = true;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return {Extreme<Largest>{}.template identity<decltype(V::value)>(), -1};
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& a, const V& b) const {
    const bool better = Largest ? b.value > a.value : b.value < a.value;
    // Unsigned, the identity's index comes after every real one.
    const bool earlier = static_cast<std::uint64_t>(b.index) < static_cast<std::uint64_t>(a.index);
    if (is_nan(b.value)) return !is_nan(a.value) || earlier ? b : a;
    return better || (b.value == a.value && earlier) ? b : a;
  }
};

}  // namespace detail

/// Adds numbers, `Fixed` vectors and matrices, and `Tuple`s of those.
struct Sum {
  static constexpr bool commutative = true;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return V{};
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& a, const V& b) const {
    return a + b;
  }
};

struct Product {
  static constexpr bool commutative = true;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return V{1};
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& a, const V& b) const {
    return a * b;
  }
};

/// For these four a NaN beats every number, so that it is never overlooked.
using Min = detail::Extreme<false>;
using Max = detail::Extreme<true>;
/// Over `Indexed` values. Ties go to the lowest index; with no value the index is −1.
using ArgMin = detail::ExtremePlace<false>;
using ArgMax = detail::ExtremePlace<true>;

template <class Value, class Join, bool Commutative>
struct Reducer {
  static constexpr bool commutative = Commutative;
  Value neutral;
  Join join;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return neutral;
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& a, const V& b) const {
    return join(a, b);
  }
};

/// Any associative operation.
template <class Value, class Join>
Reducer<Value, Join, false> reducer(const Value& identity, const Join& join) {
  return {identity, join};
}

/// An operation that also commutes, which lets its loop use SIMD lanes and coalesced reads.
template <class Value, class Join>
Reducer<Value, Join, true> commutative_reducer(const Value& identity, const Join& join) {
  return {identity, join};
}

/// One reducer per member of a `Tuple`: `Each<Min, Max>{}`.
template <class... Reducers>
struct Each {
  static constexpr bool commutative = (Reducers::commutative && ...);
  Tuple<Reducers...> members;

  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return identities<V>(std::index_sequence_for<Reducers...>{});
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V operator()(const V& a, const V& b) const {
    return joined(a, b, std::index_sequence_for<Reducers...>{});
  }

 private:
  template <class V, std::size_t... I>
  KOKKOS_FORCEINLINE_FUNCTION V identities(std::index_sequence<I...> /*members*/) const {
    return V(members.template get<I>()
                 .template identity<std::remove_const_t<std::tuple_element_t<I, V>>>()...);
  }
  template <class V, std::size_t... I>
  KOKKOS_FORCEINLINE_FUNCTION V joined(const V& a, const V& b,
                                       std::index_sequence<I...> /*members*/) const {
    return V(members.template get<I>()(a.template get<I>(), b.template get<I>())...);
  }
};

template <class... Reducers>
Each<Reducers...> each(const Reducers&... reducers) {
  return {Tuple<Reducers...>(reducers...)};
}

}  // namespace plait::patterns
