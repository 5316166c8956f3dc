#include "learning/batch_schedule.hpp"

#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <cmath>
#include <memory>

namespace plait::circuits::detail {

BatchSchedule::BatchSchedule(Index all_rows, Index validation_rows, const TrainOptions& options)
    : seed_(options.seed) {
  require(validation_rows == 0 || options.validation == 0, "there are ", validation_rows,
          " validation rows and a share of ", options.validation, "; expected one of the two");
  const Index held =
      validation_rows +
      static_cast<Index>(std::ceil(options.validation * static_cast<double>(all_rows)));
  require(all_rows > held, "the data have ", all_rows, " rows, of which ", held,
          " are held out; expected at least 1 to train on");
  require_host_memory(
      text("holding out ", held, " of ", all_rows, " rows"),
      static_cast<double>(held + (options.validation > 0 ? all_rows : 0)) * sizeof(Index));
  rows_ = all_rows - held;
  held_out_.resize(held);
  std::iota(held_out_.begin(), held_out_.end(), rows_);
  if (options.validation > 0) {
    const std::vector<Index> drawn = shuffled_indices(all_rows, Random{seed_}.stream(2));
    std::copy(drawn.end() - held, drawn.end(), held_out_.begin());
    std::sort(held_out_.begin(), held_out_.end());
  }
  batch = options.batch == 0 ? rows_ : std::min(options.batch, rows_);
  steps_per_epoch = ceil_div(rows_, batch);
  steps = std::min(steps_per_epoch * options.epochs, options.steps.value_or(simd::largest<Index>));
  shuffles_ = options.shuffle && steps_per_epoch > 1;
}

Index BatchSchedule::training_row(Index position) const {
  // Before held-out row i lie held_out_[i] − i training rows.
  const auto after = std::partition_point(
      held_out_.begin(), held_out_.end(),
      [&](const Index& row) { return row - (&row - held_out_.data()) <= position; });
  return position + (after - held_out_.begin());
}

Index BatchSchedule::training_position(Index row) const {
  const auto next = std::ranges::lower_bound(held_out_, row);
  return next != held_out_.end() && *next == row ? RowOrder::left_out
                                                 : row - (next - held_out_.begin());
}

RowOrder BatchSchedule::spread_rows(Index count) const {
  const auto spread = [=, this](Index i) { return count == rows_ ? i : i * rows_ / count; };
  return {count, [=, this](Index i) { return training_row(spread(i)); },
          [=, this](Index row) {
            const Index position = training_position(row);
            if (count == rows_ || position == RowOrder::left_out) return position;
            const Index i = ceil_div(position * count, rows_);
            return i < count && spread(i) == position ? i : RowOrder::left_out;
          }};
}

RowOrder BatchSchedule::order_of(Index epoch) const {
  if (!shuffles_) return spread_rows(rows_);
  const auto shuffle = std::make_shared<Shuffle>(rows_, Random{seed_}.stream(3).at_step(epoch));
  return {rows_, [=, this](Index i) { return training_row(shuffle->item_at(i)); },
          [=, this](Index row) {
            const Index position = training_position(row);
            return position == RowOrder::left_out ? position : shuffle->position_of(position);
          },
          true};
}

RowOrder BatchSchedule::held_out() const {
  return {std::ssize(held_out_), [this](Index i) { return held_out_[i]; },
          [this](Index row) {
            const auto next = std::ranges::lower_bound(held_out_, row);
            return next != held_out_.end() && *next == row ? Index{next - held_out_.begin()}
                                                           : RowOrder::left_out;
          }};
}

}  // namespace plait::circuits::detail
