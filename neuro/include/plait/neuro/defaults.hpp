#pragma once

#include <plait/neuro/preparation.hpp>
#include <plait/neuro/solver.hpp>

#include <algorithm>
#include <optional>

/// What is learned where the user chooses nothing.
namespace plait::neuro {

inline constexpr LayerSpec standard_image_layer{
    .atoms = 64, .patch = {12, 12}, .stride = {2, 2}, .sparsity = {1.5}};
inline constexpr LayerSpec standard_signal_layer{
    .atoms = 32, .patch = {1, 32}, .stride = {1, 1}, .sparsity = {2}};
inline constexpr LayerSpec standard_clip_layer{
    .atoms = 32, .patch = {6, 6}, .stride = {1, 1}, .sparsity = {2}};
inline constexpr Plane standard_image_crop{32, 32};
inline constexpr Plane standard_signal_crop{1, 512};
inline constexpr int standard_local_mean = 5;

/// A signal loses its drift, but nothing that an atom could span.
inline Preparation standard_preparation(const LayerSpec& first_layer, bool signal) {
  return {
      .local_mean = signal ? std::min(2 * first_layer.patch.columns, 1024) : standard_local_mean,
      .signal = signal};
}

/// What the user says of a layer, in place of what a model, a config file or the above has.
struct LayerChoices {
  std::optional<int> atoms{};
  std::optional<Plane> patch{};
  std::optional<Plane> stride{};
  std::optional<double> lambda{};
  std::optional<Threshold> threshold{};
  std::optional<double> width{};
  bool signed_codes = false;
  std::optional<double> weight{};
  std::optional<Border> border{};

  /// For a `signal`, patches and strides have one row.
  LayerSpec applied_to(LayerSpec layer, bool signal) const;
};
OptionList options_of(LayerChoices& all);

/// The same for a `Preparation`.
struct PreparationChoices {
  bool grey = false;
  std::optional<int> local_mean{};
  std::optional<double> scale{};
  bool standardize = false;
  bool signal = false;

  Preparation applied_to(const Preparation& preparation) const;
};
OptionList options_of(PreparationChoices& all);

}  // namespace plait::neuro
