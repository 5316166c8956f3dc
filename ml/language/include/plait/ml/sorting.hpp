#pragma once

#include <plait/ml/dense.hpp>
#include <plait/patterns/sorting.hpp>

#include <optional>

/// Order and counts, of entries that are float, double, int or Index. NaN counts as larger than any
/// number, and equal entries keep their order. Only `sort` and `argsort` gather a divided
/// operand.
namespace plait::ml {

using patterns::Order;

/// Entries in descending order, and where they were.
template <class T, int Rank>
struct Top {
  Dense<T, Rank> values;
  Dense<Index, Rank> positions;
};

/// Bin b counts the entries from edges(b) up to edges(b + 1); the last bin has its upper edge too.
struct Histogram {
  IndexVector counts;
  Vector<double> edges;
};

/// The distinct entries in ascending order, and how often each occurs. All NaN are one value.
template <class T>
struct ValueCounts {
  Vector<T> values;
  IndexVector counts;
};

namespace detail {

template <class T>
struct Sorting {
  static_assert(std::is_floating_point_v<T> || std::is_same_v<T, int> || std::is_same_v<T, Index>,
                "plait::ml: sorted entries are float, double, int or Index; use cast<int>(v)");
  using Given = const Vector<const T>&;

  static Vector<T> sort(Given v, Order order);
  static IndexVector argsort(Given v, Order order);
  static Top<T, 1> top_k(Given v, Index k);
  static Top<T, 2> row_top_k(const Matrix<const T>& a, Index k);
  static double median(Given v);
  static Histogram histogram(Given v, Index bins, std::optional<std::pair<double, double>> range);
  static ValueCounts<T> value_counts(Given v);
};

template <class E>
using SortingOf = Sorting<typename E::value_type>;

/// Row after row.
template <class E>
Vector<const typename E::value_type> all_entries(const E& e) {
  return stored(e).packed().flattened();
}

}  // namespace detail

template <VectorOperand E>
Vector<typename E::value_type> sort(const E& vector, Order order = Order::ascending) {
  return detail::SortingOf<E>::sort(detail::all_entries(vector), order);
}

/// The positions in that order: `v[argsort(v)]` is `sort(v)`.
template <VectorOperand E>
IndexVector argsort(const E& vector, Order order = Order::ascending) {
  return detail::SortingOf<E>::argsort(detail::all_entries(vector), order);
}

/// The k largest entries. For the smallest, negate the operand.
template <VectorOperand E>
Top<typename E::value_type, 1> top_k(const E& vector, Index k) {
  return detail::SortingOf<E>::top_k(detail::all_entries(vector), k);
}

/// The same for each row, as [rows, k].
template <MatrixOperand E>
Top<typename E::value_type, 2> row_top_k(const E& matrix, Index k) {
  return detail::SortingOf<E>::row_top_k(detail::stored(matrix).packed(), k);
}

/// Of all entries: the middle one, or the mean of the two. NaN if there is one, or no entry.
template <Operand E>
double median(const E& e) {
  return detail::SortingOf<E>::median(detail::all_entries(e));
}

/// Of all entries, in bins of one width from the least to the largest, which must be finite.
template <Operand E>
Histogram histogram(const E& e, Index bins = 10) {
  return detail::SortingOf<E>::histogram(detail::all_entries(e), bins, {});
}

/// The same from `low` to `high`. Other entries, and NaN, are not counted.
template <Operand E>
Histogram histogram(const E& e, Index bins, double low, double high) {
  return detail::SortingOf<E>::histogram(detail::all_entries(e), bins, std::pair(low, high));
}

template <Operand E>
ValueCounts<typename E::value_type> value_counts(const E& e) {
  return detail::SortingOf<E>::value_counts(detail::all_entries(e));
}

template <Operand E>
Vector<typename E::value_type> unique(const E& e) {
  return ml::value_counts(e).values;
}

}  // namespace plait::ml
