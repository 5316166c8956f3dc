#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>

namespace plait::io {

/// Reads a number in its usual spellings and returns where it ends; null leaves it to parse_number.
/// Up to 15 digits and a power of ten are both exact as doubles, so their quotient is rounded
/// correctly, and far faster than by from_chars.
[[gnu::always_inline]] inline const char* scan_number(const char* first, const char* last,
                                                      char decimal, double& value) {
  static constexpr std::array powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const bool negative = first != last && *first == '-';
  const char* at = first + (negative ? 1 : 0);
  std::uint64_t mantissa = 0;
  const auto take_digits = [&] {
    const char* start = at;
    for (; at != last && static_cast<unsigned>(*at - '0') < 10; ++at)
      mantissa = 10 * mantissa + (*at - '0');
    return at - start;
  };
  const auto whole = take_digits();
  if (whole == 0) return nullptr;
  std::ptrdiff_t fraction = 0;
  if (at != last && *at == decimal) {
    ++at;
    fraction = take_digits();
  }
  if (whole + fraction > 15 || (at != last && (*at | 0x20) == 'e')) {
    const auto parsed = std::from_chars(first, last, value);
    return decimal == '.' && parsed.ec == std::errc() ? parsed.ptr : nullptr;
  }
  auto size = static_cast<double>(static_cast<std::int64_t>(mantissa));
  if (fraction > 0) size /= powers[fraction];
  // Signs come at random, so a branch would be mispredicted.
  value =
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | std::uint64_t{negative} << 63U);
  return at;
}

}  // namespace plait::io
