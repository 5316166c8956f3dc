#include <plait/core/fields.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>
#include <limits>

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
      [&](auto entries) {
        const auto is_bad = []<class T>(T entry) {
          return !(entry >= std::numeric_limits<T>::lowest() &&
                   entry <= std::numeric_limits<T>::max());
        };
        // With no early exit, this loop vectorises.
        int any = 0;
        for (const auto entry : entries) any |= is_bad(entry) ? 1 : 0;
        if (any == 0) return;
        fail(location(), ": '", name, "' holds ",
             *std::find_if(entries.begin(), entries.end(), is_bad), "; expected finite numbers");
      },
      values);
}

}  // namespace plait
