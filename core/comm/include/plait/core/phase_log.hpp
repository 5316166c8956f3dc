#pragma once

#include <plait/core/index.hpp>
#include <plait/core/stopwatch.hpp>

#include <array>
#include <cstddef>
#include <utility>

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
  friend class PhaseTimer;

  std::array<PhaseCost, 3> costs_{};
  bool is_timing_ = false;
};

/// Adds its lifetime to a phase, unless another timer of the log encloses it. So no second counts
/// twice, and a wait for other ranks in the reading of a file is `io`.
class PhaseTimer {
 public:
  PhaseTimer(PhaseLog& log, Phase phase)
      : log_(log), phase_(phase), is_inner_(std::exchange(log.is_timing_, true)) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() {
    if (is_inner_) return;
    log_[phase_].seconds += watch_.seconds();
    log_.is_timing_ = false;
  }

 private:
  PhaseLog& log_;
  Phase phase_;
  bool is_inner_;
  Stopwatch watch_;
};

}  // namespace plait
