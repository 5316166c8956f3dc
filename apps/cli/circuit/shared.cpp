#include "circuit/shared.hpp"

#include <plait/core/io/output.hpp>

#include "commands.hpp"

namespace plait::cli {

void add_circuit_commands(const Command& plait) {
  const Command group = plait.add("circuit", "Build, train and query probabilistic circuits");
  circuit::add_fit_command(group);
  circuit::add_model_commands(group);
  circuit::add_train_command(group);
  circuit::add_query_commands(group);
}

namespace circuit {

void AxesFlag::add_to(const Command& command) {
  command.flag("--keep-axes", keep,
               "Take a picture's values in their stored order, not lined up with the model's axes");
}

void UnseenFlag::add_to(const Command& command) {
  command
      .option("--unseen", policy,
              "For values that the model cannot take, unless `circuit fit` made it")
      .one_of(names_of(circuits::Unseen{}));
}

template <class T>
circuits::UnseenValues UnseenFlag::hide(const circuits::Model<T>& model, io::Data<T>& data,
                                        const std::string& path, const Communicator& ranks) const {
  circuits::UnseenValues unseen;
  about_file(path, ranks, [&] {
    unseen = circuits::hide_unseen<T>(model, {data.values.data(), data.values.size()},
                                      named<circuits::Unseen>(policy, "--unseen"), data.columns,
                                      data.rows.begin);
  });
  if (const Index count = ranks.reduced(std::ssize(unseen.positions)); count > 0) {
    io::warn(text(path, ": ", count, count == 1 ? " value is" : " values are",
                  " of a kind that training never saw",
                  model.unseen.empty() ? ", and treated as missing" : ""));
  }
  return unseen;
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

void add_model_flag(const Command& command, std::string& path, InputRole kind) {
  reads_file(command.option("--model", path, "An HDF5 model or a JSON layer list"), kind)
      .required();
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
  return invocation.world.fail_together([&] {
    auto model = io::load<circuits::Model<T>>(Exec(), path);
    if (frozen) model.store.freeze(Exec());
    return model;
  });
}

void about_file(const std::string& path, const Communicator& ranks,
                const std::function<void()>& work) {
  try {
    ranks.fail_together(work);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

template circuits::UnseenValues UnseenFlag::hide(const circuits::Model<float>&, io::Data<float>&,
                                                 const std::string&, const Communicator&) const;
template circuits::UnseenValues UnseenFlag::hide(const circuits::Model<double>&, io::Data<double>&,
                                                 const std::string&, const Communicator&) const;
template circuits::Model<float> open_model(const Invocation&, const std::string&, bool);
template circuits::Model<double> open_model(const Invocation&, const std::string&, bool);

}  // namespace circuit
}  // namespace plait::cli
