// Loopy belief propagation as OptiML writes it: an update of one vertex, which schedules the
// neighbours whose messages moved. The result is checked against the library's batched rounds.

#include <plait/core/runtime.hpp>
#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/graph.hpp>
#include <plait/ml/sum.hpp>

#include <iostream>

using plait::Index;
using namespace plait::ml;

/// The marginals of a pairwise model whose edges share a symmetric table.
Matrix<double> propagate(const Graph& graph, const Matrix<double>& unary,
                         const Matrix<double>& table) {
  const Index states = table.rows();
  const Matrix<double> belief = unary.clone();
  // Rows 2e and 2e + 1 are the messages along edge e and against it.
  const Matrix<double> message(graph.exec(), 2 * graph.edge_count(), states);
  message.assign(1);
  const auto update = KOKKOS_LAMBDA(const Graph::Vertex& vertex) {
    const auto own = belief(vertex.index);
    for (Index s = 0; s < states; ++s) {
      own(s) = unary(vertex.index, s);
      for (const Graph::Link& link : vertex.links)
        own(s) *= message(2 * link.edge + link.outgoing, s);
    }
    for (const Graph::Link& link : vertex.links) {
      const auto sent = message(2 * link.edge + !link.outgoing);
      const auto fresh = table * divide(own, message(2 * link.edge + link.outgoing));
      const double total = sum(fresh);
      if (max(abs(fresh / total - sent)) > 1e-12) vertex.schedule(link.neighbour);
      for (Index s = 0; s < states; ++s) sent(s) = fresh(s) / total;
    }
  };
  plait::require(until_converged(graph, update).converged(), "the messages did not settle");
  return divide(belief, row_sums(belief));
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const Graph graph = Graph::grid(exec, 8, 8);
  const Matrix<double> table(exec, {{1.5, 1, 0.8}, {1, 1.5, 1}, {0.8, 1, 1.5}});
  const Matrix<double> unary = make_matrix(
      exec, 64, 3, KOKKOS_LAMBDA(Index v, Index s) { return 1.0 + (v * v + s) % 5; });

  BeliefPropagation<double> library(exec,
                                    pairwise_model(graph, 3, unary.to_vector(), table.to_vector()));
  const bool converged = library.run(exec).converged();
  const double gap =
      max(abs(propagate(graph, unary, table) - Matrix<double>(exec, library.marginals(exec))));
  std::cout << "the marginals differ by " << gap << '\n';
  return converged && gap < 1e-8 ? 0 : 1;
}
