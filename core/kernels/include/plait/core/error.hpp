#pragma once

#include <plait/core/index.hpp>

#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// A wrong shape, value or file. The message is one line that names the operand, what it was and
/// what was expected.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An Error that the machine caused and not the input, such as a full disk.
class Fault : public Error {
 public:
  using Error::Error;
};

/// The parts, streamed one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(parts...);
}

using Shape = std::vector<Index>;

/// The product of the lengths. Refuses a negative length, or a product past 2^56.
Index entry_count(std::span<const Index> shape);

/// For example "[60000, 28, 28]".
std::string shape_text(std::span<const Index> shape);

void require_shape(std::string_view operand, const Shape& actual, const Shape& expected);

/// Refuses a value that is not finite and above zero.
void require_positive(std::string_view operand, double value);

/// Refuses a value that is not finite and at least zero.
void require_non_negative(std::string_view operand, double value);

}  // namespace plait
