#include <plait/circuits/queries.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace plait::circuits {

template <class T>
std::vector<T> log_joint(std::span<const T> log_likelihoods, std::span<const double> class_shares) {
  std::vector<T> priors;
  for (const double share : class_shares) priors.push_back(static_cast<T>(std::log(share)));
  std::vector<T> logs(log_likelihoods.begin(), log_likelihoods.end());
  for (std::size_t i = 0; i < logs.size(); ++i) logs[i] += priors[i % priors.size()];
  return logs;
}

template <class T>
Score score_of(std::span<const T> log_likelihoods, std::span<const double> class_shares,
               std::span<const int> labels) {
  const Index classes = std::ssize(class_shares);
  Score score{.rows = std::ssize(log_likelihoods) / classes};
  if (!labels.empty()) require_shape("the labels", {std::ssize(labels)}, {score.rows});
  const std::vector<T> joints = log_joint(log_likelihoods, class_shares);
  for (Index i = 0; i < score.rows; ++i) {
    const std::span<const T> row = log_likelihoods.subspan(i * classes, classes);
    const std::span<const T> joint = std::span(joints).subspan(i * classes, classes);
    const auto best = std::max_element(joint.begin(), joint.end());
    double shares = 0;
    for (const double value : joint) shares += value == *best ? 1 : std::exp(value - *best);
    score.mixture_log_likelihood += *best + std::log(shares);
    if (!labels.empty()) {
      require(labels[i] >= 0 && labels[i] < classes, "the label of row ", i + 1,
              " is not one of the model's ", classes, " classes");
      score.correct += best - joint.begin() == labels[i] ? 1 : 0;
    }
    score.log_likelihood +=
        labels.empty() ? std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(classes)
                       : row[labels[i]];
  }
  return score;
}

double bits_per_dimension(double mean_log_likelihood, Index variables) {
  return -mean_log_likelihood / (static_cast<double>(variables) * std::numbers::ln2);
}

PLAIT_INSTANTIATE(log_joint);
PLAIT_INSTANTIATE_AS(score_of,
                     Score(std::span<const T>, std::span<const double>, std::span<const int>));

}  // namespace plait::circuits
