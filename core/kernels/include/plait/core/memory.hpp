#pragma once

#include <string>
#include <string_view>

namespace plait {

/// The bytes that this process can still get: the least that the machine, its control group and
/// its limits on address space and data leave. Sizes are doubles so that products cannot overflow.
double available_host_memory();

/// Refuses `work` if it needs more than is available, with both sizes in the message. Call it
/// before allocating.
void require_host_memory(std::string_view work, double bytes);

/// These two are the same for the memory that Plait computes in: the device's on a GPU.
double available_memory();
void require_memory(std::string_view work, double bytes);

/// Such as "1.57 GiB".
std::string bytes_text(double bytes);

}  // namespace plait
