#include "svm/fit.hpp"

#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibration.hpp"
#include "points.hpp"
#include "row_sets.hpp"
#include "svm/solver.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace svm {

constexpr int most_classes = 4096;

void check_options(const SvmOptions& options, const Targets& targets) {
  require_positive("C", options.c);
  if (options.gamma) require_positive("gamma", *options.gamma);
  require_positive("degree", options.degree);
  require(std::isfinite(options.coef0), "coef0 is ", options.coef0, "; expected a finite number");
  require_positive("tolerance", options.tolerance);
  require_positive("max_iterations", static_cast<double>(options.max_iterations));
  require_non_negative("cache_megabytes", options.cache_megabytes);
  require(options.working_set >= 2 && options.working_set <= 4096, "working_set is ",
          options.working_set, "; expected 2 to 4096");
  require(options.relaxed_sets >= 1 && options.relaxed_sets <= 256, "relaxed_sets is ",
          options.relaxed_sets, "; expected 1 to 256");
  require(targets.class_count() <= most_classes, "the labels hold ", targets.class_count(),
          " classes; expected at most ", most_classes);
}

template <class T>
double default_gamma(const Exec& exec, const Samples<T>& samples) {
  const auto stored = cast<double>(
      Vector<const T>(exec, samples.is_sparse() ? Array<const T, 1>(samples.values)
                                                : reshape(samples.dense, size_of(samples.dense))));
  const double entries = static_cast<double>(samples.rows) * static_cast<double>(samples.features);
  const double mean = sum(stored) / entries;
  const double squares =
      sum(square(stored - mean)) + (entries - static_cast<double>(stored.size())) * mean * mean;
  const double variance = squares / entries;
  return variance > 1e-28 * mean * mean ? 1 / (static_cast<double>(samples.features) * variance)
                                        : 1;
}

/// The column sums of sparse samples; or nothing, if centring is not worth making them dense.
template <class T>
std::vector<double> sums_if_far_from_zero(const Exec& exec, const Samples<T>& samples) {
  const auto offsets = to_host(exec, samples.offsets);
  const auto columns = to_host(exec, samples.columns);
  const auto values = to_host(exec, samples.values);
  std::vector<double> sums(samples.features);
  double squares = 0;
  for (Index e = offsets(0); e < offsets(samples.rows); ++e) {
    sums[columns(e)] += values(e);
    squares += static_cast<double>(values(e)) * values(e);
  }
  const double shared =
      std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) / samples.rows;
  return shared > 0.99 * squares ? sums : std::vector<double>();
}

/// The linear and RBF machines do not depend on the origin, so theirs can be the mean.
template <class T>
Array<T, 1> origin_for(const Exec& exec, const Samples<T>& samples, SvmKernel kernel) {
  if (kernel == SvmKernel::polynomial) return {};
  std::vector<double> sums;
  if (samples.is_sparse()) {
    sums = sums_if_far_from_zero(exec, samples);
    if (sums.empty()) return {};
  } else {
    sums = column_sums(cast<double>(Matrix<const T>(exec, samples.dense))).to_vector();
  }
  require_memory("the SVM's centred samples",
                 static_cast<double>(samples.rows * samples.features) * sizeof(T));
  for (double& sum : sums) sum /= static_cast<double>(samples.rows);
  return upload(exec, "plait::ml::svm_origin", std::vector<T>(sums.begin(), sums.end()));
}

/// Fits a sigmoid to the decision values that each member gets while its fold is held out.
template <class T>
Sigmoid calibrate(Solver<T>& solver, const std::vector<int>& members, Index positives,
                  const std::vector<double>& weights, const Random& random) {
  std::vector<double> signs(members.size(), -1);
  std::fill_n(signs.begin(), positives, 1);
  const auto folds = stratified_folds({signs.begin(), signs.end()}, calibration_folds, random);
  std::vector<double> decisions(members.size());
  for (int fold = 0; fold < calibration_folds; ++fold) {
    std::vector<double> kept = weights;
    for (std::size_t i = 0; i < kept.size(); ++i) kept[i] *= folds[i] == fold ? 0 : 1;
    const bool any_positive = *std::max_element(kept.begin(), kept.begin() + positives) > 0;
    const bool any_negative = *std::max_element(kept.begin() + positives, kept.end()) > 0;
    // With one class left, every decision is for it.
    const std::vector<double> found =
        any_positive && any_negative
            ? solver.solve(members, positives, kept).decisions
            : std::vector<double>(kept.size(), int{any_positive} - int{any_negative});
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (folds[i] == fold) decisions[i] = found[i];
    }
  }
  return fit_sigmoid(decisions, signs);
}

/// The machines of all pairs, before the rows that none of them uses are dropped.
struct Machines {
  std::vector<std::vector<int>> rows_of_class;
  Index rows;
  /// [classes − 1, rows].
  std::vector<double> coefficients;
  std::vector<double> intercepts;
  /// [pairs, 2], if they are wanted.
  std::vector<double> sigmoids;
  std::vector<double> weights;

  Machines(const std::vector<int>& labels, const io::Labels& classes,
           std::vector<double> row_weights, bool probability)
      : rows_of_class(classes.size()),
        rows(static_cast<Index>(labels.size())),
        weights(std::move(row_weights)) {
    for (int row = 0; row < rows; ++row) {
      if (weights[row] > 0) rows_of_class[labels[row]].push_back(row);
    }
    require_host_memory("the SVM's coefficients",
                        16.0 * static_cast<double>(classes.size() * rows));
    coefficients.resize((classes.size() - 1) * rows);
    intercepts.resize(classes.size() * (classes.size() - 1) / 2);
    sigmoids.resize(probability ? 2 * intercepts.size() : 0);
  }

  int classes() const { return static_cast<int>(rows_of_class.size()); }

  Index most_members() const {
    std::vector<Index> sizes;
    for (const auto& members : rows_of_class) sizes.push_back(static_cast<Index>(members.size()));
    std::sort(sizes.rbegin(), sizes.rend());
    return sizes[0] + sizes[1];
  }

  template <class T>
  PairSolution solve(Solver<T>& solver, int first, int second, Index pair, const Random& random) {
    std::vector<int> members = rows_of_class[first];
    const auto positives = static_cast<Index>(members.size());
    members.insert(members.end(), rows_of_class[second].begin(), rows_of_class[second].end());
    const std::vector<double> own = picked(weights, members);
    if (!sigmoids.empty()) {
      const Sigmoid sigmoid = calibrate(solver, members, positives, own, random.at_step(pair));
      sigmoids[2 * pair] = sigmoid.slope;
      sigmoids[2 * pair + 1] = sigmoid.offset;
    }
    PairSolution solution = solver.solve(members, positives, own);
    for (Index i = 0; i < static_cast<Index>(members.size()); ++i) {
      coefficients[(i < positives ? second - 1 : first) * rows + members[i]] = solution.beta[i];
    }
    intercepts[pair] = solution.intercept;
    return solution;
  }

  template <class T>
  void keep_support(const Exec& exec, const Samples<T>& samples, Svm<T>& model) const {
    std::vector<int> support;
    model.class_offsets = {0};
    for (const auto& members : rows_of_class) {
      for (const int row : members) {
        bool used = false;
        for (int other = 0; other < classes() - 1; ++other)
          used |= coefficients[other * rows + row] != 0;
        if (used) support.push_back(row);
      }
      model.class_offsets.push_back(static_cast<Index>(support.size()));
    }
    require(!support.empty(), "the SVM found no support vector; lower the tolerance");
    std::vector<double> kept;
    for (int other = 0; other < classes() - 1; ++other) {
      for (const int row : support) kept.push_back(coefficients[other * rows + row]);
    }
    model.support = chosen_rows(exec, samples, support);
    model.coefficients =
        upload(exec, "plait::ml::svm_coefficients", kept, classes() - 1, support.size());
    model.intercepts = upload(exec, "plait::ml::svm_intercepts", intercepts);
    model.sigmoids = upload(exec, "plait::ml::svm_sigmoids", sigmoids, sigmoids.size() / 2, 2);
  }
};

/// Solves this rank's share of the pairs.
template <class T>
void solve_pairs(const Exec& exec, const Samples<T>& samples, const SvmOptions& options,
                 const Communicator& ranks, Machines& machines, SvmFit<T>& fit) {
  Svm<T>& model = fit.model;
  model.kernel = {options.kernel, options.gamma ? *options.gamma : default_gamma(exec, samples),
                  options.degree, options.coef0};
  require(model.kernel.gamma < simd::largest<T>, "gamma is ", model.kernel.gamma,
          "; expected at most ", simd::largest<T>);
  model.origin = origin_for(exec, samples, options.kernel);
  Solver<T> solver(exec, make_vectors<T>(exec, samples, model.origin), model.kernel, options,
                   machines.most_members());
  Index pair = 0;
  for (int first = 0; first < machines.classes(); ++first) {
    for (int second = first + 1; second < machines.classes(); ++second, ++pair) {
      if (pair % ranks.size() != ranks.rank()) continue;
      const PairSolution solution = machines.solve(solver, first, second, pair, {options.seed});
      fit.iterations += solution.steps;
      fit.objective += solution.objective;
      fit.gap = std::max(fit.gap, solution.gap);
      fit.kernel_rows += solution.kernel_rows;
      fit.shrinks += solution.shrinks;
    }
  }
}

}  // namespace svm

template <class T>
SvmFit<T> fit_svm(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                  const SvmOptions& options, const Communicator& ranks) {
  const ProfileRegion region("plait::ml::svm_fit");
  svm::check_options(options, targets);
  check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features));
  const auto weights = row_weights(exec, targets, samples.rows, ranks);
  const Samples<T> all = samples_of_all_ranks(exec, samples, ranks);
  svm::Machines machines(ranks.all_gather<int>(download(exec, targets.indices)), targets.classes,
                         ranks.all_gather<double>(weights), options.probability);

  SvmFit<T> fit;
  svm::solve_pairs(exec, all, options, ranks, machines, fit);
  ranks.all_reduce(std::span(machines.coefficients));
  ranks.all_reduce(std::span(machines.intercepts));
  ranks.all_reduce(std::span(machines.sigmoids));
  fit.iterations = ranks.reduced(fit.iterations);
  fit.objective = ranks.reduced(fit.objective);
  fit.gap = ranks.reduced(fit.gap, Reduction::max);
  fit.converged = fit.gap <= options.tolerance;
  fit.kernel_rows = ranks.reduced(fit.kernel_rows);
  fit.shrinks = ranks.reduced(fit.shrinks);

  machines.keep_support(exec, all, fit.model);
  fit.model.info.columns.count = samples.features;
  fit.model.info.classes = targets.classes;
  fit.model.info.settings = {{"C", options.c},
                             {"tolerance", options.tolerance},
                             {"max_iterations", options.max_iterations},
                             {"relaxed_sets", options.relaxed_sets}};
  note_class_weights(targets.class_weights, fit.model.info.settings);
  fit.model.info.set_preparation(samples.preparation);
  return fit;
}

template SvmFit<float> fit_svm(const Exec&, const Samples<float>&, const Targets&,
                               const SvmOptions&, const Communicator&);
template SvmFit<double> fit_svm(const Exec&, const Samples<double>&, const Targets&,
                                const SvmOptions&, const Communicator&);

}  // namespace plait::ml
