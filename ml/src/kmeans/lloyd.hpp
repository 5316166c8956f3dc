#pragma once

#include <plait/core/watch.hpp>
#include <plait/ml/until_converged.hpp>

#include "kmeans/steps.hpp"
#include "nearest/distances.hpp"

namespace plait::ml::kmeans {

template <class T>
class Lloyd {
 public:
  /// It also stops once the squares of the centres' movements sum to at most `least_squares`.
  Lloyd(const Samples<T>& samples, RowSplit split, const Matrix<const T>& start,
        const KMeansOptions<T>& options, const Communicator& ranks, double least_squares = 0)
      : samples_(samples),
        split_(split),
        options_(options),
        ranks_(ranks),
        least_squares_(least_squares),
        centres_(start.clone()),
        previous_(start.clone()),
        nearest_(samples, start, options.bounds, ranks, options.multiply) {
    if (options.best_effort) {
      labels_.emplace(start.exec(), nearest_.labels().view(), *options.best_effort, split.first);
    }
  }

  /// The centres alone, without a last assignment.
  Array<T, 2> train() {
    iterate();
    return centres_.view();
  }

  /// The rows that each centre is the mean of.
  std::vector<double> counts() const { return counts_.to_vector(); }

  KMeansFit<T> run() {
    const Convergence outcome = iterate();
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
  Convergence iterate() {
    return until_converged(
        {.tolerance = options_.tolerance, .max_iterations = most_rounds(options_)},
        [&] { return step(); });
  }

  /// One round. Returns how far the centres moved.
  double step() {
    report_headway({"k-means", rounds_, "rounds"});
    const bool selective = labels_ && !afresh_;
    nearest_.update(centres_, selective ? labels_->plan(centres_.exec()) : Array<const int, 1>());
    const NearestTotals totals = nearest_.totals(afresh_);
    const bool settled = totals.moves == 0 && rounds_ > 0;
    ++rounds_;
    searches_ += totals.searches;
    counts_ = totals.counts;
    afresh_ = totals.empty > 0 && relocate_empty_clusters(totals);

    previous_.assign(centres_);
    move_to_means(centres_, totals);
    if (afresh_) return simd::largest<double>;
    if (least_squares_ > 0 && sum(square(cast<double>(centres_) - previous_)) <= least_squares_)
      return 0;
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
  double least_squares_;
  Vector<double> counts_;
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

}  // namespace plait::ml::kmeans
