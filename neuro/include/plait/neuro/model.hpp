#pragma once

#include <plait/core/io/picture.hpp>
#include <plait/neuro/spm.hpp>

/// Models in files, which docs/formats/neuro.md specifies. Calls with `ranks` are collective.
namespace plait::neuro {

/// What is coded is scale · (image − its local mean).
struct Preparation {
  /// Turns three channels into their luma first.
  bool grey = false;
  /// The radius of the tent that weights the local mean; with 0 nothing is taken away.
  int local_mean = 0;
  double scale = 1;
};

void validate(const Preparation& preparation);

template <class T>
struct Model {
  std::vector<Layer<T>> layers;
  Preparation preparation;
};

/// `settings` records how the model was made.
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

/// [K, Ph, Pw, C] or [K, Ph, Pw] from any array file, PetaVision's weights included.
template <class T>
Array<T, 4> read_dictionary(const Exec& exec, const std::string& path,
                            const Communicator& ranks = {});
template <class T>
void write_dictionary(const Exec& exec, const std::string& path, const Layer<T>& layer,
                      const Communicator& ranks = {});

/// The atoms, each at full contrast. Channels other than three are drawn side by side.
template <class T>
io::Picture atom_sheet(const Exec& exec, const Layer<T>& layer);

}  // namespace plait::neuro
