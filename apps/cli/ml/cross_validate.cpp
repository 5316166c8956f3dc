#include <plait/core/io/writer.hpp>
#include <plait/ml/cross_validation.hpp>

#include <list>

#include "ml/fit_run.hpp"

namespace plait::cli {
namespace {

/// Entries of a grid of options, and for each the settings that were listed.
template <class Options>
struct Grid {
  std::vector<Options> entries;
  std::vector<Report> settings;

  /// Each entry with each of these values of an option.
  Grid times(const Option& axis, const std::vector<double>& values) const {
    Grid wider;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      for (const double value : values) {
        set_options(options_of(wider.entries.emplace_back(entries[i])), {{axis.keyword(), value}});
        wider.settings.emplace_back(settings[i])[axis.keyword()] =
            axis.type() == Option::Type::whole ? Report(static_cast<Index>(value)) : Report(value);
      }
    }
    return wider;
  }
};

/// For the classifier at position I of `ml::AnyModel`.
template <std::size_t I>
struct CrossValidate : FitFlags {
  using Options = typename ml::ModelAt<I, float>::Options;

  Options common;
  std::list<std::pair<Option, std::vector<double>>> axes;
  ml::CrossValidationOptions folds;
  std::string folds_output;
  TrainingFlags training;

  void add_flags(const Command& command) {
    command.options(options_of(folds));
    add_output_flag(command, folds_output, Output::array, "Each sample's fold", "--folds-output");
    command.flag("--quiet", training.quiet, "Print no progress");
    for (const Option& option : options_of(common)) {
      if (option.is_searched()) {
        command.option(spelled(option.keyword()), axes.emplace_back(option, 0).second,
                       option.help() + "; a list is searched");
      } else {
        command.options({option});
      }
    }
  }

  template <class T>
  Report fit(FitRun<T>& run) const {
    Grid<Options> grid{{common}, std::vector<Report>(1, Report::object())};
    for (const auto& [option, values] : axes) {
      if (!values.empty()) grid = grid.times(option, values);
    }
    const ml::Samples<T>& samples = run.load(false).samples;
    const auto labels = run.labels(ml::wants_responses(common));
    const ml::CrossValidationOptions search{folds.folds, standardize, !output.empty(), folds.seed,
                                            training.progress(run.invocation())};
    if constexpr (std::is_same_v<Options, ml::LinearOptions>) {
      if (ml::wants_responses(common)) {
        return finish(run, grid, "mean_squared_error", run.timed([&] {
          return ml::cross_validate_regression(Exec(), samples, labels.responses(), grid.entries,
                                               search, run.ranks());
        }));
      }
    }
    return finish(run, grid, "accuracy", run.timed([&] {
      return ml::cross_validate<ml::ModelAt<I, T>>(Exec(), samples, labels.targets(), grid.entries,
                                                   search, run.ranks());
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
  const Command group =
      ml.add("cross-validate", "Score a grid of settings on held-out folds, and fit the best");
  ml::for_each_kind([&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    using Model = ml::ModelAt<I, float>;
    if constexpr (ml::Supervised<Model>) add_fit_command<CrossValidate<I>, Model>(group);
  });
}

}  // namespace plait::cli
