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
  Options{given}(options_of(options)).finish();
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const auto rows = view_of<const T, 2>(data, "X");
    options.batch = batch_for(rows.extent(0), options.batch);
    auto& plan = remembered(
        held.plans,
        {options.semiring, options.batch, options.multiply, options.fold, options.optimize},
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

  /// Soft evidence for these rows.
  Array<const T, 3> weights(const Exec& exec, const Tensor& soft) const {
    Array<const T, 3> given = array_of<T, 3>(exec, soft, "soft");
    if (unseen_.positions.empty()) return given;
    const Index states = extent(given, 2);
    require_shape("soft", shape_of(given), {extent(rows_, 0), extent(rows_, 1), states});
    std::vector<T> values = download(exec, given);
    circuits::level_unseen<T>(unseen_, values, states);
    return upload(exec, "plait::python::soft", values, given.extent(0), given.extent(1), states);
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
  return options_of(all) + OptionList{unseen_option(policy)};
}

template <class T>
circuits::Queries<T>& queries_of(CompiledModel<T>& held, circuits::QueryOptions options,
                                 Index rows) {
  options.batch = batch_for(std::max<Index>(rows, 1), options.batch);
  auto& kept =
      remembered(held.queries,
                 {options.batch, options.output, options.multiply, options.fold, options.optimize},
                 held.model.circuit, held.model.store, options);
  kept.reseed(options.seed);
  return kept;
}

/// Of boxes or, without upper ends, the count under these weights.
Numbers measure(const CircuitModel& self, const Tensor& first, const std::optional<Tensor>& upper,
                const nb::dict& given) {
  circuits::QueryOptions options;
  Options{given}(options_of(options)).finish();
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const Exec& exec = call.exec;
    if (!upper) {
      const auto weights = view_of<const T, 3>(first, "weights");
      return numbers_of(
          exec, queries_of(held, options, weights.extent(0)).log_weighted_count(exec, weights));
    }
    const auto lower = view_of<const T, 2>(first, "lower");
    return numbers_of(exec,
                      queries_of(held, options, lower.extent(0))
                          .log_probability(exec, lower, view_of<const T, 2>(*upper, "upper")));
  });
}

/// `data` is rows, or a number of samples.
Numbers query(const CircuitModel& self, const std::string& name,
              const std::variant<Index, Tensor>& data, const nb::dict& given) {
  circuits::QueryOptions options;
  auto policy = circuits::Unseen::refuse;
  std::vector<int> conditions;
  io::Columns columns;
  Tensor soft;
  Options{given}(query_options(options, policy))("given", conditions)("columns", columns)("soft",
                                                                                          soft)
      .finish();
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const Exec& exec = call.exec;
    const circuits::Model<T>& model = held.model;
    if (const Index* const count = std::get_if<Index>(&data)) {
      return name == "sample"
                 ? numbers_of(exec, queries_of(held, options, *count).sample(exec, *count))
                 : numbers_of(queries_of(held, options, 1).log_partition(exec));
    }
    const SeenRows<T> seen(exec, model, std::get<Tensor>(data), policy, columns);
    const Array<const T, 2>& rows = seen.rows();
    circuits::Queries<T>& queries = queries_of(held, options, extent(rows, 0));
    if (soft.is_valid())
      return seen.scored(exec, queries.log_marginal(exec, rows, seen.weights(exec, soft)), {});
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
  circuits::PlanOptions of_plans;
  offer_keywords(core, "plan", options_of(of_plans));
  offer_keywords(core, "measure", only(options_of(usual), {"batch", "fold", "optimize"}));
  type.def("measure", measure)
      .def("evaluate", evaluate)
      .def("query", query)
      .def("rows_of_pictures", rows_of_pictures);
}

}  // namespace plait::python
