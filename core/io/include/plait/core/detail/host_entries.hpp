#pragma once

#include <plait/core/array.hpp>

namespace plait::io::detail {

/// A container's entries in contiguous host memory: its own, or a copy of a View's. The file layer
/// is given no instance, so it waits for all of them first.
template <class Values>
auto host_entries(Values& values) {
  if constexpr (Kokkos::is_view<Values>::value) {
    Kokkos::fence();
    return to_host(Exec(), values);
  } else if constexpr (plait::detail::HasStridedView<Values>) {
    const auto view = values.strided_view();
    return host_entries(view);
  } else {
    static_assert(plait::detail::Contiguous<Values>,
                  "plait: expected a Kokkos::View, a Vector or Matrix, or a contiguous container");
    return std::span(values.data(), values.size());
  }
}

}  // namespace plait::io::detail
