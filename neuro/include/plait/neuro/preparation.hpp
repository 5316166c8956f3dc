#pragma once

#include <plait/neuro/coder.hpp>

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

/// Whole images [samples, rows, columns, channels] as a model's layers code them: for a `Coder`.
template <class T>
Array<T, 4> prepare(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                    const Model<T>& model);

/// Prepares images as stored, and codes them on this process. The codes are the first layer's.
template <class T>
Encoding<T> encode(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                   const Model<T>& model, const SolverOptions& options = {});

}  // namespace plait::neuro
