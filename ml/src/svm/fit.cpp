#include "svm/fit.hpp"

#include <plait/core/agreement.hpp>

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
  require_same(ranks, {{"kernel", name_of(options.kernel)},
                       {"C", options.c},
                       {"gamma", options.gamma.value_or(0)},
                       {"degree", options.degree},
                       {"coef0", options.coef0},
                       {"tolerance", options.tolerance},
                       {"max_iterations", options.max_iterations},
                       {"cache_megabytes", options.cache_megabytes},
                       {"shrinking", options.shrinking},
                       {"working_set", options.working_set},
                       {"relaxed_sets", options.relaxed_sets},
                       {"probability", options.probability},
                       {"seed", static_cast<Index>(options.seed)}});
  svm::check_options(options, targets);
  const Index rows =
      check_training_samples(exec, samples, ranks, largest_coordinate<T>(samples.features)).total;
  const int sparse_ranks = ranks.reduced(samples.is_sparse() ? 1 : 0);
  require(sparse_ranks == 0 || sparse_ranks == ranks.size(), "the samples are sparse on ",
          sparse_ranks, " of ", ranks.size(), " ranks; expected one kind on all");
  const svm::Share<T> own = svm::share_of_classes(
      exec, samples, targets, row_weights(exec, targets, samples.rows, ranks), ranks);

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
