#include "ml/classifiers.hpp"

namespace plait::cli {
namespace {

void add_weight_flags(const Command& command, FitFlags& flags, bool& probability) {
  command.option("--class-weight", flags.class_weights,
                 "balanced, or a list such as cat=2,dog=0.5");
  reads_file(command.option("--weights", flags.weights, "A file with one weight per sample"));
  command.flag("--probability", probability, "Calibrate class probabilities, by five more fits");
}

}  // namespace

void GdaFlags::add_model_flags(const Command& command, Searchable<Options>& settings) {
  settings
      .add(command, "--shrinkage", options, &Options::shrinkage,
           "From 0 to 1: towards a spherical covariance")
      .at_least(0);
}

void NaiveBayesFlags::add_model_flags(const Command& command, Searchable<Options>& settings) {
  command.option("--likelihood", likelihood, "Counts, or real values")
      .one_of(names_of(ml::Likelihood{}));
  settings.add(command, "--alpha", options, &Options::alpha, "Multinomial: added to every count")
      .at_least(0);
  settings
      .add(command, "--variance-smoothing", options, &Options::variance_smoothing,
           "Gaussian: the share of a feature's variance that is added to that in each class")
      .at_least(0);
  command.flag("--smooth-by-largest", options.smooth_by_largest,
               "Gaussian: take that share of the largest variance, as scikit-learn does");
}

ml::NaiveBayesOptions NaiveBayesFlags::chosen(std::uint64_t /*seed*/) const {
  Options all = options;
  all.likelihood = named<ml::Likelihood>(likelihood, "--likelihood");
  require(!standardize || all.likelihood == ml::Likelihood::gaussian,
          "counts cannot be standardised; give --likelihood gaussian, or leave out --standardize");
  return all;
}

void SvmFlags::add_model_flags(const Command& command, Searchable<Options>& settings) {
  command.option("--kernel", kernel, "The kernel").one_of({"linear", "rbf", "poly", "polynomial"});
  settings.add(command, "--C", options, &Options::c, "The penalty on margin violations").above(0);
  settings.add(command, "--gamma", options, &Options::gamma, "By default 1 / (features · variance)")
      .above(0);
  settings.add(command, "--degree", options, &Options::degree, "Of the polynomial kernel")
      .at_least(1);
  settings.add(command, "--coef0", options, &Options::coef0, "The polynomial kernel's constant");
  add_weight_flags(command, *this, options.probability);
  command.option("--tol", options.tolerance, "On the gap of the most violating pair").above(0);
  command.option("--max-iter", options.max_iterations, "SMO steps for each pair of classes")
      .at_least(1);
  command
      .option("--cache-size", options.cache_megabytes, "Of the kernel cache of all ranks, in MiB")
      .at_least(0);
  command.flag("--no-shrinking", no_shrinking, "Keep every variable active");
  command.option("--working-set", options.working_set, "Variables that SMO chooses from at a time")
      .at_least(2);
  command
      .option("--relaxed", options.relaxed_sets,
              "Working sets solved side by side from a stale gradient")
      .at_least(1);
}

ml::SvmOptions SvmFlags::chosen(std::uint64_t seed) const {
  Options all = options;
  all.kernel = named<ml::SvmKernel>(kernel == "polynomial" ? "poly" : kernel, "--kernel");
  all.shrinking = !no_shrinking;

  all.seed = seed;
  return all;
}

void LinearFlags::add_model_flags(const Command& command, Searchable<Options>& settings) {
  command.option("--loss", loss, "squared and absolute make it a regression on the labels")
      .one_of(names_of(ml::LinearLoss{}));
  settings
      .add(command, "--C", options, &Options::c, "The weight of the loss against the L2 penalty")
      .above(0);
  settings
      .add(command, "--epsilon", options, &Options::epsilon, "Regression: the error that is free")
      .at_least(0);
  command.flag("--liblinear", options.liblinear,
               "LIBLINEAR's model: penalise the intercept, and fit each class against the rest");
  add_weight_flags(command, *this, options.probability);
  command.option("--tol", options.tolerance, "On the share of the objective still to be gained")
      .above(0);
  command.option("--max-iter", options.max_iterations, "The most Newton steps").at_least(1);
}

ml::LinearOptions LinearFlags::chosen(std::uint64_t seed) const {
  Options all = options;
  all.loss = named<ml::LinearLoss>(loss, "--loss");

  all.seed = seed;
  return all;
}

}  // namespace plait::cli
