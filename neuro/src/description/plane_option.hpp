#pragma once

#include <plait/core/options.hpp>
#include <plait/neuro/network.hpp>

namespace plait::neuro::detail {

/// One number for both axes, or rows and columns.
inline Option plane_option(const char* name, const Option::Getter& get,
                           const std::function<void(Plane)>& set, const char* help) {
  const auto set_sides = [=](const io::Setting& given) {
    const auto& sides = std::get<Shape>(given);
    require(sides.size() == 1 || sides.size() == 2, spelled(name), " has ", sides.size(),
            " numbers; expected one, or rows and columns");
    set({static_cast<int>(sides.front()), static_cast<int>(sides.back())});
  };
  return {name, Option::Type::wholes, get, set_sides, help};
}

inline Option plane_option(const char* name, std::optional<Plane>& plane, const char* help) {
  const auto get = [&plane] {
    return plane ? std::optional<io::Setting>(Shape{plane->rows, plane->columns}) : std::nullopt;
  };
  return plane_option(
      name, get, [&plane](Plane given) { plane = given; }, help);
}

}  // namespace plait::neuro::detail
