#pragma once

#include <plait/core/index.hpp>

#include <functional>
#include <string_view>

namespace plait {

/// How far a loop has come, such as {"k-means", 12, "rounds"}.
struct Headway {
  std::string_view task;
  Index done = 0;
  std::string_view unit;
};

/// While it lives, the long loops that this thread runs call `observer` between their steps. To
/// stop the work, throw from it something other than an Error, which some searches take for one
/// failed try. A collective call then throws on all ranks. An inner watch hides an outer one.
class Watch {
 public:
  using Observer = std::function<void(const Headway&)>;

  explicit Watch(Observer observer);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  Observer observer_;
  const Observer* outer_;
};

/// Tells this thread's watch, if it has one. Call it where the loop may be left by an exception.
void report_headway(const Headway& headway);

}  // namespace plait
