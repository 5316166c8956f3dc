#pragma once

#include <plait/core/progress.hpp>
#include <plait/ml/until_converged.hpp>

#include <numeric>

#include "kmeans/steps.hpp"
#include "nearest/distances.hpp"
#include "preparation.hpp"
#include "statistics/class_statistics.hpp"

namespace plait::ml::kmeans {

/// What Lloyd's rounds ask of rows, here for those in memory. All calls are collective.
template <class T>
class HeldRows {
 public:
  HeldRows(const Samples<T>& samples, RowSplit split, const Matrix<const T>& start,
           const KMeansOptions<T>& options, const Communicator& ranks)
      : samples_(samples),
        split_(split),
        ranks_(ranks),
        weights_(start.exec(), options.weights),
        is_weighted_(ranks.reduced(weights_.size()) > 0),
        nearest_(samples, start, options.bounds, ranks, options.multiply) {
    if (options.best_effort) {
      labels_.emplace(start.exec(), nearest_.labels().view(), *options.best_effort, split.first);
    }
  }

  Index total() const { return split_.total; }
  const Communicator& ranks() const { return ranks_; }

  /// With `afresh`, every row is searched and summed.
  NearestTotals assign(const Matrix<T>& centres, bool afresh) {
    nearest_.update(centres,
                    labels_ && !afresh ? labels_->plan(centres.exec()) : Array<const int, 1>());
    return totals(afresh);
  }

  /// This rank's, of the last assignment.
  std::vector<FarPoint> furthest(const Matrix<T>& centres, int count) const {
    return far_points(nearest_, centres, count, split_.first, weights_.to_vector());
  }

  std::vector<T> values_of(const Exec& exec, const std::vector<Index>& rows) const {
    return nearest::fetch_rows(exec, samples_, split_, rows, ranks_);
  }

  /// The exact labels, inertia and empty clusters. `moved` is false if the centres are those of the
  /// last assignment.
  KMeansFit<T> finish(const Matrix<T>& centres, bool /*moved*/) {
    nearest_.update(centres);
    KMeansFit<T> fit;
    fit.labels = nearest_.labels().view();
    const auto squares = cast<double>(nearest_.squared_distances());
    fit.inertia = ranks_.reduced(is_weighted_ ? dot(squares, weights_) : sum(squares));
    fit.empty_clusters = totals(false).empty;
    return fit;
  }

 private:
  NearestTotals totals(bool afresh) {
    NearestTotals plain = nearest_.totals(afresh);
    if (!is_weighted_) return plain;
    // Weights that come and go would leave their rounding in a cluster that has emptied.
    const Exec& exec = weights_.exec();
    const statistics::Batch<T> rows{samples_, nearest_.labels().data(), 0, weights_.data()};
    plain.sums = Matrix<double>::uninitialized(exec, plain.sums.extents());
    statistics::sum_by_class(rows, plain.sums);
    plain.counts = statistics::count_by_class(exec, rows, plain.sums.rows());
    all_reduce(exec, ranks_, plain.sums.view());
    all_reduce(exec, ranks_, plain.counts.view());
    plain.empty = static_cast<int>(sum(plain.counts <= 0));
    return plain;
  }

  Samples<T> samples_;
  RowSplit split_;
  Communicator ranks_;
  Vector<const double> weights_;
  bool is_weighted_;
  Nearest<T> nearest_;
  std::optional<BestEffortVector<int>> labels_;
};

/// The sum of the squares of the centres' movements at which `relative_tolerance` stops a run.
/// `for_each_batch` calls its argument with this rank's samples. Collective.
template <class T, class Batches>
double least_squares_for(const Exec& exec, const KMeansOptions<T>& options, Index features,
                         double entries, const Batches& for_each_batch, const Communicator& ranks) {
  if (options.relative_tolerance == 0) return 0;
  double squares = 0;
  for (const Moments& feature : feature_moments(exec, features, for_each_batch, ranks))
    squares += feature.squares;
  return options.relative_tolerance * squares / entries;
}

template <class T, class Rows = HeldRows<T>>
class Lloyd {
 public:
  /// It also stops once the squares of the centres' movements sum to at most `least_squares`.
  Lloyd(Rows rows, const Matrix<const T>& start, const KMeansOptions<T>& options,
        double least_squares = 0)
      : rows_(std::move(rows)),
        limits_{.tolerance = options.tolerance, .max_iterations = most_rounds(options)},
        least_squares_(least_squares),
        centres_(start.clone()),
        previous_(start.clone()) {}

  /// The centres alone, without a last assignment.
  Array<T, 2> train() {
    iterate();
    return centres_.view();
  }

  /// The rows that each centre is the mean of.
  std::vector<double> counts() const { return counts_.to_vector(); }

  KMeansFit<T> run() {
    const Convergence outcome = iterate();
    KMeansFit<T> fit = rows_.finish(centres_, !settled_);
    fit.model.centres = centres_.view();
    fit.iterations = static_cast<int>(outcome.iterations);
    fit.converged = outcome.converged();
    fit.skipped_share = 1 - searches_ / static_cast<double>(rows_.total() * fit.iterations);
    return fit;
  }

 private:
  Convergence iterate() {
    return until_converged(limits_, [&] { return step(); });
  }

  /// One round. Returns how far the centres moved.
  double step() {
    progress_.update(rounds_);
    const NearestTotals totals = rows_.assign(centres_, afresh_);
    searches_ += totals.searches;
    counts_ = totals.counts;
    afresh_ = totals.empty > 0 && relocate_empty_clusters(totals);
    settled_ = totals.moves == 0 && rounds_ > 0 && !afresh_;
    ++rounds_;

    previous_.assign(centres_);
    move_to_means(centres_, totals);
    if (afresh_) return simd::largest<double>;
    if (least_squares_ > 0 && sum(square(cast<double>(centres_) - previous_)) <= least_squares_)
      return 0;
    return settled_ ? 0 : distance_(centres_, previous_);
  }

  /// Hands far points to the empty clusters, in the totals. Returns whether there was one.
  bool relocate_empty_clusters(const NearestTotals& totals) {
    const Exec& exec = centres_.exec();
    auto points =
        rows_.ranks().template all_gather<FarPoint>(rows_.furthest(centres_, totals.empty));
    keep_furthest(points, totals.empty);
    if (points.empty()) return false;
    std::vector<Index> rows(points.size());
    std::transform(points.begin(), points.end(), rows.begin(), [](auto& far) { return far.row; });
    const Matrix<T> x(exec, upload(exec, "plait::ml::kmeans_far_points",
                                   rows_.values_of(exec, rows), rows.size(), centres_.columns()));
    fill_empty_clusters(points, x, totals);
    return true;
  }

  Rows rows_;
  ConvergenceOptions limits_;
  double least_squares_;
  Progress progress_{"k-means", "rounds"};
  Vector<double> counts_;
  Matrix<T> centres_;
  Matrix<T> previous_;
  DefaultDistance distance_;
  /// At the start and after a relocation every row is searched and summed again: the far point may
  /// have drowned the other terms of the sum that it left.
  bool afresh_ = true;
  bool settled_ = false;
  Index rounds_ = 0;
  double searches_ = 0;
};

}  // namespace plait::ml::kmeans
