#pragma once

#include <cstdint>

namespace plait {

/// Sizes and flat indices: signed, and wide enough for arrays past 2^31 entries.
using Index = std::int64_t;

}  // namespace plait
