#include "statistics/class_statistics.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>

#include "weights.hpp"

namespace plait::ml::statistics {
namespace {

const char* const class_sums_label = "plait::ml::class_sums";

// A term gets a value and its place in the [classes, features] table.
struct ValueTerm {
  KOKKOS_FUNCTION double operator()(double x, Index /*place*/) const { return x; }
};

/// NaN for a negative value. Setting all bits does that with no branch, so the loop uses SIMD.
struct CountTerm {
  template <class T>
  KOKKOS_FUNCTION T operator()(T x, Index /*place*/) const {
    using Bits = simd::Integers<T>;
    return simd::bit_cast<T>(simd::bit_cast<Bits>(x) | -static_cast<Bits>(x < 0));
  }
};

struct OneTerm {
  KOKKOS_FUNCTION double operator()(double /*x*/, Index /*place*/) const { return 1; }
};

struct DeviationTerm {
  const double* means;
  KOKKOS_FUNCTION double operator()(double x, Index place) const {
    return (x - means[place]) * (x - means[place]);
  }
};

template <class T, class Term>
struct DenseTerms {
  Term term;
  const T* values;
  const int* labels;
  Index features;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index i, Index j) const {
    return term(values[i * features + j], labels[i] * features + j);
  }
};

template <class Terms>
struct WeightedRows {
  Terms terms;
  const double* weights;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index i, Index j) const {
    return weights[i] * terms(i, j);
  }
};

template <class T, class Term>
struct SparseTerms {
  Term term;
  const T* values;
  const Index* places;
  /// By entry; null for ones.
  const double* weights;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index e) const {
    const double own = term(values[e], places[e]);
    return weights == nullptr ? own : weights[e] * own;
  }
};

struct PlaceEntries {
  const Index* offsets;
  const int* columns;
  const int* labels;
  Index features;
  Index* places;
  const double* row_weights;
  double* weights;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Index first = labels[i] * features;
    const Index last = offsets[i + 1];
    for (Index e = offsets[i]; e < last; ++e) places[e] = first + columns[e];
    for (Index e = offsets[i]; row_weights != nullptr && e < last; ++e) weights[e] = row_weights[i];
  }
};

/// The sums of a term over the stored values of each class and feature.
template <class T, class Term>
void class_sums(const Batch<T>& batch, const Term& term, const Matrix<double>& sums) {
  const Exec& exec = sums.exec();
  const Samples<T>& samples = batch.samples;
  if (samples.is_sparse()) {
    // Values that belong to no row keep the key −1, which drops them unread.
    const auto places = allocate<Index>(exec, class_sums_label, samples.values.size());
    fill(exec, places, Index{-1});
    const bool weighs = batch.weights != nullptr;
    const auto weights = allocate<double>(exec, class_sums_label, weighs ? places.size() : 0);
    patterns::for_each(
        class_sums_label, exec, samples.rows,
        PlaceEntries{samples.offsets.data(), samples.columns.data(), batch.labels, samples.features,
                     places.data(), batch.weights, weights.data()});
    patterns::group_by_reduce(
        class_sums_label, exec, reshape(sums.view(), sums.size()), places,
        patterns::generate(size_of(places),
                           SparseTerms<T, Term>{term, samples.values.data(), places.data(),
                                                weighs ? weights.data() : nullptr}));
  } else {
    const DenseTerms<T, Term> terms{term, samples.dense.data(), batch.labels, samples.features};
    const auto add = [&](const auto& rows) {
      patterns::group_by_reduce(class_sums_label, exec, sums.view(),
                                Array<const int, 1>(batch.labels, samples.rows),
                                patterns::generate_rows(samples.rows, rows));
    };
    batch.weights == nullptr ? add(terms)
                             : add(WeightedRows<DenseTerms<T, Term>>{terms, batch.weights});
  }
}

template <class T>
struct PlaceIfNegative {
  const T* values;
  KOKKOS_FUNCTION Index operator()(Index e) const {
    return values[e] < 0 ? e : simd::largest<Index>;
  }
};

}  // namespace

template <class T>
void sum_by_class(const Batch<T>& batch, const Matrix<double>& sums) {
  class_sums(batch, ValueTerm{}, sums);
}

template <class T>
Vector<double> count_by_class(const Exec& exec, const Batch<T>& batch, Index classes) {
  auto counts = Vector<double>::uninitialized(exec, classes);
  const Array<const int, 1> labels(batch.labels, batch.samples.rows);
  if (batch.weights == nullptr) {
    patterns::group_by_reduce(class_sums_label, exec, counts.view(), labels, patterns::constant(1));
  } else {
    patterns::group_by_reduce(class_sums_label, exec, counts.view(), labels,
                              Array<const double, 1>(batch.weights, labels.size()));
  }
  return counts;
}

Vector<double> priors_of(const std::vector<double>& given, const Vector<double>& counts) {
  if (given.empty()) return counts / sum(counts);
  require_shape(spelled("priors"), {std::ssize(given)}, {counts.size()});
  Vector<double> priors(counts.exec(), upload(counts.exec(), "plait::ml::priors", given));
  require(std::abs(sum(priors) - 1) < 1e-5, spelled("priors"), " sum to ", sum(priors),
          "; expected 1");
  return priors;
}

Vector<double> log_priors_of(const Vector<double>& priors) { return maximum(log(priors), -1e30); }

template <class T>
LabelledRows<T>::LabelledRows(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                              const Communicator& ranks)
    : exec_(exec),
      ranks_(ranks),
      info_{.columns = {.count = samples.features}},
      for_each_samples_([ready = prepare(exec, samples)](const auto& visit) { visit(ready); }) {
  info_.set_preparation(samples.preparation);
  Samples<T> unchecked = samples;
  unchecked.dense = {};
  unchecked.unpacked = {};
  first_row_ = check_training_samples(exec, unchecked, ranks).first;
  count_classes(targets, samples.rows);
  if (ranks.size() > 1) return;
  for_each_samples_([&](const Samples<T>& ready) { held_ = {ready, labels_.data(), 0}; });
}

template <class T>
LabelledRows<T>::LabelledRows(const Exec& exec, ModelInfo info, Interval rows,
                              ForEachSamples for_each_samples, const Targets& targets,
                              const Communicator& ranks)
    : exec_(exec),
      ranks_(ranks),
      info_(std::move(info)),
      first_row_(rows.begin),
      for_each_samples_(std::move(for_each_samples)) {
  count_classes(targets, rows.size());
}

template <class T>
void LabelledRows<T>::count_classes(const Targets& targets, Index rows) {
  check_targets(exec_, {targets.indices, targets.classes}, rows, ranks_);
  info_.classes = targets.classes;
  labels_ = targets.indices;
  is_weighted_ =
      ranks_.reduced(size_of(targets.weights) + (targets.class_weights.empty() ? 0 : 1)) > 0;
  if (is_weighted_) {
    const std::vector<double> weights = targets.class_weights.empty()
                                            ? row_weights(exec_, targets.weights, rows, ranks_)
                                            : row_weights(exec_, targets, rows, ranks_);
    weights_ = upload(exec_, class_sums_label, weights);
    note_class_weights(targets.class_weights, info_.settings);
  }
  Batch<T> all{{}, labels_.data(), first_row_, weights_.size() > 0 ? weights_.data() : nullptr};
  all.samples.rows = rows;
  counts_ = count_by_class(exec_, all, classes());
  all_reduce(exec_, ranks_, counts_.view());
  total_ = sum(counts_);
}

template <class T>
void LabelledRows<T>::require_all_classes() const {
  const std::vector<double> counts = counts_.to_vector();
  for (Index c = 0; c < classes(); ++c) {
    if (counts[c] == 0) fail("the class '", info_.classes.text_of(c), "' has no samples");
  }
}

template <class T>
Matrix<double> LabelledRows<T>::add_up(
    Index rows, const std::function<void(const Batch<T>&, const Matrix<double>&)>& part) const {
  // What a model makes of this matrix takes a few times its size.
  require_memory(
      text("a table of ", rows, "×", features(), " sums"),
      6.0 * sizeof(double) * static_cast<double>(rows) * static_cast<double>(features()));
  Matrix<double> total(exec_, rows, features());
  const auto sums = Matrix<double>::uninitialized(exec_, rows, features());
  Index done = 0;
  for_each_samples_([&](const Samples<T>& samples) {
    part({samples, labels_.data() + done, first_row_ + done,
          weights_.size() > 0 ? weights_.data() + done : nullptr},
         sums);
    if (!std::isfinite(sum(sums))) {
      const double largest = std::sqrt(simd::largest<T> / (1 << 14));
      require_values(exec_, samples, std::min(largest, largest_value), first_row_ + done);
      fail("the sums over the samples overflow; expected smaller values");
    }
    total += sums;
    done += samples.rows;
  });
  all_reduce(exec_, ranks_, total.view());
  return total;
}

template <class T>
Matrix<double> LabelledRows<T>::means() const {
  Matrix<double> sums = add_up(classes(), sum_by_class<T>);
  sums.assign(divide(sums, counts_ + (counts_ <= 0)));
  return sums;
}

template <class T>
Matrix<double> LabelledRows<T>::count_sums() const {
  return add_up(classes(), [&](const Batch<T>& batch, const Matrix<double>& part) {
    class_sums(batch, CountTerm{}, part);
    if (std::isnan(sum(part))) require_counts(exec_, batch.samples, batch.first_row);
  });
}

template <class T>
Matrix<double> LabelledRows<T>::squared_deviations(const Matrix<double>& means) const {
  return add_up(classes(), [&](const Batch<T>& batch, const Matrix<double>& part) {
    class_sums(batch, DeviationTerm{means.data()}, part);
    if (!batch.samples.is_sparse()) return;
    const auto stored = Matrix<double>::uninitialized(exec_, classes(), features());
    class_sums(batch, OneTerm{}, stored);
    const auto rows = count_by_class(exec_, batch, classes());
    part += times(rows - stored, square(means));
  });
}

template <class T>
void require_counts(const Exec& exec, const Samples<T>& samples, Index first_row) {
  const Vector<const T> values(exec, samples.is_sparse()
                                         ? Array<const T, 1>(samples.values)
                                         : reshape(samples.dense, samples.dense.size()));
  if (values.size() == 0 || min(values) >= 0) return;
  const Index entry = patterns::reduce(
      "plait::ml::check_counts", exec,
      patterns::generate(values.size(), PlaceIfNegative<T>{values.data()}), patterns::Min{});
  if (entry >= values.size()) return;
  Index row = entry / samples.features;
  Index column = entry % samples.features;
  if (samples.is_sparse()) {
    row = sum(Vector<const Index>(exec, samples.offsets) <= entry) - 1;
    column = Vector<const int>(exec, samples.columns).get(entry);
  }
  fail("the samples have the value ", values.get(entry), " at row ", first_row + row + 1,
       ", column ", column + 1, "; multinomial naive Bayes expects counts, which are not negative");
}

PLAIT_INSTANTIATE_CLASS(LabelledRows);
PLAIT_INSTANTIATE(require_counts);
PLAIT_INSTANTIATE(sum_by_class);
PLAIT_INSTANTIATE(count_by_class);

}  // namespace plait::ml::statistics
