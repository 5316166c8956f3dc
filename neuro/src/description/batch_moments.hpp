#pragma once

#include <plait/ml/moments.hpp>

#include <vector>

namespace plait::neuro::detail {

double to_three_digits(double value);

/// The mean and spread of what the first batches hold, over all ranks, without their glitches:
/// values ten times beyond all but a hundredth of the others. The results are rounded to three
/// digits, so that the number of ranks does not show in them.
class BatchMoments {
 public:
  static constexpr Index batches = 8;

  explicit BatchMoments(Index samples_per_batch);

  /// A row of values for each sample from `first` on, which counts through the batches of all
  /// ranks.
  void add(Index first, const ml::Matrix<const double>& samples);
  /// Comes before the results. Collective.
  void reduce(const Communicator& ranks);

  double mean() const;
  /// The factor that gives the values, less `centre`, a unit mean square; 1 if they are all alike.
  double unit_scale(double centre = 0) const;

 private:
  std::vector<ml::Moments> of_samples_;
  /// The highest bin that each sample reaches.
  std::vector<int> top_bins_;
  /// By magnitude; the first bin has the zeros.
  std::vector<ml::Moments> of_bins_;
  ml::Moments kept_;
};

}  // namespace plait::neuro::detail
