#pragma once

#include <plait/core/error.hpp>

#include <string>
#include <vector>

/// The spellings of this module's enumerations in files and on the command line. Each enumeration
/// has a `names_of` that lists them in its order.
namespace plait::circuits {

using Names = std::vector<std::string>;

namespace detail {
int position_of_name(const Names& names, const std::string& name, const std::string& what);
}

template <class Enum>
std::string name_of(Enum value) {
  return names_of(Enum{})[static_cast<std::size_t>(value)];
}

/// The value spelled `name`; `what` names the setting in the error.
template <class Enum>
Enum named(const std::string& name, const std::string& what) {
  return static_cast<Enum>(detail::position_of_name(names_of(Enum{}), name, what));
}

}  // namespace plait::circuits
