#include "svm/fit.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>

#include "points.hpp"
#include "svm/division.hpp"
#include "svm/machines.hpp"
#include "svm/scale.hpp"
#include "weights.hpp"

namespace plait::ml {
namespace svm {

constexpr int most_classes = 4096;

template <class T>
double entries_per_row(const Exec& exec, const Samples<T>& samples, Index rows,
                       const Communicator& ranks) {
  if (!samples.is_sparse()) return static_cast<double>(samples.features);
  const auto offsets = to_host(exec, samples.offsets);
  return static_cast<double>(ranks.reduced(offsets(samples.rows) - offsets(0))) /
         static_cast<double>(rows);
}

/// Solves every pair of classes, on the ranks that suit its size.
template <class T>
void solve_all_pairs(const Exec& exec, const Share<T>& own, Machines<T>& machines,
                     const Communicator& ranks) {
  const std::vector<Index>& sizes = own.class_sizes;
  if (!pairs_suit_single_ranks(sizes, machines.row_entries(), sizeof(T), ranks.size())) {
    const bool deal = sizes.size() > 2 && is_uneven(own, ranks);
    return machines.solve(deal ? dealt_evenly(exec, own, ranks) : own, all_pairs(sizes.size()),
                          ranks);
  }
  const std::vector<Batch> batches = batches_of_pairs(sizes, ranks.size());
  for (Index first = 0; first < std::ssize(batches); first += ranks.size()) {
    const auto wave =
        std::span(batches).subspan(first, rows_from(first, ranks.size(), std::ssize(batches)));
    Share<T> whole = classes_of_batches(exec, own, wave, ranks);
    if (ranks.rank() < std::ssize(wave))
      machines.solve(std::move(whole), wave[ranks.rank()].pairs, {});
  }
}

}  // namespace svm

template <class T>
SvmFit<T> fit_svm(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                  const SvmOptions& options, const Communicator& ranks) {
  const ProfileRegion region("plait::ml::svm_fit");
  const io::Settings settings = agreed_settings(ranks, options);
  require(targets.class_count() <= svm::most_classes, "the labels hold ", targets.class_count(),
          " classes; expected at most ", svm::most_classes);
  const Index rows =
      check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features)).total;
  const int sparse_ranks = ranks.reduced(samples.is_sparse() ? 1 : 0);
  require(sparse_ranks == 0 || sparse_ranks == ranks.size(), "the samples are sparse on ",
          sparse_ranks, " of ", ranks.size(), " ranks; expected one kind on all");
  // The solver copies its samples often, and a preparation has a number for every feature.
  Samples<T> bare = samples;
  bare.preparation = {};
  const svm::Share<T> own = svm::share_of_classes(
      exec, bare, targets, row_weights(exec, targets, samples.rows, ranks), ranks);

  const KernelFunction kernel{
      options.kernel,
      options.gamma ? *options.gamma : svm::default_gamma(exec, samples, rows, ranks),
      options.degree, options.coef0};
  require(kernel.gamma < simd::largest<T>, "gamma is ", kernel.gamma, "; expected at most ",
          simd::largest<T>);
  svm::Machines<T> machines(exec, kernel, svm::origin_for(exec, samples, rows, kernel.kind, ranks),
                            options, targets.class_count(),
                            svm::entries_per_row(exec, samples, rows, ranks), ranks.size());
  svm::solve_all_pairs(exec, own, machines, ranks);

  SvmFit<T> fit = machines.joined(own, ranks);
  fit.model.info.columns.count = samples.features;
  fit.model.info.classes = targets.classes;
  fit.model.info.settings = settings;
  note_class_weights(targets.class_weights, fit.model.info.settings);
  fit.model.info.set_preparation(samples.preparation);
  return fit;
}

PLAIT_INSTANTIATE(fit_svm);

}  // namespace plait::ml
