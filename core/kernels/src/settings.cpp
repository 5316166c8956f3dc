#include <plait/core/settings.hpp>

#include <fmt/format.h>

namespace plait::io {

std::string setting_text(const Setting& setting) {
  const auto spell = []<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Shape>) {
      return shape_text(value);
    } else {
      return fmt::format("{}", value);
    }
  };
  return std::visit(spell, setting);
}

}  // namespace plait::io
