#pragma once

#include <plait/circuits/files.hpp>
#include <plait/core/io/data.hpp>

#include <string>
#include <vector>

#include "file_flags.hpp"

namespace plait::cli::circuit {

void add_model_commands(const Command& group);
void add_score_commands(const Command& group);
void add_measure_commands(const Command& group);
void add_answer_commands(const Command& group);
void add_train_command(const Command& group);
void add_fit_command(const Command& group);

/// --keep-axes.
struct AxesFlag {
  bool keep = false;

  void add_to(const Command& command);
  circuits::Axes axes() const {
    return keep ? circuits::Axes::as_stored : circuits::Axes::lined_up;
  }
};

/// Warns of the unseen values that all ranks have read, and returns their number.
template <class T>
Index warn_of_unseen(const circuits::Model<T>& model, const circuits::RowReader<T>& reader,
                     const std::string& path, const Communicator& ranks);

/// Adds `split` and `parts`.
void report_split(Report& report, const circuits::SplitOptions& asked, int parts);

/// --validation-data, which is read as --data is.
struct ValidationFlags {
  std::string path;
  std::string labels;

  void add_to(const Command& command);
  io::ReadOptions options(io::ReadOptions of_data) const;
};

/// `precision_of_job` with a circuit.
Precision precision_with(const Invocation& invocation, const std::string& model,
                         const DataFlags& data = {});

void add_model_flag(const Command& command, std::string& path, InputRole kind = InputRole::data);

/// An HDF5 model or a JSON layer list.
Flag add_model_output_flag(const Command& command, std::string& path);
void require_model_extension(const std::string& path);

/// Runs `work` on all ranks together, and puts the file's name before the message of an Error.
void about_file(const std::string& path, const Communicator& ranks,
                const std::function<void()>& work);

}  // namespace plait::cli::circuit
