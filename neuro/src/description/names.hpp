#pragma once

#include <plait/core/error.hpp>

#include <array>

namespace plait::neuro::detail {

/// The enumerator at the position of `name` among `names`.
template <class Enum, std::size_t Count>
Enum enumerator_named(std::string_view kind, const std::array<std::string_view, Count>& names,
                      std::string_view name) {
  std::string choices;
  for (std::size_t i = 0; i < Count; ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
    choices += text(i == 0 ? "" : ", ", names[i]);
  }
  fail("the ", kind, " is '", name, "'; expected one of ", choices);
}

}  // namespace plait::neuro::detail
