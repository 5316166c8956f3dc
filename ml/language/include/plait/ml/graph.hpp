#pragma once

#include <plait/ml/convergence.hpp>
#include <plait/patterns/patterns.hpp>

#include <memory>
#include <span>
#include <vector>

namespace plait::ml {

/// The structure of an undirected graph. What its vertices and edges hold lies in vectors or
/// matrices of the user's, indexed by their numbers. Copies share the structure.
class Graph {
 public:
  struct Edge {
    Index from;
    Index to;
  };

  /// An edge as one of its ends sees it.
  struct Link {
    Index neighbour;
    Index edge;
    /// Whether this end is the edge's `from`.
    bool outgoing;
  };

  /// What an update is given.
  struct Vertex {
    Index index;
    /// In the order of the edges' numbers.
    patterns::Span<const Link> links;
    int* next_round;

    /// Has `until_converged` update this vertex, or any other, in its next round.
    KOKKOS_FUNCTION void schedule(Index vertex) const {
      if (next_round != nullptr) Kokkos::atomic_exchange(next_round + vertex, 1);
    }
    KOKKOS_FUNCTION void schedule_neighbours() const {
      for (const Link& link : links) schedule(link.neighbour);
    }
  };

  /// The structure as a kernel reads it.
  struct Adjacency {
    const Index* offsets;
    const Link* links;

    KOKKOS_FUNCTION patterns::Span<const Link> operator()(Index vertex) const {
      return {links + offsets[vertex], offsets[vertex + 1] - offsets[vertex]};
    }
  };

  /// Members of one colour share no edge, or no vertex: colour c is members[offsets[c]] onwards.
  struct Colouring {
    std::vector<Index> offsets;
    Array<const Index, 1> members;

    Index colours() const { return static_cast<Index>(offsets.size()) - 1; }
    Array<const Index, 1> operator[](Index colour) const;
  };

  /// Edges are numbered in the given order. Parallel edges are allowed and loops are not.
  Graph(const Exec& exec, Index vertices, std::span<const Edge> edges);

  /// Vertex i · columns + j is joined to its right and then its lower neighbour.
  static Graph grid(const Exec& exec, Index rows, Index columns);

  const Exec& exec() const;
  Index vertex_count() const;
  Index edge_count() const;
  Array<const Edge, 1> edges() const;
  Adjacency adjacency() const;
  /// Greedy in the order of the numbers, and made on first use.
  const Colouring& vertex_colouring() const;
  const Colouring& edge_colouring() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

namespace detail {

template <class Update>
struct UpdateVertex {
  Update update;
  Graph::Adjacency adjacency;
  /// Null: every vertex is due.
  int* due;
  int* next_round;

  KOKKOS_FUNCTION void operator()(Index vertex) const {
    if (due != nullptr) {
      if (due[vertex] == 0) return;
      due[vertex] = 0;
    }
    update(Graph::Vertex{vertex, adjacency(vertex), next_round});
  }
};

template <class Update>
struct UpdateEdge {
  Update update;
  const Graph::Edge* edges;

  KOKKOS_FUNCTION void operator()(Index edge) const { update(edge, edges[edge]); }
};

template <class Effect>
void for_each_by_colour(const Graph& graph, const Graph::Colouring& colouring,
                        const Effect& effect) {
  for (Index colour = 0; colour < colouring.colours(); ++colour) {
    patterns::for_each("plait::ml::graph_update", graph.exec(), colouring[colour], effect);
  }
}

}  // namespace detail

/// update(vertex) for every vertex. An update may write its vertex and its edges, and read its
/// neighbours: no two neighbours run at once, and their order is the same on every machine.
template <class Update>
void for_each_vertex(const Graph& graph, const Update& update) {
  detail::for_each_by_colour(
      graph, graph.vertex_colouring(),
      detail::UpdateVertex<Update>{update, graph.adjacency(), nullptr, nullptr});
}

/// update(number, edge) for every edge. An update may write its edge and both of its ends.
template <class Update>
void for_each_edge(const Graph& graph, const Update& update) {
  detail::for_each_by_colour(graph, graph.edge_colouring(),
                             detail::UpdateEdge<Update>{update, graph.edges().data()});
}

/// Rounds of `for_each_vertex`: first all vertices, then those that the round before scheduled,
/// until there are none. The result's `change` is how many are still scheduled.
template <class Update>
[[nodiscard]] Convergence until_converged(const Graph& graph, const Update& update,
                                          Index max_rounds = 1000) {
  const Exec& exec = graph.exec();
  auto due = allocate<int>(exec, "plait::ml::due_vertices", graph.vertex_count());
  auto next = zeros<int>(exec, "plait::ml::due_vertices", graph.vertex_count());
  fill(exec, due, 1);
  const patterns::Workspace workspace;
  return ml::until_converged({.tolerance = 0, .max_iterations = max_rounds}, [&] {
    detail::for_each_by_colour(
        graph, graph.vertex_colouring(),
        detail::UpdateVertex<Update>{update, graph.adjacency(), due.data(), next.data()});
    std::swap(due, next);
    return patterns::reduce("plait::ml::count_due", exec, due, patterns::Sum{}, workspace);
  });
}

}  // namespace plait::ml
