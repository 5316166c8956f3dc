#pragma once

#include <plait/core/settings.hpp>
#include <plait/core/table.hpp>
#include <plait/neuro/coder.hpp>

namespace plait::neuro {

/// What is coded is scale · (image − its local mean), after the steps that are switched on.
struct Preparation {
  /// Turns three channels into their luma first.
  bool grey = false;
  /// The radius of the tent that weights the local mean; with 0 nothing is taken away.
  int local_mean = 0;
  double scale = 1;
  /// Gives each whole image a mean of 0 and a variance of 1, over all its channels, before the
  /// local mean; in a signal, each channel on its own.
  bool standardize = false;
  /// The data are signals [time, channels]. They are coded as images of one row, so every patch and
  /// stride has one row.
  bool signal = false;
};

void validate(const Preparation& preparation);

template <class T>
struct Model {
  std::vector<Layer<T>> layers;
  Preparation preparation;
  /// The channels of a signal, if its table named them, so that later files line up with it.
  io::Columns channels{};
  /// How it was made, which its file records.
  io::Settings settings{};
};

template <class T>
void validate(const Model<T>& model) {
  validate(network_of(model.layers));
  validate(model.preparation);
  for (const LayerSpec& layer : network_of(model.layers)) {
    require(!model.preparation.signal || (layer.patch.rows == 1 && layer.stride.rows == 1),
            "a layer has patches of ", layer.patch.rows, " rows at a stride of ", layer.stride.rows,
            "; a signal needs one row of each");
  }
}

/// Whole images [samples, rows, columns, channels] as a model's layers code them: for a `Coder`.
template <class T>
Array<T, 4> prepare(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                    const Model<T>& model);

/// Prepares images as stored, and codes them on this process. The codes are the first layer's.
template <class T>
Encoding<T> encode(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                   const Model<T>& model, const SolverOptions& options = {});

}  // namespace plait::neuro
