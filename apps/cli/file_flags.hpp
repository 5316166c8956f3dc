#pragma once

#include <plait/core/io/data.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/progress.hpp>
#include <plait/core/run.hpp>

#include <string>

#include "command.hpp"

namespace plait::cli {

/// For `io::read_data<T>(flags.path, flags.options, invocation.world)` or an io::DataReader.
/// Like every flag's value, it must live as long as the action.
struct DataFlags {
  std::string path;
  io::ReadOptions options;
};

/// --data, which is returned so that it can be made required; --rows, --drop-columns,
/// --label-column and the flags that settle a text file.
Flag add_data_flags(const Command& command, DataFlags& flags);

/// --precision, or else what the model was made in: `stored(path)`. Without a model it is float.
Precision precision_of_model(const Invocation& invocation, const std::string& path,
                             Precision (*stored)(const io::Source&));

/// --precision, or else the wider of the model's and what any data need.
Precision precision_of_job(const Invocation& invocation, const DataFlags& data,
                           Precision of_model = Precision::float32);

/// This rank's share, as it is stored, in that precision.
io::AnyData read_for_job(const Invocation& invocation, const DataFlags& data,
                         Precision of_model = Precision::float32);

/// --labels.
void add_label_flags(const Command& command, DataFlags& flags);

/// Refuses a run with neither --labels, --label-column nor labels in the file itself.
void require_labels(const DataFlags& flags, const io::Labels& labels);

/// The extensions that an output may have.
enum class Output {
  /// What io::write_array and io::write_labels take.
  array,
  /// h5 or hdf5, or a group of such a file.
  model,
  /// png.
  picture,
  any
};

/// Whether it names an HDF5 file, or a group in one.
bool is_model_path(const std::string& path);

/// What an input holds, and so what may replace it.
enum class InputRole {
  data,
  /// A model or code that the command goes on from: its --output may be the same file.
  updated
};

/// Declares that a flag names a file or folder that the command reads. Returns the flag.
Flag reads_file(const Flag& flag, InputRole kind = InputRole::data);

/// An output file. While the flags are parsed it is checked for its extension, for being writable,
/// and for being no input and no other output. `Path` is std::string or io::Sink.
template <class Path>
Flag add_output_flag(const Command& command, Path& path, Output kind,
                     const std::string& description, const std::string& name = "--output");

struct TrainingFlags {
  CheckpointOptions checkpoint{.on_signals = true};
  bool quiet = false;

  /// Standard error on the root rank, unless --quiet.
  ProgressOptions progress(const Invocation& invocation) const;
};

/// --checkpoint, --checkpoint-seconds, --checkpoint-steps, --stop-status, --restart and --quiet.
void add_training_flags(const Command& command, TrainingFlags& flags);

}  // namespace plait::cli
