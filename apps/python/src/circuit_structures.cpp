#include <plait/circuits/from_data.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/templates.hpp>

#include "options.hpp"

namespace plait::python {
namespace {

using circuits::Circuit;
using circuits::RegionGraph;

/// Calls `work(values, variables)` with [rows, variables] data in host memory.
template <class Work>
auto with_rows(const Tensor& data, const Work& work) {
  return run([&](const Call& call) {
    return with_precision(is_double(data), [&]<class T>(T) {
      return work(T{}, call.exec, array_of<T, 2>(call.exec, data, "the data"));
    });
  });
}

/// With data there is one specification for each column.
std::vector<circuits::Input> inputs_named(const std::vector<std::string>& specifications,
                                          const std::optional<Tensor>& data,
                                          const nb::dict& given) {
  circuits::InputOptions options;
  Options{given}(options_of(options))("complex", options.complex).finish();
  std::vector<circuits::ColumnSummary> columns;
  if (data) {
    columns = with_rows(*data, []<class T>(T, const Exec& exec, const auto& rows) {
      return circuits::summarize_columns<T>(exec, rows);
    });
    require(columns.size() == specifications.size(), "the data have ", columns.size(),
            " columns; expected ", specifications.size());
  }
  std::vector<circuits::Input> inputs;
  for (std::size_t v = 0; v < specifications.size(); ++v) {
    inputs.push_back(data ? parse_input(specifications[v], options, columns[v])
                          : parse_input(specifications[v], options));
  }
  return inputs;
}

RegionGraph learned_tree(const Tensor& data, const std::vector<circuits::Input>& inputs, int bins) {
  std::vector<int> states(inputs.size());
  std::ranges::transform(inputs, states.begin(), &circuits::Input::states);
  return with_rows(data, [&]<class T>(T, const Exec& exec, const auto& rows) {
    return circuits::chow_liu_tree(rows.extent_int(1),
                                   circuits::mutual_information<T>(exec, rows, states, bins));
  });
}

circuits::CircuitOptions circuit_options(const std::vector<circuits::Input>& inputs,
                                         const nb::dict& given) {
  circuits::CircuitOptions chosen;
  chosen.inputs = inputs;
  Options{given}(options_of(chosen)).finish();
  return chosen;
}

circuits::Parameterization weights_of(const nb::dict& given) {
  circuits::Parameterization weights;
  Options{given}(options_of(weights)).finish();
  return weights;
}

/// A layer whose matrix starts from given values.
int add_with_values(Circuit& circuit, const std::string& kind, std::vector<int> inputs,
                    int variable, const std::vector<double>& values, Index rows,
                    const std::string& activation) {
  require(rows > 0, "the weights have no rows; expected one for each unit");
  circuits::Layer layer;
  layer.kind = named<circuits::LayerKind>(kind, "the layer");
  layer.inputs = std::move(inputs);
  layer.variable = variable;
  layer.parameters.push_back(tensor_from(rows, std::ssize(values) / rows, values,
                                         named<circuits::Activation>(activation, "activation")));
  return circuit.add(std::move(layer));
}

/// A layer with the parameters of an earlier one, on other inputs or another variable.
int add_tied(Circuit& circuit, int earlier, std::vector<int> inputs, std::optional<int> variable) {
  require(earlier >= 0 && earlier < circuit.size() && !circuit[earlier].parameters.empty(),
          "layer ", earlier, " has no parameters to share");
  circuits::Layer layer = circuit[earlier];
  require(layer.is_input() == variable.has_value(), circuit.label(earlier), " reads ",
          layer.is_input() ? "a variable; expected variable=" : "layers; expected no variable");
  layer.inputs = std::move(inputs);
  layer.variable = variable.value_or(-1);
  return circuit.add(std::move(layer));
}

using Regions = std::vector<std::pair<std::vector<int>, std::vector<std::vector<int>>>>;

Regions regions_of(const RegionGraph& graph) {
  Regions regions;
  for (const auto& region : graph.regions)
    regions.emplace_back(region.variables, region.partitions);
  return regions;
}

RegionGraph graph_of(int variables, const Regions& regions) {
  RegionGraph graph{.variables = variables};
  for (const auto& [own, partitions] : regions) graph.add({own, partitions});
  return graph;
}

void bind_region_graphs(nb::module_& core) {
  using circuits::ImageShape;
  using Inputs = std::vector<circuits::Input>;
  nb::class_<ImageShape>(core, "ImageShape")
      .def(nb::init<int, int, int>())
      .def_ro("channels", &ImageShape::channels)
      .def_ro("height", &ImageShape::height)
      .def_ro("width", &ImageShape::width);
  nb::class_<RegionGraph>(core, "RegionGraph")
      .def_ro("variables", &RegionGraph::variables)
      .def("regions", regions_of)
      .def_static("of", graph_of)
      .def_static("quad_graph", circuits::quad_graph)
      .def_static("quad_tree", circuits::quad_tree)
      .def_static("poon_domingos", circuits::poon_domingos)
      .def_static("fully_factorized", circuits::fully_factorized)
      .def_static("chow_liu_tree", learned_tree)
      .def_static("random_binary_tree",
                  [](int variables, int depth, int repetitions, std::uint64_t seed) {
                    return circuits::random_binary_tree(variables, {depth, repetitions, seed});
                  })
      .def_static(
          "linear_tree",
          [](int variables, const std::vector<int>& ordering, int repetitions, std::uint64_t seed) {
            return circuits::linear_tree(variables, {ordering, repetitions, repetitions > 1, seed});
          })
      .def("build", [](const RegionGraph& graph, const Inputs& inputs, const nb::dict& options) {
        return build_circuit(graph, circuit_options(inputs, options));
      });
}

}  // namespace

void bind_structures(nb::module_& core) {
  using Inputs = std::vector<circuits::Input>;
  nb::class_<circuits::Input>(core, "Input").def_static("named", inputs_named);
  nb::class_<Circuit>(core, "Structure")
      .def(nb::init<Index>())
      .def(nb::init<const Circuit&>())
      .def_static("hidden_markov_model",
                  [](int steps, const Inputs& inputs, const nb::dict& options, bool homogeneous) {
                    return hidden_markov_model(steps, circuit_options(inputs, options),
                                               homogeneous);
                  })
      .def_static("mixture_model",
                  [](int variables, const Inputs& inputs, const nb::dict& options) {
                    return mixture_model(variables, circuit_options(inputs, options));
                  })
      .def_static("factorized_tensor",
                  [](const std::string& kind, const std::vector<int>& shape, int rank,
                     const nb::dict& given) {
                    return factorized_tensor(named<circuits::Factorization>(kind, "kind"), shape,
                                             rank, weights_of(given));
                  })
      .def_rw("image", &Circuit::image)
      .def_prop_ro("variables", &Circuit::variables)
      .def_prop_ro("output_units", &Circuit::output_units)
      .def_prop_ro("layers", &Circuit::size)
      .def("parameter_count", &Circuit::parameter_count)
      .def("tensor_shapes",
           [](const Circuit& circuit) {
             std::vector<std::pair<int, int>> shapes;
             for (const auto& tensor : circuit.tensors())
               shapes.emplace_back(tensor->rows, tensor->columns);
             return shapes;
           })
      .def("why_not_normalized", circuits::why_not_normalized)
      .def("why_not_smooth", circuits::why_not_smooth)
      .def("why_not_decomposable", circuits::why_not_decomposable)
      .def("why_not_structured", circuits::why_not_structured)
      .def("why_not_monotonic", circuits::why_not_monotonic)
      .def("why_not_compatible", circuits::why_not_compatible)
      .def("has_byte_pixels", circuits::has_byte_pixels)
      .def("add_tied", add_tied)
      .def("add_input", &Circuit::add_input)
      .def("add_hadamard", &Circuit::add_hadamard)
      .def("add_kronecker", &Circuit::add_kronecker)
      .def("add_sum",
           [](Circuit& circuit, const std::vector<int>& inputs, int units, const nb::dict& given) {
             return circuit.add_sum(inputs, units, weights_of(given));
           })
      .def("add_mixing",
           [](Circuit& circuit, const std::vector<int>& inputs, const nb::dict& given) {
             return circuit.add_mixing(inputs, weights_of(given));
           })
      .def("add_with_values", add_with_values)
      .def("add_output", &Circuit::add_output);
  bind_region_graphs(core);
  circuits::CircuitOptions of_circuits;
  circuits::InputOptions of_inputs;
  offer_keywords(core, "circuit", options_of(of_circuits));
  offer_keywords(core, "weights", options_of(of_circuits.weights));
  circuits::Parameterization entries{.activation = circuits::Activation::none};
  offer_keywords(core, "entries", options_of(entries));
  offer_keywords(core, "input", options_of(of_inputs));
}

}  // namespace plait::python
