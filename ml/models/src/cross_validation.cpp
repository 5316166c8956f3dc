#include <plait/ml/cross_validation.hpp>

#include <cmath>
#include <numeric>
#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>

#include "row_sets.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace {

/// The labelled rows of all ranks.
template <class T>
class WholeSet {
 public:
  WholeSet(const Exec& exec, const detail::Labelled<T>& own, const Communicator& ranks)
      : exec_(exec),
        classes_(own.targets.classes),
        class_weights_(own.targets.class_weights),
        preparation_(own.samples.preparation) {
    const Samples<T> samples = prepare(exec, own.samples);
    check_training_samples(exec, samples, ranks);
    if (is_regression()) {
      require_shape("the labels", shape_of(own.responses.values), {samples.rows});
    } else {
      check_targets(exec, {own.targets.indices, classes_}, samples.rows, ranks);
    }
    const auto& weights = is_regression() ? own.responses.weights : own.targets.weights;
    if (ranks.reduced(size_of(weights)) > 0)
      weights_ = ranks.all_gather<double>(row_weights(exec, weights, samples.rows, ranks));
    values_ = ranks.all_gather<double>(download(exec, own.responses.values));
    labels_ = ranks.all_gather<int>(download(exec, own.targets.indices));
    samples_ = samples_of_all_ranks(exec, samples, ranks);

    if (is_regression()) labels_.assign(samples_.rows, 0);
  }

  bool is_regression() const { return classes_.size() == 0; }

  std::vector<int> folds(const CrossValidationOptions& options) const {
    require(options.folds >= 2 && options.folds <= samples_.rows, "there are ", options.folds,
            " folds; expected 2 to the number of samples, ", samples_.rows);
    std::vector<Index> counts(std::max<Index>(classes_.size(), 1));
    for (const int label : labels_) ++counts[label];
    for (Index c = 0; c < classes_.size(); ++c) {
      require(counts[c] >= 2, "class '", classes_.text_of(c), "' has ",
              counts[c] == 0 ? "no" : "one",
              " sample; cross-validation needs at least two of each class");
    }
    return stratified_folds(labels_, options.folds, {options.seed});
  }

  detail::Labelled<T> part(const std::vector<int>& rows) const {
    const std::string label = "plait::ml::fold";
    detail::Labelled<T> part{chosen_rows(exec_, samples_, rows)};
    part.samples.preparation = preparation_;
    const auto weights = upload(exec_, label, weights_.empty() ? weights_ : picked(weights_, rows));
    if (is_regression()) {
      part.responses = {upload(exec_, label, picked(values_, rows)), weights};
    } else {
      part.targets = {upload(exec_, label, picked(labels_, rows)), classes_, weights,
                      class_weights_};
    }
    return part;
  }

 private:
  Exec exec_;
  io::Labels classes_;
  ClassWeights class_weights_;
  Preparation preparation_;
  Samples<T> samples_;
  std::vector<int> labels_;
  std::vector<double> values_, weights_;
};

FoldScore summary_of(std::span<const double> scores, std::span<const int> unconverged) {
  const auto count = static_cast<double>(scores.size());
  FoldScore summary{.mean = std::accumulate(scores.begin(), scores.end(), 0.0) / count,
                    .unconverged = std::accumulate(unconverged.begin(), unconverged.end(), 0)};
  for (const double score : scores) summary.deviation += std::pow(score - summary.mean, 2) / count;
  summary.deviation = std::sqrt(summary.deviation);
  return summary;
}

}  // namespace

double detail::share_right(const Exec& exec, const Array<int, 1>& predicted, const Targets& truth) {
  const std::vector<int> guesses = download(exec, predicted);
  const std::vector<int> answers = download(exec, truth.indices);
  return std::inner_product(guesses.begin(), guesses.end(), answers.begin(), 0.0, std::plus<>(),
                            std::equal_to<>()) /
         static_cast<double>(guesses.size());
}

template <class T>
GridScores detail::score_grid(const Exec& exec, const Labelled<T>& own, std::size_t entries,
                              const Trials<T>& trials, const CrossValidationOptions& options,
                              const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::cross_validate");
    agreed_settings(ranks, options);
    require_same(ranks, {{"the size of the grid", static_cast<Index>(entries)}});
    require(entries > 0, "the grid of settings is empty; expected at least one entry");
    const WholeSet<T> all(exec, own, ranks);
    GridScores result{.folds = all.folds(options)};
    const auto folds = static_cast<std::size_t>(options.folds);
    std::vector<double> scores(entries * folds);
    std::vector<int> unconverged(scores.size());
    Progress progress(options.progress, "cross-validate", std::ssize(scores), "fits");
    for (std::size_t fold = 0; fold < folds; ++fold) {
      std::vector<int> rows[2];
      for (int row = 0; row < std::ssize(result.folds); ++row)
        rows[result.folds[row] == static_cast<int>(fold) ? 1 : 0].push_back(row);
      std::optional<std::pair<Labelled<T>, Labelled<T>>> parts;
      std::function<Trial(std::size_t)> trial;
      for (std::size_t entry = 0; entry < entries; ++entry) {
        // Each entry's folds go to different ranks, since entries differ in cost and folds do not.
        const std::size_t task = entry * folds + fold;
        if (static_cast<int>(task % ranks.size()) != ranks.rank()) continue;
        if (!parts) {
          Samples<T>& training = parts.emplace(all.part(rows[0]), all.part(rows[1])).first.samples;
          if (options.standardize) training = standardize(exec, training);
          trial = trials(parts->first, parts->second);
        }
        const Trial outcome = trial(entry);
        scores[task] = outcome.score;
        unconverged[task] = outcome.converged ? 0 : 1;
        progress.update(static_cast<Index>(fold * entries + entry + 1));
      }
    }
    ranks.all_reduce(std::span(scores));
    ranks.all_reduce(std::span(unconverged));
    const double sign = all.is_regression() ? -1 : 1;
    for (std::size_t entry = 0; entry < entries; ++entry) {
      result.scores.push_back(summary_of(std::span(scores).subspan(entry * folds, folds),
                                         std::span(unconverged).subspan(entry * folds, folds)));
      if (sign * result.scores[entry].mean > sign * result.scores[result.best].mean)
        result.best = entry;
    }
    return result;
  });
}

template <class T>
CrossValidation<Linear<T>> cross_validate_regression(const Exec& exec, const Samples<T>& samples,
                                                     const Responses& responses,
                                                     const std::vector<LinearOptions>& grid,
                                                     const CrossValidationOptions& options,
                                                     const Communicator& ranks) {
  using Rows = detail::Labelled<T>;
  const auto trials = [&](const Rows& training, const Rows& held_out) {
    return [&, path = LinearPath<T>(exec, training.samples, training.responses)](
               std::size_t entry) mutable {
      const auto fit = path.fit(grid[entry]);
      return detail::Trial{fit.model.mean_squared_error(exec, held_out.samples, held_out.responses),
                           fit.converged};
    };
  };
  CrossValidation<Linear<T>> result{
      detail::score_grid<T>(exec, {samples, {}, responses}, grid.size(), trials, options, ranks)};
  if (!options.refit) return result;
  result.model =
      Linear<T>::regress(exec, options.standardize ? standardize(exec, samples, ranks) : samples,
                         responses, grid[result.best], ranks)
          .model;
  return result;
}

PLAIT_INSTANTIATE(detail::score_grid);
PLAIT_INSTANTIATE(cross_validate_regression);

}  // namespace plait::ml
