#pragma once

#include <plait/core/index.hpp>

#include <string>
#include <string_view>

namespace plait::io {

/// A file that is written beside its target and renamed by `commit`. A kill, a full disk or an
/// exception leaves what was at the target whole.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Where the bytes are until `commit`, for libraries that open files by name.
  const std::string& temporary_path() const { return temporary_; }

  /// A write that fails throws a Fault.
  void append(std::string_view bytes);

  /// Claims room on the disk for a file of this size, and extends it to that.
  void reserve(Index bytes);

  /// Flushes to the disk and renames.
  void commit();

 private:
  std::string path_;
  std::string target_;
  std::string temporary_;
  int descriptor_ = -1;
  Index size_ = 0;
};

/// Writes a whole file atomically.
void write_text(const std::string& path, std::string_view text);

/// Refuses a path that could not be written. Call it before the computation.
void require_writable(const std::string& path);

/// "run.h5" and "/models/a" for "run.h5:/models/a", unless a file has that very name. Any other
/// path comes back whole, with no group.
struct GroupPath {
  std::string file;
  std::string group;
};
GroupPath split_group(const std::string& path);

/// The last extension in lower case, without dot and past any ".gz": "csv" for "A.CSV.gz".
std::string extension_of(const std::string& path);

}  // namespace plait::io
