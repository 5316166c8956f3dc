#pragma once

#include <plait/circuits/training.hpp>

#include "learning/row_order.hpp"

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

  bool validates() const { return !held_out_.empty(); }

  /// So many training rows, spread evenly. An order refers to its schedule.
  RowOrder spread_rows(Index count) const;
  RowOrder order_of(Index epoch) const;
  RowOrder held_out() const;

  Index batch;
  Index steps_per_epoch;
  Index steps;

 private:
  Index training_row(Index position) const;
  Index training_position(Index row) const;

  /// Ascending.
  std::vector<Index> held_out_;
  Index rows_;
  bool shuffles_;
  std::uint64_t seed_;
};

}  // namespace plait::circuits::detail
