#pragma once

#include <plait/core/labels.hpp>

namespace plait::io {

/// Numbers if every text spells one, else text.
Labels labels_from_text(std::span<const std::string> texts);

}  // namespace plait::io
