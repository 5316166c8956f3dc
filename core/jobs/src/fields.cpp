#include <plait/core/fields.hpp>

#include <plait/core/detail/finite.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

namespace plait {

Shape Fields::checked_shape(const std::string& name, Shape expected,
                            std::size_t entry_bytes) const {
  const std::string operand = text(location(), ": '", name, "'");
  const Shape stored = shape(name);
  for (std::size_t axis = 0; axis < expected.size(); ++axis) {
    if (expected[axis] == any_length)
      expected[axis] = axis < stored.size() ? std::max<Index>(stored[axis], 1) : 1;
  }
  require_shape(operand, stored, expected);
  require_memory(operand, 2.0 * static_cast<double>(entry_bytes * entry_count(stored)));
  return expected;
}

void Fields::require_finite(const std::string& name, Read values) const {
  std::visit(
      [&]<class T>(std::span<T> entries) {
        if constexpr (std::is_floating_point_v<T>) {
          if (const Index at = detail::first_not_finite<std::remove_const_t<T>>(entries); at >= 0)
            fail(location(), ": '", name, "' holds ", entries[at], "; expected finite numbers");
        }
      },
      values);
}

}  // namespace plait
