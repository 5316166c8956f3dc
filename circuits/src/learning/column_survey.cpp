#include "learning/column_survey.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <plait/ml/algebra.hpp>

#include <algorithm>

namespace plait::circuits::detail {

ColumnSurvey::ColumnSurvey(Index variables)
    : moments_(variables),
      lowest_(variables, simd::infinity<double>),
      highest_(variables, -simd::infinity<double>),
      fractions_(variables) {}

template <class T>
void ColumnSurvey::add(const ml::Matrix<const T>& rows) {
  ml::add_moments(moments_, ml::column_moments(rows));
  const std::vector<T> lowest = column_min(where(isnan(rows), simd::infinity<T>, rows)).to_vector();
  const std::vector<T> highest =
      column_max(where(isnan(rows), -simd::infinity<T>, rows)).to_vector();
  const std::vector<T> fractions =
      column_max(where(isfinite(rows), rows - floor(rows), 0)).to_vector();
  for (std::size_t v = 0; v < lowest.size(); ++v) {
    lowest_[v] = std::min<double>(lowest_[v], lowest[v]);
    highest_[v] = std::max<double>(highest_[v], highest[v]);
    fractions_[v] = std::max<double>(fractions_[v], fractions[v]);
  }
}

std::vector<ColumnSummary> ColumnSurvey::summaries(const Communicator& ranks) {
  ml::join_moments(moments_, ranks);
  ranks.all_reduce(std::span(lowest_), Reduction::min);
  ranks.all_reduce(std::span(highest_), Reduction::max);
  ranks.all_reduce(std::span(fractions_), Reduction::max);
  std::vector<ColumnSummary> columns(moments_.size(), {.states = 1});
  for (std::size_t v = 0; v < columns.size(); ++v) {
    const ml::Moments& moments = moments_[v];
    if (moments.count == 0) continue;
    const bool varies = lowest_[v] < highest_[v] && moments.squares != 0;
    const bool whole = fractions_[v] == 0;
    columns[v] = {.mean = varies ? moments.mean : lowest_[v],
                  .stddev = varies            ? moments.deviation()
                            : lowest_[v] == 0 ? 1
                                              : std::abs(lowest_[v]),
                  .states = whole && lowest_[v] >= 0 && highest_[v] <= 255
                                ? static_cast<int>(highest_[v]) + 1
                                : 0,
                  .lowest = lowest_[v],
                  .highest = highest_[v],
                  .whole = whole,
                  .count = static_cast<Index>(moments.count)};
  }
  return columns;
}

PLAIT_INSTANTIATE_AS(ColumnSurvey::add, void(const ml::Matrix<const T>&));

}  // namespace plait::circuits::detail
