#include <plait/core/io/warning.hpp>

#include <mutex>
#include <set>

#include "words.hpp"

namespace plait::io {
namespace {

struct Warnings {
  std::mutex mutex;
  std::set<std::string> given;
  std::function<void(const std::string&)> handler = [](const std::string& message) {
    print_line("plait: warning: " + message);
  };
};

Warnings& warnings() {
  static Warnings all;
  return all;
}

}  // namespace

void warn(const std::string& message) {
  const std::lock_guard lock(warnings().mutex);
  if (warnings().given.insert(message).second && warnings().handler) warnings().handler(message);
}

void set_warning_handler(std::function<void(const std::string&)> handler) {
  const std::lock_guard lock(warnings().mutex);
  warnings().handler = std::move(handler);
}

}  // namespace plait::io
