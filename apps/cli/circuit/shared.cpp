#include "circuit/shared.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/output.hpp>

#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace plait::cli {

void add_circuit_commands(const Command& plait) {
  const Command group = plait.add("circuit", "Build, train and query probabilistic circuits");
  circuit::add_fit_command(group);
  circuit::add_model_commands(group);
  circuit::add_train_command(group);
  circuit::add_score_commands(group);
  circuit::add_answer_commands(group);
}

namespace circuit {

void AxesFlag::add_to(const Command& command) {
  command.flag("--keep-axes", keep,
               "Take a picture's values in their stored order, not lined up with the model's axes");
}

template <class T>
Index warn_of_unseen(const circuits::Model<T>& model, const circuits::RowReader<T>& reader,
                     const std::string& path, const Communicator& ranks) {
  const Index count = ranks.reduced(reader.unseen_count());
  circuits::warn_of_unseen(model, count, path);
  return count;
}

void report_split(Report& report, const circuits::SplitOptions& asked, int parts) {
  report["split"] = parts > 1 || asked.split == circuits::Split::model ? "model" : "rows";
  report["parts"] = parts;
}

void ValidationFlags::add_to(const Command& command) {
  reads_file(command.option("--validation-data", path,
                            "Rows to stop early and choose by, in place of a share of --data"));
}

io::ReadOptions ValidationFlags::options(io::ReadOptions of_data) const {
  of_data.rows.reset();
  of_data.labels = labels;
  return of_data;
}

Precision precision_with(const Invocation& invocation, const std::string& model,
                         const DataFlags& data) {
  const auto stored = [](const io::Source& source) { return circuits::stored_precision(source); };
  return precision_of_job(invocation, data, precision_of_model(invocation, model, stored));
}

void add_model_flag(const Command& command, std::string& path, InputRole kind) {
  reads_file(command.option("--model", path, "An HDF5 model or a JSON layer list"), kind)
      .required();
}

Flag add_model_output_flag(const Command& command, std::string& path) {
  return add_output_flag(command, path, Output::any, "The model: .h5, or .json for a layer list");
}

void require_model_extension(const std::string& path) {
  const std::string extension = io::extension_of(path);
  require(path.empty() || is_model_path(path) || extension == "json", path, ": the extension is '",
          extension, "'; expected h5, hdf5 or json");
}

void about_file(const std::string& path, const Communicator& ranks,
                const std::function<void()>& work) {
  try {
    ranks.fail_together(work);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

PLAIT_INSTANTIATE(warn_of_unseen);

}  // namespace circuit
}  // namespace plait::cli
