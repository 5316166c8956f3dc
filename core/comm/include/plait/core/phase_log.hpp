#pragma once

#include <plait/core/index.hpp>
#include <plait/core/stopwatch.hpp>

#include <array>
#include <cstddef>

namespace plait {

/// What a rank does besides computing.
enum class Phase { halo_wait, all_reduce, io };

struct PhaseCost {
  double seconds = 0;
  /// Messages sent or collectives entered, and their payload. Votes on failure count as time only.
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
