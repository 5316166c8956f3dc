#include <plait/circuits/templates.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <numeric>

namespace plait::circuits {
namespace {

void check_circuit_options(int variables, const CircuitOptions& options) {
  require(options.units >= 1 && options.input_units >= 0 && options.classes >= 1, "a circuit has ",
          options.units, " units, ", options.input_units, " input units and ", options.classes,
          " classes; expected at least 1 of each");
  require(options.inputs.size() == 1 || std::ssize(options.inputs) == variables, "a circuit has ",
          options.inputs.size(), " inputs; expected 1, or one for each of its ", variables,
          " variables");
}

/// A layer, with its parameter and its copies in the compiler, takes about a kilobyte.
void require_room_for_layers(Index layers) {
  require_host_memory(text("a circuit of about ", layers, " layers"),
                      1024.0 * static_cast<double>(layers));
}

Index layers_of(const RegionGraph& graph) {
  Index count = 0;
  for (const Region& region : graph.regions) {
    count += std::ssize(region.variables);
    for (const std::vector<int>& children : region.partitions) count += 1 + std::ssize(children);
  }
  return count;
}

const Input& input_for(const CircuitOptions& options, int variable) {
  return options.inputs[variable > 0 && variable < std::ssize(options.inputs) ? variable : 0];
}

int add_leaf(Circuit& circuit, const Region& region, const CircuitOptions& options) {
  const int units = options.input_units > 0 ? options.input_units : options.units;
  std::vector<int> inputs;
  for (const int variable : region.variables) {
    inputs.push_back(circuit.add_input(variable, units, input_for(options, variable)));
  }
  return inputs.size() == 1 ? inputs[0] : circuit.add_hadamard(inputs);
}

int add_block(Circuit& circuit, std::vector<int> children, bool root,
              const CircuitOptions& options) {
  const int units = root ? options.classes : options.units;
  if (options.layer == SumProduct::cp) {
    for (int& child : children) child = circuit.add_sum({child}, options.units, options.weights);
    const int product = circuit.add_hadamard(children);
    return root ? circuit.add_sum({product}, units, options.weights) : product;
  }
  for (const int child : children) {
    if (circuit[child].units == circuit[children[0]].units) continue;
    fail("a ", name_of(options.layer), " layer joins children of ", circuit[children[0]].units,
         " and ", circuit[child].units, " units; expected as many input units as sum units");
  }
  const int product = options.layer == SumProduct::tucker ? circuit.add_kronecker(children)
                                                          : circuit.add_hadamard(children);
  return circuit.add_sum({product}, units, options.weights);
}

RegionGraph image_regions(ImageShape shape, ImageGraph graph) {
  if (graph == ImageGraph::quad_graph) return quad_graph(shape);
  if (graph == ImageGraph::quad_tree_2) return quad_tree(shape, 2);
  if (graph == ImageGraph::quad_tree_4) return quad_tree(shape, 4);
  if (graph == ImageGraph::poon_domingos) return poon_domingos(shape);
  return random_binary_tree(quad_tree(shape, 4).variables);
}

}  // namespace

Circuit build_circuit(const RegionGraph& graph, const CircuitOptions& options) {
  Circuit circuit(graph.variables);
  check_circuit_options(graph.variables, options);
  require(!graph.regions.empty(), "a region graph has no regions");
  require_room_for_layers(layers_of(graph));
  std::vector<int> outputs;
  for (const Region& region : graph.regions) {
    const bool root = &region == &graph.regions.back();
    std::vector<int> blocks;
    for (std::vector<int> children : region.partitions) {
      for (int& child : children) {
        require(child >= 0 && child < std::ssize(outputs), "region ", outputs.size(),
                " has the child ", child, "; expected an earlier region");
        child = outputs[child];
      }
      blocks.push_back(add_block(circuit, children, root, options));
    }
    if (blocks.empty()) {
      const int leaf = add_leaf(circuit, region, options);
      outputs.push_back(root ? circuit.add_sum({leaf}, options.classes, options.weights) : leaf);
    } else if (blocks.size() == 1) {
      outputs.push_back(blocks[0]);
    } else if (options.mixing) {
      outputs.push_back(circuit.add_mixing(blocks, options.weights));
    } else {
      outputs.push_back(circuit.add_sum(blocks, circuit[blocks[0]].units, options.weights));
    }
  }
  circuit.add_output(outputs.back());
  return circuit;
}

Circuit image_circuit(ImageShape shape, ImageGraph graph, const CircuitOptions& options) {
  Circuit circuit = build_circuit(image_regions(shape, graph), options);
  circuit.image = shape;
  return circuit;
}

Circuit tabular_circuit(const CircuitOptions& options, const RandomTreeOptions& tree) {
  return build_circuit(random_binary_tree(static_cast<int>(options.inputs.size()), tree), options);
}

Circuit hidden_markov_model(int steps, const CircuitOptions& options, bool homogeneous) {
  Circuit circuit(steps);
  check_circuit_options(steps, options);
  require(!homogeneous || options.inputs.size() == 1, "a homogeneous model has ",
          options.inputs.size(), " inputs; expected 1");
  if (homogeneous && steps > 2) return hidden_markov_model(2, options, true).with_steps(steps);
  require_room_for_layers(3 * Index{steps});
  int future = circuit.add_input(steps - 1, options.units, input_for(options, steps - 1));
  Layer emission = circuit[future];
  for (int step = steps - 2; step >= 0; --step) {
    const int carried = circuit.add_sum({future}, options.units, options.weights);
    emission.variable = step;
    const int seen = homogeneous ? circuit.add(emission)
                                 : circuit.add_input(step, options.units, input_for(options, step));
    future = circuit.add_hadamard({seen, carried});
  }
  circuit.add_output(circuit.add_sum({future}, options.classes, options.weights));
  circuit.recognize_chain();
  return circuit;
}

Circuit mixture_model(int variables, const CircuitOptions& options) {
  Region all{.variables = std::vector<int>(Circuit(variables).variables())};
  std::iota(all.variables.begin(), all.variables.end(), 0);
  return build_circuit({.variables = variables, .regions = {all}}, options);
}

}  // namespace plait::circuits
