#include "statistics/class_statistics.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>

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

struct PlaceEntries {
  const Index* offsets;
  const int* columns;
  const int* labels;
  Index features;
  Index* places;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Index first = labels[i] * features;
    const Index last = offsets[i + 1];
    for (Index e = offsets[i]; e < last; ++e) places[e] = first + columns[e];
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
    patterns::for_each(class_sums_label, exec, samples.rows,
                       PlaceEntries{samples.offsets.data(), samples.columns.data(), batch.labels,
                                    samples.features, places.data()});
    patterns::group_by_reduce(class_sums_label, exec, reshape(sums.view(), sums.size()), places,
                              patterns::zip(samples.values, places, term));
  } else {
    const DenseTerms<T, Term> terms{term, samples.dense.data(), batch.labels, samples.features};
    patterns::group_by_reduce(class_sums_label, exec, sums.view(),
                              Array<const int, 1>(batch.labels, samples.rows),
                              patterns::generate_rows(samples.rows, terms));
  }
}

Vector<double> class_counts(const Exec& exec, const int* labels, Index rows, Index classes) {
  auto counts = Vector<double>::uninitialized(exec, classes);
  patterns::group_by_reduce(class_sums_label, exec, counts.view(),
                            Array<const int, 1>(labels, rows), patterns::constant(1));
  return counts;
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
  check_targets(exec_, targets, rows, ranks_);
  info_.classes = targets.classes;
  labels_ = targets.indices;
  counts_ = class_counts(exec_, labels_.data(), rows, classes());
  all_reduce(exec_, ranks_, counts_.view());
  const std::vector<double> counts = counts_.to_vector();
  for (Index c = 0; c < classes(); ++c) {
    if (counts[c] == 0) fail("the class '", info_.classes.text_of(c), "' has no samples");
    total_ += counts[c];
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
    part({samples, labels_.data() + done, first_row_ + done}, sums);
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
  Matrix<double> sums = add_up(classes(), [](const Batch<T>& batch, const Matrix<double>& part) {
    class_sums(batch, ValueTerm{}, part);
  });
  sums.assign(divide(sums, counts_));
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
    const auto rows = class_counts(exec_, batch.labels, batch.samples.rows, classes());
    part += times(rows - stored, square(means));
  });
}

template <class T>
void require_counts(const Exec& exec, const Samples<T>& samples, Index first_row) {
  const Vector<const T> values(exec, samples.is_sparse()
                                         ? Array<const T, 1>(samples.values)
                                         : reshape(samples.dense, samples.dense.size()));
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

}  // namespace plait::ml::statistics
