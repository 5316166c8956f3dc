#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/shuffle.hpp>

#include <functional>
#include <map>
#include <utility>

#include "description/batch_moments.hpp"
#include "description/levels.hpp"
#include "files/image_set.hpp"
#include "files/training.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {
namespace {

/// Reads parts of images, standardised by the whole of each if the preparation says so.
template <class T>
struct Standardizer {
  const Exec& exec;
  detail::ImageSet<T>& images;
  const Preparation& preparation;
  std::map<Index, detail::Levels<T>> levels{};

  std::vector<T> read(Index image, const Rectangle& area) {
    if (!preparation.standardize) return images.read(image, area);
    const auto part_of = [&](const Rectangle& wanted) {
      return detail::Images<T>::of(exec, 1, images.read(image, wanted), wanted,
                                   images.smallest().channels);
    };
    if (!levels.contains(image))
      levels[image] = {part_of(detail::whole_area(images.shape(image))), {}, preparation};
    const detail::Images<T> part = part_of(area);
    levels[image].standardize(part);
    return part.samples.to_vector();
  }
};

/// Goes through the images in a new order each epoch; with a warm start, in their own order.
class ImageOrder {
 public:
  ImageOrder(Index count, const TrainingOptions& options)
      : count_(count),
        shuffled_(!options.solver.warm_start),
        random_(detail::random_for(options.learning.seed, detail::Purpose::samples)) {}

  Index image_of(Index draw) {
    if (!shuffled_) return draw % count_;
    if (draw / count_ != epoch_) {
      epoch_ = draw / count_;
      order_ = shuffled_indices(count_, random_.at_step(epoch_));
    }
    return order_[draw % count_];
  }

 private:
  Index count_;
  bool shuffled_;
  Random random_;
  Index epoch_ = -1;
  std::vector<Index> order_;
};

/// This rank's part of each batch of random crops, prepared.
template <class T>
class CropBatches {
 public:
  CropBatches(Standardizer<T>& source, const TrainingOptions& options, BatchShape batch,
              Interval samples, const Rectangle& area)
      : source_(source),
        order_(source.images.count(), options),
        seed_(options.learning.seed),
        batch_(batch),
        samples_(samples),
        area_(area),
        pixels_{
            ml::Matrix<T>::uninitialized(source.exec, samples.size(), area.size() * batch.channels),
            area, batch.channels} {}

  Array<T, 4> view() const { return pixels_.view(); }

  void read(Index update) {
    std::vector<detail::ImagePart> held;
    std::vector<Rectangle> crops;
    for (Index slot = samples_.begin; slot < samples_.end; ++slot) {
      const Index draw = update * batch_.samples + slot;
      const Index image = order_.image_of(draw);
      const BatchShape whole = source_.images.shape(image);
      crops.push_back(detail::random_crop(seed_, draw, whole, batch_, area_));
      held.push_back({image, detail::with_surround(crops.back(), source_.preparation, whole)});
    }
    const auto parts = source_.images.fetch(
        held, [&](Index image, const Rectangle& area) { return source_.read(image, area); });
    for (Index i = 0; i < std::ssize(parts); ++i) {
      const auto image =
          detail::Images<T>::of(source_.exec, 1, parts[i], held[i].area, batch_.channels);
      pixels_.samples.slice(i, i + 1) =
          detail::prepare_part(image, crops[i], source_.preparation).detail.samples;
    }
  }

  /// `preparation` is the source's own.
  void fit_scale(Preparation& preparation, const Communicator& ranks) {
    preparation.scale = 1;
    detail::BatchMoments moments(batch_.samples);
    for (Index update = 0; update < detail::BatchMoments::batches; ++update) {
      read(update);
      moments.add(update * batch_.samples + samples_.begin, ml::cast<double>(pixels_.samples));
    }
    moments.reduce(ranks);
    preparation.scale = moments.unit_scale();
  }

 private:
  Standardizer<T>& source_;
  ImageOrder order_;
  std::uint64_t seed_;
  BatchShape batch_;
  Interval samples_;
  Rectangle area_;
  detail::Images<T> pixels_;
};

constexpr const char* checkpoint_kind = "neuro-checkpoint";

}  // namespace

template <class T>
Trained<Model<T>> learn_from_file(const Exec& exec, const DataFile& data, bool grey,
                                  const Initialiser<Model<T>>& initial,
                                  const TrainingOptions& given) {
  const Communicator& ranks = given.distribution.ranks;
  return ranks.fail_together([&] {
    agreed_settings(ranks, given);
    const bool takes_crops =
        detail::crop_of(given, data.signal).size() > 0 && !given.full_batch.value_or(false);
    detail::ImageSet<T> images(data, grey, takes_crops, ranks);
    images.keep_in_memory();
    Model<T> model = initial(images.smallest().channels);
    model.preparation.grey = grey;
    model.preparation.signal = data.signal;
    if (model.channels.names.empty()) model.channels = images.channel_names();
    validate(model);
    const Network network = network_of(model.layers);
    const bool is_full =
        given.full_batch
            ? *given.full_batch
            : !images.differs_in_size() &&
                  detail::prefers_full_batch(images.smallest(), network, given, checkpoint_kind);
    const TrainingOptions options =
        is_full ? detail::for_full_batch(given, images.count(), network) : given;
    const BatchShape batch = detail::training_batch(images.smallest(), options.batch,
                                                    detail::crop_of(options, data.signal));
    const bool is_cropped = images.differs_in_size() ||
                            detail::whole_area(batch) != detail::whole_area(images.smallest());
    Learner<T> learner(exec, batch, detail::for_crops(model.layers, is_cropped), options.solver,
                       options.learning, options.distribution);
    const Tiling& tiling = learner.coder().tiling();

    Standardizer<T> standardizer{exec, images, model.preparation};
    CropBatches<T> batches(standardizer, options, batch, tiling.samples, tiling.pixels());
    if (options.fit_scale && is_full) {
      // Crops can leave a glitch out, and a lone image cannot.
      const BatchShape crops =
          detail::training_batch(images.smallest(), given.batch, detail::crop_of({}, data.signal));
      CropBatches<T>(standardizer, given, crops, ranks.share_of(crops.samples),
                     detail::whole_area(crops))
          .fit_scale(model.preparation, ranks);
    } else if (options.fit_scale) {
      batches.fit_scale(model.preparation, ranks);
    }

    const auto start_update = [&] {
      learner.coder().set_images(exec, batches.view());
      const Settled settled = learner.coder().settle(exec);
      learner.start_update(exec);
      return settled;
    };
    io::Settings settings = detail::model_settings(exec, model.layers);
    settings.insert({{"data", images.fingerprint()},
                     {"images", images.count()},
                     {"grey", grey},
                     {"standardize", model.preparation.standardize},
                     {"local_mean", model.preparation.local_mean},
                     {"scale", model.preparation.scale}});
    if (!options.checkpoint.path.empty()) settings[data_checksum] = images.checksum();
    TrainingRecord record =
        detail::run_updates(exec, checkpoint_kind,
                            {[&](Index update) { batches.read(update); }, start_update,
                             [&] { learner.finish_update(exec); },
                             [&](const Fields& fields) { learner.list_state(fields); }, is_full},
                            batch, tiling, settings, options);
    detail::require_finite_weights(exec, learner.layers());
    detail::take_dictionaries(model.layers, learner.layers());
    model.settings = record.settings;
    return Trained<Model<T>>{model, record};
  });
}

PLAIT_INSTANTIATE(learn_from_file);

}  // namespace plait::neuro
