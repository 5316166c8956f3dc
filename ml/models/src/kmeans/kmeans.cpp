#include <plait/ml/kmeans.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/nearest.hpp>

#include <algorithm>
#include <cmath>

#include "kmeans/lloyd.hpp"
#include "points.hpp"
#include "preparation.hpp"
#include "row_sets.hpp"
#include "statistics/scores.hpp"
#include "used_features.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace kmeans {

/// Seeds from the rows, each repeated in proportion to its weight.
template <class T>
Array<T, 2> weighted_seeds(const Exec& exec, const Samples<T>& samples, RowSplit split,
                           const KMeansOptions<T>& options, const Random& random,
                           const Communicator& ranks) {
  const std::vector<double> weights = download(exec, options.weights);
  const double own = std::accumulate(weights.begin(), weights.end(), 0.0);
  const std::vector<double> masses = ranks.all_gather<double>(std::span(&own, 1));
  const auto wanted = static_cast<double>(std::max(split.total, 2 * Index{options.clusters}));
  const double scale = wanted / std::accumulate(masses.begin(), masses.end(), 0.0);
  double reached =
      scale * std::accumulate(masses.begin(), masses.begin() + ranks.rank(), 0.0) + 0.5;
  std::vector<int> rows;
  for (int i = 0; i < samples.rows; ++i) {
    const double before = std::floor(std::exchange(reached, reached + scale * weights[i]));
    rows.insert(rows.end(), static_cast<std::size_t>(std::floor(reached) - before), i);
  }
  return first_centres(exec, chosen_rows(exec, samples, rows), split_of(std::ssize(rows), ranks),
                       options, random, ranks);
}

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
  const bool is_weighted = ranks.reduced(size_of(options.weights)) > 0;
  return best_of_restarts(options, [&](const Random& random) {
    Array<const T, 2> start = options.initial_centres;
    if (start.size() == 0)
      start = (is_weighted ? weighted_seeds<T> : first_centres<T>)(exec, samples, split, options,
                                                                   random, ranks);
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
  KMeansFit<T> fit =
      seed_and_fit(exec, used.narrowed(samples), split, options, samples.features, ranks);
  fit.model.centres = used.widened(fit.model.centres);
  return fit;
}

template <class T>
Samples<T> checked_for(const Exec& exec, const KMeans<T>& model, const Samples<T>& given) {
  Samples<T> samples = prepare(exec, given, model.info.preparation());
  require(model.centres.size() > 0, "the k-means model has no centres");
  check_test_samples(exec, samples, extent(model.centres, 1),
                     largest_coordinate<T>(samples.features));
  return samples;
}

/// [rows, clusters], for checked samples. The threads share whichever of the two are more.
template <class T>
Matrix<T> squared_distances(const Exec& exec, const Samples<T>& samples,
                            const Array<T, 2>& centres) {
  const bool turns = !samples.is_sparse() && samples.rows < extent(centres, 0);
  const Samples<T> many = turns ? Samples<T>(centres) : samples;
  const Matrix<const T> few(exec, turns ? samples.dense : Array<const T, 2>(centres));
  const Matrix<T> squares = nearest::squared_distances(many, few);
  return turns ? squares : squares.transposed();
}

/// For sparse rows, by the largest x·c − |c|²/2. Nothing if a feature far from zero leaves the
/// distances too few digits.
template <class T>
std::optional<Clustering> assign_by_scores(const Samples<T>& samples, const Matrix<T>& centres) {
  const Exec& exec = centres.exec();
  const Vector<double> biases = -0.5 * row_sums(square(cast<double>(centres)));
  const Vector<const Index> offsets(exec, samples.offsets);
  double inertia = sum(square(cast<double>(
      Vector<const T>(exec, samples.values).slice(offsets.get(0), offsets.get(samples.rows)))));
  const auto labels = Vector<int>::uninitialized(exec, samples.rows);
  statistics::linear_scoring<T, T>(samples, centres, {}, biases)
      .for_each_batch([&](Index first, const Matrix<double>& scores) {
        labels.slice(first, first + scores.rows()).assign(row_argmax(scores));
        inertia -= 2 * sum(row_max(scores));
      });
  if (!(inertia > -1e-4 * static_cast<double>(samples.rows) * min(biases))) return {};
  return Clustering{labels.view(), inertia};
}

/// The inertia is this rank's, and may be left 0 unless it `measures`.
template <class T>
Clustering assign_once(const Exec& exec, const KMeans<T>& model, const Samples<T>& given,
                       bool measures) {
  Samples<T> samples = checked_for(exec, model, given);
  // Arranging the centres takes several passes over them, which few sparse entries do not repay.
  if (samples.is_sparse() && samples.rows > 0 && size_of(samples.values) <= 40 * samples.features) {
    if (const auto found = assign_by_scores<T>(samples, {exec, model.centres})) return *found;
  }
  if (samples.rows > 0 && samples.rows <= nearest::most_measured_rows) {
    const Matrix<T> squares = squared_distances(exec, samples, model.centres);
    return {Vector<int>(cast<int>(row_argmin(squares))).view(),
            measures ? sum(cast<double>(row_min(squares))) : 0};
  }
  Array<const T, 2> stored = model.centres;
  if (samples.is_sparse()) {
    const UsedFeatures<T> used(exec, samples, stored, {});
    stored = used.narrowed(stored);
    samples = used.narrowed(samples);
  }
  const Matrix<const T> centres(exec, stored);
  Nearest<T> nearest(samples, centres, false);
  nearest.update(centres);
  exec.fence();
  return {nearest.labels().view(), measures ? sum(cast<double>(nearest.squared_distances())) : 0};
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
    if (ranks.reduced(size_of(options.weights)) > 0)
      row_weights(exec, options.weights, samples.rows, ranks);

    KMeansFit<T> fit = kmeans::fit_used_features(exec, samples, split, options, ranks);
    fit.model.info = kmeans::info_of(options, {.count = samples.features}, samples.preparation);
    return fit;
  });
}

template <class T>
Array<int, 1> KMeans<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  return kmeans::assign_once(exec, *this, samples, false).labels;
}

template <class T>
Array<T, 2> KMeans<T>::distances(const Exec& exec, const Samples<T>& given) const {
  const Samples<T> samples = kmeans::checked_for(exec, *this, given);
  require_memory("the distances to the centres",
                 2.0 * sizeof(T) * static_cast<double>(samples.rows * extent(centres, 0)));
  return Matrix<T>(sqrt(kmeans::squared_distances(exec, samples, centres))).view();
}

template <class T>
Clustering KMeans<T>::assign(const Exec& exec, const Samples<T>& samples,
                             const Communicator& ranks) const {
  return ranks.fail_together([&] {
    const Clustering own = kmeans::assign_once(exec, *this, samples, true);
    return Clustering{own.labels, ranks.reduced(own.inertia)};
  });
}

PLAIT_INSTANTIATE_STRUCT(KMeans);

}  // namespace plait::ml
