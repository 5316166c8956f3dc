#include <plait/ml/kmeans.hpp>

#include <plait/core/memory.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/until_converged.hpp>

#include <algorithm>
#include <cmath>

#include "kmeans/seeding.hpp"
#include "kmeans/used_features.hpp"
#include "points.hpp"

namespace plait::ml {
namespace kmeans {

template <class T>
void check_options(const Exec& exec, const KMeansOptions<T>& options, const Samples<T>& samples,
                   Index total_rows) {
  require(options.clusters >= 1 && options.clusters <= total_rows, "clusters is ", options.clusters,
          "; expected 1 to the number of samples, ", total_rows);
  require_positive("max_iterations", options.max_iterations);
  require_non_negative("tolerance", options.tolerance);
  require_memory("the centres",
                 (sizeof(T) * options.clusters + 4.0) * static_cast<double>(samples.features));
  if (options.initial_centres.size() == 0) return;
  require_shape("the array of initial centres", shape_of(options.initial_centres),
                {options.clusters, samples.features});
  const double largest = largest_coordinate<T>(samples.features);
  for (const T value : download(exec, options.initial_centres)) {
    require(std::abs(value) <= largest, "the initial centres hold ", value,
            "; expected a magnitude of at most ", largest);
  }
}

struct FarPoint {
  double distance;
  Index row;
  Index cluster;

  bool operator<(const FarPoint& other) const {
    return distance != other.distance ? distance > other.distance : row < other.row;
  }
};

/// Up to `count` of the points furthest from their centres, over all ranks, furthest first. A point
/// that differs from its centre by the rounding of a mean alone is left out.
template <class T>
std::vector<FarPoint> far_points(const Nearest<T>& nearest, const Matrix<T>& centres,
                                 std::size_t count, Index first_row, const Communicator& ranks) {
  const auto distances = nearest.squared_distances().to_vector();
  const auto labels = nearest.labels().to_vector();
  const auto norms = row_sums(square(cast<double>(centres))).to_vector();
  std::vector<FarPoint> points;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    if (distances[i] > 1e-24 * norms[labels[i]]) {
      points.push_back({distances[i], first_row + i, labels[i]});
    }
  }
  const auto keep_furthest = [&] {
    const std::size_t kept = std::min(count, points.size());
    std::partial_sort(points.begin(), points.begin() + kept, points.end());
    points.resize(kept);
  };
  keep_furthest();
  points = ranks.all_gather<FarPoint>(points);
  keep_furthest();
  return points;
}

template <class T>
class Lloyd {
 public:
  Lloyd(const Samples<T>& samples, RowSplit split, const Matrix<const T>& start,
        const KMeansOptions<T>& options, const Communicator& ranks)
      : samples_(samples),
        split_(split),
        options_(options),
        ranks_(ranks),
        centres_(start.clone()),
        previous_(start.clone()),
        nearest_(samples, start, options.bounds, ranks) {
    if (options.best_effort) {
      labels_.emplace(start.exec(), nearest_.labels().view(), *options.best_effort, split.first);
    }
  }

  KMeansFit<T> run() {
    const Convergence outcome = until_converged(
        {.tolerance = options_.tolerance, .max_iterations = options_.max_iterations},
        [&] { return step(); });
    nearest_.update(centres_);
    KMeansFit<T> fit;
    fit.labels = nearest_.labels().view();
    fit.inertia = ranks_.reduced(sum(cast<double>(nearest_.squared_distances())));
    fit.model.centres = centres_.view();
    fit.iterations = static_cast<int>(outcome.iterations);
    fit.converged = outcome.converged();
    fit.empty_clusters = nearest_.totals().empty;
    fit.skipped_share = 1 - searches_ / static_cast<double>(split_.total * fit.iterations);
    return fit;
  }

 private:
  /// One round. Returns how far the centres moved.
  double step() {
    const bool selective = labels_ && !afresh_;
    nearest_.update(centres_, selective ? labels_->plan(centres_.exec()) : Array<const int, 1>());
    const NearestTotals totals = nearest_.totals(afresh_);
    const bool settled = totals.moves == 0 && rounds_ > 0;
    ++rounds_;
    searches_ += totals.searches;
    afresh_ = totals.empty > 0 && relocate_empty_clusters(totals);

    previous_.assign(centres_);
    const auto means = divide(totals.sums, maximum(totals.counts, 1));
    centres_.assign(times(totals.counts > 0, means) + times(totals.counts <= 0, centres_));
    if (afresh_) return simd::largest<double>;
    return settled ? 0 : distance_(centres_, previous_);
  }

  /// Hands far points to the empty clusters, in the totals. Returns whether there was one.
  bool relocate_empty_clusters(const NearestTotals& totals) {
    const Exec& exec = centres_.exec();
    const auto points = far_points(nearest_, centres_, totals.empty, split_.first, ranks_);
    std::vector<Index> rows(points.size());
    std::transform(points.begin(), points.end(), rows.begin(), [](auto& far) { return far.row; });
    const Matrix<T> x(exec, upload(exec, "plait::ml::kmeans_far_points",
                                   nearest::fetch_rows(exec, samples_, split_, rows, ranks_),
                                   rows.size(), samples_.features));
    const std::vector<double> counts = totals.counts.to_vector();
    for (Index m = 0, empty = 0; m < x.rows(); ++m, ++empty) {
      while (counts[empty] != 0) ++empty;
      const Index from = points[m].cluster;
      totals.sums.row(from) -= x.row(m);
      totals.sums.row(empty) = x.row(m);
      totals.counts.set(from, totals.counts.get(from) - 1);
      totals.counts.set(empty, 1);
    }
    return !points.empty();
  }

  Samples<T> samples_;
  RowSplit split_;
  KMeansOptions<T> options_;
  Communicator ranks_;
  Matrix<T> centres_;
  Matrix<T> previous_;
  Nearest<T> nearest_;
  std::optional<BestEffortVector<int>> labels_;
  DefaultDistance distance_;
  /// At the start and after a relocation every row is searched and summed again: the far point may
  /// have drowned the other terms of the sum that it left.
  bool afresh_ = true;
  Index rounds_ = 0;
  double searches_ = 0;
};

template <class T>
KMeansFit<T> seed_and_fit(const Exec& exec, const Samples<T>& samples, RowSplit split,
                          const KMeansOptions<T>& options, const Communicator& ranks) {
  require_memory("k-means", 64.0 * options.clusters * static_cast<double>(samples.features) +
                                64.0 * static_cast<double>(samples.rows));
  Array<const T, 2> start = options.initial_centres;
  if (start.size() == 0)
    start = Seeding<T>(exec, samples, split, options.clusters, ranks).choose({options.seed});
  return Lloyd<T>(samples, split, Matrix<const T>(exec, start), options, ranks).run();
}

template <class T>
KMeansFit<T> fit_used_features(const Exec& exec, const Samples<T>& samples, RowSplit split,
                               KMeansOptions<T> options, const Communicator& ranks) {
  if (ranks.reduced<Index>(samples.is_sparse(), Reduction::min) == 0)
    return seed_and_fit(exec, samples, split, options, ranks);
  const UsedFeatures<T> used(exec, samples, options.initial_centres, ranks);
  options.initial_centres = used.narrowed(options.initial_centres);
  KMeansFit<T> fit = seed_and_fit(exec, used.samples(), split, options, ranks);
  fit.model.centres = used.widened(fit.model.centres);
  return fit;
}

template <class T>
Nearest<T> assign_once(const Exec& exec, const KMeans<T>& model, const Samples<T>& given) {
  Samples<T> samples = prepare(exec, given, model.info.preparation());
  Array<const T, 2> stored = model.centres;
  require(stored.size() > 0, "the k-means model has no centres");
  check_test_samples(exec, samples, extent(stored, 1), largest_coordinate<T>(samples.features));
  if (samples.is_sparse()) {
    const UsedFeatures<T> used(exec, samples, stored, {});
    stored = used.narrowed(stored);
    samples = used.samples();
  }
  const Matrix<const T> centres(exec, stored);
  Nearest<T> nearest(samples, centres, false);
  nearest.update(centres);
  exec.fence();
  return nearest;
}

}  // namespace kmeans

template <class T>
KMeansFit<T> KMeans<T>::fit(const Exec& exec, const Samples<T>& given,
                            const KMeansOptions<T>& options, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::kmeans_fit");
    const Samples<T> samples = prepare(exec, given);
    const RowSplit split =
        check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features));
    kmeans::check_options(exec, options, samples, split.total);
    const bool seeded = options.initial_centres.size() == 0;
    KMeansFit<T> fit = kmeans::fit_used_features(exec, samples, split, options, ranks);
    fit.model.info.columns.count = samples.features;
    fit.model.info.settings = {{"clusters", options.clusters},
                               {"init", seeded ? "k-means++" : "given"},
                               {"max_iterations", options.max_iterations},
                               {"tolerance", options.tolerance},
                               {"seed", static_cast<Index>(options.seed)},
                               {"best_effort", options.best_effort.has_value()}};
    fit.model.info.set_preparation(samples.preparation);
    return fit;
  });
}

template <class T>
Array<int, 1> KMeans<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return kmeans::assign_once(exec, *this, samples).labels().view();
}

template <class T>
Clustering KMeans<T>::assign(const Exec& exec, const Samples<T>& samples,
                             const Communicator& ranks) const {
  return ranks.fail_together([&] {
    const Nearest<T> nearest = kmeans::assign_once(exec, *this, samples);
    return Clustering{nearest.labels().view(),
                      ranks.reduced(sum(cast<double>(nearest.squared_distances())))};
  });
}

template struct KMeans<float>;
template struct KMeans<double>;

}  // namespace plait::ml
