#include <plait/core/io/writer.hpp>

#include <algorithm>

#include "ml/classifiers.hpp"
#include "multiply_flag.hpp"

namespace plait::cli {
namespace {

struct FitKMeans : FitFlags {
  std::optional<int> clusters;
  std::string init;
  int max_iterations = ml::KMeansOptions<float>().max_iterations;
  double tolerance = 0;
  bool no_bounds = false;
  std::optional<int> patience;
  int restarts = 1;
  bool hierarchical = false;
  Multiply multiply = Multiply::full;
  std::string labels_output;

  void add_flags(const Command& command) {
    command.option("--clusters", clusters, "By default 8, or the rows of --init").at_least(1);
    reads_file(
        command.option("--init", init, "A file of starting centres; else k-means++ chooses them"));
    command.option("--restarts", restarts, "Seedings to run from; the least inertia is kept")
        .at_least(1);
    command.flag("--hierarchical", hierarchical,
                 "Cluster in two levels: far quicker for many clusters, at a little more inertia");
    add_multiply_flag(command, multiply);
    add_standardize_flag(command);
    add_stream_flag(command);
    command.option("--max-iter", max_iterations, "The most rounds").at_least(1);
    command.option("--tol", tolerance, "Stop when the centres' entries move by this much in sum")
        .at_least(0);
    command.flag("--no-bounds", no_bounds, "Compute every distance: slower, with the same answer");
    command
        .option("--best-effort", patience,
                "Stop searching for a point whose label has held for N rounds")
        .at_least(0);
    add_output_flag(command, labels_output, Output::array, "Each sample's cluster",
                    "--labels-output");
  }

  template <class T>
  ml::KMeansOptions<T> chosen(const io::Columns& columns, const ml::Preparation& preparation,
                              const Invocation& invocation) const {
    ml::KMeansOptions<T> options{.max_iterations = max_iterations,
                                 .tolerance = tolerance,
                                 .seed = invocation.seed,
                                 .bounds = !no_bounds,
                                 .restarts = restarts,
                                 .hierarchical = hierarchical,
                                 .multiply = multiply};
    if (patience) options.best_effort = ml::SkipConverged{.patience = *patience};
    if (!init.empty()) {
      invocation.world.fail_together([&] {
        options.initial_centres = ml::read_samples<T>(Exec(), init, {.match = columns}, preparation,
                                                      {}, io::Storage::dense)
                                      .samples.dense;
      });
      options.clusters = static_cast<int>(extent(options.initial_centres, 0));
      require(clusters.value_or(options.clusters) == options.clusters, init, ": has ",
              options.clusters, " centres; expected ", clusters.value_or(0),
              ", as --clusters says");
    }
    options.clusters = clusters.value_or(options.clusters);
    return options;
  }

  template <class T>
  ml::KMeansFit<T> cluster(FitRun<T>& run, const Invocation& invocation) const {
    if (stream) {
      const auto set = run.stream();
      const auto options = chosen<T>(set.columns(), set.preparation(), invocation);
      return run.timed([&] { return ml::KMeans<T>::fit(set, options); });
    }
    const auto loaded = run.load();
    const auto options = chosen<T>(loaded.data.columns, loaded.samples.preparation, invocation);
    return run.timed(
        [&] { return ml::KMeans<T>::fit(Exec(), loaded.samples, options, invocation.world); });
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    const auto fit = cluster(run, invocation);
    run.report.update({{"inertia", fit.inertia},
                       {"iterations", fit.iterations},
                       {"converged", fit.converged},
                       {"empty_clusters", fit.empty_clusters},
                       {"skipped_share", fit.skipped_share}});
    if (!labels_output.empty()) {
      io::write_array(labels_output, download(Exec(), fit.labels), shape_of(fit.labels),
                      {.name = "labels"}, invocation.world);
    }
    Report report = run.finish(fit.model);
    if (!fit.converged && !hierarchical)
      io::warn(text("k-means stopped at --max-iter ", max_iterations, " before it converged"));
    if (fit.empty_clusters > 0) {
      io::warn(
          text(fit.empty_clusters,
               " clusters are empty; the samples may have fewer distinct points than clusters"));
    }
    return report;
  }
};

/// GDA and naive Bayes take their sums in passes, so they can stream.
template <class Model, class T, class Flags>
Model fit_from_sums(const Flags& flags, FitRun<T>& run) {
  const auto options = flags.chosen(run.seed());
  if (flags.stream) {
    const auto set = run.labelled_stream();
    return run.timed([&] { return Model::fit(set, options); });
  }
  const auto loaded = run.load();
  const ml::Targets targets = run.targets(loaded.data);
  return run.timed(
      [&] { return Model::fit(Exec(), loaded.samples, targets, options, run.ranks()); });
}

template <class T>
Report fit_classifier(const GdaFlags& flags, FitRun<T>& run) {
  const auto model = fit_from_sums<ml::Gda<T>>(flags, run);
  run.report["covariance_rank"] = model.rank;
  return run.finish(model);
}

template <class T>
Report fit_classifier(const NaiveBayesFlags& flags, FitRun<T>& run) {
  return run.finish(fit_from_sums<ml::NaiveBayes<T>>(flags, run));
}

template <class T>
Report fit_classifier(const SvmFlags& flags, FitRun<T>& run) {
  const ml::SvmOptions options = flags.chosen(run.seed());
  const auto loaded = run.load();
  const ml::Targets targets = run.targets(loaded.data);
  const auto fit = run.timed(
      [&] { return ml::Svm<T>::fit(Exec(), loaded.samples, targets, options, run.ranks()); });
  run.report.update({{"support_vectors", fit.model.support.rows},
                     {"gamma", fit.model.kernel.gamma},
                     {"objective", fit.objective},
                     {"iterations", fit.iterations},
                     {"gap", fit.gap},
                     {"converged", fit.converged}});
  Report report = run.finish(fit.model);
  if (!fit.converged) {
    io::warn(text(
        "the SVM stopped with a gap of ", fit.gap,
        ", before it converged; scale the features, as --standardize does, or raise --max-iter"));
  }
  return report;
}

template <class T>
Report fit_classifier(const LinearFlags& flags, FitRun<T>& run) {
  const ml::LinearOptions options = flags.chosen(run.seed());
  const auto loaded = run.load();
  ml::LinearFit<T> fit;
  if (flags.is_regression()) {
    const ml::Responses responses = run.responses(loaded.data);
    fit = run.timed([&] {
      return ml::Linear<T>::regress(Exec(), loaded.samples, responses, options, run.ranks());
    });
  } else {
    const ml::Targets targets = run.targets(loaded.data);
    fit = run.timed(
        [&] { return ml::Linear<T>::fit(Exec(), loaded.samples, targets, options, run.ranks()); });
  }
  run.report.update(
      {{"objective", fit.objective}, {"iterations", fit.iterations}, {"converged", fit.converged}});
  Report report = run.finish(fit.model);
  if (!fit.converged) {
    io::warn(text("the linear model stopped at --max-iter ", options.max_iterations,
                  " before it converged; try --standardize"));
  }
  return report;
}

template <class Flags>
struct FitClassifier : Flags {
  void add_flags(const Command& command) {
    add_label_flags(command, this->data);
    this->add_standardize_flag(command);
    if (std::is_same_v<Flags, GdaFlags> || std::is_same_v<Flags, NaiveBayesFlags>)
      this->add_stream_flag(command);
    Searchable<typename Flags::Options> settings(false);
    this->add_model_flags(command, settings);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& /*invocation*/) const {
    return fit_classifier(*this, run);
  }
};

struct FitRbm : FitFlags {
  ml::RbmOptions options;
  TrainingFlags training;
  std::optional<std::string> visible;
  std::optional<double> momentum;
  bool no_shuffle = false;

  void add_flags(const Command& command) {
    command.option("--hidden", options.hidden, "Hidden units").at_least(1);
    command.option("--batch", options.batch, "Rows of an update, over all ranks").at_least(1);
    command.option("--epochs", options.epochs, "Passes over the samples").at_least(1);
    command.option("--gibbs-steps", options.gibbs_steps, "The k of CD-k").at_least(1);
    command.flag("--persistent", options.persistent, "Keep the chains running between updates");
    command
        .option("--visible", visible, "What a chain takes; by default samples only if --persistent")
        .one_of({"means", "samples"});
    command.option("--learning-rate", options.learning_rate, "The step size").above(0);
    command.option("--weight-decay", options.weight_decay, "The L2 penalty").at_least(0);
    command
        .option("--momentum", momentum,
                "By default 0.5 for six epochs, then 0.9 unless --persistent")
        .at_least(0);
    command
        .option("--initial-scale", options.initial_scale, "The first weights' standard deviation")
        .at_least(0);
    command.flag("--no-shuffle", no_shuffle, "Take the rows in their order");
    add_multiply_flag(command, options.multiply);
    add_training_flags(command, training);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    const auto loaded = run.load();
    ml::RbmOptions chosen = options;
    if (visible) chosen.sample_visible = *visible == "samples";
    if (momentum) chosen.final_momentum = chosen.momentum = *momentum;
    chosen.shuffle = !no_shuffle;
    chosen.seed = invocation.seed;
    chosen.checkpoint = training.checkpoint;
    chosen.fingerprint = text(loaded.data.fingerprint, " divided by ", divisor);
    chosen.progress = training.progress(invocation);
    const auto model = run.timed(
        [&] { return ml::Rbm<T>::fit(Exec(), loaded.samples, chosen, invocation.world); });
    run.finish(model);

    run.report["reconstruction_error"] =
        model.reconstruction_error(Exec(), loaded.samples, invocation.world);
    return run.report;
  }
};

}  // namespace

void add_fit_commands(const Command& ml) {
  const Command fit = ml.add("fit", "Fit a model to samples");
  add_fit_command<FitKMeans>(fit, "kmeans", "k-means clustering");
  add_classifier_commands<FitClassifier>(fit);
  add_fit_command<FitRbm>(fit, "rbm", "A restricted Boltzmann machine");
}

}  // namespace plait::cli
