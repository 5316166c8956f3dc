#include <plait/core/io/writer.hpp>
#include <plait/ml/data_sets.hpp>

#include <algorithm>

#include "ml/shared.hpp"

namespace plait::cli {
namespace {

struct FitFlags {
  DataFlags data;
  double divisor = 1;
  std::string output;
};

/// What every fit does around its own call: read, time, name the columns and save.
template <class T>
class FitRun {
 public:
  FitRun(const FitFlags& flags, const Invocation& invocation)
      : flags_(flags), invocation_(invocation) {}

  ml::SampleFile<T> load() {
    auto loaded = ml::read_samples<T>(Exec(), flags_.data.path, flags_.data.options,
                                      {flags_.divisor}, invocation_.world);
    note_file(loaded.data.shape.front(), loaded.data.columns);
    return loaded;
  }

  ml::StreamedSet<T, int> stream() {
    require(flags_.divisor == 1, "--stream takes the values as stored; leave out --divide-by");
    ml::StreamedSet<T, int> set(Exec(), flags_.data.path, {.read = flags_.data.options},
                                invocation_.world);
    if (!set.has_labels()) require_labels(flags_.data, {});
    note_file(invocation_.world.reduced(set.size()), set.columns());
    return set;
  }

  ml::Targets targets(const io::Data<T>& data) {
    require_labels(flags_.data, data.classes);
    return ml::encode_labels(Exec(), data.labels, invocation_.world);
  }

  template <class Work>
  auto timed(const Work& work) {
    return timed_on(flags_.data.path, invocation_, report, work);
  }

  template <class Model>
  Report finish(Model model) {
    model.info.columns = columns_;

    if (model.info.classes.size() > 0) report["classes"] = model.info.classes.size();
    if (!flags_.output.empty()) model.save(Exec(), flags_.output, invocation_.world);
    return report;
  }

  Report report;

 private:
  void note_file(Index rows, const io::Columns& columns) {
    columns_ = columns;
    report["samples"] = rows;
    report["features"] = columns.count;
  }

  const FitFlags& flags_;
  const Invocation& invocation_;
  io::Columns columns_;
};

/// `Model` has the flags of `FitFlags`, `add_flags(command)` and `fit<T>(run, invocation)`.
template <class Model>
void add_fit_command(const Command& fit, const std::string& name, const std::string& description) {
  const Command command = fit.add(name, description);
  const auto model = std::make_shared<Model>();
  add_data_flags(command, model->data).required();
  command.option("--divide-by", model->divisor, "Divide the samples by this, now and at prediction")
      .above(0);
  add_output_flag(command, model->output, Output::model, "The model");
  model->add_flags(command);
  command.action([model](const Invocation& invocation) {
    return invocation.with_precision([&](auto zero) {
      FitRun<decltype(zero)> run(*model, invocation);
      return model->fit(run, invocation);
    });
  });
}

struct FitKMeans : FitFlags {
  std::optional<int> clusters;
  std::string init;
  int max_iterations = ml::KMeansOptions<float>().max_iterations;
  double tolerance = 0;
  bool no_bounds = false;
  std::optional<int> patience;
  std::string labels_output;

  void add_flags(const Command& command) {
    command.option("--clusters", clusters, "By default 8, or the rows of --init").at_least(1);
    reads_file(
        command.option("--init", init, "A file of starting centres; else k-means++ chooses them"));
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
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    const auto loaded = run.load();
    ml::KMeansOptions<T> options{.max_iterations = max_iterations,
                                 .tolerance = tolerance,
                                 .seed = invocation.seed,
                                 .bounds = !no_bounds};
    if (patience) options.best_effort = ml::SkipConverged{.patience = *patience};
    if (!init.empty()) {
      invocation.world.fail_together([&] {
        options.initial_centres =
            ml::read_samples<T>(Exec(), init, {.match = loaded.data.columns},
                                loaded.samples.preparation, {}, io::Storage::dense)
                .samples.dense;
      });
      options.clusters = static_cast<int>(extent(options.initial_centres, 0));
      require(clusters.value_or(options.clusters) == options.clusters, init, ": has ",
              options.clusters, " centres; expected ", clusters.value_or(0),
              ", as --clusters says");
    }
    options.clusters = clusters.value_or(options.clusters);

    const auto fit = run.timed(
        [&] { return ml::KMeans<T>::fit(Exec(), loaded.samples, options, invocation.world); });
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
    if (!fit.converged)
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
struct FitFromSums : FitFlags {
  bool stream = false;

  void add_flags(const Command& command) {
    add_label_flags(command, data);
    command.flag("--stream", stream, "Read the file in pieces, for one larger than memory");
  }

  template <class Model, class T, class Options>
  Model fit_model(FitRun<T>& run, const Options& options, const Invocation& invocation) const {
    if (stream) {
      const auto set = run.stream();
      return run.timed([&] { return Model::fit(set, options); });
    }
    const auto loaded = run.load();
    const ml::Targets targets = run.targets(loaded.data);
    return run.timed(
        [&] { return Model::fit(Exec(), loaded.samples, targets, options, invocation.world); });
  }
};

struct FitGda : FitFromSums {
  ml::GdaOptions options;

  void add_flags(const Command& command) {
    FitFromSums::add_flags(command);
    command.option("--shrinkage", options.shrinkage, "From 0 to 1: towards a spherical covariance")
        .at_least(0);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    const auto model = fit_model<ml::Gda<T>>(run, options, invocation);
    run.report["covariance_rank"] = model.rank;
    return run.finish(model);
  }
};

struct FitNaiveBayes : FitFromSums {
  ml::NaiveBayesOptions options;
  std::string likelihood = "multinomial";

  void add_flags(const Command& command) {
    FitFromSums::add_flags(command);
    command.option("--likelihood", likelihood, "Counts, or real values")
        .one_of(names_of(ml::Likelihood{}));
    command.option("--alpha", options.alpha, "Multinomial: added to every count").at_least(0);
    command
        .option("--variance-smoothing", options.variance_smoothing,
                "Gaussian: the share of the largest variance that is added to all")
        .at_least(0);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    ml::NaiveBayesOptions chosen = options;
    chosen.likelihood = named<ml::Likelihood>(likelihood, "--likelihood");
    return run.finish(fit_model<ml::NaiveBayes<T>>(run, chosen, invocation));
  }
};

struct FitSvm : FitFlags {
  ml::SvmOptions options;
  std::string kernel = "rbf";
  bool no_shrinking = false;

  void add_flags(const Command& command) {
    add_label_flags(command, data);
    command.option("--kernel", kernel, "The kernel")
        .one_of({"linear", "rbf", "poly", "polynomial"});
    command.option("--C", options.c, "The penalty on margin violations").above(0);
    command.option("--gamma", options.gamma, "By default 1 / (features · variance)").above(0);
    command.option("--degree", options.degree, "Of the polynomial kernel").at_least(1);
    command.option("--coef0", options.coef0, "The polynomial kernel's constant");
    command.option("--tol", options.tolerance, "On the gap of the most violating pair").above(0);
    command.option("--max-iter", options.max_iterations, "SMO steps for each pair of classes")
        .at_least(1);
    command.option("--cache-size", options.cache_megabytes, "Of the kernel cache, in MiB")
        .at_least(0);
    command.flag("--no-shrinking", no_shrinking, "Keep every variable active");
    command
        .option("--working-set", options.working_set, "Variables that SMO chooses from at a time")
        .at_least(2);
    command
        .option("--relaxed", options.relaxed_sets,
                "Working sets solved side by side from a stale gradient")
        .at_least(1);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    ml::SvmOptions chosen = options;
    chosen.kernel = named<ml::SvmKernel>(kernel == "polynomial" ? "poly" : kernel, "--kernel");
    chosen.shrinking = !no_shrinking;
    const auto loaded = run.load();
    const ml::Targets targets = run.targets(loaded.data);
    const auto fit = run.timed(
        [&] { return ml::Svm<T>::fit(Exec(), loaded.samples, targets, chosen, invocation.world); });
    run.report.update({{"support_vectors", fit.model.support.rows},
                       {"gamma", fit.model.kernel.gamma},
                       {"objective", fit.objective},
                       {"iterations", fit.iterations},
                       {"gap", fit.gap},
                       {"converged", fit.converged}});
    Report report = run.finish(fit.model);
    if (!fit.converged) {
      io::warn(text("the SVM stopped with a gap of ", fit.gap,
                    ", before it converged; scale the features or raise --max-iter"));
    }
    return report;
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

    const double error = model.reconstruction_error(Exec(), loaded.samples, invocation.world);
    run.report["reconstruction_error"] = error;
    if (error > 1) io::warn("an RBM's samples should lie between 0 and 1; see --divide-by");
    // Training starts from weights near zero, which reconstruct every unit as a half.
    const Index visible = loaded.samples.features;
    const ml::Rbm<T> blank{zeros<T>(Exec(), "plait::cli::weights", visible, 1),
                           zeros<T>(Exec(), "plait::cli::bias", visible),
                           zeros<T>(Exec(), "plait::cli::bias", 1), model.info};
    const double first_error = blank.reconstruction_error(Exec(), loaded.samples, invocation.world);
    if (error > first_error) warn_of_worsening("reconstruction error", first_error, error);
    return run.report;
  }
};

}  // namespace

void add_fit_commands(const Command& ml) {
  const Command fit = ml.add("fit", "Fit a model to samples");
  add_fit_command<FitKMeans>(fit, "kmeans", "k-means clustering");
  add_fit_command<FitGda>(fit, "gda", "Gaussian discriminant analysis");
  add_fit_command<FitNaiveBayes>(fit, "naive-bayes", "Multinomial or Gaussian naive Bayes");
  add_fit_command<FitSvm>(fit, "svm", "A support vector classifier");
  add_fit_command<FitRbm>(fit, "rbm", "A restricted Boltzmann machine");
}

}  // namespace plait::cli
