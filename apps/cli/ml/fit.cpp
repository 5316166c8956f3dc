#include <plait/core/io/writer.hpp>

#include "ml/fit_run.hpp"

namespace plait::cli {
namespace {

/// Fits the model at position I of `ml::AnyModel`. Its flags follow from its options.
template <std::size_t I>
struct Fit : FitFlags {
  using Usual = typename ml::ModelAt<I, float>::Options;
  static constexpr bool clusters = requires(Usual all) { all.initial_centres; };
  static constexpr bool checkpoints = requires(Usual all) { all.checkpoint; };

  Usual usual;
  std::shared_ptr<const io::Settings> given;
  TrainingFlags training;
  std::string init;
  std::string labels_output;

  void add_flags(const Command& command) {
    given = command.options(options_of(usual));
    if (ml::Streams<ml::ModelAt<I, float>>)
      command.flag("--stream", stream, "Read the file in pieces, for one larger than memory");
    if (checkpoints) add_training_flags(command, training);
    if (!clusters) return;
    reads_file(command.option("--init", init, "A file of starting centres"));
    add_output_flag(command, labels_output, Output::array, "Each sample's cluster",
                    "--labels-output");
  }

  template <class T>
  void read_centres(ml::KMeansOptions<T>& options, const io::Columns& columns,
                    const ml::Preparation& preparation, const Communicator& ranks) const {
    if (init.empty()) return;
    ranks.fail_together([&] {
      options.initial_centres =
          ml::read_samples<T>(Exec(), init, {.match = columns}, preparation, {}, io::Storage::dense)
              .samples.dense;
    });
    const auto count = static_cast<int>(extent(options.initial_centres, 0));
    require(!given->contains("clusters") || options.clusters == count, init, ": has ", count,
            " centres; expected ", options.clusters, ", as --clusters says");
    options.clusters = count;
  }

  template <class T>
  Report fit(FitRun<T>& run) const {
    using Model = ml::ModelAt<I, T>;
    typename Model::Options options;
    set_options(options_of(options), *given);
    if constexpr (ml::Streams<Model>) {
      if (stream) {
        const auto set = run.stream();
        if (ml::Supervised<Model> && !set.has_labels()) require_labels(data, {});
        if constexpr (clusters)
          read_centres(options, set.columns(), set.preparation(), run.ranks());
        return finish(run, run.timed([&] { return Model::fit(set, options); }));
      }
    }
    const ml::SampleFile<T>& loaded = run.load(standardize);
    if constexpr (clusters) {
      read_centres(options, loaded.data.columns, loaded.samples.preparation, run.ranks());
      options.weights = run.weights();
    }
    if constexpr (checkpoints) {
      options.checkpoint = training.checkpoint;
      options.progress = training.progress(run.invocation());
      options.fingerprint = text(loaded.data.fingerprint, " divided by ", divisor);
    }
    const auto labels = ml::Supervised<Model> ? run.labels(ml::wants_responses(options))
                                              : typename FitRun<T>::Labels();
    const auto fitted = run.timed(
        [&] { return ml::fit_model<Model>(Exec(), loaded.samples, labels, options, run.ranks()); });
    Report report = finish(run, fitted);
    if constexpr (requires { fitted.reconstruction_error(Exec(), loaded.samples); })
      report["reconstruction_error"] =
          fitted.reconstruction_error(Exec(), loaded.samples, run.ranks());
    return report;
  }

  template <class T, class Fitted>
  Report finish(FitRun<T>& run, const Fitted& fitted) const {
    const ml::Outcome outcome = outcome_of(fitted);
    for (const auto& figure : outcome.figures)
      std::visit([&](const auto& value) { run.report[figure.first] = value; }, figure.second);
    if constexpr (clusters) {
      if (!labels_output.empty())
        io::write_array(labels_output, fitted.labels, shape_of(fitted.labels), {.name = "labels"},
                        run.ranks());
    }
    Report report = run.finish(ml::detail::model_of(fitted));
    for (const std::string& shortcoming : outcome.shortcomings) io::warn(shortcoming);
    return report;
  }
};

}  // namespace

void add_fit_commands(const Command& ml) {
  const Command fit = ml.add("fit", "Fit a model to samples");
  ml::for_each_kind([&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    add_fit_command<Fit<I>, ml::ModelAt<I, float>>(fit);
  });
}

}  // namespace plait::cli
