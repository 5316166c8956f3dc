#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/table.hpp>

#ifdef PLAIT_ENABLE_IO
#include <plait/core/io/data.hpp>
#endif

#include <limits>
#include <type_traits>
#include <vector>

namespace plait::ml {

/// Feature j becomes (x − means[j]) / deviations[j]. Without means, sparse samples stay sparse.
struct Standardization {
  std::vector<double> means;
  std::vector<double> deviations;

  bool empty() const { return deviations.empty(); }
  bool operator==(const Standardization&) const = default;
};

/// What is done to the values before a model sees them, in this order.
struct Preparation {
  double divide_by = 1;
  Standardization standardization{};

  bool operator==(const Preparation&) const = default;
};

/// What every model fits to and predicts from: one rank's rows, dense or compressed. It shares the
/// arrays that it is made from.
template <class T>
struct Samples {
  Index rows = 0;
  Index features = 0;
  /// [rows, features] unless sparse. Read it after `prepare`, which makes it a contiguous array.
  Array<const T, 2> dense;
  /// Compressed rows: rows + 1 offsets into `columns` and `values`. Columns ascend within a row.
  PackedArray<const Index, 1> offsets;
  PackedArray<const int, 1> columns;
  PackedArray<const T, 1> values;
  /// What `prepare` has done to these values. A model that is fitted to them remembers it.
  Preparation preparation;
  /// Stands in for `dense` until `prepare`, if the View is of another layout or memory.
  AnyView<const T, 2> unpacked;

  Samples() = default;

  /// Any Kokkos::View of rank 2.
  template <class View>
  requires Kokkos::is_view<View>::value Samples(const View& view)
      : rows(extent(view, 0)), features(extent(view, 1)) {
    if constexpr (std::is_same_v<typename View::array_layout, Kokkos::LayoutRight> &&
                  std::is_same_v<typename View::memory_space, Memory>) {
      dense = view;
    } else if (const AnyView<const T, 2> any(view); any.is_array()) {
      dense = any.in_place("the samples");
    } else {
      unpacked = any;
    }
  }

  /// The cells of a field.
  template <class View>
  Samples(const Interior<View>& field) : unpacked(field) {
    rows = unpacked.extent(0);
    features = unpacked.extent(1);
  }

  /// A type of the language, such as a matrix, that says how it is seen as samples.
  template <class Source>
  requires std::is_same_v<decltype(std::declval<const Source&>().samples()), Samples> Samples(
      const Source& source)
      : Samples(source.samples()) {}

  Samples(Index features, const PackedArray<const Index, 1>& offsets,
          const PackedArray<const int, 1>& columns, const PackedArray<const T, 1>& values)
      : rows(size_of(offsets) - 1),
        features(features),
        offsets(offsets),
        columns(columns),
        values(values) {}

  bool is_sparse() const { return offsets.size() > 0; }
};

/// The samples as kernels take them: contiguous in Plait's memory, with `preparation` applied. They
/// are copied only if that changes them. Every model passes its samples through this.
template <class T>
Samples<T> prepare(const Exec& exec, const Samples<T>& samples, const Preparation& preparation);

/// The same, with the preparation that they have.
template <class T>
Samples<T> prepare(const Exec& exec, const Samples<T>& samples) {
  return ml::prepare(exec, samples, samples.preparation);
}

/// The samples with a mean of 0 and a variance of 1 in each feature, over all ranks. Sparse ones
/// are only scaled, and a constant feature is not. A model that is fitted to the result does the
/// same to whatever it predicts from. Collective.
template <class T>
Samples<T> standardize(const Exec& exec, const Samples<T>& samples, const Communicator& ranks = {});

/// Compressed rows on the host, copied to Plait's memory.
template <class T>
Samples<T> to_samples(const Exec& exec, Index features, const io::SparseRows<T>& rows);

#ifdef PLAIT_ENABLE_IO
/// The rows of a file, ready to compute on.
template <class T>
Samples<T> to_samples(const Exec& exec, const io::Data<T>& data);
#endif

/// Where a rank's rows lie among those of all ranks.
struct RowSplit {
  Index first = 0;
  Index total = 0;
};

/// The check before a fit. Collective: refuses no rows at all, no features, ranks that differ in
/// features, and what `require_values` refuses.
template <class T>
RowSplit check_training_samples(const Exec& exec, const Samples<T>& samples,
                                const Communicator& ranks,
                                double largest = std::numeric_limits<T>::max());

/// The check before a prediction: the model's number of features, and `require_values`.
template <class T>
void check_test_samples(const Exec& exec, const Samples<T>& samples, Index features,
                        double largest = std::numeric_limits<T>::max());

/// Refuses malformed compressed rows and, with its row and column, the first value that is missing,
/// infinite or of a magnitude above `largest`.
template <class T>
void require_values(const Exec& exec, const Samples<T>& samples, double largest,
                    Index first_row = 0);

}  // namespace plait::ml
