#pragma once

#include <plait/core/index.hpp>

#include <Kokkos_Macros.hpp>

#include <cstddef>
#include <tuple>
#include <type_traits>

/// Small values that patterns pass between functors, usable on any device.
namespace plait::patterns {

/// Contiguous entries that something else owns.
template <class T>
struct Span {
  T* entries = nullptr;
  Index length = 0;

  KOKKOS_FORCEINLINE_FUNCTION T* data() const { return entries; }
  KOKKOS_FORCEINLINE_FUNCTION Index size() const { return length; }
  KOKKOS_FORCEINLINE_FUNCTION T& operator[](Index i) const { return entries[i]; }
  KOKKOS_FORCEINLINE_FUNCTION T* begin() const { return entries; }
  KOKKOS_FORCEINLINE_FUNCTION T* end() const { return entries + length; }
};

/// A vector of N entries; `Fixed<Fixed<T, N>, M>` is a matrix.
template <class T, int N>
struct Fixed {
  T entries[N];

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](Index i) { return entries[i]; }
  KOKKOS_FORCEINLINE_FUNCTION const T& operator[](Index i) const { return entries[i]; }
  KOKKOS_FORCEINLINE_FUNCTION friend Fixed operator+(Fixed a, const Fixed& b) {
    for (int i = 0; i < N; ++i) a[i] = a[i] + b[i];
    return a;
  }
};

/// Several values as one, so that one loop yields several results. Structured bindings work.
template <class First, class... Rest>
struct Tuple {
  First first;
  Tuple<Rest...> rest;

  Tuple() = default;
  KOKKOS_FORCEINLINE_FUNCTION Tuple(const First& head, const Rest&... tail)
      : first(head), rest(tail...) {}

  template <std::size_t I>
  KOKKOS_FORCEINLINE_FUNCTION const auto& get() const {
    if constexpr (I == 0) {
      return first;
    } else {
      return rest.template get<I - 1>();
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Tuple operator+(Tuple other) const {
    other.first = first + other.first;
    other.rest = rest + other.rest;
    return other;
  }
};

template <class First>
struct Tuple<First> {
  First first;

  Tuple() = default;
  KOKKOS_FORCEINLINE_FUNCTION Tuple(const First& only) : first(only) {}

  template <std::size_t I>
  KOKKOS_FORCEINLINE_FUNCTION const First& get() const {
    static_assert(I == 0, "plait::patterns::Tuple has no such member");
    return first;
  }

  KOKKOS_FORCEINLINE_FUNCTION Tuple operator+(const Tuple& other) const {
    return Tuple(first + other.first);
  }
};

template <class... Values>
KOKKOS_FORCEINLINE_FUNCTION Tuple<Values...> tuple(const Values&... values) {
  return Tuple<Values...>(values...);
}

/// A value and where it was found.
template <class T>
struct Indexed {
  T value;
  Index index;
};

}  // namespace plait::patterns

template <class... Values>
struct std::tuple_size<plait::patterns::Tuple<Values...>>
    : std::integral_constant<std::size_t, sizeof...(Values)> {};

template <std::size_t I, class... Values>
struct std::tuple_element<I, plait::patterns::Tuple<Values...>> {
  using type = const std::tuple_element_t<I, std::tuple<Values...>>;
};
