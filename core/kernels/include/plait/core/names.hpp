#pragma once

#include <plait/core/error.hpp>

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

/// The spellings of enumerations in files and on the command line.
namespace plait {

using Names = std::vector<std::string>;

/// An enumeration with a `names_of` beside it, which lists its spellings in its order.
template <class Enum>
concept Named = requires {
  { names_of(Enum{}) } -> std::convertible_to<Names>;
};

/// Refuses a name that is not listed; `what` names the setting in the error.
int position_of_name(const Names& names, std::string_view name, std::string_view what);

template <Named Enum>
std::string name_of(Enum value) {
  static const Names names = names_of(Enum{});
  return names.at(static_cast<std::size_t>(value));
}

/// The value spelled `name`; `what` names the setting in the error.
template <Named Enum>
Enum named(const std::string& name, const std::string& what) {
  return static_cast<Enum>(position_of_name(names_of(Enum{}), name, what));
}

}  // namespace plait
