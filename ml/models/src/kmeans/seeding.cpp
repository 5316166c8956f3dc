#include "kmeans/seeding.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "nearest/distances.hpp"

namespace plait::ml::kmeans {
namespace {

template <class T>
class GreedySeeding {
 public:
  GreedySeeding(const Exec& exec, const Samples<T>& samples, RowSplit split, int clusters,
                const Communicator& ranks)
      : exec_(exec),
        samples_(samples),
        split_(split),
        ranks_(ranks),
        clusters_(clusters),
        trials_(2 + static_cast<int>(std::log(clusters))),
        blocks_(ceil_div(samples.rows, nearest::measured_together)),
        closest_(allocate<T>(exec, "plait::ml::kmeans_closest", samples.rows)),
        trial_distances_(allocate<T>(exec, "plait::ml::kmeans_trials", trials_, samples.rows)),
        trial_sums_(allocate<double>(exec, "plait::ml::kmeans_trial_sums", trials_, blocks_)),
        candidates_(allocate<T>(exec, "plait::ml::kmeans_candidates", trials_, samples.features)),
        candidate_norms_(allocate<double>(exec, "plait::ml::kmeans_candidate_norms", trials_)) {}

  Array<T, 2> choose(const Random& random) {
    fill(exec_, closest_, simd::infinity<T>);
    keep_best({random.below(split_.total, 0)});
    for (int step = 1; step < clusters_; ++step) {
      Progress("k-means", "centres seeded").update(step);
      keep_best(draw(random.at_step(step)));
    }
    return upload(exec_, "plait::ml::kmeans_seeds", chosen_, clusters_, samples_.features);
  }

 private:
  /// The position at which the running sum passes `mass`, which keeps what is left of it.
  template <class Weights>
  static Index position_of(const Weights& weights, double& mass) {
    Index last_heavy = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (!(weights[i] > 0)) continue;
      last_heavy = static_cast<Index>(i);
      if (mass < weights[i]) break;
      mass -= weights[i];
    }
    return last_heavy;
  }

  std::vector<Index> draw(const Random& random) const {
    const double own = std::accumulate(block_sums_.begin(), block_sums_.end(), 0.0);
    const auto by_rank = ranks_.all_gather<double>(std::span(&own, 1));
    const double total = std::accumulate(by_rank.begin(), by_rank.end(), 0.0);
    if (!(total > 0)) return {0};
    std::vector<Index> rows(trials_);
    for (int trial = 0; trial < trials_; ++trial) {
      double mass = random.uniform<double>(trial) * total;
      if (position_of(by_rank, mass) != ranks_.rank()) continue;
      const Index first = position_of(block_sums_, mass) * nearest::measured_together;
      const Array<const T, 1> block(
          closest_.data() + first,
          std::min<Index>(nearest::measured_together, samples_.rows - first));
      rows[trial] = split_.first + first + position_of(download(exec_, block), mass);
    }
    ranks_.all_reduce(std::span(rows));
    return rows;
  }

  void keep_best(const std::vector<Index>& rows) {
    const auto count = static_cast<int>(rows.size());
    const Index n = samples_.features;
    const auto points = nearest::fetch_rows(exec_, samples_, split_, rows, ranks_);
    std::vector<double> norms(trials_);
    for (Index i = 0; i < count * n; ++i)
      norms[i / n] += static_cast<double>(points[i]) * points[i];
    plait::copy(exec_, std::span(candidates_.data(), points.size()), points);
    plait::copy(exec_, candidate_norms_, norms);
    nearest::measure_distances<T>(
        exec_, samples_,
        {candidates_.data(), candidate_norms_.data(), count, nullptr, closest_.data()},
        trial_distances_.data(), trial_sums_.data());

    const auto sums = download(exec_, trial_sums_);
    std::vector<double> potentials(count);
    for (Index i = 0; i < count * blocks_; ++i) potentials[i / blocks_] += sums[i];
    ranks_.all_reduce(std::span(potentials));
    // Two candidates that serve only each other tie; rounding must not pick between them.
    const double least = *std::min_element(potentials.begin(), potentials.end());
    Index best = 0;
    while (potentials[best] > least * (1 + 1e-12)) ++best;

    chosen_.insert(chosen_.end(), points.begin() + best * n, points.begin() + (best + 1) * n);
    block_sums_.assign(sums.begin() + best * blocks_, sums.begin() + (best + 1) * blocks_);
    plait::copy(exec_, closest_,
                std::span(trial_distances_.data() + best * samples_.rows, closest_.size()));
  }

  Exec exec_;
  Samples<T> samples_;
  RowSplit split_;
  Communicator ranks_;
  int clusters_;
  int trials_;
  Index blocks_;
  Array<T, 1> closest_;
  Array<T, 2> trial_distances_;
  Array<double, 2> trial_sums_;
  Array<T, 2> candidates_;
  Array<double, 1> candidate_norms_;
  std::vector<double> block_sums_;
  std::vector<T> chosen_;
};

}  // namespace

template <class T>
Array<T, 2> seeds_one_by_one(const Exec& exec, const Samples<T>& samples, RowSplit split,
                             int clusters, const Random& random, const Communicator& ranks) {
  return GreedySeeding<T>(exec, samples, split, clusters, ranks).choose(random);
}

PLAIT_INSTANTIATE(seeds_one_by_one);

}  // namespace plait::ml::kmeans
