#include <plait/core/checksum.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/survey.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <filesystem>

#include "files/boxes.hpp"
#include "files/image_file.hpp"
#include "files/training.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {
namespace {

/// The images to learn from. Only the checksum communicates.
template <class T>
class TrainingImages {
 public:
  TrainingImages(const DataFile& data, bool grey, bool cropped) : grey_(grey) {
    if (cropped && std::filesystem::is_directory(data.path)) {
      open_each_image(data);
    } else {
      file_.emplace(data, 0, grey, Communicator());
      smallest_ = file_->shape();
      fingerprint_ = file_->reader().fingerprint();
      entries_ = static_cast<double>(io::entry_count(detail::dimensions_of(smallest_)));
    }
    // Compressed pixels cannot be reached at random, so they are decoded once if they fit.
    const bool seekable = file_ && !data.path.ends_with(".gz") &&
                          (file_->reader().format() == "npy" || file_->reader().format() == "hdf5");
    if (seekable || entries_ * sizeof(T) > available_host_memory() / 8) return;
    for (Index i = 0; i < count(); ++i)
      kept_.push_back(read_stored(i, detail::whole_area(shape(i))));
  }

  Index count() const { return smallest_.samples; }
  BatchShape smallest() const { return smallest_; }
  BatchShape shape(Index image) const { return file_ ? smallest_ : shapes_[image]; }
  const std::string& fingerprint() const { return fingerprint_; }

  /// Of all pixels. Collective.
  std::string checksum(const Communicator& ranks) {
    if (file_) return io::checksum(file_->reader(), ranks);
    Checksum sum;
    const Interval own = ranks.share_of(count());
    for (Index i = own.begin; i < own.end; ++i)
      sum.add_all<T>(i << 32, read(i, detail::whole_area(shape(i))));
    return sum.total(ranks);
  }

  std::vector<T> read(Index image, const Rectangle& area) {
    if (kept_.empty()) return read_stored(image, area);
    return detail::cut_out<T>(kept_[image], detail::whole_area(shape(image)), area,
                              smallest_.channels);
  }

 private:
  void open_each_image(const DataFile& folder) {
    paths_ = io::images_in(folder.path, folder.options.rows);
    for (const std::string& path : paths_) {
      detail::ImageFile<T> image({path}, 0, grey_, {});
      const BatchShape shape = shapes_.emplace_back(image.shape());
      if (shapes_.size() == 1) {
        smallest_ = shape;
        fingerprint_ = text(paths_.size(), " images from ", image.reader().fingerprint());
      }
      require(shape.samples == 1, path, ": has ", shape.samples,
              " pages; expected one picture per file of a folder");
      require(shape.channels == smallest_.channels || shape.channels * smallest_.channels == 3,
              path, ": has ", shape.channels, " channels and ", paths_.front(), " has ",
              smallest_.channels, "; expected the same");
      smallest_ = {std::ssize(shapes_), std::min(smallest_.rows, shape.rows),
                   std::min(smallest_.columns, shape.columns),
                   std::max(smallest_.channels, shape.channels)};
      entries_ += static_cast<double>(detail::whole_area(shape).size());
    }
    entries_ *= smallest_.channels;
  }

  std::vector<T> read_stored(Index image, const Rectangle& area) {
    if (file_) return file_->read({image, image + 1}, area);
    return detail::ImageFile<T>({paths_[image]}, 0, grey_, {})
        .read_repeated({0, 1}, area, smallest_.channels);
  }

  bool grey_;
  /// One file of images alike, or else a file per image.
  std::optional<detail::ImageFile<T>> file_;
  std::vector<std::string> paths_;
  std::vector<BatchShape> shapes_;
  BatchShape smallest_;
  double entries_ = 0;
  std::string fingerprint_;
  std::vector<std::vector<T>> kept_;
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
    TrainingImages<T> images(data, grey, options.crop.size() > 0);
    const BatchShape batch = detail::training_batch(images.smallest(), options);
    Model<T> model = initial(batch.channels);
    model.preparation.grey = grey;
    validate(model.preparation);
    Learner<T> learner(exec, batch, model.layers, options.solver, options.learning,
                       options.distribution);
    const Tiling& tiling = learner.coder().tiling();

    ImageOrder order(images.count(), options);
    std::vector<T> pixels;
    const auto read_batch = [&](Index update) {
      pixels.clear();
      for (Index slot = tiling.samples.begin; slot < tiling.samples.end; ++slot) {
        const Index draw = update * batch.samples + slot;
        const Index image = order.image_of(draw);
        const BatchShape whole = images.shape(image);
        const Rectangle area =
            detail::random_crop(options.learning.seed, draw, whole, batch, tiling.pixels());
        const Rectangle held = detail::with_surround(area, model.preparation, whole);
        const auto prepared = detail::prepare<T>(images.read(image, held), held, area,
                                                 batch.channels, model.preparation);
        pixels.insert(pixels.end(), prepared.detail.begin(), prepared.detail.end());
      }
    };
    if (options.fit_scale) {
      model.preparation.scale = 1;
      detail::Moments moments;
      for (Index update = 0; update < detail::Moments::batches; ++update) {
        read_batch(update);
        for (const T value : pixels) moments.add(value);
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
                     {"local_mean", model.preparation.local_mean},
                     {"scale", model.preparation.scale}});
    if (!options.checkpoint.path.empty()) settings[data_checksum] = images.checksum(ranks);
    TrainingRecord record =
        detail::run_training("neuro-checkpoint",
                             {read_batch, start_update, [&] { learner.finish_update(exec); },
                              [&](const io::Group& file) { learner.save(exec, file); },
                              [&](const io::Group& file) { learner.restore(exec, file); }},
                             batch, tiling, settings, options);
    detail::require_finite_weights(exec, learner.layers());
    return Trained<Model<T>>{{learner.layers(), model.preparation}, std::move(record)};
  });
}

template Trained<Model<float>> learn_from_file(const Exec&, const DataFile&, bool,
                                               const Initialiser<Model<float>>&,
                                               const TrainingOptions&);
template Trained<Model<double>> learn_from_file(const Exec&, const DataFile&, bool,
                                                const Initialiser<Model<double>>&,
                                                const TrainingOptions&);

}  // namespace plait::neuro
