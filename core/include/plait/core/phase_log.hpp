#pragma once

#include <plait/core/index.hpp>

#include <array>
#include <chrono>
#include <cstddef>

namespace plait {

/// What a rank does besides computing.
enum class Phase { halo_wait, all_reduce, io };

struct PhaseCost {
  double seconds = 0;
  /// Messages sent or collectives entered, and their payload.
  Index messages = 0;
  Index bytes = 0;
};

/// One rank's time and traffic per phase, for scaling studies.
class PhaseLog {
 public:
  PhaseCost& operator[](Phase phase) { return costs_[static_cast<std::size_t>(phase)]; }

  void count_message(Phase phase, Index bytes) {
    ++(*this)[phase].messages;
    (*this)[phase].bytes += bytes;
  }

 private:
  std::array<PhaseCost, 3> costs_{};
};

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Adds its lifetime to a phase.
class PhaseTimer {
 public:
  PhaseTimer(PhaseLog& log, Phase phase) : cost_(log[phase]) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { cost_.seconds += watch_.seconds(); }

 private:
  PhaseCost& cost_;
  Stopwatch watch_;
};

}  // namespace plait
