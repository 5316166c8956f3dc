#pragma once

#include <plait/core/index.hpp>

#include <memory>
#include <span>
#include <string>

namespace plait::io {

class InputFile;

/// What `read_text` returns, piece by piece and of any length. Only a pipe and UTF-16 are held in
/// memory. In a gzip file, going back starts over.
class TextInput {
 public:
  explicit TextInput(const std::string& path);

  /// Fills `bytes` from `offset` on, and returns how many there were: fewer only at the end.
  Index read(Index offset, std::span<char> bytes) const;
  /// The length, or for gzip the most that it could be.
  Index size_bound() const;
  /// For gzip this decodes the whole file.
  Index size() const;

 private:
  std::shared_ptr<InputFile> file_;
  /// Past a byte-order mark.
  Index start_;
};

}  // namespace plait::io
