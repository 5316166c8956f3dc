#pragma once

#include <plait/core/communicator.hpp>

#include <nlohmann/json_fwd.hpp>

namespace plait {

/// The build, the root's machine, and how ranks and threads lie on the nodes. Collective.
nlohmann::ordered_json describe_placement(const Communicator& ranks);

}  // namespace plait
