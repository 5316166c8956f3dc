#include <plait/core/io/warning.hpp>

#include <plait/core/error.hpp>
#include <plait/core/options.hpp>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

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
  warnings().given.clear();
}

void warn_of_worsening(const std::string& measure, double first, double last) {
  warn(text("training ended worse than it began: the ", measure, " went from ", first, " to ", last,
            "; try a lower ", spelled("learning_rate")));
}

void print_line(std::string line) {
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, ' ');
  std::fputs((line + "\n").c_str(), stderr);
}

}  // namespace plait::io
