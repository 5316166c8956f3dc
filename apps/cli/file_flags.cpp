#include "file_flags.hpp"

#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>

#include <filesystem>
#include <iostream>
#include <vector>

namespace plait::cli {
namespace {

/// A file that one flag of this run names.
struct FileUse {
  std::string flag;
  std::filesystem::path file;
  bool written;
  InputRole kind;
};

/// The file itself, for a dataset such as "file.h5:/name".
std::filesystem::path file_named(const std::string& typed) {
  std::error_code ignored;
  if (std::filesystem::exists(typed, ignored)) return typed;
  for (auto at = typed.find(':'); at != std::string::npos; at = typed.find(':', at + 1)) {
    if (std::filesystem::is_regular_file(typed.substr(0, at), ignored)) return typed.substr(0, at);
  }
  return typed;
}

/// By identity, so through links too; files that do not exist yet, by their resolved paths.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code absent;
  if (std::filesystem::equivalent(a, b, absent)) return true;
  const auto resolved = [&](const std::filesystem::path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, absent), absent);
  };
  return !resolved(a).empty() && resolved(a) == resolved(b);
}

bool replaces(const FileUse& output, const FileUse& other) {
  if (!output.written || output.flag == other.flag) return false;
  if (other.kind == InputRole::updated && output.flag == "--output") return false;
  if (is_same_file(output.file, other.file)) return true;
  // A folder is read as the pictures in it.
  std::error_code absent;
  return io::extension_of(output.file) == "png" && std::filesystem::exists(output.file, absent) &&
         is_same_file(std::filesystem::absolute(output.file, absent).parent_path(), other.file);
}

/// Notes a file of this run, and refuses one that another flag's would replace or be replaced by.
void note_use(const FileUse& use) {
  static std::vector<FileUse> uses;
  for (const FileUse& other : uses) {
    const FileUse& output = use.written ? use : other;
    const FileUse& lost = use.written ? other : use;
    require(!replaces(output, lost), output.file.string(), ": ", lost.flag,
            " names this file too, and ", output.flag, " would replace it");
  }
  uses.push_back(use);
}

void check_output(const std::string& path, Output kind) {
  const io::GroupPath place = io::split_group(path);
  if (!place.group.empty() && kind != Output::picture && kind != Output::array)
    return io::require_writable(place.file);
  const std::string extension = io::extension_of(path);
  if (kind == Output::array) return io::require_array_output(path);
  require(kind != Output::model || is_model_path(path), path,
          ": a model is an HDF5 file; expected the extension .h5 or .hdf5");
  require(kind != Output::picture || extension == "png", path, ": expected the extension .png");
  io::require_writable(path);
}

}  // namespace

bool is_model_path(const std::string& path) {
  const std::string extension = io::extension_of(path);
  return extension == "h5" || extension == "hdf5" || !io::split_group(path).group.empty();
}

Flag reads_file(const Flag& flag, InputRole kind) {
  return flag.each([kind, name = flag.name()](const std::string& typed) {
    note_use({name, file_named(typed), false, kind});
  });
}

Flag add_data_flags(const Command& command, DataFlags& flags) {
  const Flag data = reads_file(
      command.option("--data", flags.path,
                     "CSV, LIBSVM, npy, IDX, file.h5:/name, pvp, an image, a folder or a video"));
  command.option("--rows", flags.options.rows, "Keep the first N samples").at_least(1);
  command.option("--label-column", flags.options.label_column,
                 "The column of labels: its name, or its position from 0 (-1 is the last)");
  command.option("--drop-columns", flags.options.drop_columns,
                 "Columns to leave out, by name or position");
  command.option("--column-kind", flags.options.column_kinds,
                 "Such as zip=category,day=time: category, count, real or time");
  command.options(options_of(flags.options.text));
  return data;
}

Precision precision_of_model(const Invocation& invocation, const std::string& path,
                             Precision (*stored)(const io::Source&)) {
  if (invocation.precision) return *invocation.precision;
  std::error_code absent;
  int found = 0;
  try {
    if (std::filesystem::is_regular_file(io::split_group(path).file, absent))
      found = static_cast<int>(stored(path));
  } catch (const Error&) {
    // It is a bare array, or loading it will say what is wrong.
  }
  return static_cast<Precision>(invocation.world.reduced(found, Reduction::max));
}

Precision precision_of_job(const Invocation& invocation, const DataFlags& data,
                           Precision of_model) {
  if (invocation.precision || of_model == Precision::float64 || data.path.empty())
    return invocation.precision.value_or(of_model);
  return io::precision_for(data.path, data.options, invocation.world);
}

io::AnyData read_for_job(const Invocation& invocation, const DataFlags& data, Precision of_model) {
  const Communicator& ranks = invocation.world;
  if (!invocation.precision && of_model == Precision::float32)
    return io::read_data_as_needed(data.path, data.options, ranks, io::Storage::as_stored);
  return with_precision(invocation.precision.value_or(of_model), [&]<class T>(T) -> io::AnyData {
    return io::read_data<T>(data.path, data.options, ranks, io::Storage::as_stored);
  });
}

void add_label_flags(const Command& command, DataFlags& flags) {
  reads_file(command.option("--labels", flags.options.labels, "A file with one label per sample"));
}

void require_labels(const DataFlags& flags, const io::Labels& labels) {
  const bool named = !flags.options.labels.empty() || !flags.options.label_column.empty();
  require(named || labels.size() > 0, flags.path,
          ": has no labels; give --labels FILE or --label-column NAME");
}

template <class Path>
Flag add_output_flag(const Command& command, Path& path, Output kind,
                     const std::string& description, const std::string& name) {
  return command.option(name, path, description).each([=](const std::string& typed) {
    note_use({name, typed, true, InputRole::data});
    check_output(typed, kind);
  });
}

template Flag add_output_flag(const Command&, std::string&, Output, const std::string&,
                              const std::string&);
template Flag add_output_flag(const Command&, io::Sink&, Output, const std::string&,
                              const std::string&);

ProgressOptions TrainingFlags::progress(const Invocation& invocation) const {
  return {.stream = quiet || !invocation.world.is_root() ? nullptr : &std::cerr};
}

void add_training_flags(const Command& command, TrainingFlags& flags) {
  add_output_flag(command, flags.checkpoint.path, Output::any,
                  "Save the run here as it goes and on a signal; resume from it if it exists",
                  "--checkpoint");
  command.options(without(options_of(flags.checkpoint), {"checkpoint"}));
  command.flag("--quiet", flags.quiet, "Print no progress");
}

}  // namespace plait::cli
