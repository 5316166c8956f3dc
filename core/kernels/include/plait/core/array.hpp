#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/core/detail/strided.hpp>
#include <plait/core/detail/tool_events.hpp>
#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace plait {
namespace detail {

template <class T, int Rank>
struct WithRank {
  using type = typename WithRank<T, Rank - 1>::type*;
};
template <class T>
struct WithRank<T, 0> {
  using type = T;
};

/// Asks for huge pages under a large, still untouched host buffer.
void advise_huge_pages(void* data, std::size_t bytes);

template <class T>
struct Fill {
  T* data;
  T value;
  KOKKOS_FUNCTION void operator()(Index i) const { data[i] = value; }
};

}  // namespace detail

/// Row-major on every back end, so that files, MPI and BLAS see one layout. A row-major subview
/// converts to it with its gaps, so entry points take an `AnyView` (any_view.hpp) instead.
template <class T, int Rank, class Space = Memory>
using Array = Kokkos::View<typename detail::WithRank<T, Rank>::type, Kokkos::LayoutRight, Space>;

template <class T, int Rank>
using HostArray = Array<T, Rank, Kokkos::HostSpace>;

template <class View>
KOKKOS_INLINE_FUNCTION Index extent(const View& view, int axis) {
  return static_cast<Index>(view.extent(axis));
}

template <class View>
KOKKOS_INLINE_FUNCTION Index size_of(const View& view) {
  return static_cast<Index>(view.size());
}

template <class View>
Shape shape_of(const View& view) {
  Shape shape(static_cast<std::size_t>(View::rank));
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    shape[axis] = extent(view, axis);
  }
  return shape;
}

/// An uninitialised array in the memory of `exec`.
template <class T, class Space, class... Extents>
Array<T, sizeof...(Extents), typename Space::memory_space> allocate(const Space& exec,
                                                                    const std::string& label,
                                                                    Extents... extents) {
  Array<T, sizeof...(Extents), typename Space::memory_space> array(
      Kokkos::view_alloc(exec, Kokkos::WithoutInitializing, label),
      static_cast<std::size_t>(extents)...);
  if constexpr (on_host<Space>) detail::advise_huge_pages(array.data(), array.size() * sizeof(T));
  return array;
}

namespace detail {

/// An uninitialised array with the extents of `entries`.
template <class T, int Rank, class Space = Memory>
Array<T, Rank, Space> allocate_like(const Exec& exec, const Strided& entries) {
  const auto make = [&]<std::size_t... Axis>(std::index_sequence<Axis...> /*axes*/) {
    if constexpr (std::is_same_v<Space, Memory>) {
      return allocate<T>(exec, "plait::core::packed", entries.extents[Axis]...);
    } else {
      return Array<T, Rank, Space>(
          Kokkos::view_alloc(Kokkos::WithoutInitializing, "plait::core::mirror"),
          static_cast<std::size_t>(entries.extents[Axis])...);
    }
  };
  return make(std::make_index_sequence<Rank>{});
}

/// Whether a View of this type can be a contiguous Array in `Space`.
template <class View, class Space>
inline constexpr bool may_be_array =
    std::is_same_v<typename View::memory_space, Space> &&
    (static_cast<int>(View::rank) <= 1 ||
     !std::is_same_v<typename View::array_layout, Kokkos::LayoutLeft>);

/// Whether a View that may be one is.
template <class View>
bool is_array(const View& view) {
  const Strided entries = strided_of(view);
  if constexpr (std::is_same_v<typename View::array_layout, Kokkos::LayoutStride>) {
    // Kokkos converts it only if even the strides of axes of length 1 are those of an Array.
    Index expected = 1;
    for (int axis = entries.rank - 1; axis >= 0; expected *= entries.extents[axis--]) {
      if (entries.strides[axis] != expected) return false;
    }
  }
  return entries.is_contiguous();
}

}  // namespace detail

/// Refuses a View whose entries are not one after another in row-major order.
template <class View>
void require_contiguous(std::string_view operand, const View& view) {
  const detail::Strided entries = detail::strided_of(view);
  if (!entries.is_contiguous()) detail::refuse_layout(operand, entries);
}

/// Sets every entry of a View. This and `copy` compile in a fraction of the time of
/// Kokkos::deep_copy, which instantiates a kernel per layout and index type.
template <class Space, class View>
void fill(const Space& exec, const View& array, typename View::const_value_type& value) {
  using T = typename View::value_type;
  const auto fill_at = [&](T* data) {
    if constexpr (default_form<Space> == KernelForm::host_simd) {
      if (size_of(array) * Index{sizeof(T)} < least_shared_work)
        return static_cast<void>(std::fill_n(data, array.size(), value));
    }
    detail::announce_items<Space>(size_of(array));
    Kokkos::parallel_for("plait::core::fill", Range<Space>(exec, 0, size_of(array)),
                         detail::Fill<T>{data, value});
  };
  constexpr bool reaches =
      Kokkos::SpaceAccessibility<Space, typename View::memory_space>::accessible;
  const detail::Strided entries = detail::strided_of(array);
  if (reaches && (entries.is_contiguous() || array.span() == array.size())) {
    fill_at(array.data());
  } else if constexpr (std::is_same_v<Space, Exec>) {
    const auto values = allocate<T>(exec, "plait::core::fill", array.size());
    fill_at(values.data());
    detail::copy_entries(exec, entries, detail::strided_of(values));
    exec.fence();
  } else {
    detail::refuse_layout("the array to fill", entries);
  }
}

template <class T, class Space, class... Extents>
auto zeros(const Space& exec, const std::string& label, Extents... extents) {
  auto array = allocate<T>(exec, label, extents...);
  fill(exec, array, T{});
  return array;
}

/// Copies in row-major order between Views of any layout, vectors or spans of one size, in any
/// memories. The host may touch either side only after a fence of `exec`.
template <class Target, class Source>
void copy(const Exec& exec, Target&& target, const Source& source) {
  using T = detail::Plain<decltype(*source.data())>;
  static_assert(std::is_same_v<decltype(target.data()), T*>, "plait::copy needs one entry type");
  require(std::cmp_equal(target.size(), source.size()), "the target of a copy has ", target.size(),
          " entries; expected ", source.size());
  detail::copy_entries(exec, detail::strided_of(target), detail::strided_of(source));
}

/// Any View as a contiguous array in `Space`'s memory, ready for use: itself if it is one already,
/// else a copy.
template <class Space, class View>
Array<typename View::value_type, static_cast<int>(View::rank), Space> to_memory(const Exec& exec,
                                                                                const View& array) {
  constexpr int rank = static_cast<int>(View::rank);
  if constexpr (detail::may_be_array<View, Space>) {
    if (detail::is_array(array)) {
      detail::announce_copy(nullptr, array.data(), array.size() * sizeof(*array.data()));
      exec.fence();
      return Array<typename View::value_type, rank, Space>(array);
    }
  }
  auto mirror = detail::allocate_like<typename View::non_const_value_type, rank, Space>(
      exec, detail::strided_of(array));
  plait::copy(exec, mirror, array);
  exec.fence();
  return mirror;
}

template <class View>
auto to_host(const Exec& exec, const View& array) {
  return to_memory<Kokkos::HostSpace>(exec, array);
}

template <class View>
auto to_device(const Exec& exec, const View& array) {
  return to_memory<Memory>(exec, array);
}

/// A new array with the entries of a host container, flat unless extents are given.
template <class Container, class... Extents>
auto upload(const Exec& exec, const std::string& label, const Container& values,
            Extents... extents) {
  if constexpr (sizeof...(Extents) == 0) {
    return upload(exec, label, values, values.size());
  } else {
    auto array = allocate<detail::Plain<decltype(*values.data())>>(exec, label, extents...);
    plait::copy(exec, array, values);
    exec.fence();
    return array;
  }
}

/// The same, with the entries converted to T.
template <class T, class Container, class... Extents>
auto upload_as(const Exec& exec, const std::string& label, const Container& values,
               Extents... extents) {
  if constexpr (std::is_same_v<T, detail::Plain<decltype(*values.data())>>) {
    return upload(exec, label, values, extents...);
  } else {
    return upload(exec, label, std::vector<T>(values.begin(), values.end()), extents...);
  }
}

/// The entries of any View, in row-major order.
template <class View>
std::vector<typename View::non_const_value_type> download(const Exec& exec, const View& array) {
  std::vector<typename View::non_const_value_type> values(array.size());
  plait::copy(exec, values, array);
  exec.fence();
  return values;
}

/// The same entries, which must be contiguous, under other extents. The result does not own them:
/// keep `array` alive.
template <class View, class... Extents>
Array<typename View::value_type, sizeof...(Extents), typename View::memory_space> reshape(
    const View& array, Extents... extents) {
  require_contiguous("a reshaped array", array);
  const Index wanted = (Index{1} * ... * static_cast<Index>(extents));
  require(wanted == size_of(array), "a reshaped array has ", size_of(array), " entries; expected ",
          wanted);
  return Array<typename View::value_type, sizeof...(Extents), typename View::memory_space>(
      array.data(), static_cast<std::size_t>(extents)...);
}

}  // namespace plait
