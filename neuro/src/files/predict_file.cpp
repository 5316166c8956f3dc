#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/writer.hpp>

#include <array>
#include <cmath>

#include "files/batches.hpp"
#include "files/boxes.hpp"
#include "files/clip_source.hpp"
#include "files/forecast_sheet.hpp"
#include "files/image_file.hpp"

namespace plait::neuro {
namespace {

template <class T>
class FilePredictor {
 public:
  FilePredictor(const SpmModel<T>& model, ClipFile file, const PredictOptions& options)
      : model_(model), format_(model.format), options_(options) {
    file.grey = file.grey || model.frame_channels() == 1;
    ranks().fail_together(
        [&] { source_.emplace(file, ranks()).shrink_by(file.shrink.value_or(format_.shrink)); });
    scored_ = source_->longest_clip() >= format_.frames();
    length_ = scored_ ? format_.frames() : std::max<Index>(source_->longest_clip(), format_.past);
    source_->set_clip_length(length_);
    shape_ = source_->shape();
    shape_.samples = ceil_div(shape_.samples, options.every);
    if (!options.regions.empty()) {
      regions_.emplace(DataFile{options.regions}, 1, true,
                       detail::ranks_that_share(options.regions, ranks()));
      regions_->require_like(
          "the array of regions",
          {source_->last_entry(source_->shape().samples - 1) + 1, shape_.rows, shape_.columns, 1});
    }
    require(options.labels.empty() || model.readout.size() > 0, options.labels,
            ": the model was trained without labels, and predicts none");
    if (!options.forecasts.empty()) {
      forecasts_.emplace(
          options.forecasts,
          Shape{shape_.samples * format_.future, shape_.rows, shape_.columns, shape_.channels},
          io::WriteOptions{.name = "forecasts"}, ranks());
    }
    if (options.draws || !options.picture.empty()) sheet_.emplace(shape_, format_, scored_);
    if (model.readout.size() > 0) labels_.resize(shape_.samples);
  }

  PredictResult run(const Exec& exec) {
    result_.clips = shape_.samples;
    BatchShape batch = shape_;
    batch.samples = detail::batch_size(options_.batch, batch, model_.layers.front().spec());
    Distribution distribution = options_.distribution;
    Progress progress(options_.progress, "predict", shape_.samples, "clips");
    for (Index first = 0; first < shape_.samples; first += batch.samples) {
      if (first == 0 || shape_.samples - first < batch.samples) {
        batch.samples = std::min(batch.samples, shape_.samples - first);
        forecaster_.emplace(exec, batch, model_, options_.solver, distribution);
        result_.grid = distribution.grid = forecaster_->tiling().grid;
        source_->keep_only(forecaster_->tiling().pixels());
      }
      predict_batch(exec, detail::own_samples(forecaster_->tiling(), first));
      progress.update(first + batch.samples);
    }
    if (forecasts_) forecasts_->commit();
    if (sheet_) result_.picture = sheet_->finish(ranks());
    if (!options_.picture.empty()) {
      ranks().fail_together([&] {
        if (ranks().is_root()) io::write_png(options_.picture, result_.picture);
      });
    }
    if (scored_) finish_scores();
    if (!labels_.empty()) finish_labels();
    return result_;
  }

 private:
  const Communicator& ranks() const { return options_.distribution.ranks; }

  /// The frames that the model looks at or is scored on, and the regions, of this rank's clips.
  void read_batch(Interval clips, const Rectangle& area) {
    pixels_.clear();
    source_->hold(clips, options_.every);
    std::vector<Index> entries;
    const Index frame = area.size() * shape_.channels;
    for (Index clip = clips.begin * options_.every; clip < clips.end * options_.every;
         clip += options_.every) {
      source_->append(clip, area, pixels_);
      if (!scored_)
        pixels_.erase(pixels_.end() - length_ * frame, pixels_.end() - format_.past * frame);
      entries.push_back(source_->last_entry(clip));
    }
    if (regions_) objects_ = regions_->read_each(entries, area);
  }

  void predict_batch(const Exec& exec, Interval clips) {
    const Rectangle& area = forecaster_->tiling().pixels();
    ranks().fail_together([&] { read_batch(clips, area); });
    const int frames = scored_ ? format_.frames() : format_.past;
    const Stopwatch watch;
    const Forecast<T> forecast = forecaster_->predict(
        exec, upload(exec, "plait::neuro::clips", pixels_, clips.size(), frames, area.rows.size(),
                     area.columns.size(), shape_.channels));
    const std::vector<T> future = download(exec, forecast.frames);
    result_.seconds += watch.seconds();
    detail::add_batch(result_.settled, forecast.settled);
    std::copy(forecast.labels.begin(), forecast.labels.end(),
              labels_.begin() + (labels_.empty() ? 0 : clips.begin));
    if (forecasts_) {
      forecasts_->write_box(
          detail::box_of({clips.begin * format_.future, clips.end * format_.future}, area,
                         shape_.channels),
          future);
    }
    const Index frame = area.size() * shape_.channels;
    for (Index n = 0; n < clips.size(); ++n) {
      const T* const given = pixels_.data() + n * frames * frame;
      const T* const predicted = future.data() + n * format_.future * frame;
      if (scored_) score(given + format_.past * frame, predicted, frame, n * area.size());
      if (sheet_) sheet_->draw(clips.begin + n, area, given, predicted);
    }
  }

  /// The last frame seen lies just before `truth`.
  void score(const T* truth, const T* predicted, Index frame, Index first_pixel) {
    for (Index i = 0; i < format_.future * frame; ++i) {
      const bool object = regions_ && objects_[first_pixel + i % frame / shape_.channels] != 0;
      double* const sums = sums_.data() + (object ? 3 : 0);
      sums[0] += 1;
      sums[1] += std::pow(static_cast<double>(predicted[i]) - truth[i], 2);
      sums[2] += std::pow(static_cast<double>(truth[i % frame - frame]) - truth[i], 2);
    }
  }

  void finish_scores() {
    ranks().all_reduce(std::span<double>(sums_));
    const double entries = sums_[0] + sums_[3];
    result_.score = {(sums_[1] + sums_[4]) / entries, (sums_[2] + sums_[5]) / entries};
    if (regions_ && sums_[0] > 0) result_.background = {sums_[1] / sums_[0], sums_[2] / sums_[0]};
    if (sums_[3] > 0) result_.object = {sums_[4] / sums_[3], sums_[5] / sums_[3]};
  }

  void finish_labels() {
    ranks().all_reduce(std::span(labels_), Reduction::max);
    if (source_->labels().size() > 0) {
      const std::vector<int> truth = io::class_indices(source_->labels(), model_.classes);
      double right = 0;
      for (Index n = 0; n < shape_.samples; ++n) {
        right += labels_[n] == truth[source_->last_entry(n * options_.every)] ? 1 : 0;
      }
      result_.accuracy = right / static_cast<double>(shape_.samples);
    }
    ranks().fail_together([&] {
      if (options_.labels.empty() || !ranks().is_root()) return;
      io::write_labels(options_.labels, io::select(model_.classes, labels_));
    });
  }

  const SpmModel<T>& model_;
  ClipFormat format_;
  const PredictOptions& options_;
  std::optional<detail::ClipSource<T>> source_;
  /// Whether clips hold their future, and how many frames are read of each.
  bool scored_;
  Index length_;
  BatchShape shape_;
  std::optional<detail::ImageFile<T>> regions_;
  std::optional<io::ArrayWriter<T>> forecasts_;
  std::optional<detail::ForecastSheet> sheet_;
  std::optional<Forecaster<T>> forecaster_;
  std::vector<T> pixels_, objects_;
  std::vector<int> labels_;
  /// Entries, squared errors of the forecast and of repeating: on the background, then the object.
  std::array<double, 6> sums_{};
  PredictResult result_;
};

}  // namespace

template <class T>
PredictResult predict_file(const Exec& exec, const SpmModel<T>& model, const ClipFile& clips,
                           const PredictOptions& options) {
  return options.distribution.ranks.fail_together([&] {
    validate(network_of(model.layers));
    validate(model.format);
    require(options.every >= 1 && options.every <= 1 << 30, "the step between clips is ",
            options.every, "; expected 1 to 2^30");
    return FilePredictor<T>(model, clips, options).run(exec);
  });
}

PLAIT_INSTANTIATE(predict_file);

}  // namespace plait::neuro
