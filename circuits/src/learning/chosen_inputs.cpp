#include "learning/chosen_inputs.hpp"

#include <plait/circuits/from_data.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>

namespace plait::circuits::detail {
namespace {

/// Up to here whole numbers are as likely codes as counts, and few enough to need no order.
constexpr int most_numbered_categories = 10;
constexpr Index most_text_categories = 1 << 14;

Input input_of_numbers(const ColumnSummary& column) {
  if (!column.whole || std::max(-column.lowest, column.highest) > largest_integer)
    return gaussian(column.mean, column.stddev);
  if (column.states > 0 && column.states <= most_numbered_categories)
    return categorical(std::max(column.states, 2));
  const double spread = column.lowest == column.highest ? 1 : column.stddev;
  return column.lowest >= 0 ? count(column.mean, spread) : integer(column.mean, spread);
}

/// The categories that occur once. By Good and Turing, their share of the rows estimates the
/// probability of a new one.
template <class T>
Index singletons(const ml::Vector<const T>& column, Index categories) {
  const auto counts = ml::IndexVector::uninitialized(column.exec(), categories);
  const ml::IndexVector codes = where(column >= 0 && column < categories, column, -1);
  patterns::group_by_reduce("plait::circuits::count_categories", column.exec(), counts.view(),
                            codes.view(), patterns::constant(1));
  return sum(equal(counts, 1));
}

}  // namespace

template <class T>
ChosenInputs choose_inputs(const Exec& exec, const Array<const T, 2>& data,
                           const FitOptions& options) {
  const std::vector<ColumnSummary> summaries = summarize_columns<T>(exec, data);
  const io::Columns& columns = options.columns;
  const Index rows = extent(data, 0);
  const Index variables = extent(data, 1);
  // Pixels share one kind of input: a corner that is always black may not stay so.
  int levels = 2;
  bool whole = true;
  for (const ColumnSummary& column : summaries) {
    levels = levels > 0 && column.states > 0 ? std::max(levels, column.states) : 0;
    whole = whole && column.whole;
  }
  if (levels > 128) levels = 256;

  ChosenInputs chosen;
  for (Index v = 0; v < variables; ++v) {
    // Where nothing suggests new values, one is expected in a hundred times the rows.
    double new_values = 0.01;
    const ColumnSummary& column = summaries[v];
    require(std::isfinite(column.mean + column.stddev), "column ", v + 1,
            " of the data holds an infinite or huge value");
    if (columns.is_text(v)) {
      const Index categories = std::ssize(columns.categories[v]);
      require(categories <= most_text_categories, "column ", v + 1, " has ", categories,
              " distinct texts; expected at most ", most_text_categories,
              " (leave out a column of names)");
      new_values +=
          static_cast<double>(singletons(ml::Matrix<const T>(exec, data).column(v), categories));
      chosen.inputs.push_back(categorical(static_cast<int>(categories)));
    } else if (options.image && levels > 0) {
      const bool ordered = levels > most_numbered_categories;
      chosen.inputs.push_back(
          categorical(levels, {.initializer = ordered ? Initializer::bumps : Initializer::normal}));
    } else {
      chosen.inputs.push_back(options.image && !whole ? gaussian(column.mean, column.stddev)
                                                      : input_of_numbers(column));
    }
    const Input& input = chosen.inputs.back();
    const bool takes_all = input.density && !input.density->whole;
    chosen.unseen.push_back(takes_all ? 0 : new_values / static_cast<double>(rows + 1));
  }
  return chosen;
}

PLAIT_INSTANTIATE(choose_inputs);

}  // namespace plait::circuits::detail
