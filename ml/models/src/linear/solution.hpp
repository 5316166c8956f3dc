#pragma once

#include <plait/core/index.hpp>

#include <vector>

namespace plait::ml::linear {

/// One rank's rows as some outputs see them.
template <class T>
struct Task {
  int outputs = 1;
  /// Whether they share a softmax, and are solved as one.
  bool coupled = false;
  /// [outputs, rows].
  std::vector<T> targets{};
  /// C times each row's weight, for all outputs or for each.
  std::vector<T> costs{};
};

/// How far one output has got.
template <class T>
struct Solution {
  /// Of the design matrix; empty for zeros.
  std::vector<T> weights{};
  /// Empty, or where the method of multipliers is to start.
  std::vector<T> multipliers{};
  double objective = 0;
  Index iterations = 0;
  bool converged = false;
};

}  // namespace plait::ml::linear
