#pragma once

#include <plait/core/array.hpp>

#include "support/support.hpp"

namespace plait::test {

/// Gives `visit` the entries of a contiguous array as Views that cannot be used in place: with gaps
/// between the rows, column-major, with a stride on every axis, and column-major on the host.
/// Kokkos fills them, so they do not depend on Plait's own copies.
template <class Source, class Visit>
void for_each_layout(const Source& source, const Visit& visit) {
  using T = typename Source::non_const_value_type;
  using Entries = typename Source::non_const_data_type;
  constexpr int rank = static_cast<int>(Source::rank);
  const auto try_with = [&](const char* name, const auto& view) {
    SCOPED_TRACE(name);
    Kokkos::deep_copy(view, source);
    visit(view);
  };
  const auto all_axes = [&]<std::size_t... Axis>(std::index_sequence<Axis...> /*axes*/) {
    if constexpr (rank == 2) {
      const Array<T, 2> wide("wide", source.extent(0), source.extent(1) + 1);
      Kokkos::deep_copy(wide, T{100});
      try_with("gaps",
               Kokkos::subview(wide, Kokkos::ALL, std::pair(std::size_t{0}, source.extent(1))));
    }
    const Kokkos::View<Entries, Kokkos::LayoutLeft, Memory> left("left", source.extent(Axis)...);
    try_with("column-major", left);

    const Array<T, rank + 1> pairs("pairs", source.extent(Axis)..., 2);
    Kokkos::deep_copy(pairs, T{100});
    try_with("strided", Kokkos::subview(pairs, (static_cast<void>(Axis), Kokkos::ALL)..., 1));

    if constexpr (!on_host<>) {
      SCOPED_TRACE("on the host");
      Kokkos::deep_copy(left, source);
      visit(Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), left));
    }
  };
  all_axes(std::make_index_sequence<rank>{});
}

}  // namespace plait::test
