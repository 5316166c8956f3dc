#pragma once

#include <array>

#include "nearest/assignment.hpp"

namespace plait::ml::nearest {

/// The sum and the count of each cluster over all ranks, in double. Only rows that moved are read.
template <class T>
class Totals {
 public:
  Totals(const Exec& exec, const Samples<T>& samples, int clusters, Changes changes,
         const Communicator& ranks);

  /// Follows the last assignment's moves or, `afresh`, sums all rows. Collective.
  void update(const Exec& exec, bool afresh);

  /// The sums, [clusters, features], then the counts, the moves, the searches and the empty
  /// clusters.
  const Array<double, 1>& values() const { return values_; }
  int empty() const { return static_cast<int>(tail_[2]); }
  double moves() const { return tail_[0]; }
  double searches() const { return tail_[1]; }

 private:
  Samples<T> samples_;
  int clusters_;
  Changes changes_;
  Array<double, 1> values_;
  /// One row like `values_` for each of a fixed number of runs of blocks.
  Array<double, 2> parts_;
  Communicator ranks_;
  std::array<double, 3> tail_{};
};

}  // namespace plait::ml::nearest
