#pragma once

#include <plait/core/labels.hpp>
#include <plait/core/options.hpp>
#include <plait/neuro/learner.hpp>

#include <optional>

/// The Sparse Prediction Machine. The frames of a clip are stacked as the channels of one image.
/// An Oracle codes the whole clip and a Muggle only its past, with the same dictionaries, and
/// docs/neuro.md gives the energy that ties them. The Muggle alone then forecasts.
///
/// Clips are [samples, frames, rows, columns, channels]; a BatchShape describes one frame of each.
namespace plait::neuro {

/// How frames become channels.
struct ClipFormat {
  int past = 7;
  int future = 1;
  /// Codes each frame's difference from the one before; else each frame less `offset`.
  bool differences = true;
  double offset = 0;
  double scale = 1;
  /// Squares of this side were averaged into one pixel as the clips were read, and are so again.
  Index shrink = 1;

  int frames() const { return past + future; }
  /// How many frames' worth of channels the first layer sees.
  int stacked_frames() const { return frames() - (differences ? 1 : 0); }
};

OptionList options_of(ClipFormat& all);
void validate(const ClipFormat& format);

template <class T>
struct SpmModel {
  std::vector<Layer<T>> layers;
  ClipFormat format;
  /// [classes, atoms of the top layer]; empty without labels.
  PackedArray<const T, 2> readout;
  /// What the rows of the readout stand for.
  io::Labels classes;
  /// How it was made, which its file records.
  io::Settings settings{};
  /// The first layer's λ in forecasts, if not that of learning.
  std::optional<double> forecast_lambda{};

  int frame_channels() const {
    return layers.front().dictionary.extent_int(3) / format.stacked_frames();
  }
};

/// Random atoms, and a readout of zeros if there are classes.
template <class T>
SpmModel<T> random_spm(const Exec& exec, const Network& network, int frame_channels,
                       const ClipFormat& format = {}, const io::Labels& classes = {},
                       std::uint64_t seed = 0);

struct Coupling {
  /// ρ, the Muggle's share of the energy. With 0 only the Oracle runs.
  double muggle_weight = 0.5;
  /// κ, the pull between the two codes; by default none.
  std::optional<double> strength{};
  /// γ per site of the top layer: how hard the label pulls on the Oracle's code.
  double label_weight = 1e-3;
  /// The readout's learning rate; it is stable below 2.
  double readout_rate = 1;
  /// Above 0, the Muggle's Hebbian term counts by minus this, below 1, in place of ρ. Learning then
  /// lowers the Oracle's energy against the Muggle's. It is 0.5 by default, unless a `strength` is
  /// given.
  std::optional<double> contrast{};

  /// With both defaults filled in.
  Coupling decided() const {
    return {muggle_weight, strength.value_or(0), label_weight, readout_rate,
            contrast.value_or(!strength && muggle_weight > 0 ? 0.5 : 0)};
  }
};
OptionList options_of(Coupling& all);

/// Trains a copy of a model. Arrays hold this rank's share, and every call is collective.
template <class T>
class SpmLearner {
 public:
  SpmLearner(const Exec& exec, BatchShape frames, const SpmModel<T>& model,
             const SolverOptions& solver = {}, const LearningOptions& learning = {},
             const Coupling& coupling = {}, const Distribution& distribution = {});
  SpmLearner(SpmLearner&&) noexcept;
  SpmLearner& operator=(SpmLearner&&) noexcept;
  ~SpmLearner();

  const Tiling& tiling() const;

  /// `labels` has one row of the readout per clip of this rank, if the model has a readout.
  Settled settle(const Exec& exec, const AnyView<const T, 5>& clips,
                 std::span<const int> labels = {});
  /// The Oracle's codes of this rank's clips, followed by the Muggle's if it runs.
  Array<T, 4> codes(const Exec& exec, int layer = 0) const;
  /// ‖a_M − a_O‖ / ‖a_O‖ over all layers and ranks, or nothing without a Muggle.
  std::optional<double> code_distance(const Exec& exec) const;

  void start_update(const Exec& exec);
  void finish_update(const Exec& exec);
  void update(const Exec& exec) {
    start_update(exec);
    finish_update(exec);
  }

  /// Its arrays change in place with each update.
  const SpmModel<T>& model() const;

  void list_state(const Fields& fields);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

template <class T>
struct Forecast {
  /// [samples, future frames, rows, columns, channels]; the next prediction overwrites it. A clip's
  /// stay within the range of its past frames.
  Array<const T, 5> frames;
  /// The best row of the readout for each clip of this rank; empty without a readout.
  std::vector<int> labels;
  Settled settled;
};

/// The Muggle alone. Arrays hold this rank's share, and every call is collective.
template <class T>
class Forecaster {
 public:
  Forecaster(const Exec& exec, BatchShape frames, const SpmModel<T>& model,
             const SolverOptions& solver = {}, const Distribution& distribution = {});
  Forecaster(Forecaster&&) noexcept;
  Forecaster& operator=(Forecaster&&) noexcept;
  ~Forecaster();

  const Tiling& tiling() const;

  /// Reads the past frames of `clips` and no others.
  Forecast<T> predict(const Exec& exec, const AnyView<const T, 5>& clips);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::neuro
