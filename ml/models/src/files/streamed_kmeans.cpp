#include <plait/core/collectives.hpp>
#include <plait/ml/data_sets.hpp>

#include <plait/core/detail/instantiate.hpp>

#include "kmeans/lloyd.hpp"
#include "row_sets.hpp"
#include "used_features.hpp"

namespace plait::ml {
namespace kmeans {
namespace {

/// visit(checked samples, the number of their first row in the file).
template <class T, class Visit>
void for_each_checked(const StreamedSet<T, int>& data, const UsedFeatures<T>* used,
                      const Visit& visit) {
  Index first = data.rows().begin;
  data.for_each_samples([&](const Samples<T>& batch) {
    require_values(data.exec(), batch, largest_coordinate<T>(batch.features), first);
    visit(used != nullptr ? used->narrowed(batch) : batch, first);
    first += batch.rows;
  });
}

/// As `HeldRows`, where an assignment is a pass over the file. Beyond a batch it holds a label for
/// each row.
template <class T>
class StreamedRows {
 public:
  /// With `used`, the rows and the centres have only those features.
  StreamedRows(const StreamedSet<T, int>& data, const UsedFeatures<T>* used, Index total,
               const KMeansOptions<T>& options)
      : data_(data),
        used_(used),
        options_(options),
        exec_(data.exec()),
        total_(total),
        features_(used != nullptr ? used->count() : data.feature_count()),
        totals_{Matrix<double>(exec_, options.clusters, features_),
                Vector<double>(exec_, options.clusters)},
        labels_(data.size(), -1) {}

  Index total() const { return total_; }
  const Communicator& ranks() const { return data_.ranks(); }

  /// From a random sample of about one batch.
  Array<const T, 2> seed(const Random& random) const {
    const double wanted =
        std::max(32.0 * options_.clusters, static_cast<double>(data_.batch_bytes()) /
                                               static_cast<double>(sizeof(T) * features_));
    const Random draws = random.stream(~std::uint64_t{0});
    const Samples<T> sample = collect([&](Index row) {
      return draws.uniform<double>(row) * static_cast<double>(total_) < wanted;
    });
    return first_centres(exec_, sample, check_training_samples(exec_, sample, ranks()), options_,
                         random, ranks());
  }

  NearestTotals assign(const Matrix<T>& centres, bool /*afresh*/) {
    fill(exec_, totals_.sums.view(), 0.0);
    fill(exec_, totals_.counts.view(), 0.0);
    double inertia = 0;
    double moves = 0;
    for_each_batch([&](const Samples<T>& batch, Index first) {
      Nearest<T> nearest = search(batch, centres);
      const NearestTotals part = nearest.totals();
      totals_.sums += part.sums;
      totals_.counts += part.counts;
      inertia += sum(cast<double>(nearest.squared_distances()));
      auto stored = labels_.begin() + (first - data_.rows().begin);
      for (const int label : nearest.labels().to_vector())
        moves += std::exchange(*stored++, label) != label ? 1 : 0;
    });
    all_reduce(exec_, ranks(), totals_.sums.view());
    all_reduce(exec_, ranks(), totals_.counts.view());
    inertia_ = ranks().reduced(inertia);
    totals_.moves = ranks().reduced(moves);
    totals_.searches = static_cast<double>(total_);
    const std::vector<double> counts = totals_.counts.to_vector();
    totals_.empty = static_cast<int>(std::count(counts.begin(), counts.end(), 0.0));
    return totals_;
  }

  /// This and the next take a pass each, and are rare.
  std::vector<FarPoint> furthest(const Matrix<T>& centres, int count) const {
    std::vector<FarPoint> points;
    for_each_batch([&](const Samples<T>& batch, Index first) {
      const auto found = far_points(search(batch, centres), centres, count, first);
      points.insert(points.end(), found.begin(), found.end());
      keep_furthest(points, count);
    });
    return points;
  }

  std::vector<T> values_of(const Exec& exec, std::vector<Index> rows) const {
    std::vector<Index> sorted = rows;
    std::sort(sorted.begin(), sorted.end());
    const Samples<T> own =
        collect([&](Index row) { return std::binary_search(sorted.begin(), sorted.end(), row); });
    for (Index& row : rows)
      row = std::lower_bound(sorted.begin(), sorted.end(), row) - sorted.begin();
    return nearest::fetch_rows(exec, own, check_training_samples(exec, own, ranks()), rows,
                               ranks());
  }

  KMeansFit<T> finish(const Matrix<T>& centres, bool moved) {
    if (moved) assign(centres, true);
    KMeansFit<T> fit;
    fit.labels = upload(exec_, "plait::ml::kmeans_labels", labels_);
    fit.inertia = inertia_;
    fit.empty_clusters = totals_.empty;
    return fit;
  }

 private:
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    for_each_checked(data_, used_, visit);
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

  Nearest<T> search(const Samples<T>& batch, const Matrix<T>& centres) const {
    Nearest<T> nearest(batch, centres, false, {}, options_.multiply);
    nearest.update(centres);
    return nearest;
  }

  const StreamedSet<T, int>& data_;
  const UsedFeatures<T>* used_;
  const KMeansOptions<T>& options_;
  Exec exec_;
  Index total_;
  Index features_;
  NearestTotals totals_;
  std::vector<int> labels_;
  double inertia_ = 0;
};

}  // namespace
}  // namespace kmeans

template <class T>
KMeansFit<T> KMeans<T>::fit(const StreamedSet<T, int>& data, const KMeansOptions<T>& options) {
  using Rows = kmeans::StreamedRows<T>;
  const Exec& exec = data.exec();
  const Communicator& ranks = data.ranks();
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::kmeans_fit");
    const Index total = ranks.reduced(data.size());
    const auto features = static_cast<double>(data.feature_count());
    kmeans::check_options(exec, options, data.feature_count(), total, ranks);
    require(!options.best_effort && options.weights.size() == 0,
            "streamed k-means takes no best-effort policy and no weights");
    const UsedFeatures<T>* used = nullptr;
    const auto batches = [&](const auto& visit) {
      kmeans::for_each_checked(data, used,
                               [&](const Samples<T>& batch, Index /*first*/) { visit(batch); });
    };
    std::optional<UsedFeatures<T>> of_sparse;
    if (data.is_sparse())
      used =
          &of_sparse.emplace(exec, data.feature_count(), batches, options.initial_centres, ranks);
    const Index width = used != nullptr ? used->count() : data.feature_count();
    require_memory("k-means", 64.0 * options.clusters * static_cast<double>(width) +
                                  8.0 * static_cast<double>(data.size()));
    const double least_squares = kmeans::least_squares_for(
        exec, options, width, static_cast<double>(total) * features, batches, ranks);
    KMeansFit<T> fit = kmeans::best_of_restarts(options, [&](const Random& random) {
      Rows rows(data, used, total, options);
      Array<const T, 2> start = options.initial_centres;
      if (start.size() == 0) {
        start = rows.seed(random);
      } else if (used != nullptr) {
        start = used->narrowed(start);
      }
      return kmeans::Lloyd<T, Rows>(std::move(rows), {exec, start}, options, least_squares).run();
    });
    if (used != nullptr) fit.model.centres = used->widened(fit.model.centres);
    fit.model.info = kmeans::info_of(options, data.columns(), data.preparation());
    return fit;
  });
}

PLAIT_INSTANTIATE_MEMBER(KMeans, fit,
                         KMeansFit<T>(const StreamedSet<T, int>&, const KMeansOptions<T>&));

}  // namespace plait::ml
