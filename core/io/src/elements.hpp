#pragma once

#include <string>
#include <type_traits>

#include "decoder.hpp"

namespace plait::io {

/// How a binary file stores a number.
struct ElementType {
  /// As in NumPy: 'b' boolean, 'i' signed, 'u' unsigned, 'f' real.
  char kind;
  Index bytes;
  bool big_endian = false;

  template <class T>
  static ElementType of() {
    return {std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u'), sizeof(T)};
  }

  bool is_supported() const;
  /// Such as "uint8".
  std::string name() const;
};

/// Converts as many elements as `values` has room for. It may swap the bytes in place.
void convert_elements(ElementType type, char* bytes, const Reals& values);

/// Reads as many elements as `values` has room for, through `buffer` if they need converting.
void read_elements(InputFile& file, Index offset, ElementType type, const Reals& values,
                   std::vector<char>& buffer);

/// The bytes before the data of an npy file. `type` is NumPy's, such as "<f4".
std::string npy_header(const std::string& type, const Shape& shape);

}  // namespace plait::io
