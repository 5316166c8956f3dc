#include "learning/batch_schedule.hpp"

#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <cmath>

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
  require_host_memory(text("the order of ", all_rows, " rows"),
                      static_cast<double>(all_rows) * sizeof(Index));
  rows_ = all_rows - held;
  held_out.resize(held);
  std::iota(held_out.begin(), held_out.end(), rows_);
  if (options.validation > 0) {
    const std::vector<Index> drawn = shuffled_indices(all_rows, Random{seed_}.stream(2));
    std::copy(drawn.end() - held, drawn.end(), held_out.begin());
    std::sort(held_out.begin(), held_out.end());
  }
  batch = options.batch == 0 ? rows_ : std::min(options.batch, rows_);
  steps_per_epoch = ceil_div(rows_, batch);
  steps = std::min(steps_per_epoch * options.epochs, options.steps.value_or(simd::largest<Index>));
  shuffles_ = options.shuffle && steps_per_epoch > 1;
}

Index BatchSchedule::training_row(Index position) const {
  // Before held-out row i lie held_out[i] − i training rows.
  const auto after = std::partition_point(held_out.begin(), held_out.end(), [&](const Index& row) {
    return row - (&row - held_out.data()) <= position;
  });
  return position + (after - held_out.begin());
}

std::vector<Index> BatchSchedule::spread_rows(Index count) const {
  std::vector<Index> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = training_row(count == rows_ ? i : i * rows_ / count);
  return rows;
}

std::vector<Index> BatchSchedule::order_of(Index epoch) const {
  if (!shuffles_) return spread_rows(rows_);
  std::vector<Index> rows = shuffled_indices(rows_, Random{seed_}.stream(3).at_step(epoch));
  for (Index& row : rows) row = training_row(row);
  return rows;
}

}  // namespace plait::circuits::detail
