#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/training_state.hpp>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace plait {

/// Saves and resumes a training loop, in an HDF5 file. All calls are collective.
///
///     Checkpointer checkpoints(options.checkpoint, {"rbm-checkpoint", 1}, settings, ranks);
///     for (Index step = checkpoints.resume(load); step < steps; ++step) {
///       update(step);
///       checkpoints.after_step(step + 1, save);
///     }
///     checkpoints.finish(steps, save);
///
/// Random numbers are counter-based, so the seed (a setting) and the step are their whole state.
class Checkpointer {
 public:
  using Visit = std::function<void(const io::Group&)>;

  /// `settings` is all that must be equal for a run to go on: sizes, rates, seed, precision and the
  /// data's fingerprint. Leave out the rank count, and the number of steps if a run may be
  /// extended. A file that another live run writes is refused.
  Checkpointer(CheckpointOptions options, io::FileKind kind, io::Settings settings,
               const Communicator& ranks = {}, StateLayout layout = StateLayout::replicated);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer();

  /// `complete` runs on all ranks before each save, for a replicated state that they must first
  /// bring together.
  void before_each_save(std::function<void()> complete);

  /// See TrainingState::started_from_result.
  void accept_other_start_if(std::function<bool()> started_from_result);

  /// Loads the checkpoint, if there is one, and returns its step; else 0. Refuses one with other
  /// settings, naming the first that differs.
  Index resume(const Visit& load);

  /// Saves if an interval or a signal asks for it, and throws Interrupted if the run must stop.
  /// Ranks agree through a non-blocking reduction, so there they act on the clock or a signal one
  /// step later.
  void after_step(Index steps_done, const Visit& save);

  /// Saves the final state, from which a longer run can go on.
  void finish(Index steps_done, const Visit& save);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait
