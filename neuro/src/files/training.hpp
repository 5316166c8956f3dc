#pragma once

#include <plait/neuro/workflows.hpp>

#include <array>
#include <cmath>

namespace plait::neuro::detail {

/// One kind of training, as the loop sees it.
struct TrainingSteps {
  /// Reads this rank's share of an update's batch into host memory. Collective.
  std::function<void(Index update)> read_batch;
  /// Settles the batch that was read last, and starts its update.
  std::function<Settled()> start_update;
  std::function<void()> finish_update;
  std::function<void(const Fields&)> state;
  /// Whether every update takes the same batch. It is then read once, and its energy tells when to
  /// stop.
  bool is_full = false;
};

/// Runs the updates that a checkpoint has not. `settings` is all that the result depends on
/// besides `options`.
TrainingRecord run_updates(const Exec& exec, const std::string& kind, const TrainingSteps& steps,
                           BatchShape batch, const Tiling& tiling, io::Settings settings,
                           const TrainingOptions& options);

/// Those of the checkpoint that a run would resume from, which decides what the options leave open.
/// Collective.
std::optional<io::Settings> checkpoint_settings(const TrainingOptions& options,
                                                const std::string& kind);

/// Where the options leave it open. `kind` is that of the checkpoint. Collective.
bool prefers_full_batch(BatchShape images, const Network& network, const TrainingOptions& options,
                        const std::string& kind);
TrainingOptions for_full_batch(TrainingOptions options, Index images, const Network& network);

Plane crop_of(const TrainingOptions& options, bool signal);

/// The samples of one update, cut to the crop.
BatchShape training_batch(BatchShape smallest_image, Index samples, Plane crop);

/// Where in `image` lies the part `tile` of the random crop that is the `draw`-th of a run.
Rectangle random_crop(std::uint64_t seed, Index draw, BatchShape image, BatchShape crop,
                      const Rectangle& tile);

/// The edge of a crop is no border of the image.
template <class T>
std::vector<Layer<T>> for_crops(std::vector<Layer<T>> layers, bool is_cropped) {
  for (Layer<T>& layer : layers) layer.border = is_cropped ? Border::zero : layer.border;
  return layers;
}

template <class T>
void take_dictionaries(std::vector<Layer<T>>& layers, const std::vector<Layer<T>>& learned) {
  for (std::size_t l = 0; l < layers.size(); ++l) layers[l].dictionary = learned[l].dictionary;
}

/// The sum of the weights, and a sum in which each counts by a factor of its own.
template <class T>
std::array<double, 2> sums_of(const Exec& exec, const std::vector<Layer<T>>& layers,
                              const std::vector<T>& readout) {
  std::array<double, 2> sums{};
  auto next_factor = [position = 0.0]() mutable {
    ++position;
    return std::cos(position * std::sqrt(position));
  };
  for (const Layer<T>& layer : layers) {
    for (const T weight : download(exec, layer.dictionary))
      sums = {sums[0] + weight, sums[1] + weight * next_factor()};
  }
  for (const T weight : readout) sums[1] += weight * next_factor();
  return sums;
}

template <class T>
void require_finite_weights(const Exec& exec, const std::vector<Layer<T>>& layers,
                            const std::vector<T>& readout = {}) {
  require(std::isfinite(sums_of(exec, layers, readout)[1]),
          "training diverged: the weights are not finite; lower the learning rate");
}

/// The sums tie a checkpoint to the weights that its run began with. They are coarse, since
/// processors round random atoms differently.
template <class T>
io::Settings model_settings(const Exec& exec, const std::vector<Layer<T>>& layers,
                            const std::vector<T>& readout = {}) {
  const auto sums = sums_of(exec, layers, readout);
  return {{"network", network_json(network_of(layers))},
          {"initial_weights", std::round(100 * sums[0]) / 100},
          {start_checksum, std::round(100 * sums[1]) / 100},
          {"precision", name_of(precision_of<T>)}};
}

}  // namespace plait::neuro::detail
