#pragma once

#include <plait/core/execution.hpp>

#include <cstdint>
#include <optional>
#include <utility>

namespace plait {

/// The device and the stream that `exec` runs on, as DLPack numbers them. Nothing without CUDA.
std::optional<std::pair<int, std::uintptr_t>> cuda_queue(const Exec& exec);

}  // namespace plait
