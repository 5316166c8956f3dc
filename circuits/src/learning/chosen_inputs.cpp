#include "learning/chosen_inputs.hpp"

#include <plait/circuits/from_data.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "learning/column_profile.hpp"

namespace plait::circuits::detail {
namespace {

using io::ColumnKind;

/// Up to here whole numbers are as likely codes as counts, and few enough to need no order.
constexpr int most_numbered_categories = 10;
constexpr Index most_text_categories = 1 << 14;
/// Where nothing suggests new values, one is expected in a hundred times the rows.
constexpr double least_new_values = 0.01;

template <class T>
class InputChooser {
 public:
  InputChooser(const ml::Matrix<T>& rows, const FitOptions& options)
      : rows_(rows),
        summaries_(summarize_columns<T>(rows.exec(), rows.view())),
        chosen_{options.columns},
        columns_(chosen_.columns) {
    chosen_.unseen.resize(rows.columns());
    for (int v = 0; v < rows.columns(); ++v) {
      require(std::isfinite(summaries_[v].mean + summaries_[v].stddev), "column ", v + 1,
              " of the data holds an infinite or huge value");
    }
  }

  /// Pixels share one kind of input: a corner that is always black may not stay so.
  ChosenInputs for_pixels() {
    int levels = 2;
    bool whole = true;
    for (const ColumnSummary& column : summaries_) {
      levels = levels > 0 && column.states > 0 ? std::max(levels, column.states) : 0;
      whole = whole && column.whole && std::max(-column.lowest, column.highest) <= largest_integer;
    }
    if (levels > 128) levels = 256;
    const Initializer start =
        levels > most_numbered_categories ? Initializer::bumps : Initializer::normal;
    for (int v = 0; v < rows_.columns(); ++v) {
      const ColumnSummary& column = summaries_[v];
      if (columns_.is_text(v)) {
        add(v, categorical(static_cast<int>(columns_.categories[v].size())), least_new_values);
      } else if (levels > 0) {
        add(v, categorical(levels, {.initializer = start}), least_new_values);
      } else if (whole) {
        add(v, input_of_counts(column), least_new_values);
      } else {
        add(v, gaussian(column.mean, column.stddev), 0);
      }
    }
    return chosen_;
  }

  ChosenInputs for_table() {
    columns_.count = rows_.columns();
    for (int v = 0; v < rows_.columns(); ++v) {
      const ColumnKind kind = summaries_[v].count == 0 || columns_.kind(v) == ColumnKind::left_out
                                  ? ColumnKind::left_out
                              : columns_.is_category(v) ? add_categories(v)
                                                        : add_numbers(v);
      columns_.set_kind(v, kind);
      // A model holds nothing of such a column.
      if (kind == ColumnKind::left_out && columns_.is_text(v)) columns_.categories[v].clear();
    }
    require(!chosen_.variables.empty(), "every column is empty or holds identifiers; expected one ",
            "to model (", spelled("column_kind", "Columns::kinds"), " keeps a column)");
    return chosen_;
  }

 private:
  std::string name_of_column(int v) const {
    return columns_.names.empty() ? text("column ", v + 1)
                                  : text("column '", columns_.names[v], "'");
  }

  void add(int v, const Input& input, double new_values) {
    chosen_.variables.push_back(v);
    chosen_.inputs.push_back(input);
    chosen_.unseen[v] = new_values / static_cast<double>(rows_.rows() + 1);
  }

  static bool is_listed(const ColumnSummary& column) {
    return column.states > 0 && column.states <= most_numbered_categories;
  }

  static Input input_of_counts(const ColumnSummary& column) {
    if (is_listed(column)) return categorical(std::max(column.states, 2));
    const double spread = column.lowest == column.highest ? 1 : column.stddev;
    return column.lowest >= 0 ? count(column.mean, spread) : integer(column.mean, spread);
  }

  ColumnKind add_categories(int v) {
    const ColumnSummary& summary = summaries_[v];
    require(columns_.is_text(v) ||
                (summary.whole && summary.lowest >= 0 && summary.highest < most_text_categories),
            name_of_column(v), " holds categories without texts; expected codes from 0 to ",
            most_text_categories - 1);
    const Index categories = columns_.is_text(v) ? std::ssize(columns_.categories[v])
                                                 : static_cast<Index>(summary.highest) + 1;
    const ml::Vector<T> column = rows_.column(v);
    const auto counts = ml::IndexVector::uninitialized(column.exec(), categories);
    const ml::IndexVector codes = where(column >= 0 && column < categories, column, -1);
    patterns::group_by_reduce("plait::circuits::count_categories", column.exec(), counts.view(),
                              codes.view(), patterns::constant(1));
    if (columns_.kind(v) == ColumnKind::open &&
        2 * sum(where(counts < 5, counts, 0)) > summary.count) {
      io::warn(text(name_of_column(v), " is left out, since its texts mostly occur in under five ",
                    "rows, as identifiers do; to keep it, give it the kind category with ",
                    spelled("column_kind", "Columns::kinds")));
      return ColumnKind::left_out;
    }
    require(categories <= most_text_categories, name_of_column(v), " has ", categories,
            " distinct texts; expected at most ", most_text_categories);
    // By Good and Turing, the categories that occur once estimate the share of new ones.
    add(v, categorical(static_cast<int>(categories)),
        least_new_values + static_cast<double>(sum(equal(counts, 1))));
    return ColumnKind::category;
  }

  ColumnProfile profile_without_strays(int v) {
    const ml::Vector<T> column = rows_.column(v);
    ColumnProfile profile(column);
    const auto [low, high] = profile.reach();
    if (profile.lowest() >= low && profile.highest() <= high) return profile;
    const auto is_stray = ml::cast<double>(column) < low || ml::cast<double>(column) > high;
    const Index strays = sum(is_stray);
    io::warn(text(name_of_column(v), " has ", strays, strays == 1 ? " value" : " values",
                  " far outside the others, such as ", std::setprecision(sizeof(T) == 4 ? 7 : 15),
                  profile.highest() > high ? profile.highest() : profile.lowest(),
                  "; training takes such values as missing"));
    column.assign(where(is_stray, simd::not_a_number<T>, column));
    summaries_[v] =
        summarize_columns<T>(rows_.exec(), column.clone().reshaped(rows_.rows(), 1).view())[0];
    return ColumnProfile(column);
  }

  ColumnKind add_numbers(int v) {
    ColumnKind kind = columns_.kind(v);
    const ColumnSummary& summary = summaries_[v];
    if ((kind == ColumnKind::open || kind == ColumnKind::count) && is_listed(summary)) {
      add(v, input_of_counts(summary), least_new_values);
      return ColumnKind::count;
    }
    const ColumnProfile profile = profile_without_strays(v);
    const bool counts =
        summary.whole && std::max(-summary.lowest, summary.highest) <= largest_integer;
    require(counts || kind != ColumnKind::count, name_of_column(v),
            " is to hold counts; expected whole numbers up to ", largest_integer);
    if (kind == ColumnKind::open) {
      const bool coarse = summary.lowest < summary.highest && profile.step(kind) > 1;
      kind = counts && !coarse ? ColumnKind::count : ColumnKind::real;
    }
    const Quantity linear = profile.quantity(v, kind, false);
    const Quantity logarithmic = profile.quantity(v, kind, true);
    if (kind == ColumnKind::count) {
      add(v, input_of_counts(summary), least_new_values);
      // A density stands in for the probabilities of counts only if it is several of them wide.
      if (is_listed(summary) || summary.lowest == summary.highest || summary.stddev < 2)
        return kind;
    } else {
      const bool skewed = profile.normality(logarithmic) > profile.normality(linear);
      add(v, student({skewed ? logarithmic : linear}), 0);
    }
    chosen_.linear.push_back(linear);
    chosen_.logarithmic.push_back(logarithmic);
    return kind;
  }

  ml::Matrix<T> rows_;
  std::vector<ColumnSummary> summaries_;
  ChosenInputs chosen_;
  io::Columns& columns_;
};

}  // namespace

template <class T>
ChosenInputs choose_inputs(const ml::Matrix<T>& rows, const FitOptions& options) {
  InputChooser<T> chooser(rows, options);
  return options.image ? chooser.for_pixels() : chooser.for_table();
}

PLAIT_INSTANTIATE(choose_inputs);

}  // namespace plait::circuits::detail
