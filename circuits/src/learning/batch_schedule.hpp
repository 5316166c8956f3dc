#pragma once

#include <plait/circuits/training.hpp>

namespace plait::circuits::detail {

/// Which rows are held out, and how the others fall into updates. It depends on no rank count.
class BatchSchedule {
 public:
  /// The last `validation_rows` are held out, or else the options' share.
  BatchSchedule(Index all_rows, Index validation_rows, const TrainOptions& options);

  /// Those that are trained on.
  Index rows() const { return rows_; }
  Index rows_before(Index step) const {
    return step / steps_per_epoch * rows_ + step % steps_per_epoch * batch;
  }

  /// So many training rows, spread evenly and ascending.
  std::vector<Index> spread_rows(Index count) const;
  /// The training rows in the order of an epoch.
  std::vector<Index> order_of(Index epoch) const;

  /// Ascending.
  std::vector<Index> held_out;
  Index batch;
  Index steps_per_epoch;
  Index steps;

 private:
  Index training_row(Index position) const;

  Index rows_;
  bool shuffles_;
  std::uint64_t seed_;
};

}  // namespace plait::circuits::detail
