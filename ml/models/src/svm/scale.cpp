#include "svm/scale.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "exact_sums.hpp"

namespace plait::ml::svm {
namespace {

struct Deviation {
  double centre;
  bool squared;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(double x) const {
    return squared ? (x - centre) * (x - centre) : x - centre;
  }
};

/// For each row, the sum of `term` over all its features.
template <class T>
std::vector<double> sums_by_row(const Exec& exec, const Samples<T>& samples, Deviation term) {
  if (!samples.is_sparse()) {
    const auto deviations = cast<double>(Matrix<const T>(exec, samples.dense)) - term.centre;
    return (term.squared ? row_sums(square(deviations)) : row_sums(deviations)).to_vector();
  }
  const Index* const offsets = samples.offsets.data();
  const Vector<const T> values(exec, samples.values);
  const Index features = samples.features;
  // A device's compiler may reorder a plain loop by where the row lies, which the ranks change.
  const auto row_sum = KOKKOS_LAMBDA(Index i) {
    const auto stored =
        cast<double>(values.local().slice(offsets[i], offsets[i + 1])) - term.centre;
    return static_cast<double>(features - (offsets[i + 1] - offsets[i])) * term(0) +
           (term.squared ? sum(square(stored)) : sum(stored));
  };
  return make_vector(exec, 0, samples.rows, row_sum).to_vector();
}

std::vector<double> grid_shifts(std::vector<double> magnitudes) {
  std::transform(magnitudes.begin(), magnitudes.end(), magnitudes.begin(), grid_shift);
  return magnitudes;
}

template <class T>
std::vector<double> dense_column_sums(const Exec& exec, const Samples<T>& samples,
                                      const Communicator& ranks) {
  const auto x = cast<double>(Matrix<const T>(exec, samples.dense));
  std::vector<double> sums = column_sums(abs(x)).to_vector();
  ranks.all_reduce(std::span(sums));
  const Vector<double> shifts(exec, upload(exec, "plait::ml::svm_origin", grid_shifts(sums)));
  sums = column_sums((x + transpose(shifts)) - transpose(shifts)).to_vector();
  ranks.all_reduce(std::span(sums));
  return sums;
}

/// The column sums of sparse samples; or nothing, if centring is not worth making them dense.
template <class T>
std::vector<double> sums_if_far_from_zero(const Exec& exec, const Samples<T>& samples, Index rows,
                                          const Communicator& ranks) {
  const Vector<const Index> offsets(exec, samples.offsets);
  const Interval stored{offsets.get(0), offsets.get(samples.rows)};
  const auto columns = Vector<const int>(exec, samples.columns).slice(stored.begin, stored.end);
  const auto x =
      cast<double>(Vector<const T>(exec, samples.values).slice(stored.begin, stored.end));
  const auto by_column = [&](const auto& terms) {
    auto sums = Vector<double>::uninitialized(exec, samples.features);
    patterns::group_by_reduce("plait::ml::svm_origin", exec, sums.view(), columns.view(),
                              detail::entries_of<double>(terms.local()));
    all_reduce(exec, ranks, sums.view());
    return sums;
  };
  const double enough = 0.99 * ranks.reduced(sum(square(x))) * static_cast<double>(rows);
  // The sums of the magnitudes bound those of the values.
  const Vector<double> magnitudes = by_column(abs(x));
  if (!(dot(magnitudes, magnitudes) > enough)) return {};
  const Vector<double> shifts(
      exec, upload(exec, "plait::ml::svm_origin", grid_shifts(magnitudes.to_vector())));
  const Vector<double> sums =
      by_column((x + unchecked_rows(shifts, columns)) - unchecked_rows(shifts, columns));
  return dot(sums, sums) > enough ? sums.to_vector() : std::vector<double>();
}

}  // namespace

template <class T>
double default_gamma(const Exec& exec, const Samples<T>& samples, Index rows,
                     const Communicator& ranks) {
  const auto features = static_cast<double>(samples.features);
  const auto mean_of = [&](Deviation term) {
    return sum_of_all_ranks(sums_by_row(exec, samples, term), ranks) /
           (static_cast<double>(rows) * features);
  };
  const double mean = mean_of({0, false});
  const double variance = mean_of({mean, true});
  return variance > 1e-28 * mean * mean ? 1 / (features * variance) : 1;
}

/// The linear and RBF machines do not depend on the origin, so theirs can be the mean.
template <class T>
Array<T, 1> origin_for(const Exec& exec, const Samples<T>& samples, Index rows, SvmKernel kernel,
                       const Communicator& ranks) {
  if (kernel == SvmKernel::polynomial) return {};
  std::vector<double> sums = samples.is_sparse() ? sums_if_far_from_zero(exec, samples, rows, ranks)
                                                 : dense_column_sums(exec, samples, ranks);
  if (sums.empty()) return {};
  require_memory("the SVM's centred samples",
                 static_cast<double>(samples.rows * samples.features) * sizeof(T));
  for (double& sum : sums) sum /= static_cast<double>(rows);
  return upload_as<T>(exec, "plait::ml::svm_origin", sums);
}

PLAIT_INSTANTIATE(default_gamma);
PLAIT_INSTANTIATE(origin_for);

}  // namespace plait::ml::svm
