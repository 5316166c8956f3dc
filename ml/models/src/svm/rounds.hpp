#pragma once

#include <vector>

#include "svm/queries.hpp"
#include "svm/working_set.hpp"

namespace plait::ml::svm {

/// The host's copy of one rank's variables of a problem. `problem.hpp` has the terms.
struct HostProblem {
  /// Of all ranks.
  int member_count = 0;
  /// By variable.
  std::vector<int> members{};
  std::vector<int> rows{};
  std::vector<double> bound{};
  /// The first this many have the label +1.
  Index positives = 0;
  std::vector<double> beta{};
  std::vector<double> gradient{};

  double label(Index i) const { return i < positives ? 1 : -1; }
};

/// Bounds on the problems that are to be solved.
struct ProblemSizes {
  Index problems;
  Index members;
  /// On this rank.
  Index variables;
  /// The mean number of values that a row stores, over the whole fit.
  double row_entries;
  /// This rank's part of the cache.
  double cache_bytes;
};

/// Several problems, each in a workspace of its own, take their rounds side by side. A round
/// chooses working sets, computes the kernel rows that the caches lack, takes SMO steps within the
/// sets and updates the gradients. Ranks divide the steps by problem, and all else by variable.
/// All but `clear` and `store` is collective.
template <class T>
class Rounds {
 public:
  Rounds(const Vectors<T>& vectors, const KernelFunction& kernel, const SvmOptions& options,
         ProblemSizes sizes, const Communicator& ranks);

  int workspaces() const { return workspaces_; }
  /// The most members of a working set.
  int capacity() const { return capacity_; }
  /// As `choose` left it.
  const RoundStatus& status(int workspace) const { return statuses_[workspace]; }

  /// Loads some of a problem's variables, `active_count` on all ranks, with an empty cache.
  void load(int workspace, const HostProblem& all, const std::vector<int>& active,
            Index active_count);
  /// Forgets the steps of the workspace's last problem.
  void clear(int workspace);
  void store(int workspace, HostProblem& all, const std::vector<int>& active) const;

  /// The first half of a round, which brings the workspaces' statuses up to date.
  void choose(const std::vector<int>& workspaces);
  /// The second half, for the same workspaces.
  void step();

  /// gradient −= Σ β · kernel row, over up to `capacity` samples that are given as to
  /// `Queries::fetch`. Call it straight after `load`.
  void subtract_rows(int workspace, const std::vector<int>& rows, const std::vector<double>& beta);

 private:
  void allocate_workspaces(ProblemSizes sizes, Index slots);
  void use(const std::vector<int>& workspaces);
  int most_variables() const;
  const Violator* find_violators();
  void compute_missing_rows();
  void compute_missing_rows_together();
  void solve_sets(int width);
  void update_gradients();

  Exec exec_;
  SvmOptions options_;
  Communicator ranks_;
  /// Many ranks merge their violators in groups first, so that none gets a list from every other.
  int groups_;
  Communicator group_;
  int capacity_;
  int room_;
  /// Of a list of violators: two of them replace nearly half of a working set.
  int length_;
  int segment_size_;
  int workspaces_;
  KernelRows<T> kernel_rows_;
  Queries<T> queries_;

  /// By workspace.
  std::vector<Problem> problems_;
  std::vector<RoundStatus> statuses_;
  Array<RoundStatus, 1> device_statuses_;
  Array<T, 2> caches_;
  /// What `problems_` point into, with a row for each workspace.
  std::vector<Array<double, 2>> real_buffers_;
  std::vector<Array<int, 2>> integer_buffers_;

  /// The workspaces of this round, and the rest by place among them.
  std::vector<int> in_use_;
  Array<Problem, 1> device_problems_;
  Array<Violator, 1> segment_violators_, rank_violators_, group_violators_, violators_;
  Vector<int> missing_rows_;
  Array<double, 1> set_variables_, outcomes_;
  Array<T, 1> joined_kernels_;
  Array<int, 1> places_;
  /// By part of the sets that this rank solves.
  Array<T, 1> submatrices_;
  Array<double, 1> curvatures_;
  Array<Index, 1> part_steps_;
  /// By rank: its entries in a collective.
  std::vector<int> parts_;
};

}  // namespace plait::ml::svm
