// The options of layers, preparation and learning, each described once.
#include <plait/neuro/defaults.hpp>
#include <plait/neuro/spm.hpp>

#include "description/plane_option.hpp"

namespace plait::neuro {

OptionList options_of(LayerChoices& all) {
  return {
      Option("atoms", all.atoms, "Atoms in the dictionary (default 64; 32 for a signal or clips)")
          .at_least(1),
      detail::plane_option(
          "patch", all.patch,
          "An atom's side, or rows,columns (default 12; 32 for a signal, 6 for clips)")
          .at_least(1),
      detail::plane_option("stride", all.stride,
                           "Pixels between sites, or rows,columns (default: the model's, or 2; in "
                           "learning 1 for a signal or clips)")
          .at_least(1),
      Option("lambda", all.lambda,
             "The price of activity (default: the model's, or 1; in learning 1.5 for images and 2 "
             "for a signal or clips)")
          .at_least(0),
      Option("threshold", all.threshold, "The kind of threshold (default: the model's, or soft)"),
      Option("width", all.width, "The width of a firm threshold's ramp (default lambda)")
          .at_least(0),
      Option("signed_codes", all.signed_codes, "Allow negative activities").keyword("signed"),
      Option("weight", all.weight,
             "Of the layer's squared error in the energy (default: the model's, or 1)")
          .above(0),
      Option("border", all.border, "What lies beyond the edge (default: the model's, or zero)")};
}

LayerSpec LayerChoices::applied_to(LayerSpec layer, bool signal) const {
  layer.atoms = atoms.value_or(layer.atoms);
  layer.patch = patch.value_or(layer.patch);
  layer.stride = stride.value_or(layer.stride);
  if (signal) layer.patch.rows = layer.stride.rows = 1;
  Sparsity& sparsity = layer.sparsity;
  sparsity.lambda = lambda.value_or(sparsity.lambda);
  if (threshold) {
    sparsity.threshold = *threshold;
    sparsity.width = threshold == Threshold::firm ? sparsity.lambda : 0;
  }
  sparsity.width = width.value_or(sparsity.width);
  sparsity.signed_codes = sparsity.signed_codes || signed_codes;
  layer.weight = weight.value_or(layer.weight);
  layer.border = border.value_or(layer.border);
  return layer;
}

OptionList options_of(PreparationChoices& all) {
  return {
      Option("grey", all.grey, "Turn colour into luma"),
      Option("standardize", all.standardize,
             "Give each image, or each channel of a signal, a mean of 0 and a variance of 1"),
      Option("signal", all.signal,
             "Take the data as [time, channels] or [N, time, channels]; sizes count time steps"),
      Option("local_mean", all.local_mean,
             "Take away the mean within this radius (default: the model's, or 0; in learning 5, or "
             "twice a signal's patch)")
          .at_least(0),
      Option(
          "scale", all.scale,
          "Then multiply by this (default: the model's, or 1; in learning, to a unit mean square)")
          .above(0)};
}

Preparation PreparationChoices::applied_to(const Preparation& preparation) const {
  return {grey || preparation.grey, local_mean.value_or(preparation.local_mean),
          scale.value_or(preparation.scale), standardize || preparation.standardize,
          signal || preparation.signal};
}

OptionList options_of(LearningOptions& all) {
  return {
      Option("rate", all.rate, "The size of an update")
          .keyword("learning_rate")
          .stored_as("learning_rate")
          .at_least(0),
      Option("rate_half_life", all.rate_half_life, "Updates that halve the rate; 0 keeps it")
          .at_least(0),
      Option("momentum", all.momentum, "The share of the last update that is kept")
          .keyword("learning_momentum")
          .stored_as("learning_momentum")
          .at_least(0)
          .below(1),
      Option("decay", all.decay, "The share of the weights lost per update")
          .keyword("weight_decay")
          .at_least(0),
      Option("scale", all.scale, "What the Hebbian sum is divided by")
          .keyword("update_scale")
          .stored_as("update_scale"),
      Option("renew_after", all.renew_after, "Silent updates before an atom is replaced; 0 never")
          .at_least(0),
      Option("lagged_residual", all.lagged_residual,
             "Learn from the step before, as PetaVision does"),
      seed_option(all.seed)};
}

OptionList options_of(ClipFormat& all) {
  constexpr int most_frames = 1024;
  return {
      Option("past", all.past, "Frames that the Muggle sees").at_least(1).at_most(most_frames),
      Option("future", all.future, "Frames to forecast").at_least(1).at_most(most_frames),
      Option("differences", all.differences, "Code each frame's difference from the one before"),
      Option("offset", all.offset, "Else take this from each frame"),
      Option("scale", all.scale, "Multiply what is coded by this").above(0),
      Option("shrink", all.shrink, "Average squares of this side into a pixel").at_least(1)};
}

OptionList options_of(Coupling& all) {
  return {
      Option("muggle_weight", all.muggle_weight, "The Muggle's share of the energy").at_least(0),
      Option("strength", all.strength, "The pull between the two codes (default 0)")
          .keyword("coupling")
          .stored_as("coupling")
          .at_least(0),
      Option("contrast", all.contrast,
             "Unlearn the Muggle's code by this share (default 0.5, or 0 if a coupling is given)")
          .at_least(0)
          .below(1),
      Option("label_weight", all.label_weight, "The label's pull, per site").at_least(0),
      Option("readout_rate", all.readout_rate, "The readout's learning rate").at_least(0)};
}

}  // namespace plait::neuro
