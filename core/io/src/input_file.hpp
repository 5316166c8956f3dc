#pragma once

#include <plait/core/error.hpp>

#include <memory>
#include <optional>
#include <string>

#include "descriptor.hpp"

struct gzFile_s;

namespace plait::io {

/// The bytes of a file, at any offset. Gzip is decoded on the way, and a pipe is kept in memory.
class InputFile {
 public:
  explicit InputFile(std::string path);
  /// A file that is already in memory.
  InputFile(std::string name, std::string bytes);

  const std::string& path() const { return path_; }
  bool is_gzip() const { return gzip_ != nullptr; }
  /// Whether `duplicate` can serve: it lies on disk as it is read.
  bool is_plain() const { return !gzip_ && !memory_; }
  InputFile duplicate() const;
  /// Exact, but for gzip, where it is the most that the compressed bytes could hold.
  Index size_bound() const { return size_bound_; }

  /// Returns fewer than `count` bytes only at the end. But for gzip, threads may read at once.
  Index read_some(Index offset, void* target, Index count);
  /// Refuses a file that ends too early.
  void read(Index offset, void* target, Index count);
  std::string head(Index count);
  /// Refuses a longer file, or one that does not fit in memory.
  std::string whole(Index max_bytes = Index{1} << 56);

  template <class T>
  T value_at(Index offset) {
    T value{};
    read(offset, &value, sizeof value);
    return value;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(path_, ": ", parts...);
  }

 private:
  struct CloseGzip {
    void operator()(gzFile_s* file) const;
  };

  InputFile() = default;
  Index read_gzip(Index offset, char* target, Index count);
  Index read_plain(Index offset, char* target, Index count);

  std::string path_;
  Descriptor descriptor_;
  std::unique_ptr<gzFile_s, CloseGzip> gzip_;
  std::optional<std::string> memory_;
  Index size_bound_ = 0;
};

/// The lines of a text file, whichever of LF, CRLF and CR ends them.
class LineReader {
 public:
  static constexpr Index longest_line = Index{1} << 28;

  struct Position {
    Index offset = 0;
    /// The lines before it.
    Index line = 0;
  };

  explicit LineReader(InputFile file);

  const InputFile& file() const { return file_; }
  /// Valid until the next call; nothing at the end.
  std::optional<std::string_view> next();
  /// False only if the last line has none.
  bool may_have_quotes() const { return has_quotes_; }
  Position position() const { return {buffer_offset_ + static_cast<Index>(begin_), line_}; }
  void seek(Position position);

  /// Names the line that was read last.
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    file_.refuse("line ", line_, parts...);
  }

 private:
  bool refill();

  InputFile file_;
  std::string buffer_;
  Index buffer_offset_ = 0;
  std::size_t begin_ = 0;
  /// Where the searches for the next LF and CR stopped, so that the buffer is searched once.
  std::size_t feed_ = 0;
  std::size_t return_ = 0;
  bool has_quotes_ = false;
  Index line_ = 0;
};

/// The file itself, or its UTF-8 form if a byte-order mark says that it is UTF-16.
InputFile as_utf8(InputFile file);

inline constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

}  // namespace plait::io
