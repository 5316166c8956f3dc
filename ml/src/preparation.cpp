#include "preparation.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>

#include <cmath>

#include "points.hpp"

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

/// Each feature's mean, and its sum of squared deviations.
using Moments = std::pair<std::vector<double>, std::vector<double>>;

template <class T>
Moments dense_moments(const Exec& exec, const Samples<T>& samples) {
  const auto x = cast<double>(Matrix<const T>(exec, samples.dense));
  const Vector<double> means = evaluate(column_sums(x) / static_cast<double>(samples.rows));
  return {means.to_vector(), column_sums(square(x - transpose(means))).to_vector()};
}

template <class T>
Moments sparse_moments(const Exec& exec, const Samples<T>& samples) {
  const auto offsets = to_host(exec, samples.offsets);
  const auto columns = to_host(exec, samples.columns);
  const auto values = to_host(exec, samples.values);
  const auto rows = static_cast<double>(samples.rows);
  std::vector<double> means(samples.features);
  std::vector<double> squares(samples.features);
  std::vector<double> zeros(samples.features, rows);
  for (Index e = offsets(0); e < offsets(samples.rows); ++e) means[columns(e)] += values(e) / rows;
  for (Index e = offsets(0); e < offsets(samples.rows); ++e) {
    const double deviation = values(e) - means[columns(e)];
    squares[columns(e)] += deviation * deviation;
    --zeros[columns(e)];
  }
  for (Index f = 0; f < samples.features; ++f) squares[f] += zeros[f] * means[f] * means[f];
  return {means, squares};
}

}  // namespace

template <class T>
void FeatureMoments::add(const Exec& exec, const Samples<T>& samples) {
  sparse_ = sparse_ || samples.is_sparse();
  if (samples.rows == 0) return;
  const auto [means, squares] =
      samples.is_sparse() ? sparse_moments(exec, samples) : dense_moments(exec, samples);
  const double share =
      static_cast<double>(samples.rows) / (rows_ + static_cast<double>(samples.rows));
  for (std::size_t f = 0; f < means_.size(); ++f) {
    const double gap = means[f] - means_[f];
    means_[f] += share * gap;
    squares_[f] += squares[f] + gap * gap * share * rows_;
  }
  rows_ += static_cast<double>(samples.rows);
}

void FeatureMoments::reduce(const Communicator& ranks) {
  const double rows = ranks.reduced(rows_);
  std::vector<double> means = means_;
  for (double& mean : means) mean *= rows_ / rows;
  ranks.all_reduce(std::span(means));
  for (std::size_t f = 0; f < means.size(); ++f)
    squares_[f] += rows_ * (means_[f] - means[f]) * (means_[f] - means[f]);
  ranks.all_reduce(std::span(squares_));
  sparse_ = ranks.reduced(sparse_ ? 1 : 0) > 0;
  means_ = std::move(means);
  rows_ = rows;
}

Standardization FeatureMoments::standardization() const {
  Standardization result{sparse_ ? std::vector<double>() : means_, {}};
  for (std::size_t f = 0; f < means_.size(); ++f) {
    const double deviation = std::sqrt(squares_[f] / rows_);
    require(std::isfinite(deviation), "the variance of column ", f + 1, " overflows; scale it");
    // The rounding of a mean leaves a constant feature this much.
    const bool constant = deviation <= rows_ * simd::epsilon<double> * std::abs(means_[f]);
    result.deviations.push_back(constant ? 1 : deviation);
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
    FeatureMoments moments(samples.features);
    moments.add(exec, samples);
    moments.reduce(ranks);
    return prepare(exec, samples, {samples.preparation.divide_by, moments.standardization()});
  });
}

template void FeatureMoments::add(const Exec&, const Samples<float>&);
template void FeatureMoments::add(const Exec&, const Samples<double>&);
template Samples<float> prepare(const Exec&, const Samples<float>&, const Preparation&);
template Samples<double> prepare(const Exec&, const Samples<double>&, const Preparation&);
PLAIT_INSTANTIATE(standardize);

}  // namespace plait::ml
