#include <plait/core/names.hpp>

#include <algorithm>

namespace plait {

int position_of_name(const Names& names, std::string_view name, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  std::string choices;
  for (const std::string& choice : names) choices += (choices.empty() ? "" : ", ") + choice;
  std::string shown(name.substr(0, 40));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, '?');
  fail(what, " is '", shown, "'; expected one of ", choices);
}

}  // namespace plait
