#pragma once

#include <plait/core/io/model_file.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/neuro/preparation.hpp>
#include <plait/neuro/spm.hpp>

/// Models in files, which docs/formats/neuro.md specifies. Calls with `ranks` are collective.
namespace plait::neuro {

/// These four are `io::save` and `io::load`. `settings` records how the model was made.
template <class T>
void save_model(const Exec& exec, const std::string& path, const Model<T>& model,
                const io::Settings& settings = {}, const Communicator& ranks = {});
template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Communicator& ranks = {});

template <class T>
void save_spm(const Exec& exec, const std::string& path, const SpmModel<T>& model,
              const io::Settings& settings = {}, const Communicator& ranks = {});
template <class T>
SpmModel<T> load_spm(const Exec& exec, const std::string& path, const Communicator& ranks = {});

/// The precision that the model in a file was learned in, and so the one to load it in.
inline Precision stored_precision(const io::Source& source) {
  if (!io::kind_of(source).name.starts_with("neuro")) return Precision::float32;
  return io::stored_precision(source, {"layers/0/dictionary"});
}

/// [K, Ph, Pw, C] or [K, Ph, Pw] from any array file, PetaVision's weights included. For a
/// `signal`, the shorter forms are [K, P, C] and [K, P].
template <class T>
Array<T, 4> read_dictionary(const Exec& exec, const std::string& path,
                            const Communicator& ranks = {}, bool signal = false);
template <class T>
void write_dictionary(const Exec& exec, const std::string& path, const Layer<T>& layer,
                      const Communicator& ranks = {});

/// The atoms, each at full contrast. Channels other than three are drawn side by side, and atoms
/// of one row, as a signal has, as curves.
template <class T>
io::Picture atom_sheet(const Exec& exec, const Layer<T>& layer);

}  // namespace plait::neuro

template <class T>
struct plait::io::ModelFormat<plait::neuro::Model<T>> {
  static FileKind kind() { return {"neuro-model", 3}; }
  static Settings settings(const neuro::Model<T>& model) { return model.settings; }
  static void write(const Exec& exec, const Group& file, const neuro::Model<T>& model);
  static neuro::Model<T> read(const Exec& exec, const StoredFile& file);
};

template <class T>
struct plait::io::ModelFormat<plait::neuro::SpmModel<T>> {
  static FileKind kind() { return {"neuro-spm", 3}; }
  static Settings settings(const neuro::SpmModel<T>& model) { return model.settings; }
  static void write(const Exec& exec, const Group& file, const neuro::SpmModel<T>& model);
  static neuro::SpmModel<T> read(const Exec& exec, const StoredFile& file);
};
