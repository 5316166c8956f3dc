#include <bit>

#include "circuit_model.hpp"
#include "options.hpp"

namespace plait::python {
namespace {

/// Calls of about one size share a plan.
int batch_for(Index rows, int most) {
  return static_cast<int>(std::min<Index>(most, std::bit_ceil(static_cast<std::size_t>(rows))));
}

template <class Map, class... Arguments>
auto& remembered(Map& compiled, const typename Map::key_type& key, const Arguments&... arguments) {
  constexpr std::size_t most = 4;
  if (!compiled.contains(key) && compiled.size() == most) compiled.clear();
  return compiled.try_emplace(key, arguments...).first->second;
}

Report evaluate(const CircuitModel& self, const Tensor& data, const nb::dict& given) {
  circuits::PlanOptions options;
  Options{given}(without(options_of(options), {"fold", "optimize"})).finish();
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const auto rows = view_of<const T, 2>(data, "X");
    options.batch = batch_for(rows.extent(0), options.batch);
    auto& plan = remembered(held.plans, {options.semiring, options.batch, options.multiply},
                            call.exec, held.model.circuit, held.model.store, options);
    const auto table = [&] {
      return allocate<T>(call.exec, "plait::python::results", rows.extent(0),
                         held.model.circuit.output_units());
    };
    const Array<T, 2> values = table();
    const Array<T, 2> phases =
        options.semiring == circuits::Semiring::complex_lse_sum ? table() : Array<T, 2>();
    plan.evaluate(call.exec, rows, values, phases);
    return Report{{"values", numbers_of(call.exec, values)},
                  {"phases", numbers_of(call.exec, phases)}};
  });
}

/// Rows without the values that the model's inputs cannot take, if it has a rule for those.
template <class T>
class SeenRows {
 public:
  SeenRows(const Exec& exec, const circuits::Model<T>& model, const Tensor& data,
           circuits::Unseen policy, const io::Columns& columns)
      : model_(model), rows_(array_of<T, 2>(exec, data, "X")) {
    if (model.unseen.empty() && model.columns.categories.empty() &&
        policy == circuits::Unseen::refuse)
      return;
    require_shape("X", shape_of(rows_), {extent(rows_, 0), model.circuit.variables()});
    values_ = download(exec, rows_);
    unseen_ = hide_unseen<T>(model, values_, policy, columns);
    warn_of_unseen(model, std::ssize(unseen_.positions), "X");
    if (!unseen_.positions.empty())
      rows_ = upload(exec, "plait::python::rows", values_, rows_.extent(0), rows_.extent(1));
  }

  const Array<const T, 2>& rows() const { return rows_; }

  /// From logarithms of the circuit to those of the model.
  Numbers scored(const Exec& exec, const Array<T, 2>& logs, const std::vector<int>& given) const {
    if (model_.unseen.empty()) return numbers_of(exec, logs);
    std::vector<T> sums = download(exec, logs);
    add_unseen_terms<T>(model_, values_, unseen_, sums, given);
    return numbers_of(std::move(sums), shape_of(logs));
  }

  Numbers filled(std::vector<T> values) const {
    restore_unseen<T>(model_, unseen_, values);
    return numbers_of(std::move(values), shape_of(rows_));
  }

 private:
  const circuits::Model<T>& model_;
  Array<const T, 2> rows_;
  std::vector<T> values_;
  circuits::UnseenValues unseen_;
};

OptionList query_options(circuits::QueryOptions& all, circuits::Unseen& policy) {
  return without(options_of(all), {"fold", "optimize"}) + OptionList{unseen_option(policy)};
}

/// `data` is rows, or a number of samples.
Numbers query(const CircuitModel& self, const std::string& name,
              const std::variant<Index, Tensor>& data, const nb::dict& given) {
  circuits::QueryOptions options;
  auto policy = circuits::Unseen::refuse;
  std::vector<int> conditions;
  io::Columns columns;
  Options{given}(query_options(options, policy))("given", conditions)("columns", columns).finish();
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const Exec& exec = call.exec;
    const circuits::Model<T>& model = held.model;
    const auto queries_for = [&](Index rows) -> circuits::Queries<T>& {
      options.batch = batch_for(std::max<Index>(rows, 1), options.batch);
      auto& kept = remembered(held.queries, {options.batch, options.output, options.multiply},
                              model.circuit, model.store, options);
      kept.reseed(options.seed);
      return kept;
    };
    if (const Index* const count = std::get_if<Index>(&data)) {
      return name == "sample" ? numbers_of(exec, queries_for(*count).sample(exec, *count))
                              : numbers_of(queries_for(1).log_partition(exec));
    }
    const SeenRows<T> seen(exec, model, std::get<Tensor>(data), policy, columns);
    const Array<const T, 2>& rows = seen.rows();
    circuits::Queries<T>& queries = queries_for(extent(rows, 0));
    if (name == "marginal") return seen.scored(exec, queries.log_marginal(exec, rows), {});
    if (name == "conditional")
      return seen.scored(exec, queries.log_conditional(exec, rows, conditions), conditions);
    if (name == "posterior") return numbers_of(exec, queries.posterior(exec, rows));
    if (name == "expectation") return seen.filled(impute<T>(exec, queries, model.columns, rows));
    return seen.filled(download(
        exec, name == "sample" ? queries.sample(exec, rows) : queries.complete(exec, rows)));
  });
}

/// Pictures as the model's rows, by the rule for files.
Numbers rows_of_pictures(const CircuitModel& self, const Tensor& pictures) {
  return self.run_with({}, [&](const Call& call, auto& held) {
    return numbers_of(call.exec, read_rows_for(held.model, source_of("X", pictures)).values);
  });
}

}  // namespace

void bind_circuit_queries(nb::module_& core, CircuitClass& type) {
  circuits::QueryOptions usual;
  auto policy = circuits::Unseen::refuse;
  offer_keywords(core, "score", without(query_options(usual, policy), {"seed", "output"}));
  offer_keywords(core, "fill", without(query_options(usual, policy), {"seed"}));
  type.def("evaluate", evaluate).def("query", query).def("rows_of_pictures", rows_of_pictures);
}

}  // namespace plait::python
