#pragma once

#include <plait/core/error.hpp>

#include <map>
#include <string>
#include <variant>

namespace plait::io {

/// An int converts to Index and a float to double; cast a seed to Index.
using Setting = std::variant<bool, Index, double, std::string, Shape>;

/// What a file was made with: `{{"units", 64}, {"rate", 0.01}, {"layer", "cp"}}`.
using Settings = std::map<std::string, Setting>;

std::string setting_text(const Setting& setting);

}  // namespace plait::io
