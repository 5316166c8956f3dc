#include "file_flags.hpp"

#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>

#include <filesystem>
#include <iostream>
#include <map>

namespace plait::cli {
namespace {

/// Notes a file of this run, and refuses one that would be written over by another flag's.
void claim_file(const std::string& flag, const std::string& typed, bool written) {
  struct Claim {
    std::string flag;
    bool written;
  };
  static std::map<std::filesystem::path, Claim> claims;
  std::error_code error;
  const std::filesystem::path file = std::filesystem::weakly_canonical(
      std::filesystem::absolute(typed.substr(0, typed.find(":/")), error), error);
  if (error) return;
  const Claim& first = claims.try_emplace(file, Claim{flag, written}).first->second;
  require(first.flag == flag || !(written || first.written), typed, ": both ", first.flag, " and ",
          flag, " name this file, and one would replace the other");
}

void check_output(const std::string& path, Output kind) {
  const std::string extension = io::extension_of(path);
  if (kind == Output::array) return io::require_array_output(path);
  require(kind != Output::model || extension == "h5" || extension == "hdf5", path,
          ": a model is an HDF5 file; expected the extension .h5 or .hdf5");
  require(kind != Output::picture || extension == "png", path, ": expected the extension .png");
  io::require_writable(path);
}

char delimiter_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  require(name.size() == 1, "--delimiter is '", name, "'; expected one character, tab or space");
  return name.front();
}

void add_text_flags(const Command& command, io::TextOptions& options) {
  // Each of these is converted as it is parsed, and has no default to show.
  static std::optional<std::string> typed;
  command.option("--delimiter", typed, "Text files: what separates cells, or tab or space")
      .each([&options](const std::string& value) { options.delimiter = delimiter_named(value); });
  command.option("--decimal", typed, "Text files: the decimal mark")
      .one_of({"point", "comma"})
      .each(
          [&options](const std::string& value) { options.decimal = value == "point" ? '.' : ','; });
  command.option("--header", typed, "Text files: whether the first row names the columns")
      .one_of({"yes", "no"})
      .each([&options](const std::string& value) { options.header = value == "yes"; });
  command.option("--skip-lines", options.skip_lines, "Text files: lines to pass over first")
      .at_least(0);
  command.option("--first-feature", typed, "LIBSVM: the index that features count from")
      .one_of({"0", "1"})
      .each([&options](const std::string& value) { options.zero_based = value == "0"; });
}

}  // namespace

Flag add_data_flags(const Command& command, DataFlags& flags) {
  const Flag data =
      command
          .option("--data", flags.path,
                  "CSV, LIBSVM, npy, IDX, file.h5:/name, pvp, an image, a folder or a video")
          .each([](const std::string& path) { claim_file("--data", path, false); });
  command.option("--rows", flags.options.rows, "Keep the first N samples").at_least(1);
  command.option("--label-column", flags.options.label_column,
                 "The column of labels: its name, or its position from 0 (-1 is the last)");
  command.option("--drop-columns", flags.options.drop_columns,
                 "Columns to leave out, by name or position");
  add_text_flags(command, flags.options.text);
  return data;
}

void add_label_flags(const Command& command, DataFlags& flags) {
  command.option("--labels", flags.options.labels, "A file with one label per sample")
      .each([](const std::string& path) { claim_file("--labels", path, false); });
}

void require_labels(const DataFlags& flags, const io::Labels& labels) {
  const bool named = !flags.options.labels.empty() || !flags.options.label_column.empty();
  require(named || labels.size() > 0, flags.path,
          ": has no labels; give --labels FILE or --label-column NAME");
}

Flag add_output_flag(const Command& command, std::string& path, Output kind,
                     const std::string& description, const std::string& name) {
  return command.option(name, path, description).each([=](const std::string& typed) {
    claim_file(name, typed, true);
    check_output(typed, kind);
  });
}

ProgressOptions TrainingFlags::progress(const Invocation& invocation) const {
  return {.stream = quiet || !invocation.world.is_root() ? nullptr : &std::cerr};
}

void add_training_flags(const Command& command, TrainingFlags& flags) {
  add_output_flag(command, flags.checkpoint.path, Output::any,
                  "Save the run here as it goes and on a signal; resume from it if it exists",
                  "--checkpoint");
  command.option("--checkpoint-seconds", flags.checkpoint.every_seconds, "Time between checkpoints")
      .at_least(0);
  command.option("--checkpoint-steps", flags.checkpoint.every_steps, "Updates between checkpoints")
      .at_least(0);
  command.flag("--restart", flags.checkpoint.restart, "Start over, and replace the checkpoint");
  command.flag("--quiet", flags.quiet, "Print no progress");
}

}  // namespace plait::cli
