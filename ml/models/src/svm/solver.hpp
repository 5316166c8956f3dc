#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "svm/rounds.hpp"

namespace plait::ml::svm {

/// Of a solved problem; the same on all ranks.
struct Solution {
  double intercept = 0;
  double objective = 0;
  double gap = 0;
  Index steps = 0;
  Index kernel_rows = 0;
  Index shrinks = 0;
};

/// Solves problems from start to end, shrinking them on the way. Neither the ranks nor the
/// workspaces change the steps that a problem takes. All is collective.
template <class T>
class Solver {
 public:
  Solver(const Vectors<T>& vectors, const KernelFunction& kernel, const SvmOptions& options,
         ProblemSizes sizes, const Communicator& ranks);

  using Pose = std::function<HostProblem(Index)>;
  using Finish = std::function<void(Index, const HostProblem&, const Solution&)>;

  /// Poses the problems in order, without β and gradient, and hands each back when it is solved.
  /// If the bounds of one label are all 0, the intercept is infinite, with the other's sign.
  void solve(const Pose& pose, const Finish& finish);

 private:
  struct Run {
    Index number;
    HostProblem all;
    Solution solution{};
    /// This rank's variables that are not set aside, and their number on all ranks.
    std::vector<int> active{};
    Index active_count = 0;
    /// The members whose kernel rows have been used since the last load.
    Index used = 0;
    /// In kernel entries: what may be spent before the next try at shrinking.
    double budget = 0;
    double kernel_size = 0;
  };

  void start(int workspace, Run& run);
  /// After a round. Returns whether the problem is solved, or as far as it can be.
  bool review(int workspace, Run& run);
  void load(int workspace, Run& run, std::vector<int>&& active, Index active_count);
  void renew_budget(Run& run, Index support) const;
  double cost_of(const RoundStatus& status, const Run& run) const;
  void require_precision(int workspace, Run& run) const;
  void try_shrinking(int workspace, Run& run);
  void restore_all(int workspace, Run& run);
  void conclude(const RoundStatus& status, Run& run) const;

  Vectors<T> vectors_;
  KernelFunction kernel_;
  SvmOptions options_;
  Communicator ranks_;
  Index problems_;
  double kernel_bound_;
  double update_cost_;
  Rounds<T> rounds_;
};

}  // namespace plait::ml::svm
