#include <plait/ml/samples.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace plait::ml {
namespace {

constexpr int checked_together = team_form ? 1 << 12 : 1 << 16;

template <class T>
struct MarkBadValues {
  const T* values;
  Index size;
  T largest;
  int* marks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * checked_together;
    const auto count = static_cast<int>(simd::min<Index>(checked_together, size - first));
    const T bad = block.template sum<T>(count, [&](auto at) PLAIT_INLINE {
      return simd::abs(at.load(values + first)) <= largest ? L{} : simd::broadcast<L>(1);
    });
    block.single([&] { marks[block.index()] = bad > 0 ? 1 : 0; });
  }
};

struct CountBadRows {
  const Index* offsets;
  const int* columns;
  Index entries;
  Index features;

  KOKKOS_FUNCTION Index operator()(Index row) const {
    bool sound =
        0 <= offsets[row] && offsets[row] <= offsets[row + 1] && offsets[row + 1] <= entries;
    int previous = -1;
    for (Index e = offsets[row]; sound && e < offsets[row + 1]; previous = columns[e++]) {
      sound = previous < columns[e] && columns[e] < features;
    }
    return sound ? 0 : 1;
  }
};

template <class T>
void require_compressed_rows(const Exec& exec, const Samples<T>& samples) {
  require_shape("the values of sparse samples", shape_of(samples.values),
                shape_of(samples.columns));
  const CountBadRows count{samples.offsets.data(), samples.columns.data(), size_of(samples.columns),
                           samples.features};
  const Index bad = patterns::reduce("plait::ml::check_sparse_rows", exec,
                                     patterns::generate(samples.rows, count));
  require(bad == 0, bad, " rows of the sparse samples are malformed; expected ascending offsets, ",
          "and ascending columns below ", samples.features);
}

/// Such as "row 3, column 1", both counted from 1.
template <class T>
std::string place_of_entry(const Exec& exec, const Samples<T>& samples, Index entry,
                           Index first_row) {
  Index row = entry / samples.features;
  Index column = entry % samples.features;
  if (samples.is_sparse()) {
    const auto offsets = download(exec, samples.offsets);
    row = std::upper_bound(offsets.begin(), offsets.end(), entry) - offsets.begin() - 1;
    column = download(exec, samples.columns)[entry];
  }
  return text("row ", first_row + row + 1, ", column ", column + 1);
}

}  // namespace

template <class T>
Samples<T> to_samples(const Exec& exec, Index features, const io::SparseRows<T>& rows) {
  return {features, upload(exec, "plait::ml::sample_offsets", rows.offsets),
          upload(exec, "plait::ml::sample_columns", rows.columns),
          upload(exec, "plait::ml::sample_values", rows.values)};
}

template <class T>
void require_values(const Exec& exec, const Samples<T>& given, double largest, Index first_row) {
  const Samples<T> samples = prepare(exec, given);
  constexpr Index most = std::numeric_limits<int>::max() - 4096;
  require(samples.rows <= most && samples.features <= most, "the samples have shape ",
          shape_text(Shape{samples.rows, samples.features}), "; expected at most ", most,
          " rows on a rank, and as many features");
  if (samples.is_sparse()) require_compressed_rows(exec, samples);
  const T* const values = samples.is_sparse() ? samples.values.data() : samples.dense.data();
  const Index size = samples.is_sparse() ? size_of(samples.values) : size_of(samples.dense);
  const auto limit = static_cast<T>(largest);
  const auto marks =
      allocate<int>(exec, "plait::ml::bad_value_marks", ceil_div(size, checked_together));
  for_each_block("plait::ml::check_values", exec, {.blocks = size_of(marks), .multiplies = false},
                 MarkBadValues<T>{values, size, limit, marks.data()});

  const auto worst = patterns::reduce("plait::ml::check_values", exec, patterns::indexed(marks),
                                      patterns::ArgMax{});
  if (worst.value <= 0) return;
  const Index first = worst.index * checked_together;
  const auto part = download(
      exec, Array<const T, 1>(values + first, std::min<Index>(checked_together, size - first)));
  const auto value =
      std::find_if(part.begin(), part.end(), [&](T x) { return !(std::abs(x) <= limit); });
  const std::string place =
      place_of_entry(exec, samples, first + (value - part.begin()), first_row);
  require(!std::isnan(*value), "the samples have a missing value at ", place);
  fail("the samples have the value ", *value, " at ", place, "; expected a magnitude of at most ",
       limit, std::isfinite(*value) && sizeof(T) == 4 ? " (scale them, or use double)" : "");
}

template <class T>
RowSplit check_training_samples(const Exec& exec, const Samples<T>& samples,
                                const Communicator& ranks, double largest) {
  return ranks.fail_together([&] {
    const Standardization& standard = samples.preparation.standardization;
    require_same(ranks, {{"precision", name_of(precision_of<T>)},
                         {"the divisor", samples.preparation.divide_by},
                         {"the checksum of the standardisation",
                          hash_of<double>(standard.means) ^ hash_of<double>(standard.deviations)}});
    const auto shapes = ranks.all_gather<Index>(Shape{samples.rows, samples.features});
    RowSplit split;
    for (int rank = 0; rank < ranks.size(); ++rank) {
      if (rank == ranks.rank()) split.first = split.total;
      split.total += shapes[2 * rank];
      require(shapes[2 * rank + 1] == shapes[1], "the samples of rank ", rank, " have ",
              shapes[2 * rank + 1], " features; expected ", shapes[1], ", as on rank 0");
    }
    require(split.total > 0 && samples.features > 0, "the samples have shape ",
            shape_text(Shape{split.total, samples.features}),
            "; expected at least one row and one feature");
    require_values(exec, samples, largest, split.first);
    return split;
  });
}

template <class T>
void check_test_samples(const Exec& exec, const Samples<T>& samples, Index features,
                        double largest) {
  require(samples.features == features, "the samples have ", samples.features,
          " features; expected the model's ", features);
  require_values(exec, samples, largest);
}

PLAIT_INSTANTIATE_AS(to_samples, Samples<T>(const Exec&, Index, const io::SparseRows<T>&));

PLAIT_INSTANTIATE(require_values);
PLAIT_INSTANTIATE(check_training_samples);
PLAIT_INSTANTIATE(check_test_samples);

}  // namespace plait::ml
