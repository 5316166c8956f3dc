#include <plait/circuits/region_graph.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

namespace plait::circuits {
namespace {

RegionGraph empty_graph(double variables) {
  require(variables >= 1 && variables <= most_variables, "a region graph has ", variables,
          " variables; expected 1 to ", most_variables);
  return {.variables = static_cast<int>(variables)};
}

RegionGraph empty_graph(ImageShape shape) {
  require(std::min({shape.channels, shape.height, shape.width}) >= 1, "an image has shape [",
          shape.channels, ", ", shape.height, ", ", shape.width, "]; expected no extent below 1");
  return empty_graph(1.0 * shape.channels * shape.height * shape.width);
}

/// Top, left, bottom and right; the last two are past the end.
using Rectangle = std::array<int, 4>;

Region pixels_of(ImageShape shape, const Rectangle& box) {
  Region leaf;
  for (int c = 0; c < shape.channels; ++c) {
    for (int i = box[0]; i < box[2]; ++i) {
      for (int j = box[1]; j < box[3]; ++j) {
        leaf.variables.push_back((c * shape.height + i) * shape.width + j);
      }
    }
  }
  return leaf;
}

int merge_cells(RegionGraph& graph, const std::vector<int>& cells, int arity, bool both_ways) {
  if (cells.size() == 1) return cells[0];
  if (cells.size() == 2 || arity == 4) return graph.add({.partitions = {cells}});
  const auto pair = [&](int a, int b) { return graph.add({.partitions = {{cells[a], cells[b]}}}); };
  Region merged{.partitions = {{pair(0, 1), pair(2, 3)}}};
  if (both_ways) merged.partitions.push_back({pair(0, 2), pair(1, 3)});
  return graph.add(std::move(merged));
}

RegionGraph quad_family(ImageShape shape, int arity, bool both_ways) {
  RegionGraph graph = empty_graph(shape);
  std::vector<int> grid;
  for (int i = 0; i < shape.height; ++i) {
    for (int j = 0; j < shape.width; ++j) {
      grid.push_back(graph.add(pixels_of(shape, {i, j, i + 1, j + 1})));
    }
  }
  for (int h = shape.height, w = shape.width; grid.size() > 1; h = (h + 1) / 2, w = (w + 1) / 2) {
    std::vector<int> coarse;
    for (int i = 0; i < h; i += 2) {
      for (int j = 0; j < w; j += 2) {
        std::vector<int> cells;
        for (int corner = 0; corner < 4; ++corner) {
          const int row = i + corner / 2;
          const int column = j + corner % 2;
          if (row < h && column < w) cells.push_back(grid[row * w + column]);
        }
        coarse.push_back(merge_cells(graph, cells, arity, both_ways));
      }
    }
    grid = std::move(coarse);
  }
  return graph;
}

std::vector<std::array<Rectangle, 2>> cuts_of(ImageShape shape, const Rectangle& box,
                                              const std::vector<double>& spacings) {
  std::vector<std::array<Rectangle, 2>> cuts;
  for (const double spacing : spacings) {
    for (const int axis : {0, 1}) {
      const int last = (axis == 0 ? shape.height : shape.width) - 1;
      for (int m = static_cast<int>(box[axis] / spacing); m <= std::floor(last / spacing); ++m) {
        const int at = static_cast<int>(m * spacing);
        if (at >= box[axis + 2]) break;
        if (at <= box[axis]) continue;
        cuts.push_back({box, box});
        cuts.back()[0][axis + 2] = cuts.back()[1][axis] = at;
      }
    }
    if (!cuts.empty()) break;
  }
  return cuts;
}

std::vector<int> first_integers(int count) {
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<int> shuffled_variables(int count, std::uint64_t seed, int repetition) {
  const std::vector<Index> order = shuffled_indices(count, Random{seed}.at_step(repetition));
  return {order.begin(), order.end()};
}

Region halved(RegionGraph& graph, std::vector<int> variables, int depth) {
  const std::size_t count = variables.size();
  if (count == 1 || depth == 0) {
    std::sort(variables.begin(), variables.end());
    return {.variables = std::move(variables)};
  }
  const auto middle = variables.begin() + std::lrint(static_cast<double>(count) / 2);
  const int low = graph.add(halved(graph, {variables.begin(), middle}, depth - 1));
  const int high = graph.add(halved(graph, {middle, variables.end()}, depth - 1));
  return {.partitions = {{low, high}}};
}

/// `make_root(repetition)` adds all of one repetition but its root, which it returns.
template <class MakeRoot>
RegionGraph repeated(int variables, int repetitions, const MakeRoot& make_root) {
  require(repetitions >= 1, "a region graph has ", repetitions,
          " repetitions; expected at least 1");
  require(Index{variables} * repetitions <= most_layers, "a region graph has ", repetitions,
          " repetitions of ", variables, " variables; expected at most ", most_layers, " leaves");
  RegionGraph graph = empty_graph(variables);
  Region root = variables == 1 ? Region{.variables = {0}} : make_root(graph, 0);
  for (int i = 1; i < repetitions && !root.partitions.empty(); ++i) {
    root.partitions.push_back(make_root(graph, i).partitions[0]);
  }
  graph.add(std::move(root));
  return graph;
}

struct SpanningTree {
  std::vector<std::vector<int>> neighbours;

  /// The vertices with each after its parent, and the parents.
  std::pair<std::vector<int>, std::vector<int>> walk(int root) const {
    std::vector<int> order{root};
    std::vector<int> parent(neighbours.size(), -1);
    for (std::size_t i = 0; i < order.size(); ++i) {
      for (const int next : neighbours[order[i]]) {
        if (next == parent[order[i]]) continue;
        parent[next] = order[i];
        order.push_back(next);
      }
    }
    return {order, parent};
  }
};

/// Prim's algorithm.
SpanningTree maximum_spanning_tree(Index count, const std::vector<double>& weights) {
  SpanningTree tree{std::vector<std::vector<int>>(count)};
  std::vector<int> nearest(count, 0);
  std::vector<int> outside = first_integers(static_cast<int>(count));
  outside.erase(outside.begin());
  const auto link = [&](int v) { return weights[nearest[v] * count + v]; };
  while (!outside.empty()) {
    const auto best = std::max_element(outside.begin(), outside.end(),
                                       [&](int a, int b) { return link(a) < link(b); });
    const int joined = *best;
    outside.erase(best);
    tree.neighbours[joined].push_back(nearest[joined]);
    tree.neighbours[nearest[joined]].push_back(joined);
    for (const int v : outside) {
      if (weights[joined * count + v] > link(v)) nearest[v] = joined;
    }
  }
  return tree;
}

int centre_of(const SpanningTree& tree, const std::vector<double>& weights) {
  const Index count = std::ssize(tree.neighbours);
  std::vector<double> eccentricity(count);
  for (int root = 0; root < count; ++root) {
    const auto [order, parent] = tree.walk(root);
    std::vector<double> distance(count);
    for (const int v : order) {
      if (v != root) distance[v] = distance[parent[v]] + 1 + weights[parent[v] * count + v];
    }
    eccentricity[root] = *std::max_element(distance.begin(), distance.end());
  }
  return static_cast<int>(std::min_element(eccentricity.begin(), eccentricity.end()) -
                          eccentricity.begin());
}

}  // namespace

int RegionGraph::add(Region region) {
  require(std::ssize(regions) < most_layers, "a region graph has more than ", most_layers,
          " regions, the limit");
  regions.push_back(std::move(region));
  return static_cast<int>(regions.size()) - 1;
}

RegionGraph quad_graph(ImageShape shape) { return quad_family(shape, 2, true); }

RegionGraph quad_tree(ImageShape shape, int arity) {
  require(arity == 2 || arity == 4, "a quad-tree has arity ", arity, "; expected 2 or 4");
  return quad_family(shape, arity, false);
}

RegionGraph poon_domingos(ImageShape shape, std::vector<double> spacings, int depth) {
  RegionGraph graph = empty_graph(shape);
  if (spacings.empty()) spacings = {std::ceil(std::max(shape.height, shape.width) / 8.0)};
  for (const double spacing : spacings) {
    require(spacing >= 1 && std::isfinite(spacing), "a Poon-Domingos spacing is ", spacing,
            "; expected at least 1");
  }
  std::vector<Rectangle> boxes{{0, 0, shape.height, shape.width}};
  std::map<Rectangle, int> depths{{boxes[0], 0}};
  const auto cuts = [&](const Rectangle& box) {
    return cuts_of(shape, box, depths[box] == depth ? std::vector<double>{} : spacings);
  };
  Index partitions = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const int below = depths[boxes[i]] + 1;
    for (const auto& sides : cuts(boxes[i])) {
      require(++partitions < most_layers, "a Poon-Domingos graph has more than ", most_layers,
              " partitions, the limit; widen its spacing");
      for (const Rectangle& side : sides) {
        if (depths.emplace(side, below).second) boxes.push_back(side);
      }
    }
  }
  const auto area = [](const Rectangle& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  std::stable_sort(boxes.begin(), boxes.end(),
                   [&](const Rectangle& a, const Rectangle& b) { return area(a) < area(b); });
  std::map<Rectangle, int> regions;
  for (const Rectangle& box : boxes) {
    Region region;
    for (const auto& sides : cuts(box)) {
      region.partitions.push_back({regions[sides[0]], regions[sides[1]]});
    }
    regions[box] = graph.add(region.partitions.empty() ? pixels_of(shape, box) : region);
  }
  return graph;
}

RegionGraph random_binary_tree(int variables, const RandomTreeOptions& options) {
  return repeated(variables, options.repetitions, [&](RegionGraph& graph, int repetition) {
    return halved(graph, shuffled_variables(variables, options.seed, repetition), options.depth);
  });
}

RegionGraph linear_tree(int variables, const LinearTreeOptions& options) {
  return repeated(variables, options.repetitions, [&](RegionGraph& graph, int repetition) {
    std::vector<int> order =
        options.ordering.empty() ? first_integers(variables) : options.ordering;
    std::vector<int> sorted = order;
    std::sort(sorted.begin(), sorted.end());
    require(sorted == first_integers(variables), "an ordering of ", order.size(),
            " variables does not list each of 0 to ", variables - 1, " once");
    if (options.shuffle) order = shuffled_variables(variables, options.seed, repetition);
    Region rest{.variables = {order.back()}};
    for (int k = variables - 2; k >= 0; --k) {
      const int tail = graph.add(std::move(rest));
      rest = {.partitions = {{graph.add({.variables = {order[k]}}), tail}}};
    }
    return rest;
  });
}

RegionGraph fully_factorized(int variables, int repetitions) {
  return repeated(variables, repetitions, [&](RegionGraph& graph, int /*repetition*/) {
    std::vector<int> leaves(variables);
    for (int v = 0; v < variables; ++v) leaves[v] = graph.add({.variables = {v}});
    return Region{.partitions = {leaves}};
  });
}

RegionGraph chow_liu_tree(int variables, const std::vector<double>& mutual_information) {
  RegionGraph graph = empty_graph(variables);
  require_shape("the mutual information", {std::ssize(mutual_information)},
                {Index{variables} * variables});
  const SpanningTree tree = maximum_spanning_tree(variables, mutual_information);
  const auto [order, parent] = tree.walk(centre_of(tree, mutual_information));
  std::vector<int> subtree(variables);
  for (auto vertex = order.rbegin(); vertex != order.rend(); ++vertex) {
    subtree[*vertex] = graph.add({.variables = {*vertex}});
    std::vector<int> parts = tree.neighbours[*vertex];
    std::erase(parts, parent[*vertex]);
    if (parts.empty()) continue;
    parts.push_back(*vertex);
    std::sort(parts.begin(), parts.end());
    for (int& part : parts) part = subtree[part];
    subtree[*vertex] = graph.add({.partitions = {parts}});
  }
  return graph;
}

}  // namespace plait::circuits
