#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/run.hpp>

#include <functional>
#include <memory>
#include <string>

namespace plait {

/// Saves and resumes a loop of your own, in an HDF5 file; docs/data.md has an example. All calls
/// are collective.
class Checkpointer {
 public:
  using Visit = std::function<void(const io::Group&)>;

  /// `settings` is as in `RunIdentity`. A file that another live run writes is refused.
  Checkpointer(const CheckpointOptions& options, const io::FileKind& kind,
               const io::Settings& settings, const Communicator& ranks = {},
               StateLayout layout = StateLayout::replicated)
      : Checkpointer(options, RunIdentity{kind, settings, {}, layout}, ranks) {}
  Checkpointer(const CheckpointOptions& options, const RunIdentity& identity,
               const Communicator& ranks);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer();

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
