#include <plait/core/io/writer.hpp>
#include <plait/ml/cross_validation.hpp>

#include "ml/classifiers.hpp"

namespace plait::cli {
namespace {

template <class Flags>
struct CrossValidate : Flags {
  using Options = typename Flags::Options;

  Searchable<Options> settings{true};
  int folds = ml::CrossValidationOptions().folds;
  std::string folds_output;
  TrainingFlags training;

  void add_flags(const Command& command) {
    add_label_flags(command, this->data);
    this->add_standardize_flag(command);
    command.option("--folds", folds, "Parts of the samples, each held out once").at_least(2);
    add_output_flag(command, folds_output, Output::array, "Each sample's fold", "--folds-output");
    command.flag("--quiet", training.quiet, "Print no progress");
    this->add_model_flags(command, settings);
  }

  template <class T>
  Report fit(FitRun<T>& run, const Invocation& invocation) const {
    const Grid<Options> grid = settings.grid(this->chosen(run.seed()));
    const auto loaded = run.load_unstandardized();
    const ml::CrossValidationOptions search{folds, this->standardize, !this->output.empty(),
                                            run.seed(), training.progress(invocation)};
    if constexpr (std::is_same_v<Flags, LinearFlags>) {
      if (this->is_regression()) {
        const ml::Responses responses = run.responses(loaded.data);
        return finish(run, grid, "mean_squared_error", run.timed([&] {
          return ml::cross_validate_regression(Exec(), loaded.samples, responses, grid.entries,
                                               search, run.ranks());
        }));
      }
    }
    const ml::Targets targets = run.targets(loaded.data);
    return finish(run, grid, "accuracy", run.timed([&] {
      return ml::cross_validate<typename Flags::template Model<T>>(
          Exec(), loaded.samples, targets, grid.entries, search, run.ranks());
    }));
  }

  template <class T, class Model>
  Report finish(FitRun<T>& run, const Grid<Options>& grid, const std::string& measure,
                const ml::CrossValidation<Model>& result) const {
    run.report[measure] = result.scores[result.best].mean;
    run.report["best"] = grid.settings[result.best];
    int unconverged = 0;
    for (std::size_t i = 0; i < result.scores.size(); ++i) {
      Report entry = grid.settings[i];
      entry[measure] = result.scores[i].mean;
      entry["deviation"] = result.scores[i].deviation;
      run.report["grid"].push_back(entry);
      unconverged += result.scores[i].unconverged;
    }
    if (unconverged > 0)
      io::warn(text(unconverged, " of the fits stopped at --max-iter before they converged"));
    run.ranks().fail_together([&] {
      if (folds_output.empty() || !run.ranks().is_root()) return;
      io::write_array(folds_output, result.folds, {std::ssize(result.folds)}, {.name = "folds"});
    });
    return run.finish(result.model);
  }
};

}  // namespace

void add_cross_validate_commands(const Command& ml) {
  add_classifier_commands<CrossValidate>(
      ml.add("cross-validate", "Score a grid of settings on held-out folds, and fit the best"));
}

}  // namespace plait::cli
