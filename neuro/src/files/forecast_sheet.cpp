#include "files/forecast_sheet.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>

#include "description/motion.hpp"

namespace plait::neuro::detail {

ForecastSheet::ForecastSheet(BatchShape clips, const ClipFormat& format, bool has_truth)
    : clips_(clips.samples),
      rows_(std::min<Index>(clips_, 4)),
      thinning_(ceil_div(std::max(clips.rows, clips.columns), 256)),
      frame_{1, ceil_div(clips.rows, thinning_), ceil_div(clips.columns, thinning_),
             clips.channels},
      past_(format.past),
      future_(format.future),
      truths_(has_truth ? format.future : 0) {
  for (const auto& [name, count] :
       {std::pair("past", past_), {"forecast", future_}, {"truth", truths_}, {"error", truths_}}) {
    for (int t = 1; t <= count; ++t) titles_.push_back(count > 1 ? text(name, " ", t) : name);
  }
  titles_.insert(titles_.end(), {"foreground", "background"});
  pixels_.resize(rows_ * titles_.size() * frame_.rows * frame_.columns * frame_.channels);
}

std::span<double> ForecastSheet::panel(Index row, Index column) {
  const Index size = Index{frame_.rows} * frame_.columns * frame_.channels;
  return std::span(pixels_).subspan((row * titles_.size() + column) * size, size);
}

template <class T>
void ForecastSheet::draw(Index clip, const Rectangle& area, const T* given, const T* forecast) {
  const Index row = clip * rows_ / clips_;
  if (clip != ceil_div(row * clips_, rows_)) return;
  const Index size = area.size() * frame_.channels;
  for (int column = 0; column < past_ + future_ + truths_; ++column) {
    const T* const frame = column < past_             ? given + column * size
                           : column < past_ + future_ ? forecast + (column - past_) * size
                                                      : given + (column - future_) * size;
    for (Index i = 0; i < area.size(); ++i) {
      const Index y = area.rows.begin + i / area.columns.size();
      const Index x = area.columns.begin + i % area.columns.size();
      if (y % thinning_ != 0 || x % thinning_ != 0) continue;
      std::copy_n(
          frame + i * frame_.channels, frame_.channels,
          &panel(row, column)[(y / thinning_ * frame_.columns + x / thinning_) * frame_.channels]);
    }
  }
}

void ForecastSheet::add_derived_panels(Index row, double black) {
  // Errors are small beside the frames.
  constexpr double error_gain = 4;
  const std::span<const double> forecast = panel(row, past_);
  const Index size = std::ssize(forecast);
  for (Index i = 0; i < truths_ * size; ++i) {
    const double* const own = forecast.data() + i;
    panel(row, past_ + 2 * future_).data()[i] =
        black + error_gain * std::abs(own[0] - own[future_ * size]);
  }
  const std::vector<bool> moves =
      foreground_of({{forecast.data() - size, 2 * forecast.size()}, frame_});
  for (Index i = 0; i < size; ++i) {
    panel(row, std::ssize(titles_) - 2)[i] = moves[i / frame_.channels] ? forecast[i] : NAN;
    panel(row, std::ssize(titles_) - 1)[i] = moves[i / frame_.channels] ? NAN : forecast[i];
  }
}

io::Picture ForecastSheet::finish(const Communicator& ranks) {
  ranks.all_reduce(std::span(pixels_));
  io::SheetOptions options{.columns = std::ssize(titles_),
                           .zoom = ceil_div(96, frame_.columns),
                           .gap = 2,
                           .contrast = io::Contrast::fixed,
                           .black = HUGE_VAL,
                           .white = -HUGE_VAL};
  for (Index i = 0; i < rows_ * (past_ + future_ + truths_); ++i) {
    const auto [low, high] = std::ranges::minmax(panel(i % rows_, i / rows_));
    options.black = std::min(options.black, low);
    options.white = std::max(options.white, high);
  }
  for (Index row = 0; row < rows_; ++row) add_derived_panels(row, options.black);
  const Shape shape{rows_ * options.columns, frame_.rows, frame_.columns, frame_.channels};
  return io::with_titles(io::tile_sheet<double>(pixels_, shape, options), titles_);
}

PLAIT_INSTANTIATE_AS(ForecastSheet::draw, void(Index, const Rectangle&, const T*, const T*));

}  // namespace plait::neuro::detail
