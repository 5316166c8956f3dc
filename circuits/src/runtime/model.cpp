#include <plait/circuits/model.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "runtime/store_state.hpp"
#include "runtime/unseen_rules.hpp"

namespace plait::circuits {
namespace {

[[noreturn]] void refuse_unseen(double value, Index row, Index column,
                                const detail::ColumnRule& rule, const io::Columns& columns,
                                int digits) {
  const bool is_word =
      columns.is_text(column) && value < static_cast<double>(columns.categories[column].size());
  fail("row ", row + 1, ", column ", column + 1, " of the data is ",
       is_word
           ? text('\'', columns.categories[column][static_cast<std::size_t>(value)],
                  "', which training never saw")
           : text(std::setprecision(digits), value, "; expected ", detail::expectation_of(rule)),
       " (", spelled("unseen", "the policy"), " missing treats such values as missing)");
}

}  // namespace

Names names_of(Unseen /*any*/) { return {"refuse", "missing"}; }

detail::UnseenRules::UnseenRules(const Circuit& circuit, const io::Columns& columns, bool refuses)
    : rules_(column_rules(circuit)), refuses_(refuses) {
  for (Index v = 0; v < std::min(std::ssize(rules_), std::ssize(columns.categories)); ++v) {
    if (!columns.is_text(v)) continue;
    rules_[v].highest =
        std::min(rules_[v].highest, static_cast<double>(columns.categories[v].size()) - 1);
  }
}

template <class T>
UnseenValues detail::UnseenRules::hide(std::span<T> rows, const io::Columns& columns,
                                       Index first_row) const {
  const Index width = std::ssize(rules_);
  require(std::ssize(rows) % width == 0, "the data have ", rows.size(),
          " values; expected whole rows of ", width);
  UnseenValues unseen;
  for (Index first = 0; first < std::ssize(rows); first += width) {
    for (Index v = 0; v < width; ++v) {
      T& value = rows[first + v];
      if (!std::isfinite(value) || rules_[v].accepts(value)) continue;
      if (refuses_)
        refuse_unseen(value, first_row + first / width, v, rules_[v], columns,
                      sizeof(T) == 4 ? 7 : 16);
      unseen.positions.push_back(first + v);
      unseen.values.push_back(std::exchange(value, simd::not_a_number<T>));
    }
  }
  return unseen;
}

template <class T>
UnseenValues hide_unseen(const Model<T>& model, std::span<T> rows, Unseen policy,
                         const io::Columns& columns, Index first_row) {
  return detail::UnseenRules(model, policy).hide(rows, columns, first_row);
}

template <class T>
std::vector<double> unseen_terms(const Model<T>& model, std::span<const T> rows,
                                 const UnseenValues& unseen, const std::vector<int>& given) {
  const Index width = model.circuit.variables();
  std::vector<double> terms(std::ssize(rows) / width);
  if (model.unseen.empty()) return terms;
  require_shape("the probabilities of unseen values", {std::ssize(model.unseen)}, {width});
  std::vector<double> of_seen(width);
  std::vector<double> of_unseen(width);
  for (Index v = 0; v < width; ++v) {
    of_seen[v] = std::log1p(-model.unseen[v]);
    of_unseen[v] = std::log(model.unseen[v]);
  }
  for (const int v : given) of_seen.at(v) = of_unseen.at(v) = 0;
  for (Index row = 0; row < std::ssize(terms); ++row) {
    for (Index v = 0; v < width; ++v)
      terms[row] += std::isnan(rows[row * width + v]) ? 0 : of_seen[v];
  }
  for (const Index position : unseen.positions)
    terms[position / width] += of_unseen[position % width];
  return terms;
}

template <class T>
void add_unseen_terms(const Model<T>& model, std::span<const T> rows, const UnseenValues& unseen,
                      std::span<T> logs, const std::vector<int>& given) {
  if (model.unseen.empty()) return;
  const std::vector<double> terms = unseen_terms(model, rows, unseen, given);
  const int units = model.circuit.output_units();
  require_shape("the logarithms", {std::ssize(logs)}, {std::ssize(terms) * units});
  for (Index i = 0; i < std::ssize(logs); ++i) logs[i] += static_cast<T>(terms[i / units]);
}

template <class T>
void restore_unseen(const Model<T>& model, const UnseenValues& unseen, std::span<T> filled,
                    Index first) {
  if (model.unseen.empty()) return;
  const std::vector<Index>& at = unseen.positions;
  for (auto i = std::lower_bound(at.begin(), at.end(), first);
       i != at.end() && *i < first + std::ssize(filled); ++i)
    filled[*i - first] = static_cast<T>(unseen.values[i - at.begin()]);
}

template <class T>
std::vector<T> log_likelihoods(const Exec& exec, const Model<T>& model,
                               const std::type_identity_t<AnyView<const T, 2>>& data,
                               Unseen policy) {
  return model.store.state().division.world.fail_together([&] {
    require_shape("the data", data.shape(), {data.extent(0), model.circuit.variables()});
    std::vector<T> rows = download(exec, data.packed(exec));
    const UnseenValues unseen = hide_unseen<T>(model, rows, policy);
    warn_of_unseen(model, std::ssize(unseen.positions), "the data");
    std::vector<T> logs =
        download(exec, Queries<T>(model.circuit, model.store)
                           .log_marginal(exec, upload(exec, "plait::circuits::rows", rows,
                                                      data.extent(0), data.extent(1))));
    add_unseen_terms<T>(model, rows, unseen, logs);
    return logs;
  });
}

template <class T>
std::vector<T> impute(const Exec& exec, Queries<T>& queries, const io::Columns& columns,
                      const std::type_identity_t<AnyView<const T, 2>>& data, Index first_row) {
  std::vector<T> values = download(exec, queries.expectation(exec, data, first_row));
  if (columns.categories.empty()) return values;
  require_shape("the data", data.shape(), {data.extent(0), std::ssize(columns.categories)});
  const auto posterior = to_host(exec, queries.posterior(exec, data, first_row));
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (!columns.is_text(i % data.extent(1)) || std::isnan(values[i])) continue;
    const T* const states = posterior.data() + i * extent(posterior, 2);
    values[i] = static_cast<T>(std::max_element(states, states + extent(posterior, 2)) - states);
  }
  return values;
}

PLAIT_INSTANTIATE(hide_unseen);
PLAIT_INSTANTIATE(unseen_terms);
PLAIT_INSTANTIATE(add_unseen_terms);
PLAIT_INSTANTIATE(restore_unseen);
PLAIT_INSTANTIATE(log_likelihoods);
PLAIT_INSTANTIATE(impute);
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T) \
  template UnseenValues detail::UnseenRules::hide(std::span<T>, const io::Columns&, Index) const;
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

}  // namespace plait::circuits
