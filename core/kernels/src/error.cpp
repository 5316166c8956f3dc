#include <plait/core/error.hpp>

#include <fmt/format.h>

#include <cmath>

namespace plait {

std::string shape_text(std::span<const Index> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Index entry_count(std::span<const Index> shape) {
  Index count = 1;
  for (const Index length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count > Index{1} << 56) {
      fail("the shape ", shape_text(shape), " is impossible; expected from 0 to 2^56 entries");
    }
  }
  return count;
}

void require_shape(std::string_view operand, const Shape& actual, const Shape& expected) {
  if (actual != expected) {
    fail(operand, " has shape ", shape_text(actual), "; expected ", shape_text(expected));
  }
}

void require_positive(std::string_view operand, double value) {
  require(std::isfinite(value) && value > 0, operand, " is ", value, "; expected a number above 0");
}

void require_non_negative(std::string_view operand, double value) {
  require(std::isfinite(value) && value >= 0, operand, " is ", value,
          "; expected a number of at least 0");
}

}  // namespace plait
