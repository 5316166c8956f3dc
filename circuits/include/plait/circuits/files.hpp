#pragma once

#include <plait/circuits/parameter_store.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/model_file.hpp>
#include <plait/core/io/settings.hpp>

#include <string>
#include <vector>

/// docs/formats/circuits.md specifies these files.
namespace plait::circuits {

template <class T>
struct Model {
  Circuit circuit;
  ParameterStore<T> store;
  /// Those of the training file, so that later files line up with it.
  io::Columns columns{};
  /// What each output unit stands for; empty if the model has seen no labels.
  io::Labels classes{};
};

/// Your own densities, which a file names.
using Densities = std::vector<std::shared_ptr<const Density>>;

/// The circuit of an HDF5 model or a JSON layer list, without loading a store.
Circuit load_circuit(const std::string& path, const Densities& densities = {});

/// `io::load`. It streams the numbers into the store, so that with `freeze` they are in memory only
/// once.
template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Densities& densities = {});

/// `io::save`: a JSON layer list if the extension is .json, else HDF5.
template <class T>
void save_model(const Exec& exec, const std::string& path, const Model<T>& model,
                const io::Settings& settings = {}, const Communicator& ranks = {});

enum class Axes {
  /// Pictures are put in the model's order, [C, H, W].
  lined_up,
  /// The values of a sample are taken in the order of the file.
  as_stored
};

/// Puts samples of shape [H, W, C] in the order [C, H, W] of `image`, and refuses pictures of any
/// third shape. Flat rows stay as they are. `path` is for the message.
template <class T>
void line_up_axes(io::Data<T>& data, ImageShape image, const std::string& path);

/// A rank's rows for a model: its columns, in its order, with missing values as NaN. Collective.
template <class T>
io::Data<T> read_rows_for(const Model<T>& model, const std::string& path,
                          io::ReadOptions options = {}, const Communicator& ranks = {},
                          Axes axes = Axes::lined_up);

/// The layers as a Graphviz digraph.
std::string graphviz(const Circuit& circuit);

}  // namespace plait::circuits

template <class T>
struct plait::io::ModelFormat<plait::circuits::Model<T>> {
  using Model = circuits::Model<T>;

  static FileKind kind();
  static void write(const Exec& exec, const Group& file, const Model& model);
  static Model read(const Exec& exec, const StoredFile& file,
                    const circuits::Densities& densities = {});
  static std::string to_json(const Exec& exec, const Model& model);
  static Model from_json(const Exec& exec, const std::string& path,
                         const circuits::Densities& densities = {});
};
