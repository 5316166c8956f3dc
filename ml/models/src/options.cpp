// The options of the applications, each described once.
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/cross_validation.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/inference.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

namespace plait::ml {
namespace {

template <class Count>
Option iterations_option(Count& limit, const char* help) {
  return Option("max_iterations", limit, help).keyword("max_iter").at_least(1);
}

template <class Real>
Option tolerance_option(Real& tolerance, const char* help) {
  return Option("tolerance", tolerance, help).keyword("tol").at_least(0);
}

Option c_option(double& c, const char* help) {
  return Option("c", c, help).keyword("C").stored_as("C").above(0).searched();
}

Option priors_option(std::vector<double>& priors) {
  return Option("priors", priors,
                "The classes' probabilities, in the order of the sorted labels; by default their "
                "shares")
      .at_least(0);
}

Option probability_option(bool& probability) {
  return {"probability", probability, "Calibrate class probabilities, by five more fits"};
}

}  // namespace

Names names_of(Seeding /*any*/) { return {"k-means++", "random"}; }

template <class T>
OptionList options_of(KMeansOptions<T>& all) {
  const auto has_policy = [&] { return io::Setting(all.best_effort.has_value()); };
  const auto set_patience = [&](const io::Setting& rounds) {
    all.best_effort = SkipConverged{.patience = static_cast<int>(std::get<Index>(rounds))};
  };
  return {
      Option("clusters", all.clusters, "The number of centres, unless they are given").at_least(1),
      Option("seeding", all.seeding, "How starting centres are drawn from the rows"),
      Option("restarts", all.restarts, "Seedings to run from; the least inertia is kept")
          .at_least(1),
      Option("hierarchical", all.hierarchical,
             "Cluster in two levels: far quicker for many clusters"),
      iterations_option(all.max_iterations, "The most rounds"),
      tolerance_option(all.tolerance, "Stop when the centres' entries move by this much in sum"),
      Option("relative_tolerance", all.relative_tolerance,
             "Stop when the squares of their movements sum to this share of the features' mean "
             "variance")
          .keyword("relative_tol")
          .at_least(0),
      Option("bounds", all.bounds, "Skip distances that cannot matter; the answer is the same"),
      Option("best_effort", Option::Type::whole, has_policy, set_patience,
             "Stop searching for a point whose label has held for N rounds")
          .at_least(0),
      multiply_option(all.multiply),
      seed_option(all.seed)};
}

PLAIT_INSTANTIATE(options_of);

OptionList options_of(GdaOptions& all) {
  return {Option("shrinkage", all.shrinkage, "How far the covariance moves towards a spherical one")
              .at_least(0)
              .at_most(1)
              .searched(),
          Option("singular_tolerance", all.singular_tolerance,
                 "Leave out directions of a smaller deviation, in units of the features' own")
              .keyword("singular_tol")
              .at_least(0),
          Option("automatic_shrinkage", all.automatic_shrinkage,
                 "Shrink each class's correlations by Ledoit and Wolf's rule"),
          priors_option(all.priors)};
}

OptionList options_of(NaiveBayesOptions& all) {
  return {Option("likelihood", all.likelihood, "For counts, or for real values"),
          Option("alpha", all.alpha, "Multinomial: added to every count").at_least(0).searched(),
          Option("variance_smoothing", all.variance_smoothing,
                 "Gaussian: the share of a feature's variance that is added to that in each class")
              .at_least(0)
              .searched(),
          Option("smooth_by_largest", all.smooth_by_largest,
                 "Take that share of the largest variance, as scikit-learn does"),
          priors_option(all.priors)};
}

OptionList options_of(SvmOptions& all) {
  return {Option("kernel", all.kernel, "The kernel"),
          c_option(all.c, "The penalty on margin violations"),
          Option("gamma", all.gamma, "By default 1 / (features · variance)").above(0).searched(),
          Option("degree", all.degree, "Of the polynomial kernel").at_least(1).searched(),
          Option("coef0", all.coef0, "The polynomial kernel's constant").searched(),
          probability_option(all.probability),
          tolerance_option(all.tolerance, "On the gap of the most violating pair").above(0),
          iterations_option(all.max_iterations, "SMO steps for each pair of classes"),
          Option("cache_megabytes", all.cache_megabytes, "Of the kernel cache of all ranks, in MiB")
              .keyword("cache_size")
              .at_least(0),
          Option("shrinking", all.shrinking, "Set aside variables that are stuck at a bound"),
          Option("working_set", all.working_set, "Variables that SMO chooses from at a time")
              .at_least(2)
              .at_most(4096),
          Option("relaxed_sets", all.relaxed_sets,
                 "Working sets solved side by side from a stale gradient")
              .keyword("relaxed")
              .at_least(1)
              .at_most(256),
          seed_option(all.seed)};
}

OptionList options_of(LinearOptions& all) {
  return {
      Option("loss", all.loss, "squared and absolute make it a regression on the labels"),
      c_option(all.c, "The weight of the loss against the penalty"),
      Option("l1_ratio", all.l1_ratio, "The L1 norm's share of the penalty; 1 is the lasso")
          .at_least(0)
          .at_most(1)
          .searched(),
      Option("penalty", all.penalty, "Penalise the weights"),
      Option("fit_intercept", all.fit_intercept, "Fit an intercept"),
      Option("intercept_scaling", all.intercept_scaling,
             "The feature whose weight a penalised intercept is")
          .above(0),
      Option("epsilon", all.epsilon, "Regression: the error that is free").at_least(0).searched(),
      Option("liblinear", all.liblinear,
             "Penalise the intercept and fit each class against the rest, as LIBLINEAR does"),
      probability_option(all.probability),
      tolerance_option(all.tolerance, "On the share of the objective still to be gained").above(0),
      iterations_option(all.max_iterations, "The most steps of the solver"),
      seed_option(all.seed)};
}

OptionList options_of(RbmOptions& all) {
  return {
      Option("hidden", all.hidden, "Hidden units").at_least(1),
      Option("batch", all.batch, "Rows of an update, over all ranks").at_least(1),
      Option("epochs", all.epochs, "Passes over the samples").at_least(1).may_change(),
      Option("gibbs_steps", all.gibbs_steps, "The k of CD-k").at_least(1),
      Option("persistent", all.persistent, "Keep the chains running between updates"),
      Option("sample_visible", all.sample_visible,
             "What a chain takes; by default samples only if it is persistent")
          .keyword("visible")
          .words({"means", "samples"}),
      Option("learning_rate", all.learning_rate, "The step size").above(0),
      Option("weight_decay", all.weight_decay, "The L2 penalty").at_least(0),
      Option("momentum", all.momentum, "In the early epochs and, if it is given, after them too")
          .at_least(0)
          .below(1)
          .implies([&] { all.final_momentum = all.momentum; }),
      Option("final_momentum", all.final_momentum,
             "After the early epochs; by default 0.9 unless the chains are persistent")
          .at_least(0)
          .below(1),
      Option("early_epochs", all.early_epochs, "Those with the first momentum").at_least(0),
      Option("initial_scale", all.initial_scale, "The first weights' standard deviation")
          .at_least(0),
      Option("shuffle", all.shuffle, "Shuffle the rows in each epoch"),
      multiply_option(all.multiply).may_change(),
      seed_option(all.seed)};
}

OptionList options_of(BeliefOptions& all) {
  return {
      Option("max_product", all.max_product, "Find max-marginals, for the most likely assignment"),
      Option("damping", all.damping, "The share of the old log-message that stays")
          .at_least(0)
          .below(1),
      tolerance_option(all.tolerance,
                       "On the change of a log-message or a marginal; by default 1e-5 in float, "
                       "1e-10 in double"),
      iterations_option(all.max_iterations, "The most rounds"),
      Option("schedule", all.schedule,
             "The order of updates; automatic sweeps a tree, and turns to coloured if synchronous "
             "rounds stall")};
}

OptionList options_of(InferenceOptions& all) {
  return {Option("max_product", all.max_product, "Find the most probable assignment"),
          Option("effort", all.effort, "Scales the time and memory that an exact answer may take")
              .at_least(0)};
}

OptionList options_of(CrossValidationOptions& all) {
  return {Option("folds", all.folds, "Parts of the samples, each held out once").at_least(2),
          Option("standardize", all.standardize, "Standardise for each fit anew").only_in_cpp(),
          Option("refit", all.refit, "Fit the best settings to all rows").only_in_cpp(),
          seed_option(all.seed)};
}

}  // namespace plait::ml
