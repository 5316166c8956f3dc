#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/settings.hpp>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>

/// How a training loop saves and resumes without knowing any file library. `io` implements it.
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
  /// The exit status that `run_program` gives after such a stop: 1 to 255.
  int stop_status = 1;
};

/// The names of two settings that tie a checkpoint to its run. They are compared only if the
/// checkpoint has them, as those of the first release do not.
inline constexpr const char* data_checksum = "the checksum of the data";
inline constexpr const char* start_checksum = "the checksum of the starting parameters";

/// Thrown on every rank once the checkpoint that a signal asked for is safe on disk.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Interrupted(const std::string& message, int status) : runtime_error(message), status_(status) {}

  /// See CheckpointOptions::stop_status.
  int status() const { return status_; }

 private:
  int status_ = 1;
};

/// Where a training loop's state lives.
enum class StateLayout {
  /// Every rank holds all of it. `save` runs on the root alone; neither it nor `load` communicates.
  replicated,
  /// `save` and `load` run on all ranks, on one parallel file.
  distributed
};

/// Entries that lie together both in a stored array and in a rank's own.
struct Stretch {
  Index stored;
  Index held;
  Index size;
};

/// The named arrays of one checkpoint, of float or double.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  /// Names the checkpoint, for messages.
  virtual std::string location() const = 0;
  virtual Shape shape(const std::string& name) const = 0;

  template <class View>
  void write(const Exec& exec, const std::string& name, const View& array) const {
    using T = typename View::const_value_type;
    const auto values = to_host(exec, array);
    write_entries(name, std::span<T>(values.data(), values.size()), shape_of(array));
  }

  /// Refuses a stored array of another shape.
  template <class View>
  void read(const Exec& exec, const std::string& name, const View& array) const {
    require_shape(text(location(), ": '", name, "'"), shape(name), shape_of(array));
    const auto values = to_host(exec, array);
    read_entries(name, std::span(values.data(), values.size()));
    plait::copy(exec, array, values);
    exec.fence();
  }

  /// The two above for a flat array of `size` entries, of which each rank has some stretches. Those
  /// that are written must cover it once.
  template <class View>
  void write(const Exec& exec, const std::string& name, Index size, const View& array,
             std::span<const Stretch> stretches) const {
    using T = typename View::const_value_type;
    const auto values = to_host(exec, array);
    write_stretches(name, size, std::span<T>(values.data(), values.size()), stretches);
  }

  template <class View>
  void read(const Exec& exec, const std::string& name, Index size, const View& array,
            std::span<const Stretch> stretches) const {
    require_shape(text(location(), ": '", name, "'"), shape(name), {size});
    const auto values = to_host(exec, array);
    read_stretches(name, std::span(values.data(), values.size()), stretches);
    plait::copy(exec, array, values);
    exec.fence();
  }

 protected:
  using Stored = std::variant<std::span<const float>, std::span<const double>>;
  using Wanted = std::variant<std::span<float>, std::span<double>>;

  virtual void write_entries(const std::string& name, Stored values, const Shape& shape) const = 0;
  virtual void read_entries(const std::string& name, Wanted values) const = 0;
  virtual void write_stretches(const std::string& name, Index size, Stored values,
                               std::span<const Stretch> stretches) const = 0;
  virtual void read_stretches(const std::string& name, Wanted values,
                              std::span<const Stretch> stretches) const = 0;
};

/// What a training loop gives its checkpoints.
struct TrainingState {
  io::FileKind kind;
  /// All that must be equal for a run to go on.
  io::Settings settings;
  std::function<void(const Snapshot&)> save;
  std::function<void(const Snapshot&)> load;
  StateLayout layout = StateLayout::replicated;
  /// If set, runs after `load`: whether the run was given the parameters that the checkpoint holds,
  /// as when a model was trained in place. Another `start_checksum` is then no fault.
  std::function<bool()> started_from_result{};
};

/// All calls are collective, and as those of `Checkpointer` (checkpoint.hpp). This base class keeps
/// nothing.
class Checkpoints {
 public:
  virtual ~Checkpoints() = default;

  virtual Index resume() { return 0; }
  virtual void after_step(Index /*steps_done*/) {}
  virtual void finish(Index /*steps_done*/) {}
};

/// A build without `io` refuses options that name a path.
std::unique_ptr<Checkpoints> open_checkpoints(const CheckpointOptions& options,
                                              const TrainingState& state,
                                              const Communicator& ranks = {});

}  // namespace plait
