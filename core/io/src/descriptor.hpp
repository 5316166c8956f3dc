#pragma once

#include <plait/core/index.hpp>

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

namespace plait::io {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor() {
    if (value_ >= 0) close(value_);
  }

  int get() const { return value_; }

 private:
  int value_;
};

/// Throws a Fault that names `path` and the cause in errno.
[[noreturn]] void fail_to_write(const std::string& path);

void write_at(int descriptor, Index offset, std::string_view bytes, const std::string& path);

}  // namespace plait::io
