#pragma once

#include <plait/core/random.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/patterns/collections.hpp>

#include <ostream>

/// New vectors and matrices from numbers or from others, and their text.
namespace plait::ml {
namespace detail {

/// T is float or double.
template <class T>
void draw(const Vector<T>& target, const Random& random, bool normal);

template <class T, class... Sizes>
Dense<T, sizeof...(Sizes)> drawn(const Exec& exec, const Random& random, bool normal,
                                 Sizes... sizes) {
  static_assert(std::is_floating_point_v<T>, "plait::ml: random entries are float or double");
  auto result = Dense<T, sizeof...(Sizes)>::uninitialized(exec, sizes...);
  draw(result.flattened(), random, normal);
  return result;
}

template <class First, class... Rest>
using CommonValue = decltype((typename First::value_type{} + ... + typename Rest::value_type{}));

template <class E>
Index columns_of(const E& e) {
  return E::axes == Axes::column ? 1 : e.extents().columns;
}

/// Row after row, or with `down` column after column.
template <class V, class T>
struct RunningSums {
  Reference<const T, 2> terms;
  Reference<V, 2> sums;

  KOKKOS_FUNCTION void operator()(Index i) const {
    V total{};
    for (Index j = 0; j < terms.columns; ++j) sums(i, j) = total += terms(i, j);
  }
  KOKKOS_FUNCTION void operator()(Index /*only*/, Index first, Index last) const {
    for (Index j = first; j < last; ++j) sums(0, j) = terms(0, j);
    for (Index i = 1; i < terms.rows; ++i) {
      for (Index j = first; j < last; ++j) sums(i, j) = sums(i - 1, j) + terms(i, j);
    }
  }
};

/// Lays out the texts of the entries that are shown, and "..." in place of the others.
void print_table(std::ostream& out, const std::vector<std::string>& cells, Index columns,
                 bool lacks_rows, bool lacks_columns);
/// All of them, or of a large operand the first and last few.
std::vector<Index> shown_indices(Index count, Index entries);

}  // namespace detail

/// Numbers between 0 and 1, or standard normal ones, for one size or two. Entry e, row after row,
/// is element e of the generator.
template <class T, std::integral... Sizes>
Dense<T, sizeof...(Sizes)> random_uniform(const Exec& exec, const Random& random, Sizes... sizes) {
  return detail::drawn<T>(exec, random, false, sizes...);
}
template <class T, std::integral... Sizes>
Dense<T, sizeof...(Sizes)> random_normal(const Exec& exec, const Random& random, Sizes... sizes) {
  return detail::drawn<T>(exec, random, true, sizes...);
}

template <class T>
Matrix<T> identity(const Exec& exec, Index size) {
  Matrix<T> matrix(exec, size, size);
  matrix.diagonal().assign(1);
  return matrix;
}

template <VectorOperand E>
Matrix<typename E::value_type> diagonal_matrix(const E& vector) {
  const auto entries = detail::stored(vector).gathered();
  Matrix<typename E::value_type> matrix(entries.exec(), entries.size(), entries.size());
  matrix.diagonal().assign(entries);
  return matrix;
}

/// Columns end to end, or matrices and rows one above another: MATLAB's `[a; b]`.
template <Operand First, Operand... Rest>
auto concatenate(const First& first, const Rest&... rest) {
  using T = detail::CommonValue<First, Rest...>;
  constexpr bool are_columns = First::axes == Axes::column;
  static_assert(
      ((are_columns == (Rest::axes == Axes::column)) && ...),
      "plait::ml::concatenate takes columns only, or matrices and rows; see side_by_side");
  const auto whole = []<class E>(const E& e) {
    if constexpr (E::axes == Axes::row) {
      return detail::stored(e).gathered().transposed();
    } else {
      return detail::stored(e).gathered();
    }
  };
  const auto join = [](const auto& top, const auto&... below) {
    auto result = Dense<T, (are_columns ? 1 : 2)>::uninitialized(
        top.exec(), detail::Extents{(top.rows() + ... + below.rows()), top.extents().columns});
    Index done = 0;
    const auto put = [&](const auto& part) {
      result.slice(done, done + part.rows()).assign(part);
      done += part.rows();
    };
    put(top);
    (put(below), ...);
    return result;
  };
  return std::apply(join, std::tuple{whole(first), whole(rest)...});
}

/// Matrices and columns from left to right: MATLAB's `[a, b]`.
template <Operand First, Operand... Rest>
Matrix<detail::CommonValue<First, Rest...>> side_by_side(const First& first, const Rest&... rest) {
  static_assert(((First::axes != Axes::row) && ... && (Rest::axes != Axes::row)),
                "plait::ml::side_by_side takes matrices and columns");
  detail::Inspection found = detail::inspected(first);
  for (const detail::Inspection& other : {found, detail::inspected(rest)...}) {
    if (detail::includes(other.divided, Axes::row)) detail::fail_on_divided_columns();
    if (other.divided != Axes::scalar) found = other;
  }
  auto result = Matrix<detail::CommonValue<First, Rest...>>::uninitialized(
      *found.exec, first.extents().rows,
      (detail::columns_of(first) + ... + detail::columns_of(rest)));
  Index done = 0;
  const auto put = [&]<class E>(const E& part) {
    if constexpr (E::axes == Axes::column) {
      result.column(done++).assign(part);
    } else {
      const Index left = std::exchange(done, done + detail::columns_of(part));
      result.slice({0, result.rows()}, {left, done}).assign(part);
    }
  };
  put(first);
  (put(rest), ...);
  return std::move(result).divided_like(found);
}

/// Entry i is the sum of the entries 0 to i.
template <VectorOperand E>
Vector<detail::TotalOf<E>> cumulative_sum(const E& vector) {
  using V = detail::TotalOf<E>;
  const auto terms = detail::stored(vector).gathered().packed();
  auto sums = Vector<V>::uninitialized(terms.exec(), terms.size());
  patterns::scan("plait::ml::cumulative_sum", terms.exec(), sums.view(), terms.view());
  return sums;
}

/// The same along each row, and down each column.
template <MatrixOperand E>
Matrix<detail::TotalOf<E>> row_cumulative_sums(const E& matrix) {
  using V = detail::TotalOf<E>;
  const auto terms = detail::stored(matrix);
  auto sums = Matrix<V>::uninitialized(terms.exec(), terms.extents());
  patterns::for_each("plait::ml::cumulative_sum", terms.exec(), terms.rows(),
                     detail::RunningSums<V, typename E::value_type>{terms.local(), sums.local()});
  return std::move(sums).divided_like(detail::inspected(terms));
}

template <MatrixOperand E>
Matrix<detail::TotalOf<E>> column_cumulative_sums(const E& matrix) {
  using V = detail::TotalOf<E>;
  const auto terms = detail::stored(matrix).gathered();
  auto sums = Matrix<V>::uninitialized(terms.exec(), terms.extents());
  // A GPU's threads would be as few as the columns.
  if (team_form && terms.rows() > 1024 * terms.columns()) {
    for (Index j = 0; j < terms.columns(); ++j)
      sums.column(j) = ml::cumulative_sum(terms.column(j));
  } else if (terms.rows() > 0) {
    patterns::for_each_run(
        "plait::ml::cumulative_sum", terms.exec(), 1, terms.columns(),
        detail::RunningSums<V, typename E::value_type>{terms.local(), sums.local()});
  }
  return sums;
}

/// A vector on one line, or a matrix in aligned columns, in the stream's format for numbers. Of
/// more than 1,000 entries it shows the ends. Of a divided operand it shows this rank's rows.
template <class E>
requires detail::OnHost<E, E> std::ostream& operator<<(std::ostream& out, const E& e) {
  const auto& ready = detail::ready(e);
  const auto& held = detail::in_memory(ready);
  const Matrix<const typename E::value_type> all(detail::checked_exec(held),
                                                 detail::as_matrix(held.local()));
  const auto matrix = E::axes == Axes::column ? all.transposed() : all;
  const std::vector<Index> rows = detail::shown_indices(matrix.rows(), matrix.size());
  const std::vector<Index> columns = detail::shown_indices(matrix.columns(), matrix.size());
  std::vector<std::string> cells;
  std::ostringstream cell;
  cell.copyfmt(out);
  cell.width(0);
  for (const Index i : rows) {
    for (const Index j : columns) {
      cell.str({});
      cell << +matrix.get(i, j);
      cells.push_back(cell.str());
    }
  }
  detail::print_table(out, cells, std::ssize(columns), std::ssize(rows) < matrix.rows(),
                      std::ssize(columns) < matrix.columns());
  return out;
}

}  // namespace plait::ml
