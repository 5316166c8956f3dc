#pragma once

#include <plait/core/communicator.hpp>

#include <functional>
#include <map>
#include <string>

/// Where the time of a program goes, for scaling studies. docs/scaling.md has the keys.
namespace plait {

/// A program's own phases, beside those that Plait logs.
class Phases {
 public:
  explicit Phases(Communicator ranks) : ranks_(std::move(ranks)) {}

  /// Runs `work`, and adds its time to the phase of this name. What goes to Plait's communication
  /// and files, or to an inner phase, counts there alone. It waits for the device before and after.
  void time(const std::string& name, const std::function<void()>& work);

  const std::map<std::string, double>& seconds() const { return seconds_; }

 private:
  double seconds_in_phases() const;

  Communicator ranks_;
  std::map<std::string, double> seconds_;
};

/// Runs `work`, and returns a JSON object: the slowest rank's seconds, the phases that they went
/// to, the peak memory, the build, and where the ranks ran. Plait's phases are those of calls that
/// were given `ranks`, or a copy or part of it. Collective.
std::string timing_of(const Communicator& ranks, const std::function<void(Phases&)>& work);

/// The same, and under `plait-scaling run` it hands that object to the study.
std::string report_timing(const Communicator& ranks, const std::function<void(Phases&)>& work);

}  // namespace plait
