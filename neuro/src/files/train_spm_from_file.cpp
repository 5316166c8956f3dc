#include "description/batch_moments.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include "files/clip_source.hpp"
#include "files/image_file.hpp"
#include "files/training.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {
namespace {

/// The clips that an update draws from. Through a sequence of frames a window slides, so that the
/// file is read forward, and starts over at its end.
Interval clips_of_update(Index update, Index clips, bool is_sequence) {
  constexpr Index window = 64;
  constexpr Index advance = 8;
  if (!is_sequence || clips <= window) return {0, clips};
  const Index stops = ceil_div(clips - window, advance) + 1;
  const Index first = std::min(update % stops * advance, clips - window);
  return {first, first + window};
}

/// One rank's share of the batches, in host memory.
template <class T>
struct ClipBatches {
  detail::ClipSource<T>& source;
  BatchShape batch;
  Tiling tiling;
  std::uint64_t seed;
  /// By entry of the file's first axis; empty without labels.
  std::vector<int> classes;
  std::vector<T> pixels;
  std::vector<int> labels;

  void read(Index update) {
    const Interval choice = clips_of_update(update, source.shape().samples, source.is_sequence());
    source.hold(choice);
    pixels.clear();
    labels.clear();
    for (Index slot = tiling.samples.begin; slot < tiling.samples.end; ++slot) {
      const Index draw = update * batch.samples + slot;
      const Index clip =
          choice.begin +
          detail::random_for(seed, detail::Purpose::samples).below(choice.size(), draw);
      source.append(clip, detail::random_crop(seed, draw, source.shape(), batch, tiling.pixels()),
                    pixels);
      if (!classes.empty()) labels.push_back(classes[source.last_entry(clip)]);
    }
  }

  void fit_scale(const Exec& exec, ClipFormat& format, const Communicator& ranks) {
    const Index frame = tiling.pixels().size() * batch.channels;
    detail::BatchMoments moments(batch.samples);
    ranks.fail_together([&] {
      for (Index update = 0; update < detail::BatchMoments::batches; ++update) {
        read(update);
        const Index clips = tiling.samples.size();
        const Index entries = frame * format.frames();
        ml::Matrix<double> values = ml::cast<double>(
            ml::Matrix<T>(exec, upload(exec, "plait::neuro::clips", pixels, clips, entries)));
        if (format.differences)
          values = values.slice({0, clips}, {frame, entries}) -
                   values.slice({0, clips}, {0, entries - frame});
        moments.add(update * batch.samples + tiling.samples.begin, values);
      }
    });
    moments.reduce(ranks);
    format.offset = format.differences ? 0 : moments.mean();
    format.scale = moments.unit_scale(format.offset);
  }
};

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
                                         const Coupling& coupling, const TrainingOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  return ranks.fail_together([&] {
    agreed_settings(ranks, options);
    agreed_settings(ranks, coupling);
    detail::ClipSource<T> source(clips, ranks);
    SpmModel<T> model = initial(source.shape().channels);
    model.format.shrink = clips.shrink.value_or(model.format.shrink);
    validate(model.format);
    source.shrink_by(model.format.shrink);
    source.set_clip_length(model.format.frames());
    const BatchShape batch =
        detail::training_batch(source.shape(), options.batch, detail::crop_of(options, false));
    const Network network = network_of(model.layers);
    Distribution distribution = options.distribution;
    distribution.grid = choose_grid(batch, network, ranks.size(), distribution.grid);

    ClipBatches<T> batches{source, batch,
                           tiling_of(batch, network, distribution.grid, ranks.rank()),
                           options.learning.seed, rows_of_labels(exec, source.labels(), model)};
    const Rectangle& tile = batches.tiling.pixels();
    if (detail::whole_area(batch) == detail::whole_area(source.shape())) source.keep_only(tile);
    if (options.fit_scale) batches.fit_scale(exec, model.format, ranks);
    SpmLearner<T> learner(exec, batch, model, options.solver, options.learning, coupling,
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
    TrainingRecord record =
        detail::run_updates(exec, "neuro-spm-checkpoint",
                            {[&](Index update) { batches.read(update); }, start_update,
                             [&] { learner.finish_update(exec); },
                             [&](const Fields& fields) { learner.list_state(fields); }},
                            batch, batches.tiling, settings, options);
    SpmModel<T> trained = learner.model();
    trained.settings = record.settings;
    detail::require_finite_weights(exec, trained.layers, download(exec, trained.readout));
    if (record.first_update < options.updates) record.code_distance = learner.code_distance(exec);
    return Trained<SpmModel<T>>{trained, std::move(record)};
  });
}

PLAIT_INSTANTIATE(train_spm_from_file);

}  // namespace plait::neuro
