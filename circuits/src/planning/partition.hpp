#pragma once

#include <plait/circuits/split.hpp>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// Each owner's share of a round of the gradient is at most about this long, and so stays in cache.
inline constexpr Index longest_gradient_share = Index{1} << 17;

/// Cuts a circuit into parts of like cost.
///
/// The operations are put in depth-first order, in which a subtree's lie together, and that order
/// is cut into ranges. So only the results along a few paths from the root cross between parts.
class Partitioner {
 public:
  Partitioner(const Circuit& circuit, int ranks, const SplitOptions& options, int entry_bytes);

  /// The number of parts that the options ask for. If they leave it open, parts whose arrays exceed
  /// `memory` bytes are avoided.
  int choose_parts(double memory);
  /// The part of each tensor.
  std::vector<int> owners(int parts) const;
  Traffic traffic(int parts);

 private:
  void group_tensors(const Circuit& compiled);
  void order_ops();
  Index rows_per_group(int parts) const;
  double work_per_parameter(int parts) const;
  double passes() const { return options_.training ? 3 : 1; }

  const Circuit& evaluated_;
  int ranks_;
  SplitOptions options_;
  int entry_bytes_;
  /// Of a rank that holds no part, so that lowering plans no parameter.
  TensorLayout layout_;
  Program program_;
  /// Tensors that meet in a layer stay together.
  mutable Components groups_;
  std::vector<int> order_;
};

/// The number of parts if the options settle it, else 0. Refuses options that contradict the ranks.
int given_parts(int ranks, const SplitOptions& options);

}  // namespace plait::circuits::detail
