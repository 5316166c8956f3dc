#pragma once

#include <plait/circuits/parameter_store.hpp>
#include <plait/core/io/reader.hpp>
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

/// Streams the numbers into the store, so that with `freeze` they are in memory only once.
template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Densities& densities = {});

/// A JSON layer list if the extension is .json, else HDF5. The root rank writes, atomically.
template <class T>
void save_model(const Exec& exec, const std::string& path, const Model<T>& model,
                const io::Settings& settings = {}, const Communicator& ranks = {});

/// The layers as a Graphviz digraph.
std::string graphviz(const Circuit& circuit);

}  // namespace plait::circuits
