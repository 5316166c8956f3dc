#pragma once

#include <plait/neuro/workflows.hpp>

#include "options.hpp"

namespace plait::python {

/// Python holds a model as plain data: its layers, and all else. These are the dicts of both.
using ModelDicts = std::pair<std::vector<nb::dict>, nb::dict>;
using ModelReports = std::pair<std::vector<Report>, Report>;

/// A model of images or signals, or of clips. Layers without a dictionary get a random one.
class ModelArgument {
 public:
  /// If it `learns` from no dictionary, what is left open is as in defaults.hpp.
  ModelArgument(const ModelDicts& given, bool of_clips, bool learns);

  const neuro::Preparation& preparation() const { return preparation_; }
  const io::Columns& channels() const { return channels_; }
  std::optional<Index> shrink() const {
    return has_shrink_ ? std::optional(format_.shrink) : std::nullopt;
  }
  bool has_scale() const { return has_scale_; }

  /// `channels` and `seed` are for random dictionaries.
  template <class T>
  neuro::Model<T> model(const Exec& exec, int channels = 0, std::uint64_t seed = 0) const;
  template <class T>
  neuro::SpmModel<T> spm(const Exec& exec, int channels = 0, std::uint64_t seed = 0) const;

 private:
  template <class T>
  std::vector<neuro::Layer<T>> given_layers(const Exec& exec) const;

  neuro::Network network_;
  std::vector<Tensor> dictionaries_;
  neuro::Preparation preparation_;
  io::Columns channels_;
  neuro::ClipFormat format_;
  std::optional<Tensor> readout_;
  io::Labels classes_;
  std::optional<double> forecast_lambda_;
  bool has_shrink_ = false;
  io::Settings settings_;
  bool has_scale_ = false;
};

template <class T>
ModelReports reports_of(const Exec& exec, const neuro::Model<T>& model);
template <class T>
ModelReports reports_of(const Exec& exec, const neuro::SpmModel<T>& model);

void bind_neuro_files(nb::module_& core);

}  // namespace plait::python
