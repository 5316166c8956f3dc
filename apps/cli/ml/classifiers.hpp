#pragma once

#include <algorithm>

#include "ml/fit_run.hpp"

/// The flags of each classifier, which `fit` and `cross-validate` share.
namespace plait::cli {

/// Entries of a grid of options, and for each the settings that were listed.
template <class Options>
struct Grid {
  std::vector<Options> entries;
  std::vector<Report> settings;
};

/// Declares the settings that cross-validation can search: each takes a list there, and one value
/// in a fit.
template <class Options>
class Searchable {
 public:
  explicit Searchable(bool takes_lists) : takes_lists_(takes_lists) {}

  /// V is a number, or an optional one. `options` holds the default, and must live as long as this.
  template <class V>
  Flag add(const Command& command, const std::string& flag, Options& options, V Options::*member,
           const std::string& description) {
    if (!takes_lists_) return command.option(flag, options.*member, description);
    using Listed = std::conditional_t<std::is_same_v<V, int>, int, double>;
    const auto values = std::make_shared<std::vector<Listed>>();
    if constexpr (std::is_arithmetic_v<V>) values->push_back(options.*member);
    const Flag declared = command.option(flag, *values, description + "; a list is searched");
    std::string key = flag.substr(2);
    std::replace(key.begin(), key.end(), '-', '_');
    axes_.push_back([=](const Grid<Options>& grid) {
      if (!declared.given()) return grid;
      Grid<Options> wider;
      for (std::size_t i = 0; i < grid.entries.size(); ++i) {
        for (const Listed value : *values) {
          wider.entries.emplace_back(grid.entries[i]).*member = value;
          wider.settings.emplace_back(grid.settings[i])[key] = value;
        }
      }
      return wider;
    });
    return declared;
  }

  /// Every combination of the lists, the last varying fastest.
  Grid<Options> grid(const Options& common) const {
    Grid<Options> all{{common}, std::vector<Report>(1, Report::object())};
    for (const auto& widen : axes_) all = widen(all);
    return all;
  }

 private:
  bool takes_lists_;
  std::vector<std::function<Grid<Options>(const Grid<Options>&)>> axes_;
};

struct GdaFlags : FitFlags {
  template <class T>
  using Model = ml::Gda<T>;
  using Options = ml::GdaOptions;
  Options options;

  void add_model_flags(const Command& command, Searchable<Options>& settings);
  Options chosen(std::uint64_t /*seed*/) const { return options; }
};

struct NaiveBayesFlags : FitFlags {
  template <class T>
  using Model = ml::NaiveBayes<T>;
  using Options = ml::NaiveBayesOptions;
  Options options;
  std::string likelihood = "multinomial";

  void add_model_flags(const Command& command, Searchable<Options>& settings);
  Options chosen(std::uint64_t seed) const;
};

struct SvmFlags : FitFlags {
  template <class T>
  using Model = ml::Svm<T>;
  using Options = ml::SvmOptions;
  Options options;
  std::string kernel = "rbf";
  bool no_shrinking = false;

  void add_model_flags(const Command& command, Searchable<Options>& settings);
  Options chosen(std::uint64_t seed) const;
};

struct LinearFlags : FitFlags {
  template <class T>
  using Model = ml::Linear<T>;
  using Options = ml::LinearOptions;
  Options options;
  std::string loss = "logistic";

  void add_model_flags(const Command& command, Searchable<Options>& settings);
  Options chosen(std::uint64_t seed) const;
  bool is_regression() const { return ml::is_regression(named<ml::LinearLoss>(loss, "--loss")); }
};

/// One command of `Job<flags>` for each classifier.
template <template <class> class Job>
void add_classifier_commands(const Command& group) {
  add_fit_command<Job<GdaFlags>>(group, "gda", "Gaussian discriminant analysis");
  add_fit_command<Job<NaiveBayesFlags>>(group, "naive-bayes",
                                        "Multinomial or Gaussian naive Bayes");
  add_fit_command<Job<SvmFlags>>(group, "svm", "A support vector classifier");
  add_fit_command<Job<LinearFlags>>(group, "linear",
                                    "Logistic regression, a linear SVM or linear regression");
}

}  // namespace plait::cli
