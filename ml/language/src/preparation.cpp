#include "preparation.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <cmath>

#include "points.hpp"
#include "used_features.hpp"

namespace plait::ml {
namespace {

constexpr const char* prepared_label = "plait::ml::prepared_samples";

/// A null array leaves its step out.
template <class T>
struct PrepareValue {
  T divisor;
  const double* means;
  const double* deviations;

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T value, Index feature) const {
    value /= divisor;
    if (deviations == nullptr) return value;
    return static_cast<T>((value - (means == nullptr ? 0 : means[feature])) / deviations[feature]);
  }
};

template <class T>
struct PrepareDense {
  PrepareValue<T> prepare;
  const T* source;
  T* target;
  Index features;

  KOKKOS_FUNCTION void operator()(Index row, Index first, Index last) const {
    for (Index f = first; f < last; ++f)
      target[row * features + f] = prepare(source[row * features + f], f);
  }
};

template <class T>
struct PrepareSparse {
  PrepareValue<T> prepare;
  SparsePoints<T> points;
  T* target;

  KOKKOS_FUNCTION void operator()(Index row) const {
    for (Index e = points.starts[row]; e < points.starts[row + 1]; ++e)
      target[e] = prepare(points.values[e], points.features[e]);
  }
};

void check_standardization(const Standardization& given, Index features) {
  if (given.empty() && given.means.empty()) return;
  require(std::ssize(given.deviations) == features, "the samples have ", features,
          " features; expected the ", given.deviations.size(), " that were standardised");
  if (!given.means.empty()) require_shape("the means", {std::ssize(given.means)}, {features});
  for (const double deviation : given.deviations) require_positive("a deviation", deviation);
}

template <class T>
Samples<T> transformed(const Exec& exec, Samples<T> samples, double divisor,
                       const Standardization& standardization) {
  check_standardization(standardization, samples.features);
  if (samples.is_sparse()) require_values(exec, samples, simd::largest<T>);
  const auto means = upload(exec, prepared_label, standardization.means);
  const auto deviations = upload(exec, prepared_label, standardization.deviations);
  const PrepareValue<T> prepare{static_cast<T>(divisor), means.size() > 0 ? means.data() : nullptr,
                                deviations.size() > 0 ? deviations.data() : nullptr};
  if (samples.is_sparse() && means.size() == 0) {
    require_memory("preparing the samples", sizeof(T) * static_cast<double>(samples.values.size()));
    const auto values = zeros<T>(exec, prepared_label, samples.values.size());
    patterns::for_each(prepared_label, exec, samples.rows,
                       PrepareSparse<T>{prepare, sparse_points(samples), values.data()});
    exec.fence();
    samples.values = values;
    return samples;
  }
  require_memory("preparing the samples", sizeof(T) * static_cast<double>(samples.rows) *
                                              static_cast<double>(samples.features));
  const auto dense = allocate<T>(exec, prepared_label, samples.rows, samples.features);
  if (samples.is_sparse()) {
    const auto all = counting(exec, samples.rows);
    gather_rows(exec, samples, all.data(), samples.rows, {dense.data(), samples.features});
    exec.fence();
  }
  const T* const source = samples.is_sparse() ? dense.data() : samples.dense.data();
  patterns::for_each_run(prepared_label, exec, samples.rows, samples.features,
                         PrepareDense<T>{prepare, source, dense.data(), samples.features});
  exec.fence();
  return dense;
}

}  // namespace

Standardization standardization_of(std::span<const Moments> moments, bool sparse,
                                   const Communicator& ranks, std::span<const int> features) {
  const bool centres = ranks.reduced(sparse ? 1 : 0) == 0;
  Standardization result;
  result.deviations.assign(features.empty() ? moments.size() : features.back() + 1, 1);
  for (std::size_t i = 0; i < moments.size(); ++i) {
    const std::size_t feature = features.empty() ? i : features[i];
    const Moments& own = moments[i];
    require(std::isfinite(own.deviation()), "the variance of column ", feature + 1,
            " overflows; scale it");
    if (!own.is_flat()) result.deviations[feature] = own.deviation();
    if (centres) result.means.push_back(own.mean);
  }
  return result;
}

template <class T>
Samples<T> prepare(const Exec& exec, const Samples<T>& samples, const Preparation& preparation) {
  Samples<T> prepared = samples;
  prepared.dense =
      (samples.unpacked.is_array() ? AnyView<const T, 2>(samples.dense) : samples.unpacked)
          .packed(exec);
  prepared.unpacked = {};
  const Preparation& done = samples.preparation;
  if (done == preparation) return prepared;

  require_positive("the divisor of the samples", preparation.divide_by);
  require(done.standardization.empty(), "the samples are already standardised, and not as the ",
          "model's were; expected them as stored");
  require(done.divide_by == 1 || done.divide_by == preparation.divide_by,
          "the samples are already divided by ", done.divide_by,
          "; expected them as stored, or divided by ", preparation.divide_by);
  prepared = transformed(exec, prepared, preparation.divide_by / done.divide_by,
                         preparation.standardization);
  prepared.preparation = preparation;
  return prepared;
}

template <class T>
Samples<T> standardize(const Exec& exec, const Samples<T>& given, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const Samples<T> samples = prepare(exec, given);
    require(samples.preparation.standardization.empty(), "the samples are already standardised");
    check_training_samples(exec, samples, ranks);
    const auto used = UsedFeatures<T>::if_few(exec, samples, ranks);
    std::vector<Moments> moments = column_moments(exec, used ? used->narrowed(samples) : samples);
    join_moments(moments, ranks);
    Preparation wanted{
        samples.preparation.divide_by,
        standardization_of(moments, samples.is_sparse(), ranks,
                           used ? std::span<const int>(used->list()) : std::span<const int>())};
    if (used) wanted.standardization.deviations.resize(samples.features, 1);
    return prepare(exec, samples, wanted);
  });
}

PLAIT_INSTANTIATE_AS(prepare, Samples<T>(const Exec&, const Samples<T>&, const Preparation&));
PLAIT_INSTANTIATE(standardize);

}  // namespace plait::ml
