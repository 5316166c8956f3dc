#pragma once

#include <plait/circuits/files.hpp>
#include <plait/core/io/data.hpp>

#include <string>
#include <vector>

#include "file_flags.hpp"

namespace plait::cli::circuit {

void add_model_commands(const Command& group);
void add_query_commands(const Command& group);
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

/// --unseen.
struct UnseenFlag {
  std::string policy = "refuse";

  void add_to(const Command& command);
  /// Hides this rank's unseen values in `data`, which came from `path`, and warns of those of all.
  template <class T>
  circuits::UnseenValues hide(const circuits::Model<T>& model, io::Data<T>& data,
                              const std::string& path, const Communicator& ranks) const;
};

/// --validation-data, which is read as --data is.
struct ValidationFlags {
  std::string path;
  std::string labels;

  void add_to(const Command& command);
  io::ReadOptions options(io::ReadOptions of_data) const;
};

void add_model_flag(const Command& command, std::string& path, InputRole kind = InputRole::data);

/// An HDF5 model or a JSON layer list.
Flag add_model_output_flag(const Command& command, std::string& path);
void require_model_extension(const std::string& path);

/// On every rank. With `frozen`, only for inference.
template <class T>
circuits::Model<T> open_model(const Invocation& invocation, const std::string& path, bool frozen);

/// Runs `work` on all ranks together, and puts the file's name before the message of an Error.
void about_file(const std::string& path, const Communicator& ranks,
                const std::function<void()>& work);

}  // namespace plait::cli::circuit
