#include <plait/ml/kmeans.hpp>

#include <plait/core/memory.hpp>
#include <plait/ml/nearest.hpp>

#include <algorithm>
#include <cmath>

#include "kmeans/lloyd.hpp"
#include "kmeans/used_features.hpp"
#include "points.hpp"
#include "preparation.hpp"

namespace plait::ml {
namespace kmeans {

template <class T>
KMeansFit<T> seed_and_fit(const Exec& exec, const Samples<T>& samples, RowSplit split,
                          const KMeansOptions<T>& options, Index features,
                          const Communicator& ranks) {
  require_memory("k-means", 64.0 * options.clusters * static_cast<double>(samples.features) +
                                64.0 * static_cast<double>(samples.rows));
  const double least_squares = least_squares_for(
      exec, options, samples.features,
      static_cast<double>(split.total) * static_cast<double>(features),
      [&](const auto& visit) { visit(samples); }, ranks);
  return best_of_restarts(options, [&](const Random& random) {
    Array<const T, 2> start = options.initial_centres;
    if (start.size() == 0) start = first_centres(exec, samples, split, options, random, ranks);
    const Matrix<const T> centres(exec, start);
    return Lloyd<T>({samples, split, centres, options, ranks}, centres, options, least_squares)
        .run();
  });
}

template <class T>
KMeansFit<T> fit_used_features(const Exec& exec, const Samples<T>& samples, RowSplit split,
                               KMeansOptions<T> options, const Communicator& ranks) {
  if (ranks.reduced<Index>(samples.is_sparse(), Reduction::min) == 0)
    return seed_and_fit(exec, samples, split, options, samples.features, ranks);
  const UsedFeatures<T> used(exec, samples, options.initial_centres, ranks);
  options.initial_centres = used.narrowed(options.initial_centres);
  KMeansFit<T> fit = seed_and_fit(exec, used.samples(), split, options, samples.features, ranks);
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
    kmeans::check_options(exec, options, samples.features, split.total, ranks);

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
Array<T, 2> KMeans<T>::distances(const Exec& exec, const Samples<T>& given) const {
  const Samples<T> samples = prepare(exec, given, info.preparation());
  check_test_samples(exec, samples, extent(centres, 1), largest_coordinate<T>(samples.features));
  const Index clusters = extent(centres, 0);
  require_memory("the distances to the centres",
                 2.0 * sizeof(T) * static_cast<double>(samples.rows * clusters));
  const Vector<double> norms = row_sums(square(cast<double>(Matrix<T>(exec, centres))));
  const auto squares = Matrix<T>::uninitialized(exec, clusters, samples.rows);
  const auto sums = Matrix<double>::uninitialized(
      exec, clusters, ceil_div(samples.rows, nearest::measured_together));
  nearest::measure_distances<T>(exec, samples,
                                {centres.data(), norms.data(), static_cast<int>(clusters)},
                                squares.data(), sums.data());
  return Matrix<T>(sqrt(transpose(squares))).view();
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
