#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/neuro/defaults.hpp>

#include "files/clip_batches.hpp"
#include "files/image_file.hpp"
#include "files/training.hpp"

namespace plait::neuro {
namespace {

constexpr const char* spm_checkpoint_kind = "neuro-spm-checkpoint";

Interval held_out_of(Index clips) {
  return {clips - (clips >= 100 ? std::min<Index>(clips / 10, 64) : 0), clips};
}

Coupling coupling_for(Coupling given, const std::optional<io::Settings>& resumed) {
  const auto stored = [&](const char* name) {
    const double* const value =
        resumed->contains(name) ? std::get_if<double>(&resumed->at(name)) : nullptr;
    return value != nullptr ? *value : 0.0;
  };
  if (resumed && !given.strength) given.strength = stored("coupling");
  if (resumed && !given.contrast) given.contrast = stored("contrast");
  return given.decided();
}

/// A checkpoint without `held_out` began from random atoms of 64 at stride 2 and λ = 1 by default.
template <class T>
void start_as_checkpoint_did(const Exec& exec, SpmModel<T>& model, const io::Settings& stored,
                             std::uint64_t seed) {
  if (model.layers.size() > 1 || !stored.contains("network")) return;
  const Network network = parse_network(io::setting_text(stored.at("network")));
  LayerSpec layer = model.layers.front().spec();
  const auto take_if_default = [](auto& now, const auto& usual, const auto& then,
                                  const auto& usual_then) {
    if (now == usual && then == usual_then) now = then;
  };
  take_if_default(layer.atoms, standard_clip_layer.atoms, network[0].atoms, 64);
  take_if_default(layer.stride, standard_clip_layer.stride, network[0].stride, Plane{2, 2});
  take_if_default(layer.sparsity.lambda, standard_clip_layer.sparsity.lambda,
                  network[0].sparsity.lambda, 1.0);
  if (layer != model.layers.front().spec())
    model.layers =
        random_layers<T>(exec, {layer}, model.layers.front().dictionary.extent_int(3), seed);
}

/// Gives the model a readout if it needs one, and returns each label's row in it.
template <class T>
std::vector<int> rows_of_labels(const Exec& exec, const io::Labels& labels, SpmModel<T>& model) {
  if (labels.size() > 0 && model.readout.size() == 0) {
    model.classes = io::classes_of(labels);
    model.readout = zeros<T>(exec, "plait::neuro::readout", model.classes.size(),
                             model.layers.back().dictionary.extent(0));
  }
  require(labels.size() > 0 || model.readout.size() == 0,
          "the model has a readout and the clips have no labels; give ", spelled("labels"));
  std::vector<int> rows = io::class_indices(labels, model.classes);
  for (Index i = 0; i < labels.size(); ++i) {
    require(rows[i] >= 0, "the label ", labels.text_of(i), " is none of the model's classes");
  }
  return rows;
}

}  // namespace

template <class T>
Trained<SpmModel<T>> train_spm_from_file(const Exec& exec, const ClipFile& clips,
                                         const Initialiser<SpmModel<T>>& initial,
                                         const Coupling& given, const TrainingOptions& asked) {
  const Communicator& ranks = asked.distribution.ranks;
  return ranks.fail_together([&] {
    agreed_settings(ranks, asked);
    agreed_settings(ranks, given);
    const auto resumed = detail::checkpoint_settings(asked, spm_checkpoint_kind);
    const Coupling coupling = coupling_for(given, resumed);
    // A checkpoint without this setting drew any crop of any clip, and shrank only if asked to.
    const bool follows_data = !resumed || resumed->contains("held_out");
    detail::ClipSource<T> source(clips, ranks);
    SpmModel<T> model = initial(source.shape().channels);
    const bool is_new = model.settings.empty() && model.format.shrink == 1;
    if (is_new && !follows_data)
      start_as_checkpoint_did(exec, model, *resumed, asked.learning.seed);
    model.format.shrink = clips.shrink             ? *clips.shrink
                          : is_new && follows_data ? detail::shrink_for_motion(source, ranks)
                                                   : model.format.shrink;
    validate(model.format);
    source.shrink_by(model.format.shrink);
    source.set_clip_length(model.format.frames());
    const Network network = network_of(model.layers);
    const std::vector<int> classes = rows_of_labels(exec, source.labels(), model);
    const Index count = source.shape().samples;
    const bool is_alone = coupling.muggle_weight == 0 && classes.empty();
    const bool is_full =
        asked.full_batch
            ? *asked.full_batch
            : is_alone && held_out_of(count).size() == 0 &&
                  detail::prefers_full_batch(source.shape(), network, asked, spm_checkpoint_kind);
    require(is_full || !asked.solver.warm_start,
            "a warm start would carry one clip's future into the next");
    TrainingOptions options = is_full ? detail::for_full_batch(asked, count, network) : asked;
    if (!is_alone) options.solver.working_set = asked.solver.working_set;
    const BatchShape batch =
        detail::training_batch(source.shape(), options.batch, detail::crop_of(options, false));
    Distribution distribution = options.distribution;
    distribution.grid = choose_grid(batch, network, ranks.size(), distribution.grid);

    const bool is_cropped = detail::whole_area(batch) != detail::whole_area(source.shape());
    const Interval held_out =
        follows_data && !is_full ? held_out_of(count) : Interval{count, count};
    // Clips of a sequence share frames, and none that is to be forecast may be learned from.
    const Index gap = source.is_sequence() && held_out.size() > 0 ? model.format.future - 1 : 0;
    detail::ClipBatches<T> batches{source,
                                   batch,
                                   tiling_of(batch, network, distribution.grid, ranks.rank()),
                                   options.learning.seed,
                                   {0, std::max<Index>(1, held_out.begin - gap)},
                                   is_cropped && follows_data ? 8 : 1,
                                   classes,
                                   is_full};
    const Rectangle& tile = batches.tiling.pixels();
    if (!is_cropped) source.keep_only(tile);
    if (options.fit_scale) batches.fit_scale(exec, model.format, ranks);
    SpmModel<T> of_crops = model;
    of_crops.layers = detail::for_crops(model.layers, is_cropped);
    SpmLearner<T> learner(exec, batch, of_crops, options.solver, options.learning, coupling,
                          distribution);

    const auto on_device =
        allocate<T>(exec, "plait::neuro::clips", batches.tiling.samples.size(),
                    model.format.frames(), tile.rows.size(), tile.columns.size(), batch.channels);
    const auto start_update = [&] {
      plait::copy(exec, on_device, batches.pixels);
      const Settled settled = learner.settle(exec, on_device, batches.labels);
      learner.start_update(exec);
      return settled;
    };
    io::Settings settings =
        detail::model_settings(exec, model.layers, download(exec, model.readout));
    settings["data"] = source.fingerprint();
    if (!options.checkpoint.path.empty()) settings[data_checksum] = source.checksum();
    settings.insert({{"frames", Shape{model.format.past, model.format.future}},
                     {"differences", model.format.differences},
                     {"offset", model.format.offset},
                     {"scale", model.format.scale}});
    settings.merge(identity_of(coupling));
    if (follows_data) settings["held_out"] = held_out.size();
    TrainingRecord record =
        detail::run_updates(exec, spm_checkpoint_kind,
                            {[&](Index update) { batches.read(update); }, start_update,
                             [&] { learner.finish_update(exec); },
                             [&](const Fields& fields) { learner.list_state(fields); }, is_full},
                            batch, batches.tiling, settings, options);
    SpmModel<T> trained = learner.model();
    trained.settings = record.settings;
    detail::require_finite_weights(exec, trained.layers, download(exec, trained.readout));
    if (record.first_update < options.updates) record.code_distance = learner.code_distance(exec);
    batches.clips = held_out;
    trained.forecast_lambda.reset();
    if (held_out.size() > 0)
      trained.forecast_lambda = batches.best_lambda(exec, trained, distribution);
    detail::take_dictionaries(model.layers, trained.layers);
    trained.layers = model.layers;
    return Trained<SpmModel<T>>{trained, std::move(record)};
  });
}

PLAIT_INSTANTIATE(train_spm_from_file);

}  // namespace plait::neuro
