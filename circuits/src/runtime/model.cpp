#include <plait/circuits/model.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>

#include "runtime/store_state.hpp"
#include "runtime/unseen_rules.hpp"

namespace plait::circuits {

Names names_of(Unseen /*any*/) { return {"refuse", "missing"}; }

template <class T>
UnseenValues hide_unseen(const Model<T>& model, std::span<T> rows, Unseen policy,
                         const io::Columns& columns, Index first_row) {
  return detail::UnseenRules(Exec(), model, policy).hide(rows, columns, first_row);
}

template <class T>
std::vector<double> unseen_terms(const Model<T>& model, std::span<const T> rows,
                                 const UnseenValues& unseen, const std::vector<int>& given) {
  const Exec exec;
  const Index width = model.circuit.variables();
  const HostArray<const T, 2> table(rows.data(), std::ssize(rows) / width, width);
  return detail::unseen_terms<T>(exec, model, to_device(exec, table), unseen, given).to_vector();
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
  if (takes_any_length(model) && data.extent(1) != model.circuit.variables())
    return log_likelihoods(exec, for_sequences_of(data.extent(1), model), data, policy);
  return model.store.state().division.world.fail_together([&] {
    require_shape("the data", data.shape(), {data.extent(0), model.circuit.variables()});
    const Array<T, 2> rows = ml::Matrix<const T>(exec, data.packed(exec)).clone().view();
    const UnseenValues unseen = detail::UnseenRules(exec, model, policy).hide<T>(rows);
    warn_of_unseen(model, std::ssize(unseen.positions), "the data");
    QueryOptions options;
    // The parts of a split store must plan for one batch.
    if (model.store.parts() == 1)
      options.batch = static_cast<int>(std::clamp<Index>(extent(rows, 0), 1, options.batch));
    const ml::Matrix<T> logs(
        exec, Queries<T>(model.circuit, model.store, options).log_marginal(exec, rows));
    if (!model.unseen.empty())
      logs += ml::cast<T>(detail::unseen_terms<T>(exec, model, rows, unseen));
    return logs.to_vector();
  });
}

template <class T>
std::vector<T> impute(const Exec& exec, Queries<T>& queries, const io::Columns& columns,
                      const std::type_identity_t<AnyView<const T, 2>>& data, Index first_row) {
  std::vector<T> values = download(exec, queries.expectation(exec, data, first_row));
  const auto described =
      static_cast<Index>(std::max(columns.categories.size(), columns.kinds.size()));
  bool any = false;
  for (Index v = 0; v < described; ++v) any = any || columns.is_category(v);
  if (!any) return values;
  require_shape("the data", data.shape(), {data.extent(0), described});
  const auto posterior = to_host(exec, queries.posterior(exec, data, first_row));
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (!columns.is_category(i % data.extent(1)) || std::isnan(values[i])) continue;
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

}  // namespace plait::circuits
