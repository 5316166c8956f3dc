#pragma once

#include <plait/circuits/input.hpp>

namespace plait::circuits::detail {

/// The arrays that hold parameters. A matrix lies column by column, so that its units are fastest.
enum class Pool {
  values,
  derived,
  constants,
  gradient,
  derived_gradient,
  partial_gradient,
  packed
};
/// All but `packed`, which holds bf16.
inline constexpr int pool_count = 6;

/// A negative offset stands for none.
struct Location {
  Index offset = -1;
  Pool pool = Pool::values;
};

/// A density layer, as its kernels see it. `value` and `flow` are rows of the arena.
struct DensityLeaf {
  int op;
  int units;
  int column;
  bool fixed;
  /// No earlier leaf has these parameters.
  bool owns_parameters;
  Index value;
  Index flow;
  Location parameters[most_density_parameters];
  Location gradients[most_density_parameters];
  Location log_partition;
  Location log_partition_gradient;
  /// Whether the first gradient is followed by each unit's total flow, which EM divides by.
  bool counts_flow;
  /// A student layer: its part of the program's quantities.
  int first_quantity;
  int quantities;
  int degrees;
};

/// A variable of a student layer, whose `variable` is a row of the arena.
struct LeafQuantity : Quantity {
  /// ln of the normalising constant of a standard t distribution over the variables up to this one.
  double log_constant;
};

}  // namespace plait::circuits::detail
