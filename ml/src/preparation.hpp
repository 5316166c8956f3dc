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

  /// Σ x² of a feature.
  double sum_of_squares(Index feature) const {
    return squares_[feature] + rows_ * means_[feature] * means_[feature];
  }
  Standardization standardization() const;

 private:
  double rows_ = 0;
  bool sparse_ = false;
  std::vector<double> means_;
  /// Of the deviations from the means.
  std::vector<double> squares_;
};

}  // namespace plait::ml
