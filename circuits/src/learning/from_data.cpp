#include <plait/circuits/from_data.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace plait::circuits {
namespace {

/// One variable, as groups of values and, if it is continuous, as it is.
struct VariableColumn {
  int groups = 0;
  /// `groups` stands for a missing value.
  std::vector<std::uint8_t> codes;
  std::vector<double> values;
};

VariableColumn categorical_column(const std::vector<double>& values, int states, int bins,
                                  Index variable) {
  VariableColumn column{std::min(states, bins), {}, {}};
  for (const double x : values) {
    require(std::isnan(x) || (x >= 0 && x < states && x == std::floor(x)), "row ",
            column.codes.size() + 1, ", column ", variable + 1, " of the data is ", x,
            "; expected a whole number from 0 to ", states - 1);
    column.codes.push_back(std::isnan(x) ? column.groups
                                         : static_cast<int>(x) * column.groups / states);
  }
  return column;
}

/// Groups of equal size.
VariableColumn continuous_column(const std::vector<double>& values, int bins) {
  std::vector<double> sorted = values;
  std::erase_if(sorted, [](double x) { return std::isnan(x); });
  std::sort(sorted.begin(), sorted.end());
  VariableColumn column{bins, {}, values};
  for (const double x : values) {
    const Index below = std::lower_bound(sorted.begin(), sorted.end(), x) - sorted.begin();
    column.codes.push_back(std::isnan(x) ? bins : below * bins / std::ssize(sorted));
  }
  return column;
}

double gaussian_information(const std::vector<double>& x, const std::vector<double>& y) {
  double count = 0;
  double mean_x = 0;
  double mean_y = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i] + y[i])) continue;
    ++count;
    mean_x += x[i];
    mean_y += y[i];
  }
  mean_x /= count;
  mean_y /= count;
  double xx = 0;
  double yy = 0;
  double xy = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i] + y[i])) continue;
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
    xy += (x[i] - mean_x) * (y[i] - mean_y);
  }
  return xx * yy > 0 ? -0.5 * std::log(std::max(1 - xy * xy / (xx * yy), 1e-16)) : 0;
}

double counted_information(const VariableColumn& a, const VariableColumn& b) {
  const int stride = b.groups + 1;
  std::vector<Index> counts(Index{a.groups + 1} * stride);
  for (std::size_t i = 0; i < a.codes.size(); ++i) ++counts[a.codes[i] * stride + b.codes[i]];
  std::vector<double> margins(a.groups + b.groups);
  double total = 0;
  double sum = 0;
  for (int i = 0; i < a.groups; ++i) {
    for (int j = 0; j < b.groups; ++j) {
      const double cell = static_cast<double>(counts[i * stride + j]) + 0.01;
      margins[i] += cell;
      margins[a.groups + j] += cell;
      total += cell;
      sum += cell * std::log(cell);
    }
  }
  for (const double margin : margins) sum -= margin * std::log(margin);
  return sum / total + std::log(total);
}

struct InformationRow {
  const std::vector<VariableColumn>* columns;
  double* matrix;

  void operator()(Index i) const {
    const Index count = std::ssize(*columns);
    const VariableColumn& a = (*columns)[i];
    for (Index j = i + 1; j < count; ++j) {
      const VariableColumn& b = (*columns)[j];
      matrix[i * count + j] = matrix[j * count + i] =
          a.values.empty() || b.values.empty() ? counted_information(a, b)
                                               : gaussian_information(a.values, b.values);
    }
  }
};

}  // namespace

template <class T>
std::vector<ColumnSummary> summarize_columns(std::span<const T> data, Index variables) {
  require(variables > 0 && std::ssize(data) % variables == 0, "the data have ", data.size(),
          " values; expected whole rows of ", variables);
  std::vector<ColumnSummary> columns(variables, {.stddev = 0, .states = 1});

  for (Index i = 0; i < std::ssize(data); ++i) {
    const double x = data[i];
    if (std::isnan(x)) continue;
    // Welford's update; `stddev` holds the sum of squares until the end.
    ColumnSummary& column = columns[i % variables];
    const double gap = x - column.mean;
    column.mean += gap / static_cast<double>(++column.count);
    column.stddev += gap * (x - column.mean);
    column.lowest = column.count > 1 ? std::min(column.lowest, x) : x;
    column.highest = column.count > 1 ? std::max(column.highest, x) : x;
    column.whole = column.whole && x == std::floor(x);
    const bool category = column.states > 0 && x >= 0 && x <= 255 && x == std::floor(x);
    column.states = category ? std::max(column.states, static_cast<int>(x) + 1) : 0;
  }
  for (ColumnSummary& column : columns) {
    const double size = column.mean == 0 ? 1 : std::abs(column.mean);
    column.stddev =
        column.stddev > 0 ? std::sqrt(column.stddev / static_cast<double>(column.count)) : size;
  }
  return columns;
}

Input suggested_input(const ColumnSummary& column) {
  return column.states > 0 ? categorical(column.states) : gaussian(column.mean, column.stddev);
}

PLAIT_INSTANTIATE(summarize_columns);

template <class T>
std::vector<double> mutual_information(std::span<const T> data, const std::vector<int>& states,
                                       int bins) {
  const Index count = std::ssize(states);
  require(bins >= 2 && bins <= 255, "there are ", bins, " bins; expected 2 to 255");
  require(count > 0 && !data.empty() && std::ssize(data) % count == 0, "the data have ",
          data.size(), " values; expected whole rows of ", count);
  require_host_memory("the mutual information of all pairs",
                      8.0 * count * count + 9.0 * static_cast<double>(data.size()));
  std::vector<VariableColumn> columns;
  std::vector<double> values(std::ssize(data) / count);
  for (Index v = 0; v < count; ++v) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = data[i * count + v];
    columns.push_back(states[v] > 0 ? categorical_column(values, states[v], bins, v)
                                    : continuous_column(values, bins));
  }
  std::vector<double> matrix(count * count);
  Kokkos::parallel_for("plait::circuits::mutual_information",
                       Kokkos::RangePolicy<HostExec, Kokkos::Schedule<Kokkos::Dynamic>>(0, count),
                       InformationRow{&columns, matrix.data()});
  HostExec().fence();
  return matrix;
}

PLAIT_INSTANTIATE(mutual_information);

}  // namespace plait::circuits
