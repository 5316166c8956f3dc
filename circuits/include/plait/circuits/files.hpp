#pragma once

#include <plait/circuits/fit.hpp>
#include <plait/circuits/model.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/model_file.hpp>
#include <plait/core/settings.hpp>

#include <memory>
#include <string>
#include <vector>

/// docs/formats/circuits.md specifies these files.
namespace plait::circuits {

/// Your own densities, which a file names.
using Densities = std::vector<std::shared_ptr<const Density>>;

/// The circuit of an HDF5 model or a JSON layer list, without loading a store.
Circuit load_circuit(const std::string& path, const Densities& densities = {});

/// The precision to load a model in: that of its numbers or, for a layer list, `precision_for`.
Precision stored_precision(const io::Source& source, const Densities& densities = {});

/// `io::load`. It streams the numbers into the store, so that with `freeze` they are in memory only
/// once.
template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Densities& densities = {});

/// The same, split over ranks, each of which reads only its part. Collective.
template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Communicator& ranks,
                    const SplitOptions& split, const Densities& densities = {});

/// `load_model` and `ParameterStore::freeze`. With bf16 it packs a few tensors at a time, so that
/// the floats of an HDF5 file are never all in memory.
template <class T>
Model<T> load_frozen_model(const Exec& exec, const std::string& path, Multiply multiply,
                           const Communicator& ranks = {}, const SplitOptions& split = {},
                           const Densities& densities = {});

/// `io::save`: a JSON layer list if the extension is .json, else HDF5, to which each part of a
/// split store is written by a rank that holds it.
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

/// [C, H, W] or [H, W] as an image; nothing for a number of variables.
std::optional<ImageShape> image_shape_of(const Shape& shape);

/// All rows of a file that a new model is made for.
template <class T>
struct TrainingRows {
  /// With text as categories, and missing values as NaN.
  io::Data<T> data;
  std::optional<ImageShape> image;
};

/// `shape` is that of a sample, as `image_shape_of` takes it; by default the file's own. An array
/// of four axes then holds images if its last or its second is at most 4 long, unless
/// `flat_arrays`. Collective: every rank gets all rows.
template <class T>
TrainingRows<T> read_training_rows(const io::Source& source, io::ReadOptions options = {},
                                   Shape shape = {}, Axes axes = Axes::lined_up,
                                   bool flat_arrays = false, const Communicator& ranks = {});

/// A rank's rows for a model: its columns, in its order, with missing values as NaN. A text that
/// the model lacks gets a position past its categories, for `hide_unseen`. Collective.
template <class T>
io::Data<T> read_rows_for(const Model<T>& model, const io::Source& source,
                          io::ReadOptions options = {}, const Communicator& ranks = {},
                          Axes axes = Axes::lined_up);

struct RowOptions {
  io::ReadOptions read{};
  Axes axes = Axes::lined_up;
  Unseen unseen = Unseen::refuse;
  /// Variables to treat as missing.
  std::vector<int> hidden{};
};

/// `read_rows_for` and `hide_unseen` piece by piece, for a file of any size.
template <class T>
class RowReader {
 public:
  /// Collective.
  RowReader(const Model<T>& model, const io::Source& source, const RowOptions& options = {},
            const Communicator& ranks = {});

  /// This rank's, without the values.
  const io::Data<T>& share() const;
  /// Fills [rows.size(), variables]. The rows count from the start of the share. Not collective.
  UnseenValues read(Interval rows, std::span<T> values) const;
  /// For `io::FilledWriter`.
  io::DataReader& source() const;
  /// The unseen values so far. Rows that are read again do not count.
  Index unseen_count() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The rows of these shares, one after another, for `train`.
template <class T>
RowSource<T> rows_of(const std::vector<RowReader<T>>& readers);

/// The same for a model that is still to be made from these rows, and on this process.
template <class T>
io::Data<T> read_rows_like(const TrainingRows<T>& training, const io::Source& source,
                           const io::ReadOptions& options = {}, Axes axes = Axes::lined_up,
                           const Communicator& ranks = {});

/// `fit` on rows from files, with their columns and their image shape. `validation` may be empty.
template <class T>
Fit<T> fit(const Exec& exec, const TrainingRows<T>& training, FitOptions options = {},
           const io::Data<T>& validation = {}, const Communicator& ranks = {}) {
  options.image = training.image;
  options.columns = training.data.columns;
  Fit<T> found = fit<T>(exec, training.data.values, options, validation.values, ranks);
  found.model.settings["data"] = training.data.fingerprint;
  return found;
}

/// The formula in a file of the SDD package, as a smooth circuit over bits that is 1 where the
/// formula holds and else 0. Literal n is column n − 1. By default the highest is the last
/// variable.
Circuit read_sdd(const std::string& path, int variables = 0);

/// What `plait circuit describe --json` prints: layers, folds, memory, properties and queries.
std::string describe(const Circuit& circuit, int batch = 128,
                     Precision precision = Precision::float32);

/// The layers as a Graphviz digraph.
std::string graphviz(const Circuit& circuit);

}  // namespace plait::circuits

template <class T>
struct plait::io::ModelFormat<plait::circuits::Model<T>> {
  using Model = circuits::Model<T>;

  static FileKind kind();
  static Settings settings(const Model& model) { return model.settings; }
  static Communicator holders(const Model& model);
  static void write(const Exec& exec, const Group& file, const Model& model);
  static Model read(const Exec& exec, const StoredFile& file,
                    const circuits::Densities& densities = {}, const Communicator& ranks = {},
                    const circuits::SplitOptions& split = {}, Multiply held = Multiply::full);
  static std::string to_json(const Exec& exec, const Model& model);
  static Model from_json(const Exec& exec, const std::string& path,
                         const circuits::Densities& densities = {}, const Communicator& ranks = {},
                         const circuits::SplitOptions& split = {}, Multiply held = Multiply::full);
};
