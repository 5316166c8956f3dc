#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace plait::io {

/// Decodes an LZF stream and returns its size; 0 if it is corrupt or does not fit. Each item starts
/// with a byte LLLDDDDD. If L is 0, D + 1 literal bytes follow. Else L + 2 earlier bytes repeat:
/// one more byte adds to an L of 7, and the next is the low byte of the distance less one.
inline std::size_t decode_lzf(std::span<const unsigned char> coded,
                              std::span<unsigned char> plain) {
  std::size_t in = 0;
  std::size_t out = 0;
  while (in < coded.size()) {
    std::size_t length = coded[in] >> 5U;
    const std::size_t low = coded[in++] & 31U;
    if (length == 0) {
      if (low >= coded.size() - in || low >= plain.size() - out) return 0;
      std::copy_n(&coded[in], low + 1, &plain[out]);
      in += low + 1;
      out += low + 1;
      continue;
    }
    if (length == 7 && in < coded.size()) length += coded[in++];
    if (in == coded.size()) return 0;
    const std::size_t distance = (low << 8U | coded[in++]) + 1;
    if (distance > out || length + 2 > plain.size() - out) return 0;
    for (const std::size_t end = out + length + 2; out < end; ++out)
      plain[out] = plain[out - distance];
  }
  return out;
}

}  // namespace plait::io
