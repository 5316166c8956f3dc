#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/io/data.hpp>

#include <limits>
#include <type_traits>

namespace plait::ml {

/// What every model fits to and predicts from: one rank's rows, dense or compressed, in the memory
/// of `Exec`. It shares the arrays that it is made from.
template <class T>
struct Samples {
  Index rows = 0;
  Index features = 0;
  /// [rows, features] unless sparse.
  Array<const T, 2> dense;
  /// Compressed rows: rows + 1 offsets into `columns` and `values`. Columns ascend within a row.
  Array<const Index, 1> offsets;
  Array<const int, 1> columns;
  Array<const T, 1> values;

  Samples() = default;

  /// Any row-major Kokkos::View of rank 2.
  template <class View>
  requires Kokkos::is_view<View>::value Samples(const View& view)
      : rows(extent(view, 0)), features(extent(view, 1)), dense(view) {}

  /// A type of the language, such as a matrix, that says how it is seen as samples.
  template <class Source>
  requires std::is_same_v<decltype(std::declval<const Source&>().samples()), Samples> Samples(
      const Source& source)
      : Samples(source.samples()) {}

  Samples(Index features, const Array<const Index, 1>& offsets, const Array<const int, 1>& columns,
          const Array<const T, 1>& values)
      : rows(size_of(offsets) - 1),
        features(features),
        offsets(offsets),
        columns(columns),
        values(values) {}

  bool is_sparse() const { return offsets.size() > 0; }
};

/// The rows of a file, ready to compute on.
template <class T>
Samples<T> to_samples(const Exec& exec, const io::Data<T>& data);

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
