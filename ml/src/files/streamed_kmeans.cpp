#include <plait/core/collectives.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/until_converged.hpp>

#include "kmeans/steps.hpp"
#include "nearest/distances.hpp"
#include "row_sets.hpp"

namespace plait::ml {
namespace kmeans {
namespace {

/// Lloyd's rounds, each one pass over the file. Beyond a batch it holds a label for each row.
template <class T>
class StreamedLloyd {
 public:
  StreamedLloyd(const StreamedSet<T, int>& data, const KMeansOptions<T>& options)
      : data_(data),
        options_(options),
        exec_(data.exec()),
        ranks_(data.ranks()),
        rows_(ranks_.reduced(data.size())),
        features_(data.feature_count()) {
    check_options(exec_, options, features_, rows_, ranks_);
    require(!options.best_effort, "streamed k-means takes no best-effort policy");
    require(options.relative_tolerance == 0, "streamed k-means takes no relative tolerance");
    require_memory("k-means", 64.0 * options.clusters * static_cast<double>(features_) +
                                  8.0 * static_cast<double>(data.size()));
    totals_ = {Matrix<double>(exec_, options.clusters, features_),
               Vector<double>(exec_, options.clusters)};
  }

  KMeansFit<T> run(const Random& random) {
    Array<const T, 2> start = options_.initial_centres;
    if (start.size() == 0) start = seed(random);
    centres_ = Matrix<const T>(exec_, start).clone();
    labels_.assign(data_.size(), -1);
    const Matrix<T> previous = centres_.clone();
    bool settled = false;
    const Convergence outcome = until_converged(
        {.tolerance = options_.tolerance, .max_iterations = most_rounds(options_)}, [&] {
          assign();
          const bool relocated = totals_.empty > 0 && relocate_empty_clusters();
          settled = totals_.moves == 0 && !relocated;
          if (settled) return 0.0;
          previous.assign(centres_);
          move_to_means(centres_, totals_);
          return relocated ? simd::largest<double> : DefaultDistance()(centres_, previous);
        });
    if (!settled) assign();
    KMeansFit<T> fit;
    fit.labels = upload(exec_, "plait::ml::kmeans_labels", labels_);
    fit.inertia = inertia_;
    fit.model.centres = centres_.view();
    fit.iterations = static_cast<int>(outcome.iterations);
    fit.converged = outcome.converged();
    fit.empty_clusters = totals_.empty;
    return fit;
  }

 private:
  /// visit(checked samples, the number of their first row in the file).
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    Index first = data_.rows().begin;
    data_.for_each_samples([&](const Samples<T>& batch) {
      require_values(exec_, batch, largest_coordinate<T>(features_), first);
      visit(batch, first);
      first += batch.rows;
    });
  }

  /// This rank's rows of the file for which `wanted(row)` holds.
  template <class Wanted>
  Samples<T> collect(const Wanted& wanted) const {
    RowCollector<T> collector(features_);
    for_each_batch([&](const Samples<T>& batch, Index first) {
      std::vector<int> rows;
      for (int i = 0; i < batch.rows; ++i) {
        if (wanted(first + i)) rows.push_back(i);
      }
      collector.add(exec_, batch, rows);
    });
    return collector.samples(exec_);
  }

  Array<const T, 2> seed(const Random& random) const {
    const double wanted =
        std::max(32.0 * options_.clusters, static_cast<double>(data_.batch_bytes()) /
                                               static_cast<double>(sizeof(T) * features_));
    const Random draws = random.stream(~std::uint64_t{0});
    const Samples<T> sample = collect([&](Index row) {
      return draws.uniform<double>(row) * static_cast<double>(rows_) < wanted;
    });
    return first_centres(exec_, sample, check_training_samples(exec_, sample, ranks_), options_,
                         random, ranks_);
  }

  Nearest<T> search(const Samples<T>& batch) const {
    Nearest<T> nearest(batch, centres_, false, {}, options_.multiply);
    nearest.update(centres_);
    return nearest;
  }

  void assign() {
    fill(exec_, totals_.sums.view(), 0.0);
    fill(exec_, totals_.counts.view(), 0.0);
    double inertia = 0;
    double moves = 0;
    for_each_batch([&](const Samples<T>& batch, Index first) {
      Nearest<T> nearest = search(batch);
      const NearestTotals part = nearest.totals();
      totals_.sums += part.sums;
      totals_.counts += part.counts;
      inertia += sum(cast<double>(nearest.squared_distances()));
      auto stored = labels_.begin() + (first - data_.rows().begin);
      for (const int label : nearest.labels().to_vector())
        moves += std::exchange(*stored++, label) != label ? 1 : 0;
    });
    all_reduce(exec_, ranks_, totals_.sums.view());
    all_reduce(exec_, ranks_, totals_.counts.view());
    inertia_ = ranks_.reduced(inertia);
    totals_.moves = ranks_.reduced(moves);
    const std::vector<double> counts = totals_.counts.to_vector();
    totals_.empty = static_cast<int>(std::count(counts.begin(), counts.end(), 0.0));
  }

  /// It takes two more passes, and is rare.
  bool relocate_empty_clusters() {
    std::vector<FarPoint> points;
    for_each_batch([&](const Samples<T>& batch, Index first) {
      const auto found = far_points(search(batch), centres_, totals_.empty, first);
      points.insert(points.end(), found.begin(), found.end());
      keep_furthest(points, totals_.empty);
    });
    points = ranks_.all_gather<FarPoint>(points);
    keep_furthest(points, totals_.empty);
    if (points.empty()) return false;
    std::vector<Index> rows(points.size());
    std::transform(points.begin(), points.end(), rows.begin(), [](auto& far) { return far.row; });
    std::vector<Index> sorted = rows;
    std::sort(sorted.begin(), sorted.end());
    const Samples<T> own =
        collect([&](Index row) { return std::binary_search(sorted.begin(), sorted.end(), row); });
    for (Index& row : rows)
      row = std::lower_bound(sorted.begin(), sorted.end(), row) - sorted.begin();
    const auto values =
        nearest::fetch_rows(exec_, own, check_training_samples(exec_, own, ranks_), rows, ranks_);
    fill_empty_clusters(points,
                        Matrix<T>(exec_, upload(exec_, "plait::ml::kmeans_far_points", values,
                                                rows.size(), features_)),
                        totals_);
    return true;
  }

  const StreamedSet<T, int>& data_;
  const KMeansOptions<T>& options_;
  Exec exec_;
  Communicator ranks_;
  Index rows_;
  Index features_;
  Matrix<T> centres_;
  NearestTotals totals_;
  std::vector<int> labels_;
  double inertia_ = 0;
};

}  // namespace
}  // namespace kmeans

template <class T>
KMeansFit<T> KMeans<T>::fit(const StreamedSet<T, int>& data, const KMeansOptions<T>& options) {
  return data.ranks().fail_together([&] {
    const ProfileRegion region("plait::ml::kmeans_fit");
    kmeans::StreamedLloyd<T> lloyd(data, options);
    KMeansFit<T> fit =
        kmeans::best_of_restarts(options, [&](const Random& random) { return lloyd.run(random); });
    fit.model.info = kmeans::info_of(options, data.columns(), data.preparation());
    return fit;
  });
}

template KMeansFit<float> KMeans<float>::fit(const StreamedSet<float, int>&,
                                             const KMeansOptions<float>&);
template KMeansFit<double> KMeans<double>::fit(const StreamedSet<double, int>&,
                                               const KMeansOptions<double>&);

}  // namespace plait::ml
