#include "runtime/unseen_rules.hpp"

#include <plait/ml/algebra.hpp>
#include <plait/patterns/collections.hpp>

#include <algorithm>
#include <functional>
#include <iomanip>

namespace plait::circuits::detail {
namespace {

constexpr const char* unseen_label = "plait::circuits::unseen";

[[noreturn]] void refuse_unseen(double value, Index row, Index column, const ColumnRule& rule,
                                const io::Columns& columns, int digits) {
  const bool is_word =
      columns.is_text(column) && value < static_cast<double>(columns.categories[column].size());
  fail("row ", row + 1, ", column ", column + 1, " of the data is ",
       is_word ? text('\'', columns.categories[column][static_cast<std::size_t>(value)],
                      "', which training never saw")
               : text(std::setprecision(digits), value, "; expected ", expectation_of(rule)),
       " (", spelled("unseen", "the policy"), " missing treats such values as missing)");
}

template <class T>
struct UnseenInRow {
  const T* values;
  const ColumnRule* rules;
  Index width;

  KOKKOS_FORCEINLINE_FUNCTION bool is_unseen(Index row, Index v) const {
    const double x = values[row * width + v];
    return simd::abs(x) < simd::infinity<double> && !rules[v].accepts(x);
  }
  /// Their number, and the position of one of them.
  KOKKOS_FUNCTION Index operator()(Index row) const {
    Index count = 0;
    for (Index v = 0; v < width; ++v) count += is_unseen(row, v) ? 1 : 0;
    return count;
  }
  KOKKOS_FUNCTION Index operator()(Index row, Index nth) const {
    Index v = 0;
    while (!is_unseen(row, v) || nth-- > 0) ++v;
    return row * width + v;
  }
};

struct RowOfPosition {
  Index width;
  KOKKOS_FUNCTION Index operator()(Index position) const { return position / width; }
};

/// Whether a column's kind rules out a value that its input cannot take. Only counts that are few
/// enough to be categories can have new values.
std::function<bool(Index, double)> rules_out(const Circuit& circuit, const io::Columns& columns) {
  std::vector<bool> listed(circuit.variables());
  for (const Layer& layer : circuit.layers()) {
    if (layer.states() > 0) listed[layer.variable] = true;
  }
  return [listed, &columns](Index column, double value) {
    const io::ColumnKind kind = columns.kind(column);
    if (kind == io::ColumnKind::open || kind == io::ColumnKind::category) return false;
    return !listed[column] || value < 0 || value != std::floor(value);
  };
}

}  // namespace

UnseenRules::UnseenRules(const Exec& exec, const Circuit& circuit, const io::Columns& columns,
                         bool refuses)
    : exec_(exec), rules_(column_rules(circuit)), refuses_(refuses) {
  for (Index v = 0; v < std::min(std::ssize(rules_), std::ssize(columns.categories)); ++v) {
    if (!columns.is_text(v)) continue;
    rules_[v].highest =
        std::min(rules_[v].highest, static_cast<double>(columns.categories[v].size()) - 1);
  }
  device_rules_ = upload(exec, unseen_label, rules_);
}

template <class T>
UnseenValues UnseenRules::hide(const Array<T, 2>& rows, const io::Columns& columns,
                               Index first_row) const {
  const Index width = std::ssize(rules_);
  const UnseenInRow<T> unseen_in{rows.data(), device_rules_.data(), width};
  const ml::IndexVector positions(
      exec_, patterns::flat_map(unseen_label, exec_, patterns::indices(extent(rows, 0)), unseen_in,
                                unseen_in));
  if (positions.size() == 0) return {};
  const ml::Vector<T> entries(exec_, reshape(rows, size_of(rows)));
  if (refuses_) {
    const Index at = positions.get(0);
    refuse_unseen(entries.get(at), first_row + at / width, at % width, rules_[at % width], columns,
                  sizeof(T) == 4 ? 7 : 16);
  }
  const ml::Vector<T> values = unchecked_rows(entries, positions);
  const std::vector<T> hidden = values.to_vector();
  entries.put(positions, values.assign(simd::not_a_number<T>));
  return {positions.to_vector(), {hidden.begin(), hidden.end()}};
}

template <class T>
UnseenValues UnseenRules::hide(std::span<T> rows, const io::Columns& columns,
                               Index first_row) const {
  const Index width = std::ssize(rules_);
  require(std::ssize(rows) % width == 0, "the data have ", rows.size(),
          " values; expected whole rows of ", width);
  UnseenValues unseen =
      hide<T>(to_device(exec_, HostArray<T, 2>(rows.data(), std::ssize(rows) / width, width)),
              columns, first_row);
  for (const Index position : unseen.positions) rows[position] = simd::not_a_number<T>;
  return unseen;
}

template <class T>
ml::Vector<double> unseen_terms(const Exec& exec, const Model<T>& model,
                                const Array<const T, 2>& rows, const UnseenValues& unseen,
                                const std::vector<int>& given) {
  if (model.unseen.empty()) return {exec, extent(rows, 0)};
  const Index width = model.circuit.variables();
  require_shape("the probabilities of unseen values", {std::ssize(model.unseen)}, {width});
  std::vector<double> logs(2 * width);
  for (Index v = 0; v < width; ++v) {
    logs[v] = std::log1p(-model.unseen[v]);
    logs[width + v] = std::log(model.unseen[v]);
  }
  for (const int v : given) {
    require(v >= 0 && v < width, "a given variable is ", v, "; expected 0 to ", width - 1);
    logs[v] = logs[width + v] = 0;
  }
  const ml::Matrix<double> of_variables(exec, upload(exec, unseen_label, logs, 2, width));
  ml::Vector<double> terms = ml::row_sums(
      where(isnan(ml::Matrix<const T>(exec, rows)), 0, transpose(of_variables.row(0))));
  if (unseen.positions.empty()) return terms;
  const auto positions = upload(exec, unseen_label, unseen.positions);
  const auto is_impossible = rules_out(model.circuit, model.columns);
  std::vector<double> own_terms;
  for (std::size_t i = 0; i < unseen.positions.size(); ++i) {
    const Index v = unseen.positions[i] % width;
    const bool counts = logs[width + v] != 0;
    own_terms.push_back(counts && is_impossible(v, unseen.values[i])
                            ? std::log(impossible_probability)
                            : logs[width + v]);
  }
  const auto of_unseen = ml::Vector<double>::uninitialized(exec, terms.size());
  patterns::group_by_reduce(unseen_label, exec, of_unseen.view(),
                            patterns::map(positions, RowOfPosition{width}),
                            upload(exec, unseen_label, own_terms));
  return terms += of_unseen;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T)                                                                        \
  template UnseenValues UnseenRules::hide<T>(const Array<T, 2>&, const io::Columns&, Index) const; \
  template UnseenValues UnseenRules::hide(std::span<T>, const io::Columns&, Index) const;          \
  template ml::Vector<double> unseen_terms(const Exec&, const Model<T>&, const Array<const T, 2>&, \
                                           const UnseenValues&, const std::vector<int>&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

}  // namespace plait::circuits::detail
