#include <plait/core/memory.hpp>

#include <plait/core/error.hpp>

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>

namespace plait {
namespace {

constexpr double no_limit = std::numeric_limits<double>::infinity();

/// The number after `key` in a file of "key value" lines; without a key, the file's first word.
std::optional<double> system_figure(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) {
  }
  double value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

double left_under_rlimit(decltype(RLIMIT_AS) resource, const std::string& usage_key) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return no_limit;
  return static_cast<double>(limit.rlim_cur) -
         1024 * system_figure("/proc/self/status", usage_key).value_or(0);
}

struct CgroupFiles {
  const char* controller;
  const char* mount;
  const char* limit;
  /// In memory.stat: what cannot be dropped to make room, unlike cached files.
  const char* used;
};

/// The least that a group or any of its ancestors leaves.
double left_in_cgroup(const CgroupFiles& files, std::string group) {
  double left = no_limit;
  for (;; group.erase(group.rfind('/'))) {
    const std::string folder = files.mount + group + "/";
    if (const auto limit = system_figure(folder + files.limit)) {
      left = std::min(left, *limit - system_figure(folder + "memory.stat", files.used).value_or(0));
    }
    if (group.find('/') == std::string::npos) return left;
  }
}

double left_in_cgroups() {
  constexpr std::array versions{
      CgroupFiles{"::", "/sys/fs/cgroup", "memory.max", "anon"},
      CgroupFiles{":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"}};
  double left = no_limit;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupFiles& files : versions) {
      const std::string_view controller = files.controller;
      const std::size_t at = line.find(controller);
      if (at == std::string::npos) continue;
      left = std::min(left, left_in_cgroup(files, line.substr(at + controller.size())));
    }
  }
  return left;
}

}  // namespace

double available_host_memory() {
  const double machine = 1024 * system_figure("/proc/meminfo", "MemAvailable:").value_or(no_limit);
  return std::max(0.0,
                  std::min({machine, left_in_cgroups(), left_under_rlimit(RLIMIT_AS, "VmSize:"),
                            left_under_rlimit(RLIMIT_DATA, "VmData:")}));
}

void require_host_memory(std::string_view work, double bytes) {
  // Asking the system costs more than a small allocation does.
  if (bytes < 1 << 24) return;
  const double available = available_host_memory();
  require(bytes <= available, work, " needs ", bytes_text(bytes), " of memory; ",
          bytes_text(available), " is available");
}

std::string bytes_text(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

}  // namespace plait
