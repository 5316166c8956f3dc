#include "writer_lock.hpp"

#include <plait/core/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

namespace plait::io {

WriterLock::WriterLock(const std::string& path) {
  const auto file = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  lock_path_ = file.parent_path() / text('.', file.filename().string(), ".lock");
  // A run that ends removes its file, perhaps just after this one has opened it.
  for (struct stat held{}; held.st_nlink == 0;) {
    descriptor_ = Descriptor(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (descriptor_.get() < 0) fail_to_write(path);
    const bool taken = flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    require(!taken, path, ": another run is writing this checkpoint; stop it, or use another file");
    if (fstat(descriptor_.get(), &held) != 0) break;
  }
}

WriterLock::~WriterLock() { unlink(lock_path_.c_str()); }

}  // namespace plait::io
