#pragma once

#include <plait/core/agreement.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/random.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/nearest.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

#include "kmeans/hierarchy.hpp"
#include "kmeans/seeding.hpp"
#include "points.hpp"

/// What k-means does alike in memory and on a stream.
namespace plait::ml::kmeans {

template <class T>
void check_options(const Exec& exec, const KMeansOptions<T>& options, Index features,
                   Index total_rows, const Communicator& ranks) {
  io::Settings settings = settings_of(options);
  if (ranks.size() > 1)
    settings["the checksum of the initial centres"] = hash_of(exec, options.initial_centres);
  require_same(ranks, settings);
  check(options);
  require(options.clusters <= total_rows, spelled("clusters"), " is ", options.clusters,
          "; expected 1 to the number of samples, ", total_rows);
  require(options.restarts == 1 || options.initial_centres.size() == 0, "there are ",
          options.restarts,
          " restarts from given centres, which would all end alike; expected one");
  require(!options.hierarchical || options.initial_centres.size() == 0,
          "hierarchical k-means chooses its own centres; expected no initial ones");
  require_memory("the centres",
                 (sizeof(T) * options.clusters + 4.0) * static_cast<double>(features));
  if (options.initial_centres.size() == 0) return;
  require_shape("the array of initial centres", shape_of(options.initial_centres),
                {options.clusters, features});
  const double largest = largest_coordinate<T>(features);
  for (const T value : download(exec, options.initial_centres)) {
    require(std::abs(value) <= largest, "the initial centres hold ", value,
            "; expected a magnitude of at most ", largest);
  }
}

template <class T>
Array<T, 2> first_centres(const Exec& exec, const Samples<T>& samples, RowSplit split,
                          const KMeansOptions<T>& options, const Random& random,
                          const Communicator& ranks) {
  const auto draw = options.hierarchical                 ? centres_in_two_levels<T>
                    : options.seeding == Seeding::random ? random_seeds<T>
                                                         : seeds<T>;
  return draw(exec, samples, split, options.clusters, random, ranks);
}

template <class T>
int most_rounds(const KMeansOptions<T>& options) {
  return options.hierarchical ? rounds_after_hierarchy : options.max_iterations;
}

struct FarPoint {
  double distance;
  Index row;
  Index cluster;
  double weight;

  bool operator<(const FarPoint& other) const {
    return distance != other.distance ? distance > other.distance : row < other.row;
  }
};

inline void keep_furthest(std::vector<FarPoint>& points, std::size_t count) {
  const auto kept = static_cast<Index>(std::min(count, points.size()));
  std::partial_sort(points.begin(), points.begin() + kept, points.end());
  points.resize(kept);
}

/// Up to `count` of the points furthest from their centres, furthest first. A point that differs
/// from its centre by the rounding of a mean alone is left out.
template <class T>
std::vector<FarPoint> far_points(const Nearest<T>& nearest, const Matrix<T>& centres,
                                 std::size_t count, Index first_row,
                                 std::span<const double> weights = {}) {
  const auto distances = nearest.squared_distances().to_vector();
  const auto labels = nearest.labels().to_vector();
  const auto norms = row_sums(square(cast<double>(centres))).to_vector();
  std::vector<FarPoint> points;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    const double weight = weights.empty() ? 1 : weights[i];
    if (distances[i] > 1e-24 * norms[labels[i]] && weight > 0) {
      points.push_back({distances[i], first_row + i, labels[i], weight});
    }
  }
  keep_furthest(points, count);
  return points;
}

/// Hands far points, whose values are the rows of `x`, to the empty clusters, in the totals.
template <class T>
void fill_empty_clusters(const std::vector<FarPoint>& points, const Matrix<T>& x,
                         const NearestTotals& totals) {
  const std::vector<double> counts = totals.counts.to_vector();
  for (Index m = 0, empty = 0; m < x.rows(); ++m, ++empty) {
    while (counts[empty] != 0) ++empty;
    const Index from = points[m].cluster;
    const double weight = points[m].weight;
    totals.sums.row(from) -= weight * cast<double>(x.row(m));
    totals.sums.row(empty) = weight * cast<double>(x.row(m));
    const double left = totals.counts.get(from) - weight;
    totals.counts.set(from, left > 1e-12 * counts[from] ? left : 0);
    totals.counts.set(empty, weight);
  }
}

/// A centre without points stays where it is.
template <class T>
void move_to_means(const Matrix<T>& centres, const NearestTotals& totals) {
  centres.assign(where(totals.counts > 0, divide(totals.sums, totals.counts), centres));
}

/// The best of `run(random)` over the restarts. The first draws as a single run does.
template <class T, class Run>
KMeansFit<T> best_of_restarts(const KMeansOptions<T>& options, const Run& run) {
  const Random random{options.seed};
  KMeansFit<T> best = run(random);
  for (int restart = 1; restart < options.restarts; ++restart) {
    KMeansFit<T> fit = run(random.stream(restart));
    // Rounding must not choose between runs that found one clustering.
    if (fit.inertia < best.inertia * (1 - 16 * simd::epsilon<T>)) best = std::move(fit);
  }
  return best;
}

template <class T>
ModelInfo info_of(const KMeansOptions<T>& options, const io::Columns& columns,
                  const Preparation& preparation) {
  ModelInfo info{.columns = columns, .settings = settings_of(options)};
  info.settings["init"] = options.hierarchical                  ? "hierarchical"
                          : options.initial_centres.size() == 0 ? name_of(options.seeding)
                                                                : "given";
  info.set_preparation(preparation);
  return info;
}

}  // namespace plait::ml::kmeans
