#include <plait/ml/graph.hpp>

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_set>

namespace plait::ml {

struct Graph::State {
  Exec exec;
  Array<Edge, 1> edges;
  Array<Index, 1> offsets;
  Array<Link, 1> links;
  std::optional<Colouring> vertex_colouring{};
  std::optional<Colouring> edge_colouring{};
};

namespace {

Graph::Colouring sorted_by_colour(const Exec& exec, const std::vector<Index>& colours) {
  const Index count = colours.empty() ? 0 : *std::max_element(colours.begin(), colours.end()) + 1;
  std::vector<Index> offsets(count + 1);
  for (const Index colour : colours) ++offsets[colour + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<Index> members(colours.size());
  std::vector<Index> next = offsets;
  for (std::size_t i = 0; i < colours.size(); ++i) {
    members[next[colours[i]]++] = static_cast<Index>(i);
  }
  return {offsets, upload(exec, "plait::ml::colouring", members)};
}

std::vector<Index> colour_vertices(const std::vector<Index>& offsets,
                                   const std::vector<Graph::Link>& links) {
  const auto vertices = static_cast<Index>(offsets.size()) - 1;
  std::vector<Index> colours(vertices);
  std::vector<Index> refused_to(vertices + 1, -1);
  for (Index vertex = 0; vertex < vertices; ++vertex) {
    for (Index e = offsets[vertex]; e < offsets[vertex + 1]; ++e) {
      if (links[e].neighbour < vertex) refused_to[colours[links[e].neighbour]] = vertex;
    }
    while (refused_to[colours[vertex]] == vertex) ++colours[vertex];
  }
  return colours;
}

std::vector<Index> colour_edges(Index vertices, const std::vector<Graph::Edge>& edges) {
  // A vertex has used every colour below its lowest free one; `above` holds the others.
  std::vector<Index> lowest_free(vertices);
  std::unordered_set<Index> above;
  const auto key = [vertices](Index vertex, Index colour) { return colour * vertices + vertex; };
  std::vector<Index> colours;
  colours.reserve(edges.size());
  for (const Graph::Edge& edge : edges) {
    Index colour = std::max(lowest_free[edge.from], lowest_free[edge.to]);
    while (above.contains(key(edge.from, colour)) || above.contains(key(edge.to, colour))) ++colour;
    for (const Index end : {edge.from, edge.to}) {
      above.insert(key(end, colour));
      while (above.erase(key(end, lowest_free[end])) != 0) ++lowest_free[end];
    }
    colours.push_back(colour);
  }
  return colours;
}

}  // namespace

Graph::Graph(const Exec& exec, Index vertices, std::span<const Edge> edges) {
  require(vertices >= 0 && vertices <= simd::largest<int>, "a graph has ", vertices,
          " vertices; expected 0 to 2^31 − 1");
  std::vector<Index> offsets(vertices + 1);
  for (const Edge& edge : edges) {
    const bool inside =
        std::min(edge.from, edge.to) >= 0 && std::max(edge.from, edge.to) < vertices;
    require(inside && edge.from != edge.to, "edge ", &edge - edges.data(), " joins ", edge.from,
            " and ", edge.to, "; expected two different vertices from 0 to ", vertices - 1);
    ++offsets[edge.from + 1];
    ++offsets[edge.to + 1];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  std::vector<Link> links(2 * edges.size());
  std::vector<Index> next = offsets;
  for (const Edge& edge : edges) {
    links[next[edge.from]++] = {edge.to, &edge - edges.data(), true};
    links[next[edge.to]++] = {edge.from, &edge - edges.data(), false};
  }
  state_ = std::make_shared<State>(State{exec, upload(exec, "plait::ml::graph_edges", edges),
                                         upload(exec, "plait::ml::graph_offsets", offsets),
                                         upload(exec, "plait::ml::graph_links", links)});
}

Graph Graph::grid(const Exec& exec, Index rows, Index columns) {
  require(rows >= 0 && columns >= 0 && (rows == 0 || columns <= simd::largest<int> / rows),
          "a grid is ", rows, "×", columns, "; expected 0 to 2^31 − 1 vertices");
  std::vector<Edge> edges;
  for (Index vertex = 0; vertex < rows * columns; ++vertex) {
    if (vertex % columns + 1 < columns) edges.push_back({vertex, vertex + 1});
    if (vertex / columns + 1 < rows) edges.push_back({vertex, vertex + columns});
  }
  return {exec, rows * columns, edges};
}

const Exec& Graph::exec() const { return state_->exec; }
Index Graph::vertex_count() const { return size_of(state_->offsets) - 1; }
Index Graph::edge_count() const { return size_of(state_->edges); }
Array<const Graph::Edge, 1> Graph::edges() const { return state_->edges; }
Graph::Adjacency Graph::adjacency() const { return {state_->offsets.data(), state_->links.data()}; }

const Graph::Colouring& Graph::vertex_colouring() const {
  if (!state_->vertex_colouring) {
    state_->vertex_colouring = sorted_by_colour(
        exec(),
        colour_vertices(download(exec(), state_->offsets), download(exec(), state_->links)));
  }
  return *state_->vertex_colouring;
}

const Graph::Colouring& Graph::edge_colouring() const {
  if (!state_->edge_colouring) {
    state_->edge_colouring =
        sorted_by_colour(exec(), colour_edges(vertex_count(), download(exec(), state_->edges)));
  }
  return *state_->edge_colouring;
}

Array<const Index, 1> Graph::Colouring::operator[](Index colour) const {
  return Array<const Index, 1>(members.data() + offsets[colour],
                               offsets[colour + 1] - offsets[colour]);
}

}  // namespace plait::ml
