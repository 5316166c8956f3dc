#pragma once

#include <plait/core/config.hpp>
#include <plait/core/index.hpp>

#include <Kokkos_Core.hpp>

#include <string>
#include <type_traits>

namespace plait {

/// Where Plait computes: the default space of the Kokkos that it was built with.
using Exec = Kokkos::DefaultExecutionSpace;
using Memory = Exec::memory_space;
using HostExec = Kokkos::DefaultHostExecutionSpace;

template <class Space = Exec>
inline constexpr bool on_host = std::is_same_v<typename Space::memory_space, Kokkos::HostSpace>;

template <class Space = Exec>
using Range = Kokkos::RangePolicy<Space, Kokkos::IndexType<Index>>;

namespace detail {

/// A trait for a policy. Without it, CUDA gets a functor of 512 bytes or more through constant
/// memory, and the host waits for the last such kernel to end. A kernel's arguments may take 4 KiB.
template <class Functor>
using AsArgument = std::conditional_t<sizeof(Functor) <= 3584,
                                      Kokkos::Experimental::WorkItemProperty::HintLightWeight_t,
                                      Kokkos::Experimental::WorkItemProperty::None_t>;

}  // namespace detail

template <class A, class B>
KOKKOS_INLINE_FUNCTION constexpr A ceil_div(A count, B size) {
  return static_cast<A>((count + size - 1) / size);
}

template <class A, class B>
KOKKOS_INLINE_FUNCTION constexpr A round_up(A count, B multiple) {
  return static_cast<A>(ceil_div(count, multiple) * multiple);
}

/// Names a range of work for Kokkos Tools.
class ProfileRegion {
 public:
  explicit ProfileRegion(const std::string& label) { Kokkos::Profiling::pushRegion(label); }
  ProfileRegion(const ProfileRegion&) = delete;
  ProfileRegion& operator=(const ProfileRegion&) = delete;
  ~ProfileRegion() { Kokkos::Profiling::popRegion(); }
};

}  // namespace plait
