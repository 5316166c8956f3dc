#pragma once

#include <plait/ml/samples.hpp>

#include <vector>

namespace plait::ml {

/// The mean and the spread of each feature, over the samples added so far.
class FeatureMoments {
 public:
  explicit FeatureMoments(Index features) : means_(features), squares_(features) {}

  /// Prepared and checked samples.
  template <class T>
  void add(const Exec& exec, const Samples<T>& samples);
  /// Joins those of all ranks. Collective.
  void reduce(const Communicator& ranks);

  const std::vector<double>& means() const { return means_; }
  /// Σ (x − mean)² of each feature.
  const std::vector<double>& squares() const { return squares_; }
  Standardization standardization() const;

 private:
  double rows_ = 0;
  bool sparse_ = false;
  std::vector<double> means_;
  /// Of the deviations from the means.
  std::vector<double> squares_;
};

}  // namespace plait::ml
