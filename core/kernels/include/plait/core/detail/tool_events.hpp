#pragma once

#include <plait/core/machine.hpp>

#include <cstddef>

/// What the events of Kokkos Tools leave out, and the device audit needs.
namespace plait::detail {

/// Sends the event "plait::blocks=N" ahead of a launch in the portable form.
void announce_blocks(Index blocks);

/// The same for a launch with a thread for each item.
template <class Space>
void announce_items([[maybe_unused]] Index items) {
  if constexpr (default_form<Space> == KernelForm::portable)
    announce_blocks(ceil_div(items, work_sizes<KernelForm::portable>.block_threads));
}

/// Where the host stands in for a device, sends a deep copy labelled "plait::core::transfer".
/// A null target is the mirror that a real device would need.
void announce_copy(const void* target, const void* source, std::size_t bytes);

}  // namespace plait::detail
