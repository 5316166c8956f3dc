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

/// What a file holds, such as {"kmeans", 1}. A reader gives the newest version that it knows.
struct FileKind {
  std::string name;
  int version = 1;
};

}  // namespace plait::io
