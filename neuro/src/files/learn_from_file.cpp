#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/shuffle.hpp>

#include <functional>
#include <map>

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

}  // namespace

template <class T>
Trained<Model<T>> learn_from_file(const Exec& exec, const DataFile& data, bool grey,
                                  const Initialiser<Model<T>>& initial,
                                  const TrainingOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  return ranks.fail_together([&] {
    agreed_settings(ranks, options);
    const Plane crop = detail::crop_of(options, data.signal);
    detail::ImageSet<T> images(data, grey, crop.size() > 0, ranks);
    images.keep_in_memory();
    const BatchShape batch = detail::training_batch(images.smallest(), options.batch, crop);
    Model<T> model = initial(batch.channels);
    model.preparation.grey = grey;
    model.preparation.signal = data.signal;
    if (model.channels.names.empty()) model.channels = images.channel_names();
    validate(model);
    Learner<T> learner(exec, batch, model.layers, options.solver, options.learning,
                       options.distribution);
    const Tiling& tiling = learner.coder().tiling();

    ImageOrder order(images.count(), options);
    Standardizer<T> standardizer{exec, images, model.preparation};
    const detail::Images<T> pixels{
        ml::Matrix<T>::uninitialized(exec, tiling.samples.size(),
                                     tiling.pixels().size() * batch.channels),
        tiling.pixels(), batch.channels};
    const auto read_batch = [&](Index update) {
      std::vector<detail::ImagePart> held;
      std::vector<Rectangle> crops;
      for (Index slot = tiling.samples.begin; slot < tiling.samples.end; ++slot) {
        const Index draw = update * batch.samples + slot;
        const Index image = order.image_of(draw);
        const BatchShape whole = images.shape(image);
        crops.push_back(
            detail::random_crop(options.learning.seed, draw, whole, batch, tiling.pixels()));
        held.push_back({image, detail::with_surround(crops.back(), model.preparation, whole)});
      }
      const auto parts = images.fetch(
          held, [&](Index image, const Rectangle& area) { return standardizer.read(image, area); });
      for (Index i = 0; i < std::ssize(parts); ++i) {
        const auto image = detail::Images<T>::of(exec, 1, parts[i], held[i].area, batch.channels);
        pixels.samples.slice(i, i + 1) =
            detail::prepare_part(image, crops[i], model.preparation).detail.samples;
      }
    };
    if (options.fit_scale) {
      model.preparation.scale = 1;
      detail::BatchMoments moments(batch.samples);
      for (Index update = 0; update < detail::BatchMoments::batches; ++update) {
        read_batch(update);
        moments.add(update * batch.samples + tiling.samples.begin,
                    ml::cast<double>(pixels.samples));
      }
      moments.reduce(ranks);
      model.preparation.scale = moments.unit_scale();
    }

    const auto start_update = [&] {
      learner.coder().set_images(exec, pixels.view());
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
        detail::run_updates(exec, "neuro-checkpoint",
                            {read_batch, start_update, [&] { learner.finish_update(exec); },
                             [&](const Fields& fields) { learner.list_state(fields); }},
                            batch, tiling, settings, options);
    detail::require_finite_weights(exec, learner.layers());
    return Trained<Model<T>>{{learner.layers(), model.preparation, model.channels, record.settings},
                             record};
  });
}

PLAIT_INSTANTIATE(learn_from_file);

}  // namespace plait::neuro
