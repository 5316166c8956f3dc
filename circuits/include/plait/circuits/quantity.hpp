#pragma once

#include <limits>

namespace plait::circuits {

inline constexpr int most_joint_variables = 32;

/// How the values of a numeric column lie, for a `student` input. That input has its distribution
/// over a *coordinate* of each value, which covers the whole line whatever the column's bounds:
///
///     (x + knee · ln(1 − exp((lowest − x) / knee)) − the same for highest − centre) / scale
///
/// It is a logarithm within a knee of a bound, and linear further off.
struct Quantity {
  int variable = 0;
  /// Draws are multiples of it, and EM keeps every deviation above half of it; 0 for none.
  double step = 0;
  /// Whether a fraction is refused.
  bool whole = false;
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
  /// A bound for draws and means alone.
  double ceiling = std::numeric_limits<double>::infinity();
  /// A value with a probability of its own, such as the 0 among tolls; NaN for none.
  double mass = std::numeric_limits<double>::quiet_NaN();
  /// The mass is spread this far to either side, and the bounds lie this much further out. It must
  /// be above 0 if there is either; half the step suits.
  double margin = 0;
  double knee = 1;
  double centre = 0;
  double scale = 1;

  /// As `Layer::fixed`, for this variable alone.
  bool is_fixed = false;
  double fixed = 0;
};

}  // namespace plait::circuits
