#include <plait/core/io/output.hpp>

#include <plait/core/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "descriptor.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// Renaming over a symbolic link would replace the link, and not the file that it names.
std::filesystem::path through_links(std::filesystem::path path) {
  std::error_code error;
  for (int depth = 0; depth < 40 && std::filesystem::is_symlink(path, error); ++depth) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// A temporary file's name up to the writer's process id.
std::string temporary_prefix(const std::filesystem::path& target) {
  std::array<char, 65> host{};
  gethostname(host.data(), host.size() - 1);
  return text('.', target.filename().string().substr(0, 150), ".part-", host.data(), '-');
}

/// Removes what writers of `target` left behind when they were killed on this host.
void remove_abandoned(const std::filesystem::path& target) {
  const std::string prefix = temporary_prefix(target);
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(target), error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    char* end = nullptr;
    const auto writer = static_cast<pid_t>(std::strtol(name.c_str() + prefix.size(), &end, 10));
    if (writer > 0 && *end == '.' && kill(writer, 0) != 0 && errno == ESRCH) {
      std::filesystem::remove(entry.path(), error);
    }
  }
}

}  // namespace

void fail_to_write(const std::string& path) {
  const int cause = errno;
  throw Fault(text(path, ": cannot be written: ", std::strerror(cause)));
}

void write_at(int descriptor, Index offset, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail_to_write(path);
    bytes.remove_prefix(written);
    offset += written;
  }
}

AtomicFile::AtomicFile(const std::string& path) : path_(path), target_(through_links(path)) {
  require(!path.empty(), "the name of an output file is empty");
  const auto refuse = [&] { fail(path, ": cannot be written: ", std::strerror(errno)); };
  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces) {
    require(S_ISREG(old.st_mode), path, ": cannot be written: it is ",
            S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  if (replaces ? access(target_.c_str(), W_OK) != 0 : errno != ENOENT) refuse();
  const std::string stem = folder_of(target_) / text(temporary_prefix(target_), getpid(), '.');
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    temporary_ = stem + std::to_string(attempt);
    descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) refuse();
  }
  if (replaces) fchmod(descriptor_, (old.st_mode & 0777) | S_IRUSR | S_IWUSR);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  write_at(descriptor_, size_, bytes, path_);
  size_ += static_cast<Index>(bytes.size());
}

void AtomicFile::reserve(Index bytes) {
  // posix_fallocate would write every block where the file system cannot reserve.
  if (bytes > 0 && fallocate(descriptor_, 0, 0, bytes) != 0 && errno != EOPNOTSUPP &&
      errno != ENOSYS && errno != EINTR) {
    fail_to_write(path_);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_to_write(path_);
  }
  close(std::exchange(descriptor_, -1));
  const Descriptor folder(open(folder_of(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());
}

void write_text(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.append(text);
  file.commit();
}

void require_writable(const std::string& path) {
  remove_abandoned(through_links(path));
  AtomicFile(path).append("\n");
}

GroupPath split_group(const std::string& path) {
  std::error_code absent;
  if (std::filesystem::exists(path, absent)) return {path, ""};
  for (auto at = path.find(":/"); at != std::string::npos; at = path.find(":/", at + 1)) {
    const std::string file = path.substr(0, at);
    if (extension_of(file) == "h5" || extension_of(file) == "hdf5" ||
        std::filesystem::is_regular_file(file, absent)) {
      const std::string group = path.substr(at + 1);
      return {file, group.substr(0, group.find_last_not_of('/') + 1)};
    }
  }
  return {path, ""};
}

std::string extension_of(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot + 1);
}

}  // namespace plait::io
