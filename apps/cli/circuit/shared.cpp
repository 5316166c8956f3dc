#include "circuit/shared.hpp"

#include <plait/core/io/output.hpp>

#include <numeric>
#include <optional>

#include "commands.hpp"

namespace plait::cli {

void add_circuit_commands(const Command& plait) {
  const Command group = plait.add("circuit", "Build, train and query probabilistic circuits");
  circuit::add_model_commands(group);
  circuit::add_train_command(group);
  circuit::add_query_commands(group);
}

namespace circuit {

void add_model_flag(const Command& command, std::string& path) {
  command.option("--model", path, "An HDF5 model or a JSON layer list").required();
}

Flag add_model_output_flag(const Command& command, std::string& path) {
  return add_output_flag(command, path, Output::any, "The model: .h5, or .json for a layer list");
}

void require_model_extension(const std::string& path) {
  const std::string extension = io::extension_of(path);
  require(path.empty() || extension == "h5" || extension == "hdf5" || extension == "json", path,
          ": the extension is '", extension, "'; expected h5, hdf5 or json");
}

template <class T>
circuits::Model<T> open_model(const Invocation& invocation, const std::string& path, bool frozen) {
  std::optional<circuits::Model<T>> model;
  invocation.world.fail_together([&] { model = circuits::load_model<T>(Exec(), path); });
  if (frozen) model->store.freeze(Exec());
  return std::move(*model);
}

template <class T>
io::Data<T> read_rows(const DataFlags& flags, const circuits::Model<T>& model,
                      const Communicator& ranks) {
  io::ReadOptions options = flags.options;
  options.allow_missing = true;
  options.match = model.columns;
  options.match->count = model.circuit.variables();
  io::Data<T> data = io::read_data<T>(flags.path, options, ranks);
  require(data.shape.front() > 0, flags.path, ": there are no rows; expected at least 1");
  return data;
}

std::vector<int> label_units(const io::Labels& labels, const io::Labels& classes, int units,
                             Index first_row) {
  io::Labels known = classes;
  if (known.size() == 0) {
    known.values.resize(units);
    std::iota(known.values.begin(), known.values.end(), 0.0);
  }
  std::vector<int> indices = io::class_indices(labels, known);
  for (Index row = 0; row < std::ssize(indices); ++row) {
    if (indices[row] >= 0) continue;
    fail("the label of row ", first_row + row + 1, " is '", labels.text_of(row),
         "'; expected one of the model's ", known.size(), " classes");
  }
  return indices;
}

void about_file(const std::string& path, const Communicator& ranks,
                const std::function<void()>& work) {
  try {
    ranks.fail_together(work);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

template circuits::Model<float> open_model(const Invocation&, const std::string&, bool);
template circuits::Model<double> open_model(const Invocation&, const std::string&, bool);
template io::Data<float> read_rows(const DataFlags&, const circuits::Model<float>&,
                                   const Communicator&);
template io::Data<double> read_rows(const DataFlags&, const circuits::Model<double>&,
                                    const Communicator&);

}  // namespace circuit
}  // namespace plait::cli
