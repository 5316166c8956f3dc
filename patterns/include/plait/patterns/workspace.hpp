#pragma once

#include <plait/core/array.hpp>

#include <cstddef>

namespace plait::patterns {

/// Memory for a pattern's partial results. It grows on demand and is kept, so a loop that passes
/// the same one allocates nothing after its first round. It serves one execution-space instance.
class Workspace {
 public:
  /// At least `bytes`, valid until the next call.
  void* reserve(const Exec& exec, Index bytes) const;

 private:
  mutable Array<char, 1> bytes_;
};

}  // namespace plait::patterns
