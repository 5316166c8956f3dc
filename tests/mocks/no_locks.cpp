// Preloaded, it refuses locks on the files under $NO_LOCKS_IN, as some cluster file systems do.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>

namespace {

bool refuses(int descriptor) {
  const char* folder = std::getenv("NO_LOCKS_IN");
  std::error_code ignored;
  const std::string file =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  if (folder == nullptr || !file.starts_with(folder)) return false;
  errno = ENOLCK;
  return true;
}

}  // namespace

extern "C" int flock(int descriptor, int operation) noexcept {
  static auto* const real = reinterpret_cast<int (*)(int, int)>(dlsym(RTLD_NEXT, "flock"));
  return refuses(descriptor) ? -1 : real(descriptor, operation);
}

extern "C" int fcntl(int descriptor, int command, ...) {
  static auto* const real = reinterpret_cast<decltype(&fcntl)>(dlsym(RTLD_NEXT, "fcntl"));
  std::va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  const bool locks = command == F_SETLK || command == F_SETLKW;
  return locks && refuses(descriptor) ? -1 : real(descriptor, command, argument);
}

extern "C" [[gnu::alias("fcntl")]] int fcntl64(int descriptor, int command, ...);
