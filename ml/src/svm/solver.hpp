#pragma once

#include <vector>

#include "svm/kernel_rows.hpp"
#include "svm/working_set.hpp"

namespace plait::ml::svm {

struct PairSolution {
  /// yα, by member.
  std::vector<double> beta;
  double intercept = 0;
  /// Of every member, whatever its weight.
  std::vector<double> decisions;
  double objective = 0;
  double gap = 0;
  Index steps = 0;
  Index kernel_rows = 0;
  Index shrinks = 0;
};

/// Solves one pair of classes after another in the same workspace. A round chooses a working set,
/// computes the kernel rows that the cache lacks, takes SMO steps within the set and updates the
/// gradient.
template <class T>
class Solver {
 public:
  Solver(const Exec& exec, const Vectors<T>& vectors, const KernelFunction& kernel,
         const SvmOptions& options, Index most_members);

  /// The first `positives` of the member rows have the label +1. Both labels have a member
  /// whose weight is above 0.
  PairSolution solve(const std::vector<int>& members, Index positives,
                     const std::vector<double>& weights);

 private:
  /// The host's copy of some variables.
  struct State {
    std::vector<int> rows;
    std::vector<double> beta;
    std::vector<double> gradient;
    std::vector<double> ceiling;
    std::vector<double> floor;
    Index positives;

    double label(Index i) const { return i < positives ? 1 : -1; }
  };

  void load(const State& all, const std::vector<int>& active);
  void store(State& all, const std::vector<int>& active) const;
  /// Runs rounds until the loaded problem is solved, or as far as it can be, and returns true; or
  /// until they have cost `budget` kernel entries.
  bool descend(double budget, PairSolution& solution);
  void require_precision();
  void choose();
  void step(Index most_steps);
  void cache_rows(const int* rows, const int* slots, int count);
  void update_gradient();
  std::vector<int> still_active(const State& all, const std::vector<int>& active) const;
  void recompute_gradient(State& all, PairSolution& solution);
  void finish(const State& all, PairSolution& solution) const;

  Exec exec_;
  Vectors<T> vectors_;
  SvmOptions options_;
  KernelFunction kernel_;
  double kernel_bound_;
  double kernel_size_ = 0;
  KernelRows<T> kernel_rows_;
  int room_;
  int capacity_;
  Array<double, 2> reals_;
  Array<int, 1> rows_;
  Array<int, 2> marks_;
  Array<int, 2> set_lists_;
  Array<double, 2> set_reals_;
  Array<Index, 1> part_steps_;
  Array<T, 1> submatrices_;
  Array<T, 1> cache_;
  Array<RoundStatus, 1> device_status_;

  Variables variables_{};
  Index stride_ = 0;
  RoundStatus status_{};
};

}  // namespace plait::ml::svm
