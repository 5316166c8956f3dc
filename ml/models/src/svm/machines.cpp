#include "svm/machines.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "calibration.hpp"
#include "row_sets.hpp"
#include "svm/solver.hpp"

namespace plait::ml::svm {
namespace {

template <class T>
ProblemSizes widened_for(const Share<T>& share, const std::vector<ClassPair>& pairs,
                         ProblemSizes sizes) {
  for (const auto [a, b] : pairs) {
    sizes.members = std::max(sizes.members, share.class_sizes[a] + share.class_sizes[b]);
    sizes.variables =
        std::max<Index>(sizes.variables, std::ssize(share.rows[a]) + std::ssize(share.rows[b]));
  }
  return sizes;
}

template <class T>
HostProblem problem_of(const Share<T>& share, ClassPair pair, double c) {
  const auto first_size = static_cast<int>(share.class_sizes[pair.first]);
  HostProblem problem{.member_count = first_size + static_cast<int>(share.class_sizes[pair.second]),
                      .positives = std::ssize(share.rows[pair.first])};
  for (const bool positive : {true, false}) {
    for (const ClassRow& row : share.rows[positive ? pair.first : pair.second]) {
      problem.members.push_back(positive ? row.place : first_size + row.place);
      problem.rows.push_back(row.row);
      problem.bound.push_back((positive ? c : -c) * row.weight);
    }
  }
  return problem;
}

/// Collects the decision value that each of a pair's members gets while its fold is held out.
class Calibration {
 public:
  Calibration(const HostProblem& problem, Index first_size, const Random& random)
      : decisions_(problem.rows.size()) {
    std::vector<int> strata(problem.member_count, -1);
    std::fill_n(strata.begin(), first_size, 1);
    folds_ = picked(stratified_folds(strata, calibration_folds, random), problem.members);
    for (Index i = 0; i < std::ssize(folds_); ++i) signs_.push_back(problem.label(i));
  }

  void hold_out(int fold, HostProblem& problem) const {
    for (std::size_t i = 0; i < folds_.size(); ++i) problem.bound[i] *= folds_[i] == fold ? 0 : 1;
  }

  /// Returns whether that was the last fold.
  bool add(int fold, const HostProblem& problem, double intercept) {
    // With one class left, every decision is for it.
    const double verdict = int{intercept > 0} - int{intercept < 0};
    for (Index i = 0; i < std::ssize(folds_); ++i) {
      if (folds_[i] != fold) continue;
      decisions_[i] =
          std::isfinite(intercept) ? problem.label(i) - problem.gradient[i] + intercept : verdict;
    }
    return ++folds_done_ == calibration_folds;
  }

  Sigmoid sigmoid(const Exec& exec, const Communicator& ranks) const {
    return fit_sigmoid(exec, decisions_, signs_, ranks);
  }

 private:
  std::vector<int> folds_;
  std::vector<double> signs_;
  std::vector<double> decisions_;
  int folds_done_ = 0;
};

}  // namespace

template <class T>
Machines<T>::Machines(const Exec& exec, const KernelFunction& kernel, const Array<T, 1>& origin,
                      const SvmOptions& options, int classes, double row_entries, int ranks)
    : exec_(exec),
      options_(options),
      classes_(classes),
      row_entries_(row_entries),
      cache_bytes_(options.cache_megabytes * (1 << 20) / ranks),
      intercepts_(classes * (classes - 1) / 2),
      objectives_(intercepts_.size()),
      sigmoids_(options.probability ? 2 * intercepts_.size() : 0) {
  fit_.model.kernel = kernel;
  fit_.model.origin = origin;
}

template <class T>
void Machines<T>::solve(Share<T> share, const std::vector<ClassPair>& pairs,
                        const Communicator& solvers) {
  // A pair's problems are its folds, if any, and then the whole.
  const int folds = options_.probability ? calibration_folds : 0;
  const int fits = folds + 1;
  const Vectors<T> vectors = make_vectors<T>(exec_, share.samples, fit_.model.origin);
  share.samples = {};
  Solver<T> solver(
      vectors, fit_.model.kernel, options_,
      widened_for(share, pairs, {std::ssize(pairs) * fits, 0, 0, row_entries_, cache_bytes_}),
      solvers);
  std::map<Index, Calibration> calibrations;
  const auto pose = [&](Index number) {
    const ClassPair pair = pairs[number / fits];
    const auto fold = static_cast<int>(number % fits);
    HostProblem problem = problem_of(share, pair, options_.c);
    if (fold == folds) return problem;
    const int index = pair_index(pair.first, pair.second, classes_);
    calibrations
        .try_emplace(index, problem, share.class_sizes[pair.first],
                     Random{options_.seed}.at_step(index))
        .first->second.hold_out(fold, problem);
    return problem;
  };
  solver.solve(pose, [&](Index number, const HostProblem& problem, const Solution& solution) {
    const ClassPair pair = pairs[number / fits];
    const auto fold = static_cast<int>(number % fits);
    const Index index = pair_index(pair.first, pair.second, classes_);
    if (fold == folds) {
      keep(pair, share.class_sizes[pair.first], problem);
      if (solvers.is_root()) note(index, solution);
    } else if (calibrations.at(index).add(fold, problem, solution.intercept)) {
      const Sigmoid sigmoid = calibrations.extract(index).mapped().sigmoid(exec_, solvers);
      if (!solvers.is_root()) return;
      sigmoids_[2 * index] = sigmoid.slope;
      sigmoids_[2 * index + 1] = sigmoid.offset;
    }
  });
}

template <class T>
void Machines<T>::keep(ClassPair pair, Index first_size, const HostProblem& problem) {
  for (Index i = 0; i < std::ssize(problem.beta); ++i) {
    if (problem.beta[i] == 0) continue;
    const int member = problem.members[i];
    coefficients_.push_back(i < problem.positives
                                ? Coefficient{pair.first, member, pair.second - 1, problem.beta[i]}
                                : Coefficient{pair.second, static_cast<int>(member - first_size),
                                              pair.first, problem.beta[i]});
  }
}

template <class T>
void Machines<T>::note(Index pair, const Solution& solution) {
  intercepts_[pair] = solution.intercept;
  objectives_[pair] = solution.objective;
  fit_.iterations += solution.steps;
  fit_.gap = std::max(fit_.gap, solution.gap);
  fit_.kernel_rows += solution.kernel_rows;
  fit_.shrinks += solution.shrinks;
}

template <class T>
SvmFit<T> Machines<T>::joined(const Share<T>& own, const Communicator& ranks) {
  for (std::vector<double>* by_pair : {&intercepts_, &objectives_, &sigmoids_})
    ranks.all_reduce(std::span(*by_pair));
  for (Index* count : {&fit_.iterations, &fit_.kernel_rows, &fit_.shrinks})
    *count = ranks.reduced(*count);
  fit_.objective = std::accumulate(objectives_.begin(), objectives_.end(), 0.0);
  fit_.gap = ranks.reduced(fit_.gap, Reduction::max);
  fit_.converged = fit_.gap <= options_.tolerance;
  fit_.model.intercepts = upload(exec_, "plait::ml::svm_intercepts", intercepts_);
  fit_.model.sigmoids =
      upload(exec_, "plait::ml::svm_sigmoids", sigmoids_, sigmoids_.size() / 2, 2);
  keep_support(own, ranks);
  return fit_;
}

template <class T>
void Machines<T>::keep_support(const Share<T>& own, const Communicator& ranks) {
  coefficients_ = ranks.all_gather<Coefficient>(coefficients_);
  require(!coefficients_.empty(), "the SVM found no support vector; lower the tolerance");
  // By class and place: the row's number among the support vectors of its class, or −1.
  std::vector<std::vector<int>> numbers;
  for (const Index size : own.class_sizes) numbers.emplace_back(size, -1);
  for (const Coefficient& entry : coefficients_) numbers[entry.of_class][entry.place] = 0;
  std::vector<Index>& offsets = fit_.model.class_offsets = {0};
  std::vector<Index> own_counts(classes_);
  for (int c = 0; c < classes_; ++c) {
    int count = 0;
    for (int& number : numbers[c]) number = number < 0 ? -1 : count++;
    offsets.push_back(offsets.back() + count);
    for (const ClassRow& row : own.rows[c]) {
      if (numbers[c][row.place] < 0) continue;
      fit_.support_rows.push_back(row.row);
      ++own_counts[c];
    }
  }
  const Index support = offsets.back();
  require_host_memory("the SVM's coefficients", 16.0 * static_cast<double>(classes_ * support));
  std::vector<double> table((classes_ - 1) * support);
  for (const Coefficient& entry : coefficients_) {
    table[entry.other * support + offsets[entry.of_class] + numbers[entry.of_class][entry.place]] =
        entry.beta;
  }
  fit_.model.coefficients =
      upload(exec_, "plait::ml::svm_coefficients", table, classes_ - 1, support);
  fit_.model.support = samples_of_all_ranks(
      exec_, chosen_rows(exec_, own.samples, fit_.support_rows), ranks, own_counts);
}

PLAIT_INSTANTIATE_CLASS(Machines);

}  // namespace plait::ml::svm
