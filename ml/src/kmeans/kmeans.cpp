#include <plait/ml/kmeans.hpp>

#include <plait/core/memory.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/until_converged.hpp>

#include <algorithm>
#include <cmath>

#include "kmeans/seeding.hpp"
#include "kmeans/steps.hpp"
#include "kmeans/used_features.hpp"
#include "points.hpp"

namespace plait::ml {
namespace kmeans {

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
    move_to_means(centres_, totals);
    if (afresh_) return simd::largest<double>;
    return settled ? 0 : distance_(centres_, previous_);
  }

  /// Hands far points to the empty clusters, in the totals. Returns whether there was one.
  bool relocate_empty_clusters(const NearestTotals& totals) {
    const Exec& exec = centres_.exec();
    auto points =
        ranks_.all_gather<FarPoint>(far_points(nearest_, centres_, totals.empty, split_.first));
    keep_furthest(points, totals.empty);
    std::vector<Index> rows(points.size());
    std::transform(points.begin(), points.end(), rows.begin(), [](auto& far) { return far.row; });
    const Matrix<T> x(exec, upload(exec, "plait::ml::kmeans_far_points",
                                   nearest::fetch_rows(exec, samples_, split_, rows, ranks_),
                                   rows.size(), samples_.features));
    fill_empty_clusters(points, x, totals);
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
  return best_of_restarts(options, [&](const Random& random) {
    Array<const T, 2> start = options.initial_centres;
    if (start.size() == 0)
      start = Seeding<T>(exec, samples, split, options.clusters, ranks).choose(random);
    return Lloyd<T>(samples, split, Matrix<const T>(exec, start), options, ranks).run();
  });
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
    kmeans::check_options(exec, options, samples.features, split.total);

    KMeansFit<T> fit = kmeans::fit_used_features(exec, samples, split, options, ranks);
    fit.model.info = kmeans::info_of(options, {.count = samples.features}, samples.preparation);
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
