#pragma once

#include <plait/core/execution.hpp>

#include <cstddef>
#include <iterator>
#include <string_view>

namespace plait::detail {

/// Where the entries of a View or a contiguous container lie, without its type.
struct Strided {
  static constexpr int most_axes = 8;

  const void* data = nullptr;
  Index entry_bytes = 0;
  int rank = 0;
  Index extents[most_axes]{};
  /// In entries.
  Index strides[most_axes]{};
  /// Who is known to reach the memory. A span may point anywhere, so it has neither.
  bool device_reaches = false;
  bool host_reaches = false;

  Index size() const {
    Index count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= extents[axis];
    return count;
  }

  /// Whether entry i in row-major order is data[i].
  bool is_contiguous() const {
    Index expected = 1;
    for (int axis = rank - 1; axis >= 0; expected *= extents[axis--]) {
      if (extents[axis] > 1 && strides[axis] != expected) return size() == 0;
    }
    return true;
  }
};

/// A type that is no View, but says where its entries lie with one: the language's slices.
template <class Values>
concept HasStridedView = requires(const Values& values) {
  values.strided_view();
};

/// `data()` and `size()` alone do not promise this: a matrix's column has both.
template <class Values>
concept Contiguous = requires(Values& values) {
  { values.begin() } -> std::contiguous_iterator;
};

template <class Values>
Strided strided_of(const Values& values) {
  static_assert(Kokkos::is_view<Values>::value || Contiguous<const Values>,
                "plait: expected a Kokkos::View, a Vector or Matrix, or a contiguous container");
  Strided entries{.data = values.data(), .entry_bytes = sizeof(*values.data())};
  if constexpr (Kokkos::is_view<Values>::value) {
    using Space = typename Values::memory_space;
    entries.rank = static_cast<int>(Values::rank);
    if constexpr (static_cast<int>(Values::rank) > 0) {
      for (int axis = 0; axis < entries.rank; ++axis) {
        entries.extents[axis] = static_cast<Index>(values.extent(axis));
        entries.strides[axis] = static_cast<Index>(values.stride(axis));
      }
    }
    entries.device_reaches = Kokkos::SpaceAccessibility<Exec, Space>::accessible;
    entries.host_reaches = Kokkos::SpaceAccessibility<HostExec, Space>::accessible;
  } else {
    entries.rank = 1;
    entries.extents[0] = static_cast<Index>(values.size());
    entries.strides[0] = 1;
  }
  return entries;
}

template <HasStridedView Values>
Strided strided_of(const Values& values) {
  return strided_of(values.strided_view());
}

/// Copies between any two memories, in order with the other work of `exec`.
void copy_bytes(const Exec& exec, void* target, const void* source, std::size_t bytes);

/// The same for any strides, in row-major order. Both sides have as many entries.
void copy_entries(const Exec& exec, const Strided& target, const Strided& source);

/// Throws for an array that would have to be used in place, and cannot be.
[[noreturn]] void refuse_layout(std::string_view operand, const Strided& entries);

}  // namespace plait::detail
