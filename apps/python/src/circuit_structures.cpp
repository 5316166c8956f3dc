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
  offer_keywords(core, "input", options_of(of_inputs));
}

}  // namespace plait::python
