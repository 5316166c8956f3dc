#pragma once

#include <plait/core/progress.hpp>

#include <functional>

namespace plait {

/// While it lives, every `Progress` of this thread calls `observer` between the steps of its loop.
/// To stop the work, throw from it something other than an Error, which some searches take for one
/// failed try. A collective call then throws on all ranks. An inner watch hides an outer one.
class Watch {
 public:
  using Observer = std::function<void(const Progress&)>;

  explicit Watch(Observer observer);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  Observer observer_;
  const Observer* outer_;
};

}  // namespace plait
