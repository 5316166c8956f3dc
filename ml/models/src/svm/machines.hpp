#pragma once

#include <plait/ml/svm.hpp>

#include <vector>

#include "svm/division.hpp"

namespace plait::ml::svm {

struct HostProblem;
struct Solution;

/// Of the classes a < b.
KOKKOS_FORCEINLINE_FUNCTION int pair_index(int a, int b, int classes) {
  return a * (2 * classes - a - 1) / 2 + (b - a - 1);
}

/// Solves the machines of pairs of classes, and joins those of all ranks into a model.
template <class T>
class Machines {
 public:
  /// `row_entries` is the mean number of values that a row stores. The `ranks` divide the cache.
  Machines(const Exec& exec, const KernelFunction& kernel, const Array<T, 1>& origin,
           const SvmOptions& options, int classes, double row_entries, int ranks);

  double row_entries() const { return row_entries_; }

  /// Collective over `solvers`, which between them have all rows of the pairs' classes.
  void solve(Share<T> share, const std::vector<ClassPair>& pairs, const Communicator& solvers);

  /// Once each pair has been solved by some of the ranks. Collective; leaves the model's `info`.
  SvmFit<T> joined(const Share<T>& own, const Communicator& ranks);

 private:
  /// A β other than 0.
  struct Coefficient {
    int of_class;
    int place;
    /// The other class, not counting this one.
    int other;
    double beta;
  };

  void keep(ClassPair pair, Index first_size, const HostProblem& problem);
  void note(Index pair, const Solution& solution);
  void keep_support(const Share<T>& own, const Communicator& ranks);

  Exec exec_;
  SvmOptions options_;
  int classes_;
  double row_entries_;
  double cache_bytes_;
  /// All that follows is known to one rank each, until it is joined.
  SvmFit<T> fit_;
  std::vector<Coefficient> coefficients_;
  /// By pair; and [pairs, 2], if they are wanted.
  std::vector<double> intercepts_, objectives_, sigmoids_;
};

}  // namespace plait::ml::svm
