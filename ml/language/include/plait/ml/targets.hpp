#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/labels.hpp>

#include <map>
#include <string>

namespace plait::ml {

/// How much the rows of each class count, times their own weights.
struct ClassWeights {
  /// Each class counts by the weight of all rows / (classes · that of its own), so all count alike.
  bool balanced = false;
  /// Further factors, by label as `io::Labels::text_of` spells it.
  std::map<std::string, double> of_labels{};

  bool empty() const { return !balanced && of_labels.empty(); }
};

/// One rank's labels, as positions among the classes of all ranks.
struct Targets {
  PackedArray<const int, 1> indices;
  io::Labels classes;
  /// The SVM and linear models multiply C by both. The first is empty, or at least 0 for each row.
  PackedArray<const double, 1> weights{};
  ClassWeights class_weights{};

  int class_count() const { return static_cast<int>(classes.size()); }
};

/// Any numbers or texts as classes. Collective.
Targets encode_labels(const Exec& exec, const io::Labels& labels, const Communicator& ranks = {});

}  // namespace plait::ml
