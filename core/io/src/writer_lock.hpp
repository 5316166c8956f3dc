#pragma once

#include <string>

#include "descriptor.hpp"

namespace plait::io {

/// Refuses a file that another live run writes. The lock is on a hidden file beside it, and ends
/// with its process. A file system without locks refuses nothing.
class WriterLock {
 public:
  explicit WriterLock(const std::string& path);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  std::string lock_path_;
  Descriptor descriptor_;
};

}  // namespace plait::io
