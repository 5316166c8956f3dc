#include "files/clip_batches.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/neuro/defaults.hpp>

#include <algorithm>
#include <numeric>

#include "description/batch_moments.hpp"
#include "description/motion.hpp"
#include "files/image_file.hpp"
#include "files/training.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro::detail {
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

}  // namespace

template <class T>
Index shrink_for_motion(ClipSource<T>& source, const Communicator& ranks) {
  constexpr Index most_clips = 8;
  constexpr Index most_side = 1024;
  constexpr double pixels_a_frame = 0.6;
  source.shrink_by(1);
  const BatchShape whole = source.shape();
  const Index most = std::min(whole.rows, whole.columns) / standard_image_crop.rows;
  if (most < 2 || source.longest_clip() < 3) return 1;
  source.set_clip_length(3);
  const auto middle = [&](Index size) {
    return intersection({0, size}, {(size - most_side) / 2, (size + most_side) / 2});
  };
  const Rectangle area{middle(whole.rows), middle(whole.columns)};
  source.keep_only(area);
  const Index count = std::min(source.shape().samples, most_clips);
  const Index every = std::min<Index>(source.shape().samples / count, 12);
  std::vector<double> speeds;
  for (Index clip = 0; clip < count; ++clip) {
    ranks.fail_together([&] {
      source.hold({clip, clip + 1}, every);
      std::vector<T> frames;
      source.append(clip * every, area, frames);
      const std::vector<double> values(frames.begin(), frames.end());
      const std::vector<double> found = speeds_in({values, shape_of_part(3, area, whole.channels)});
      speeds.insert(speeds.end(), found.begin(), found.end());
    });
  }
  if (std::ssize(speeds) < count) return 1;
  std::ranges::sort(speeds);
  const auto side = static_cast<Index>(speeds[speeds.size() / 2] / pixels_a_frame);
  return ranks.reduced(std::clamp<Index>(side, 1, most), Reduction::min);
}

template <class T>
Rectangle ClipBatches<T>::crop_of(Index clip, Index draw) {
  Index chosen = draw * candidates;
  double total = 0;
  std::vector<T> frames;
  for (Index own = chosen; candidates > 1 && own < (draw + 1) * candidates; ++own) {
    frames.clear();
    source.append(clip, random_crop(seed, own, source.shape(), batch, whole_area(batch)), frames);
    const Index size = whole_area(batch).size() * batch.channels;
    const auto gap_squared = [](T a, T b) { return std::pow(static_cast<double>(a) - b, 2); };
    const double change =
        std::inner_product(frames.end() - size, frames.end(), frames.end() - 2 * size, 0.0,
                           std::plus<>(), gap_squared);
    total += change;
    if (random_for(seed, Purpose::moving_crops).uniform<double>(own) * total < change) chosen = own;
  }
  return random_crop(seed, chosen, source.shape(), batch, tiling.pixels());
}

template <class T>
void ClipBatches<T>::read(Index update) {
  const Interval window = clips_of_update(update, clips.size(), source.is_sequence() && !is_full);
  source.hold({clips.begin + window.begin, clips.begin + window.end});
  pixels.clear();
  labels.clear();
  for (Index slot = tiling.samples.begin; slot < tiling.samples.end; ++slot) {
    const Index draw = update * batch.samples + slot;
    const Index clip =
        clips.begin + window.begin +
        (is_full ? slot : random_for(seed, Purpose::samples).below(window.size(), draw));
    source.append(clip, crop_of(clip, draw), pixels);
    if (!classes.empty()) labels.push_back(classes[source.last_entry(clip)]);
  }
}

template <class T>
void ClipBatches<T>::fit_scale(const Exec& exec, ClipFormat& format, const Communicator& ranks) {
  const Index frame = tiling.pixels().size() * batch.channels;
  BatchMoments moments(batch.samples);
  ranks.fail_together([&] {
    for (Index update = 0; update < BatchMoments::batches; ++update) {
      read(update);
      const Index count = tiling.samples.size();
      const Index entries = frame * format.frames();
      ml::Matrix<double> values = ml::cast<double>(
          ml::Matrix<T>(exec, upload(exec, "plait::neuro::clips", pixels, count, entries)));
      if (format.differences)
        values = values.slice({0, count}, {frame, entries}) -
                 values.slice({0, count}, {0, entries - frame});
      moments.add(update * batch.samples + tiling.samples.begin, values);
    }
  });
  moments.reduce(ranks);
  format.offset = format.differences ? 0 : moments.mean();
  format.scale = moments.unit_scale(format.offset);
}

template <class T>
double ClipBatches<T>::best_lambda(const Exec& exec, SpmModel<T> model,
                                   const Distribution& distribution) {
  constexpr Index wanted_pixels = Index{1} << 16;
  const Index count = tiling.samples.size();
  const Index frame = tiling.pixels().size() * batch.channels;
  const ClipFormat& format = model.format;
  std::vector<Array<T, 5>> held;
  for (Index update = 0;
       update <
       std::min<Index>(16, ceil_div(wanted_pixels, batch.samples * batch.rows * batch.columns));
       ++update) {
    distribution.ranks.fail_together([&] { read(update); });
    held.push_back(upload(exec, "plait::neuro::clips", pixels, count, format.frames(),
                          tiling.pixels().rows.size(), tiling.pixels().columns.size(),
                          batch.channels));
  }
  const auto error_at = [&](double lambda) {
    model.forecast_lambda = lambda;
    Forecaster<T> forecaster(exec, batch, model, {.steps = 200, .tolerance = 1e-3}, distribution);
    double error = 0;
    for (const Array<T, 5>& own : held) {
      const ml::Matrix<const T> all(exec,
                                    Array<const T, 2>(own.data(), count, format.frames() * frame));
      const T* const future = forecaster.predict(exec, own).frames.data();
      const ml::Matrix<const T> forecasts(exec,
                                          Array<const T, 2>(future, count, format.future * frame));
      error += sum(square(ml::cast<double>(forecasts) -
                          all.slice({0, count}, {format.past * frame, all.columns()})));
    }
    return distribution.ranks.reduced(error);
  };
  // The error has one valley in λ, so this doubles or halves it for as long as that helps.
  const double start = model.layers.front().sparsity.lambda;
  double best = start;
  double least = error_at(start);
  for (const double factor : {2.0, 0.5}) {
    for (int step = 0; step < 4 && (step > 0 || best == start); ++step) {
      const double error = error_at(best * factor);
      if (!(error < 0.995 * least)) break;
      least = error;
      best *= factor;
    }
  }
  return best;
}

PLAIT_INSTANTIATE(shrink_for_motion);
PLAIT_INSTANTIATE_STRUCT(ClipBatches);

}  // namespace plait::neuro::detail
