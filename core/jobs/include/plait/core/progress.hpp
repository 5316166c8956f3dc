#pragma once

#include <plait/core/index.hpp>
#include <plait/core/phase_log.hpp>

#include <iosfwd>
#include <string>
#include <string_view>

namespace plait {

struct ProgressOptions {
  /// Null is silent. Give a stream on one rank only.
  std::ostream* stream = nullptr;
  double every_seconds = 2;
};

/// How far a long loop has come. It tells the thread's `Watch`, and prints lines such as "train:
/// 12800/60000 rows (21%), 4310 rows/s, 11 s left, loss 3.52".
class Progress {
 public:
  /// `already_done` is where a resumed run starts; it does not count toward the rate.
  Progress(ProgressOptions options, std::string task, Index total, std::string unit,
           Index already_done = 0);
  /// For a loop that prints nothing.
  Progress(std::string task, std::string unit)
      : Progress({}, std::move(task), 0, std::move(unit)) {}

  const std::string& task() const { return task_; }
  const std::string& unit() const { return unit_; }
  Index done() const { return done_; }
  /// 0 if it is not known.
  Index total() const { return total_; }

  /// Whether `update` would print: a guard for a note that is costly to make.
  bool due() const;
  /// Prints if a line is due. Call it where the loop may be left by an exception.
  void update(Index done, std::string_view note = {});
  /// Prints now, as at the end of an epoch.
  void print(Index done, std::string_view note = {});

 private:
  ProgressOptions options_;
  std::string task_;
  std::string unit_;
  Index total_;
  Index first_;
  Index done_ = 0;
  Stopwatch since_start_;
  Stopwatch since_line_;
};

}  // namespace plait
