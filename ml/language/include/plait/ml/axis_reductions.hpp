#pragma once

#include <plait/ml/reductions.hpp>

/// Reductions of each row, which give a Vector, and of each column, which give a `ByColumn`. Either
/// result fits the matrix again: `a - row_max(a)`, `a - column_means(a)`.
namespace plait::ml {
namespace detail {

/// `Kept` is the axis that the result has: `column` for the reductions of rows.
template <Axes Kept, class V, class Home = Exec>
using ByLine = std::conditional_t<Kept == Axes::row, ByColumn<V, Home>, Vector<V, Home>>;

template <Axes Kept>
Index extent_along(Extents shape) {
  return Kept == Axes::row ? shape.columns : shape.rows;
}

template <class V, class Reducer>
[[gnu::noinline]] void join_ranks(const Communicator& ranks, const Vector<V>& totals,
                                  [[maybe_unused]] const Reducer& reducer) {
  const Exec& exec = totals.exec();
  if constexpr (is_mpi_sum<V, Reducer>) {
    plait::all_reduce(exec, ranks, totals.view());
  } else {
    const Matrix<V> parts(exec,
                          plait::all_gather(exec, ranks, reshape(totals.view(), 1, totals.size())));
    reduce_axis(exec, parts.local(), Axes::row, reducer, totals.data());
  }
}

template <Axes Kept, class V, class E, class Reducer>
auto reduce_lines(const E& matrix, const Reducer& reducer) {
  Inspection found = inspected(matrix);
  const Index count = extent_along<Kept>(matrix.extents());
  if constexpr (is_deferred<E>) {
    const auto reduce = [reducer](const auto& ready) {
      return reduce_lines<Kept, V>(ready, reducer);
    };
    return Deferral<E>::template called<V, 1, Kept>({count}, reduce, matrix);
  } else {
    auto totals = Vector<V>::uninitialized(*found.exec, count);
    reduce_axis(*found.exec, matrix.local(), Kept, reducer, totals.data());
    if (includes(found.divided, flipped(Kept))) {
      if (includes(found.divided, Kept)) fail_on_divided_columns();
      join_ranks(ranks_of(found), totals, reducer);
      found.divided = Axes::scalar;
    }
    return ByLine<Kept, V>{std::move(totals).divided_like(found)};
  }
}

/// The entries of a line that this rank holds, among those of all ranks.
struct LinePart {
  Index first;
  Index length;
  Index total;
};

template <Axes Kept, class E>
LinePart line_part(const E& matrix) {
  const Inspection found = inspected(matrix);
  const Index length = extent_along<flipped(Kept)>(matrix.extents());
  if (!includes(found.divided, flipped(Kept))) return {0, length, length};
  return {sum_before(ranks_of(found), length), length, ranks_of(found).reduced(length)};
}

template <Axes Kept, class E>
auto line_means(const E& matrix) {
  auto sums = reduce_lines<Kept, RealOf<E>>(matrix, patterns::Sum{});
  sums /= line_part<Kept>(matrix).total;
  return sums;
}

template <Axes Kept, class E>
auto line_norms(const E& matrix) {
  auto sums = reduce_lines<Kept, RealOf<E>>(ml::square(as_real(matrix)), patterns::Sum{});
  sums.assign(ml::sqrt(sums));
  return sums;
}

template <Axes Kept, class E>
auto line_log_sum_exp(const E& matrix) {
  auto shift = reduce_lines<Kept, RealOf<E>>(matrix, patterns::Max{});
  shift.assign(ml::where(ml::isfinite(shift), shift, 0));
  shift += ml::log(reduce_lines<Kept, RealOf<E>>(ml::exp(matrix - shift), patterns::Sum{}));
  return shift;
}

/// The least position at which a line has its extreme, or a NaN.
template <Axes Kept, class E, class Reducer>
ByLine<Kept, Index> line_places(const E& given, const Reducer& reducer) {
  if constexpr (is_deferred<E> || !is_in_place<LocalOf<E>, typename E::value_type>) {
    // Two loops over an expression might round it differently.
    return line_places<Kept>(stored(given), reducer);
  } else {
    using T = typename E::value_type;
    const LinePart part = line_part<Kept>(given);
    if constexpr (!team_form && std::is_floating_point_v<T>) {
      const auto entries = as_matrix(given.local());
      const auto lines = Kept == Axes::column ? entries : as_matrix(ml::transpose(entries));
      const Inspection found = inspected(given);
      if (lines.step == 1 && part.length > 0 && part.length <= simd::largest<int> &&
          !includes(found.divided, flipped(Kept))) {
        auto places = IndexVector::uninitialized(*found.exec, lines.rows);
        find_row_extremes<T>(*found.exec, lines, std::is_same_v<Reducer, patterns::Max>,
                             places.data());
        return {std::move(places).divided_like(found)};
      }
    }
    const auto extremes = reduce_lines<Kept, typename E::value_type>(given, reducer);
    const IndexVector numbers = range(extremes.exec(), part.first, part.first + part.length);
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): only one axis has this type.
    const ByLine<flipped(Kept), Index> positions{numbers};
    const auto hits = ml::equal(given, extremes) || ml::not_equal(given, given);
    auto places =
        reduce_lines<Kept, Index>(ml::where(hits, positions, part.total), patterns::Min{});
    if (part.total == 0) places.assign(-1);
    return places;
  }
}

}  // namespace detail

/// Entry i reduces row i with any reducer of `patterns`; likewise for the columns.
template <MatrixOperand E, class Reducer>
auto reduce_each_row(const E& matrix, const Reducer& reducer) {
  return detail::reduce_lines<Axes::column, typename E::value_type>(matrix, reducer);
}
template <MatrixOperand E, class Reducer>
auto reduce_each_column(const E& matrix, const Reducer& reducer) {
  return detail::reduce_lines<Axes::row, typename E::value_type>(matrix, reducer);
}

#define PLAIT_ML_ALONG_AXES(name, ...)  \
  template <MatrixOperand E>            \
  auto row_##name(const E& matrix) {    \
    constexpr Axes kept = Axes::column; \
    return __VA_ARGS__;                 \
  }                                     \
  template <MatrixOperand E>            \
  auto column_##name(const E& matrix) { \
    constexpr Axes kept = Axes::row;    \
    return __VA_ARGS__;                 \
  }

PLAIT_ML_ALONG_AXES(sums, detail::reduce_lines<kept, detail::TotalOf<E>>(matrix, patterns::Sum{}))
PLAIT_ML_ALONG_AXES(min,
                    detail::reduce_lines<kept, typename E::value_type>(matrix, patterns::Min{}))
PLAIT_ML_ALONG_AXES(max,
                    detail::reduce_lines<kept, typename E::value_type>(matrix, patterns::Max{}))
PLAIT_ML_ALONG_AXES(argmin, detail::line_places<kept>(matrix, patterns::Min{}))
PLAIT_ML_ALONG_AXES(argmax, detail::line_places<kept>(matrix, patterns::Max{}))
PLAIT_ML_ALONG_AXES(means, detail::line_means<kept>(matrix))
PLAIT_ML_ALONG_AXES(variances,
                    detail::line_means<kept>(ml::square(matrix - detail::line_means<kept>(matrix))))
PLAIT_ML_ALONG_AXES(norms, detail::line_norms<kept>(matrix))
PLAIT_ML_ALONG_AXES(log_sum_exp, detail::line_log_sum_exp<kept>(matrix))
#undef PLAIT_ML_ALONG_AXES

}  // namespace plait::ml
