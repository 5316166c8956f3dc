#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/shuffle.hpp>

#include <functional>
#include <map>

#include "description/levels.hpp"
#include "description/moments.hpp"
#include "files/image_set.hpp"
#include "files/training.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {
namespace {

/// Reads parts of images, standardised by the whole of each if the preparation says so.
template <class T>
struct Standardizer {
  detail::ImageSet<T>& images;
  const Preparation& preparation;
  std::map<Index, detail::Levels> levels{};

  std::vector<T> read(Index image, const Rectangle& area) {
    std::vector<T> part = images.read(image, area);
    if (!preparation.standardize) return part;
    if (!levels.contains(image)) {
      const Rectangle all = detail::whole_area(images.shape(image));
      const std::vector<T> whole = images.read(image, all);
      levels[image] = {std::span<const T>(whole),
                       {},
                       detail::shape_of_part(1, all, images.smallest().channels),
                       preparation};
    }
    levels[image].standardize(part);
    return part;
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
    Standardizer<T> standardizer{images, model.preparation};
    std::vector<T> pixels;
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
      pixels.clear();
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const auto prepared =
            detail::prepare<T>(parts[i], held[i].area, crops[i], batch.channels, model.preparation);
        pixels.insert(pixels.end(), prepared.detail.begin(), prepared.detail.end());
      }
    };
    if (options.fit_scale) {
      model.preparation.scale = 1;
      detail::Moments moments(batch.samples);
      const Index entries = tiling.pixels().size() * batch.channels;
      for (Index update = 0; update < detail::Moments::batches; ++update) {
        read_batch(update);
        const Index first = update * batch.samples + tiling.samples.begin;
        for (Index i = 0; i < std::ssize(pixels); ++i) moments.add(first + i / entries, pixels[i]);
      }
      moments.reduce(ranks);
      model.preparation.scale = moments.unit_scale();
    }

    const auto on_device =
        allocate<T>(exec, "plait::neuro::batch", tiling.samples.size(), tiling.pixels().rows.size(),
                    tiling.pixels().columns.size(), batch.channels);
    const auto start_update = [&] {
      plait::copy(exec, on_device, pixels);
      learner.coder().set_images(exec, on_device);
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
