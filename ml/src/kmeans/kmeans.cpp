#include <plait/ml/kmeans.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>

#include "kmeans/seeding.hpp"
#include "kmeans/totals.hpp"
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
  require_memory("k-means", 64.0 * options.clusters * static_cast<double>(samples.features) +
                                64.0 * static_cast<double>(samples.rows));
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

template <class T>
class Lloyd {
 public:
  Lloyd(const Exec& exec, const Samples<T>& samples, RowSplit split, const Array<const T, 2>& start,
        const KMeansOptions<T>& options, const Communicator& ranks)
      : exec_(exec),
        samples_(samples),
        split_(split),
        options_(options),
        ranks_(ranks),
        assignment_(exec, samples, start, options.bounds),
        totals_(exec, samples, options.clusters, assignment_.changes(), ranks),
        distances_(allocate<T>(exec, "plait::ml::kmeans_distances", samples.rows)) {
    if (options.best_effort) {
      labels_.emplace(exec, assignment_.labels(), *options.best_effort, split.first);
    }
  }

  KMeansFit<T> run() {
    KMeansFit<T> fit;
    double searches = 0;
    // At the start and after a relocation every row is searched and summed again: the far point
    // may have drowned the other terms of the sum that it left.
    for (bool afresh = true; !fit.converged && fit.iterations < options_.max_iterations;) {
      assignment_.update(exec_, labels_ && !afresh ? labels_->plan(exec_).data() : nullptr);
      totals_.update(exec_, afresh);
      const bool settled = totals_.moves() == 0 && fit.iterations > 0;
      afresh = empty_clusters() > 0 && relocate_empty_clusters();
      const double movement = assignment_.centres().move_to_means(exec_, totals_.values().data());
      fit.converged = !afresh && (settled || movement <= options_.tolerance);
      searches += totals_.searches();
      ++fit.iterations;
    }
    assignment_.update(exec_);
    totals_.update(exec_, false);
    fit.labels = assignment_.labels();
    fit.inertia = ranks_.reduced(assignment_.measure(exec_, distances_));
    fit.model.centres = assignment_.centres().positions();
    fit.empty_clusters = empty_clusters();
    fit.skipped_share = 1 - searches / static_cast<double>(split_.total * fit.iterations);
    return fit;
  }

 private:
  int empty_clusters() const {
    return static_cast<int>(std::count(totals_.counts().begin(), totals_.counts().end(), 0.0));
  }

  /// Up to `count` of the points furthest from their centres, over all ranks, furthest first. A
  /// point that differs from its centre by the rounding of a mean alone is left out.
  std::vector<FarPoint> far_points(std::size_t count) {
    assignment_.measure(exec_, distances_);
    const auto distances = download(exec_, distances_);
    const auto labels = download(exec_, assignment_.labels());
    const auto norms = download(
        exec_,
        Array<const double, 1>(assignment_.centres().table().squared_norms, options_.clusters));
    std::vector<FarPoint> points;
    for (Index i = 0; i < samples_.rows; ++i) {
      if (distances[i] > 1e-24 * norms[labels[i]]) {
        points.push_back({distances[i], split_.first + i, labels[i]});
      }
    }
    const auto keep_furthest = [&] {
      const std::size_t kept = std::min(count, points.size());
      std::partial_sort(points.begin(), points.begin() + kept, points.end());
      points.resize(kept);
    };
    keep_furthest();
    points = ranks_.all_gather<FarPoint>(points);
    keep_furthest();
    return points;
  }

  /// Hands far points to the empty clusters, in the totals. Returns whether there was one.
  bool relocate_empty_clusters() {
    const auto points = far_points(empty_clusters());
    std::vector<Index> rows(points.size());
    std::transform(points.begin(), points.end(), rows.begin(), [](auto& far) { return far.row; });
    const auto values = fetch_rows(exec_, samples_, split_, rows, ranks_);

    const Index n = samples_.features;
    auto totals = download(exec_, totals_.values());
    double* const counts = totals.data() + options_.clusters * n;
    Index empty = 0;
    for (std::size_t m = 0; m < points.size(); ++m, ++empty) {
      while (totals_.counts()[empty] != 0) ++empty;
      for (Index f = 0; f < n; ++f) {
        totals[points[m].cluster * n + f] -= values[m * n + f];
        totals[empty * n + f] = values[m * n + f];
      }
      counts[points[m].cluster] -= 1;
      counts[empty] = 1;
    }
    plait::copy(exec_, totals_.values(), totals);
    exec_.fence();
    return !points.empty();
  }

  Exec exec_;
  Samples<T> samples_;
  RowSplit split_;
  KMeansOptions<T> options_;
  Communicator ranks_;
  Assignment<T> assignment_;
  Totals<T> totals_;
  Array<T, 1> distances_;
  std::optional<BestEffortVector<int>> labels_;
};

template <class T>
Assignment<T> assign_once(const Exec& exec, const Samples<T>& samples,
                          const Array<const T, 2>& centres) {
  require(centres.size() > 0, "the k-means model has no centres");
  check_test_samples(exec, samples, extent(centres, 1), largest_coordinate<T>(samples.features));
  Assignment<T> assignment(exec, samples, centres, false);
  assignment.update(exec);
  exec.fence();
  return assignment;
}

}  // namespace kmeans

template <class T>
KMeansFit<T> KMeans<T>::fit(const Exec& exec, const Samples<T>& samples,
                            const KMeansOptions<T>& options, const Communicator& ranks) {
  const ProfileRegion region("plait::ml::kmeans_fit");
  const RowSplit split =
      check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features));
  ranks.fail_together([&] { kmeans::check_options(exec, options, samples, split.total); });
  const bool seeded = options.initial_centres.size() == 0;
  Array<const T, 2> start = options.initial_centres;
  if (seeded) {
    start =
        kmeans::Seeding<T>(exec, samples, split, options.clusters, ranks).choose({options.seed});
  }
  std::optional<kmeans::Lloyd<T>> lloyd;
  ranks.fail_together([&] { lloyd.emplace(exec, samples, split, start, options, ranks); });
  KMeansFit<T> fit = lloyd->run();
  fit.model.info.columns.count = samples.features;
  fit.model.info.settings = {{"clusters", options.clusters},
                             {"init", seeded ? "k-means++" : "given"},
                             {"max_iterations", options.max_iterations},
                             {"tolerance", options.tolerance},
                             {"seed", static_cast<Index>(options.seed)},
                             {"best_effort", options.best_effort.has_value()}};
  return fit;
}

template <class T>
Array<int, 1> KMeans<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return kmeans::assign_once<T>(exec, samples, centres).labels();
}

template <class T>
Clustering KMeans<T>::assign(const Exec& exec, const Samples<T>& samples,
                             const Communicator& ranks) const {
  Clustering clustering;
  ranks.fail_together([&] {
    const auto assignment = kmeans::assign_once<T>(exec, samples, centres);
    clustering = {
        assignment.labels(),
        assignment.measure(exec, allocate<T>(exec, "plait::ml::kmeans_distances", samples.rows))};
  });
  clustering.inertia = ranks.reduced(clustering.inertia);
  return clustering;
}

template <class T>
void KMeans<T>::save(const Exec& exec, const std::string& path, const Communicator& ranks) const {
  save_model(
      path, kind(), info,
      [&](const io::Group& file) { write_parameter(exec, file, "centres", centres); }, ranks);
}

template <class T>
KMeans<T> KMeans<T>::load(const Exec& exec, const std::string& path) {
  const auto file = io::StoredFile::open(path, kind());
  const ModelInfo info = read_model_info(file);
  return {read_parameter<T, 2>(exec, file, "centres", {any_length, info.columns.count}), info};
}

template struct KMeans<float>;
template struct KMeans<double>;

}  // namespace plait::ml
