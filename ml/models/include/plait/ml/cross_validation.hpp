#pragma once

#include <plait/core/progress.hpp>
#include <plait/ml/linear.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace plait::ml {

struct CrossValidationOptions {
  int folds = 5;
  /// Standardises for each fit anew, from its own training rows.
  bool standardize = false;
  /// Whether the best settings are then fitted to all rows.
  bool refit = true;
  std::uint64_t seed = 0;
  ProgressOptions progress{};
};
OptionList options_of(CrossValidationOptions& all);

/// Of accuracies, or of a regression's mean squared errors: their mean and standard deviation over
/// the folds. Held-out rows count alike, whatever their weights.
struct FoldScore {
  double mean = 0;
  double deviation = 0;
  /// The folds whose fit stopped at its limit of steps.
  int unconverged = 0;
};

struct GridScores {
  /// One for each entry of the grid.
  std::vector<FoldScore> scores;
  /// The first with the best score.
  std::size_t best = 0;
  /// The fold of each row of all ranks.
  std::vector<int> folds;
};

template <class Model>
struct CrossValidation : GridScores {
  /// Without parameters unless it was refitted.
  Model model;
};

namespace detail {

/// Some rows, with their targets or their responses.
template <class T>
struct Labelled {
  Samples<T> samples;
  Targets targets{};
  Responses responses{};
};

struct Trial {
  double score;
  bool converged;
};

/// Gets a fold's training rows and held-out rows, which outlive its result: the trial of an entry.
template <class T>
using Trials =
    std::function<std::function<Trial(std::size_t)>(const Labelled<T>&, const Labelled<T>&)>;

/// Tries every entry of a grid on every fold, each on one rank. Collective.
template <class T>
GridScores score_grid(const Exec& exec, const Labelled<T>& own, std::size_t entries,
                      const Trials<T>& trials, const CrossValidationOptions& options,
                      const Communicator& ranks);

/// For a model that has no `Path`, on which fits of the same rows share their work.
template <class Model>
struct SeparateFits {
  Exec exec;
  Samples<typename Model::value_type> samples;
  Targets targets;

  template <class Options>
  auto fit(const Options& options) const {
    return Model::fit(exec, samples, targets, options);
  }
};

template <class Model, class T>
auto path_of(const Exec& exec, const Labelled<T>& rows) {
  if constexpr (requires { typename Model::Path; }) {
    return typename Model::Path(exec, rows.samples, rows.targets);
  } else {
    return SeparateFits<Model>{exec, rows.samples, rows.targets};
  }
}

double share_right(const Exec& exec, const Array<int, 1>& predicted, const Targets& truth);

/// A `fit` returns either its model, or an account of the run that holds it.
template <class Fit>
const auto& model_of(const Fit& fit) {
  if constexpr (requires { fit.model; }) {
    return fit.model;
  } else {
    return fit;
  }
}

template <class Fit>
bool has_converged([[maybe_unused]] const Fit& fit) {
  if constexpr (requires { fit.converged; }) {
    return fit.converged;
  } else {
    return true;
  }
}

}  // namespace detail

/// Scores each entry of a grid of a classifier's options by its accuracy on stratified folds, and
/// fits the best to all rows. Each rank passes its own rows, gathers all, and takes a share of the
/// fits. Collective.
template <FittedModel Model, class Options>
CrossValidation<Model> cross_validate(const Exec& exec,
                                      const Samples<typename Model::value_type>& samples,
                                      const Targets& targets, const std::vector<Options>& grid,
                                      const CrossValidationOptions& options = {},
                                      const Communicator& ranks = {}) {
  using Rows = detail::Labelled<typename Model::value_type>;
  const auto trials = [&](const Rows& training, const Rows& held_out) {
    return [&, path = detail::path_of<Model>(exec, training)](std::size_t entry) mutable {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): some models change it.
      Options settings = grid[entry];
      // Probabilities change no prediction, and cost five fits.
      if constexpr (requires { settings.probability; }) settings.probability = false;
      const auto fit = path.fit(settings);
      return detail::Trial{
          detail::share_right(exec, detail::model_of(fit).predict(exec, held_out.samples),
                              held_out.targets),
          detail::has_converged(fit)};
    };
  };
  CrossValidation<Model> result{detail::score_grid<typename Model::value_type>(
      exec, {samples, targets}, grid.size(), trials, options, ranks)};
  if (!options.refit) return result;
  result.model = detail::model_of(
      Model::fit(exec, options.standardize ? standardize(exec, samples, ranks) : samples, targets,
                 grid[result.best], ranks));
  return result;
}

/// The same for `Linear::regress`, by the least mean squared error on random folds.
template <class T>
CrossValidation<Linear<T>> cross_validate_regression(const Exec& exec, const Samples<T>& samples,
                                                     const Responses& responses,
                                                     const std::vector<LinearOptions>& grid,
                                                     const CrossValidationOptions& options = {},
                                                     const Communicator& ranks = {});

}  // namespace plait::ml
