#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/inference.hpp>

#include <numeric>

#include "options.hpp"

namespace plait::python {
namespace {

template <class T, int Rank>
using Rows = nb::ndarray<const T, nb::ndim<Rank>, nb::c_contig, nb::device::cpu>;

/// `tables` has one row for each scope, or one for all.
void add_factors(ml::FactorGraph& graph, const Rows<int, 2>& scopes,
                 const Rows<double, 2>& tables) {
  const auto row = [](const auto& rows, std::size_t i) {
    return std::span(rows.data() + i * rows.shape(1), rows.shape(1));
  };
  const bool shared = tables.shape(0) == 1;
  require(shared || tables.shape(0) == scopes.shape(0), "there are ", tables.shape(0),
          " tables for ", scopes.shape(0), " scopes; expected one each, or one for all");
  const int table = shared ? graph.add_table(row(tables, 0)) : 0;
  for (std::size_t i = 0; i < scopes.shape(0); ++i) {
    shared ? graph.add_factor(row(scopes, i), table)
           : graph.add_factor(row(scopes, i), row(tables, i));
  }
}

template <class T, class Graph>
Report propagate_on(const Exec& exec, const Graph& graph, const ml::BeliefOptions& options) {
  ml::BeliefPropagation<T> beliefs(exec, graph);
  const ml::Convergence outcome = beliefs.run(exec, options);
  const std::vector<int> states = download(exec, beliefs.predict(exec));
  Report report{{"marginals", numbers_of(exec, beliefs.marginals(exec))},
                {"states", numbers_of(states)},
                {"converged", outcome.converged()},
                {"iterations", outcome.iterations}};
  if (options.max_product) {
    report["log_score"] = graph.log_score(states);
  } else {
    report["log_partition"] = beliefs.log_partition(exec);
  }
  return report;
}

/// With several ranks the root's graph is divided, and each gets its share of the variables.
Report propagate(const ml::FactorGraph& graph, const nb::dict& given, bool in_double, Ranks ranks) {
  ml::BeliefOptions options;
  Options{given}(options_of(options)).finish();
  return run(ranks, [&](const Call& call) {
    return with_precision(in_double, [&]<class T>(T) {
      if (call.ranks.size() == 1) return propagate_on<T>(call.exec, graph, options);
      const ml::FactorGraph own = call.ranks.is_root() ? graph : ml::FactorGraph();
      std::vector<int> numbers(own.variable_count());
      std::iota(numbers.begin(), numbers.end(), 0);
      const ml::DividedFactorGraph whole(own, std::move(numbers), call.ranks);
      return propagate_on<T>(call.exec, whole.partitioned(), options);
    });
  });
}

/// Each rank passes its own rows, and gets their answers.
Report infer(const ml::FactorGraph& graph, const Tensor& rows, const nb::dict& given, Ranks ranks) {
  ml::InferenceOptions options;
  Options{given}(options_of(options)).finish();
  return run(ranks, [&](const Call& call) {
    const Array<int, 2> evidence = call.ranks.fail_together(
        [&] { return ml::evidence_of(call.exec, view_of<const double, 2>(rows, "the evidence")); });
    const ml::Inference found = ml::infer(call.exec, graph, evidence, options, call.ranks);
    return Report{
        {"marginals", numbers_of(call.exec, found.marginals)},
        {"states", numbers_of(call.exec, found.states)},
        {options.max_product ? "log_score" : "log_partition",
         numbers_of(call.exec, options.max_product ? found.log_scores : found.log_partitions)},
        {"exact", found.exact},
        {"converged", found.converged}};
  });
}

}  // namespace

void bind_beliefs(nb::module_& core) {
  using Graph = ml::FactorGraph;
  nb::class_<Graph>(core, "FactorGraph")
      .def(nb::init<>())
      .def(nb::init<const Graph&>())
      .def_static("read",
                  [](const std::string& path, const std::optional<std::string>& evidence) {
                    return run([&](const Call& /*call*/) {
                      Graph graph = ml::read_uai(path);
                      if (evidence) ml::read_uai_evidence(*evidence, graph);
                      return graph;
                    });
                  })
      .def("save",
           [](const Graph& graph, const std::string& path) {
             run([&](const Call& /*call*/) { ml::write_uai(path, graph); });
           })
      .def("add_variables",
           [](Graph& graph, const std::vector<int>& states) {
             for (const int count : states) graph.add_variable(count);
           })
      .def("add_factors", add_factors)
      .def("observe", &Graph::observe)
      .def("states",
           [](const Graph& graph) {
             std::vector<int> states(graph.variable_count());
             for (int v = 0; v < graph.variable_count(); ++v) states[v] = graph.states(v);
             return numbers_of(std::move(states));
           })
      .def("infer", infer)
      .def("propagate", propagate);
}

}  // namespace plait::python
