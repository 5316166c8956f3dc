#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/neuro/spm.hpp>

#include <array>
#include <cmath>
#include <optional>

#include "kernels/prediction.hpp"
#include "planning/learner_state.hpp"
#include "planning/spm_state.hpp"

namespace plait::neuro {
namespace {

template <class T>
BatchShape stacked_shape(BatchShape frames, const SpmModel<T>& model,
                         const Distribution& distribution) {
  require(!distribution.pixels,
          "the distribution has pixels; expected clips in the tiles of `tiling()`");
  validate(model.format);
  validate(network_of(model.layers));
  const Index channels = Index{frames.channels} * model.format.stacked_frames();
  require(channels == extent(model.layers.front().dictionary, 3), "the frames have ",
          frames.channels, " channels, which stack to ", channels,
          "; the model's dictionary has shape ",
          shape_text(shape_of(model.layers.front().dictionary)));
  frames.channels = static_cast<int>(channels);
  return frames;
}

template <class T>
Array<T, 4> stacked_tile(const Exec& exec, const detail::Dynamics<T>& dynamics) {
  const Shape shape = dynamics.image_shape();
  return allocate<T>(exec, "plait::neuro::stacked_clips", shape[0], shape[1], shape[2], shape[3]);
}

template <class T>
void require_clips(const Array<const T, 5>& clips, const Tiling& tiling, int frames, int channels) {
  require_shape("the batch of clips", shape_of(clips),
                {tiling.samples.size(), std::max<Index>(frames, extent(clips, 1)),
                 tiling.pixels().rows.size(), tiling.pixels().columns.size(), channels});
}

template <class T>
void keep_in_range(const Exec& exec, const Array<const T, 5>& clips, int past,
                   const Array<T, 5>& future, const Communicator& tiles) {
  const Index count = extent(clips, 0);
  const Index frame = extent(clips, 2) * extent(clips, 3) * extent(clips, 4);
  const auto seen =
      ml::Matrix<const T>(exec, Array<const T, 2>(clips.data(), count, extent(clips, 1) * frame))
          .slice({0, count}, {0, past * frame});
  const ml::Matrix<T> forecasts(exec, Array<T, 2>(future.data(), count, extent(future, 1) * frame));
  const ml::Vector<T> lowest = row_min(seen);
  const ml::Vector<T> highest = row_max(seen);
  all_reduce(exec, tiles, lowest.view(), Reduction::min);
  all_reduce(exec, tiles, highest.view(), Reduction::max);
  forecasts.assign(maximum(minimum(forecasts, highest), lowest));
}

}  // namespace

void validate(const ClipFormat& format) {
  check(format);
  require(format.past >= 2 || !format.differences,
          "a clip has 1 past frame; expected 2 or more, to have a difference");
}

template <class T>
SpmModel<T> random_spm(const Exec& exec, const Network& network, int frame_channels,
                       const ClipFormat& format, const io::Labels& classes, std::uint64_t seed) {
  validate(format);
  SpmModel<T> model{random_layers<T>(exec, network, frame_channels * format.stacked_frames(), seed),
                    format,
                    {},
                    classes};
  if (classes.size() > 0) {
    model.readout = zeros<T>(exec, "plait::neuro::readout", classes.size(), network.back().atoms);
  }
  return model;
}

template <class T>
SpmLearner<T>::SpmLearner(const Exec& exec, BatchShape frames, const SpmModel<T>& model,
                          const SolverOptions& solver, const LearningOptions& learning,
                          const Coupling& given, const Distribution& distribution) {
  distribution.ranks.fail_together([&] {
    const Coupling coupling = given.decided();
    const double contrast = coupling.contrast.value_or(0);
    check(coupling);
    require(contrast == 0 || coupling.muggle_weight > 0,
            "a contrast needs the Muggle, whose weight is 0");
    const bool is_coupled = coupling.muggle_weight > 0 || model.readout.size() > 0;
    state_.reset(
        new State{model,
                  coupling,
                  {exec,
                   stacked_shape(frames, model, distribution),
                   model.layers,
                   is_coupled ? detail::without_working_set(solver, "coupled codes") : solver,
                   learning,
                   distribution,
                   {coupling.muggle_weight, contrast}}});
    State& state = *state_;
    detail::Dynamics<T>& dynamics = *state.plasticity.dynamics();
    state.model.layers = state.plasticity.layers();
    if (model.readout.size() > 0) {
      state.readout.emplace(exec, dynamics, model.readout, coupling.label_weight);
      state.model.readout = state.readout->weights();
    }
    state.terms.emplace(exec, dynamics, state.readout ? &*state.readout : nullptr,
                        coupling.strength.value_or(0));
    dynamics.set_coupling(&*state.terms);
    dynamics.reload_dictionaries(exec);
    state.stacked = stacked_tile(exec, dynamics);
    if (coupling.muggle_weight > 0) state.mask = stacked_tile(exec, dynamics);
  });
}

template <class T>
SpmLearner<T>::SpmLearner(SpmLearner&&) noexcept = default;
template <class T>
SpmLearner<T>& SpmLearner<T>::operator=(SpmLearner&&) noexcept = default;
template <class T>
SpmLearner<T>::~SpmLearner() = default;

template <class T>
const Tiling& SpmLearner<T>::tiling() const {
  return state_->plasticity.dynamics()->tiling();
}

template <class T>
Settled SpmLearner<T>::settle(const Exec& exec, const AnyView<const T, 5>& view,
                              std::span<const int> labels) {
  return state_->ranks().fail_together([&] {
    State& state = *state_;
    detail::Dynamics<T>& dynamics = *state.plasticity.dynamics();
    const ClipFormat& format = state.model.format;
    const Array<const T, 5> clips = view.packed(exec);
    require_clips<T>(clips, tiling(), format.frames(), state.model.frame_channels());
    require(state.readout || labels.empty(), "the clips have labels, but the model has no readout");
    if (state.readout) state.readout->set_labels(exec, labels);
    detail::stack_clips(exec, format, clips, format.frames(), state.stacked.data(),
                        state.mask.data());
    if (const Index half = size_of(state.mask) / 2; half > 0) {
      detail::stack_clips(exec, format, clips, format.past, state.stacked.data() + half,
                          state.mask.data() + half);
    }
    dynamics.set_images(exec, state.stacked, state.mask);
    return dynamics.settle(exec);
  });
}

template <class T>
Array<T, 4> SpmLearner<T>::codes(const Exec& exec, int layer) const {
  return Coder<T>(state_->plasticity.dynamics()).codes(exec, layer);
}

template <class T>
void SpmLearner<T>::start_update(const Exec& exec) {
  state_->ranks().fail_together([&] { state_->plasticity.start_update(exec); });
}

template <class T>
std::optional<double> SpmLearner<T>::code_distance(const Exec& exec) const {
  if (state_->coupling.muggle_weight == 0) return std::nullopt;
  return state_->ranks().fail_together([&] {
    std::array<double, 2> squares{};
    for (int layer = 0; layer < std::ssize(state_->model.layers); ++layer) {
      const auto held = codes(exec, layer);
      const ml::Matrix<const T> both(exec, Array<const T, 2>(held.data(), 2, held.size() / 2));
      squares[0] += sum(square(ml::cast<double>(both.row(1) - both.row(0))));
      squares[1] += sum(square(ml::cast<double>(both.row(0))));
    }
    state_->ranks().all_reduce(std::span<double>(squares));
    return squares[0] > 0 ? std::sqrt(squares[0] / squares[1]) : 0;
  });
}

template <class T>
void SpmLearner<T>::finish_update(const Exec& exec) {
  state_->ranks().fail_together([&] {
    // The readout goes first, since the step sizes that the dictionaries bring depend on it.
    if (state_->readout) state_->readout->learn(exec, state_->coupling.readout_rate);
    state_->plasticity.finish_update(exec);
  });
}

template <class T>
const SpmModel<T>& SpmLearner<T>::model() const {
  return state_->model;
}

template <class T>
struct Forecaster<T>::State {
  SpmModel<T> model;
  detail::Dynamics<T> dynamics;
  std::optional<detail::LabelReadout<T>> readout;
  Array<T, 4> stacked, mask, reconstruction;
  Array<T, 5> future;
};

template <class T>
Forecaster<T>::Forecaster(const Exec& exec, BatchShape frames, const SpmModel<T>& model,
                          const SolverOptions& solver, const Distribution& distribution) {
  distribution.ranks.fail_together([&] {
    require(!solver.warm_start, "a warm start would carry one clip's future into the next");
    const BatchShape stacked = stacked_shape(frames, model, distribution);
    std::vector<Layer<T>> layers = model.layers;
    Sparsity& sparsity = layers.front().sparsity;
    sparsity.lambda = model.forecast_lambda.value_or(sparsity.lambda);
    state_.reset(new State{model,
                           {exec, stacked, layers,
                            detail::for_codes_alone(solver, network_of(layers)), distribution}});
    State& state = *state_;
    if (model.readout.size() > 0) state.readout.emplace(exec, state.dynamics, model.readout, 0);
    state.stacked = stacked_tile(exec, state.dynamics);
    state.mask = stacked_tile(exec, state.dynamics);
    state.reconstruction = stacked_tile(exec, state.dynamics);
    state.future =
        allocate<T>(exec, "plait::neuro::forecast", state.stacked.extent(0), model.format.future,
                    state.stacked.extent(1), state.stacked.extent(2), frames.channels);
  });
}

template <class T>
Forecaster<T>::Forecaster(Forecaster&&) noexcept = default;
template <class T>
Forecaster<T>& Forecaster<T>::operator=(Forecaster&&) noexcept = default;
template <class T>
Forecaster<T>::~Forecaster() = default;

template <class T>
const Tiling& Forecaster<T>::tiling() const {
  return state_->dynamics.tiling();
}

template <class T>
Forecast<T> Forecaster<T>::predict(const Exec& exec, const AnyView<const T, 5>& view) {
  return state_->dynamics.ranks().fail_together([&] {
    State& state = *state_;
    const ClipFormat& format = state.model.format;
    const Array<const T, 5> clips = view.packed(exec);
    require_clips<T>(clips, tiling(), format.past, state.model.frame_channels());
    detail::stack_clips(exec, format, clips, format.past, state.stacked.data(), state.mask.data());
    state.dynamics.set_images(exec, state.stacked, state.mask);
    Forecast<T> forecast{state.future, {}, state.dynamics.settle(exec)};
    state.dynamics.layer(0).reconstruct(exec, state.reconstruction.data());
    detail::unstack_future<T>(exec, format, clips, state.reconstruction.data(), state.future);
    keep_in_range<T>(exec, clips, format.past, state.future, state.dynamics.grid().tiles());
    if (state.readout) {
      state.readout->evaluate(exec);
      forecast.labels = state.readout->best_classes(exec);
    }
    return forecast;
  });
}

template <class T>
void SpmLearner<T>::list_state(const Fields& fields) {
  if (state_->readout) {
    std::vector<T> readout = download(fields.exec(), state_->model.readout);
    fields.array("readout", readout, shape_of(state_->model.readout));
    if (fields.is_reading()) state_->readout->set_weights(fields.exec(), readout);
  }
  detail::list_plasticity(fields, state_->plasticity);
}

PLAIT_INSTANTIATE(random_spm);
PLAIT_INSTANTIATE_CLASS(SpmLearner);
PLAIT_INSTANTIATE_CLASS(Forecaster);

}  // namespace plait::neuro
