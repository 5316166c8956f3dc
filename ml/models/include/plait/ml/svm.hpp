#pragma once

#include <plait/core/machine.hpp>
#include <plait/ml/model.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plait::ml {

enum class SvmKernel { linear, rbf, polynomial };

/// "linear", "rbf" and "poly".
Names names_of(SvmKernel);

/// x·y, exp(−γ|x − y|²) or (γ x·y + coef0)^degree.
struct KernelFunction {
  SvmKernel kind = SvmKernel::rbf;
  double gamma = 1;
  int degree = 3;
  double coef0 = 0;
};

struct SvmOptions {
  SvmKernel kernel = SvmKernel::rbf;
  /// The bound on an α, times the weight of its row.
  double c = 1;
  /// By default 1 / (features · the variance of all entries).
  std::optional<double> gamma{};
  int degree = 3;
  double coef0 = 0;
  /// On the gap of the most violating pair.
  double tolerance = 1e-3;
  /// SMO steps for each pair of classes.
  Index max_iterations = 10'000'000;
  /// Of all ranks together.
  double cache_megabytes = 1024;
  /// Sets aside variables that are stuck at a bound, and checks them again at the end.
  bool shrinking = true;
  /// The variables that one run of SMO steps chooses from. The default fits a team's shared memory.
  int working_set = std::max(128, 2 * work_sizes<>.block_threads);
  /// Above 1, relaxes the dependency between working sets: this many disjoint ones are solved side
  /// by side from the same stale gradient, and committed together with a line search.
  int relaxed_sets = 1;

  /// Also fits `probabilities`, by five more fits on folds that `seed` draws.
  bool probability = false;
  std::uint64_t seed = 0;
};
OptionList options_of(SvmOptions& all);

template <class T>
struct SvmFit;

/// A support vector classifier. Each pair of classes has a machine and a vote.
template <class T>
struct Svm {
  using value_type = T;
  using Options = SvmOptions;
  static constexpr const char* description = "A support vector classifier";
  static constexpr bool takes_weights = true;

  KernelFunction kernel;
  /// Subtracted from both arguments of the kernel, unless empty. It keeps an offset that all
  /// samples share from drowning their differences.
  Array<T, 1> origin;
  /// Sorted by class: those of class c are rows class_offsets[c] up to class_offsets[c + 1].
  Samples<T> support;
  std::vector<Index> class_offsets;
  /// [classes − 1, support vectors]: ±α of each vector against each other class, in order.
  Array<double, 2> coefficients;
  /// One for each pair of classes: (0, 1), (0, 2), ..., (1, 2), ...
  Array<double, 1> intercepts;
  ModelInfo info;
  /// [pairs, 2], or empty: within a pair, p(first class) = σ(slope · decision value + offset).
  Array<double, 2> sigmoids{};

  static io::FileKind kind() { return {"svm", 2}; }

  /// Ranks divide the rows, the kernel rows and the cache. Any of them may lack a class, or have no
  /// rows; the samples are sparse on all or on none. Each gets the whole model.
  static SvmFit<T> fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                       const SvmOptions& options = {}, const Communicator& ranks = {});

  /// [rows, pairs]. A positive value is a vote for the pair's first class.
  Array<double, 2> decision_values(const Exec& exec, const Samples<T>& samples) const;
  /// The class with the most votes; ties go to the lowest.
  Array<int, 1> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, classes], after a fit with `probability`. Near a boundary the likeliest class may not
  /// be the one with the most votes.
  Array<T, 2> probabilities(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static Svm load(const Exec& exec, const std::string& path);
};

template <class T>
struct SvmFit {
  Svm<T> model;
  /// SMO steps, and the dual objective, summed over the pairs of classes.
  Index iterations = 0;
  double objective = 0;
  /// The largest gap that any pair was left with, over all its variables.
  double gap = 0;
  /// False if the gap is above the tolerance, as when `max_iterations` ended a pair.
  bool converged = false;
  /// Kernel rows computed, and times that a problem was shrunk.
  Index kernel_rows = 0;
  Index shrinks = 0;
  /// Which of this rank's samples are support vectors, in the model's order.
  std::vector<int> support_rows{};
};

}  // namespace plait::ml
