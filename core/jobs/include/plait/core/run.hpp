#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/fields.hpp>
#include <plait/core/multiply.hpp>
#include <plait/core/options.hpp>
#include <plait/core/progress.hpp>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

/// The one loop of iterative training: it shows progress, stops, saves and resumes.
namespace plait {

struct CheckpointOptions {
  /// Empty turns checkpoints off.
  std::string path;
  /// A checkpoint is written when either has passed since the last; 0 turns one off.
  double every_seconds = 600;
  Index every_steps = 0;
  /// Start from the beginning even if `path` exists.
  bool restart = false;
  /// While the run lasts, SIGUSR1 writes a checkpoint, and SIGTERM and SIGINT write one and stop.
  bool on_signals = false;
  /// The exit status that `run_program` gives after such a stop.
  int stop_status = 1;
};
OptionList options_of(CheckpointOptions& all);

inline Option multiply_option(Multiply& multiply) {
  return {"multiply", multiply, "Precision of the operands of float products; sums stay float"};
}

/// The names of two settings that tie a checkpoint to its run. They are compared only if the
/// checkpoint has them.
inline constexpr const char* data_checksum = "the checksum of the data";
inline constexpr const char* start_checksum = "the checksum of the starting parameters";

/// Thrown on every rank once the checkpoint that a signal asked for is safe on disk.
class Interrupted : public std::runtime_error {
 public:
  Interrupted(const std::string& message, int status) : runtime_error(message), status_(status) {}

  /// See CheckpointOptions::stop_status.
  int status() const { return status_; }

 private:
  int status_;
};

/// Where a training loop's state lives.
enum class StateLayout {
  /// Every rank holds all of it. The root alone saves it, and neither that nor loading
  /// communicates.
  replicated,
  /// All ranks save and load, in one parallel file.
  distributed
};

/// What a checkpoint must have in common with a run to resume it.
struct RunIdentity {
  io::FileKind kind;
  /// Sizes, rates, seed, precision and the data's checksum, but not the number of ranks. Random
  /// numbers are counter-based, so the seed and the step are their whole state.
  io::Settings settings{};
  /// What a checkpoint means that lacks a setting, because it is older than the option.
  io::Settings defaults{};
  StateLayout layout = StateLayout::replicated;
  /// If set, runs after loading: whether the run was given the parameters that the checkpoint
  /// holds, as when a model was trained in place. Another `start_checksum` is then no fault.
  std::function<bool()> started_from_result{};
};

/// Where and how a job runs, as opposed to what it computes.
struct Run {
  Exec exec;
  Communicator ranks{};
  ProgressOptions progress{};
  CheckpointOptions checkpoint{};
};

/// A job of numbered steps. Only `step` and `state` are required.
struct Training {
  /// Names it in lines of progress.
  std::string task;
  Index steps = 0;
  /// Takes a step; they count from 0.
  std::function<void(Index step)> step;
  /// Lists all that the next step depends on.
  std::function<void(const Fields&)> state;
  RunIdentity identity;
  /// Comes once, with the step that the run starts or resumes at.
  std::function<void(Index first)> begin{};
  /// Asked before each step, and alike on all ranks.
  std::function<bool()> stops_early{};

  /// Progress counts in `unit`s, of which `work_before(step)` are done before a step; by default
  /// steps.
  std::string unit = "updates";
  std::function<Index(Index step)> work_before{};
  /// Ends a line of progress. It must not communicate.
  std::function<std::string()> note{};
  /// Above 0, a line follows every so many steps, however soon.
  Index steps_per_line = 0;
};

struct RunRecord {
  /// The steps that this run took: it began at a checkpoint's, and may have stopped early.
  Interval steps;
  double seconds = 0;
};

namespace detail {

/// How the loop reaches a `Checkpointer` without knowing any file library.
class Checkpoints {
 public:
  virtual ~Checkpoints() = default;

  virtual Index resume() = 0;
  virtual void after_step(Index steps_done) = 0;
  virtual void finish(Index steps_done) = 0;
};

using OpenCheckpoints = std::unique_ptr<Checkpoints> (*)(const Run&, const Training&);

#ifdef PLAIT_ENABLE_IO
/// `io` defines it.
std::unique_ptr<Checkpoints> open_checkpoints(const Run& run, const Training& training);
#else
inline constexpr OpenCheckpoints open_checkpoints = nullptr;
#endif

RunRecord run_steps(const Run& run, const Training& training, OpenCheckpoints open);

}  // namespace detail

/// Collective. A build without files refuses a checkpoint; in one with them, link `io`.
inline RunRecord run_training(const Run& run, const Training& training) {
  return detail::run_steps(run, training, detail::open_checkpoints);
}

}  // namespace plait
