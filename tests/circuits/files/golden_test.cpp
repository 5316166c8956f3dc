#include <plait/circuits/files.hpp>

#include <nlohmann/json.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

Table table_of(const nlohmann::json& rows) {
  Table table;
  for (const auto& row : rows) {
    table.emplace_back();
    for (const auto& x : row) table.back().push_back(x.is_null() ? missing : x.get<double>());
  }
  return table;
}

class Golden : public ::testing::TestWithParam<const char*> {
 public:
  const std::string path = test::data_file(text("circuits/", GetParam(), ".json"));
  const nlohmann::json golden = nlohmann::json::parse(test::read_bytes(path));

  template <class T>
  void expect_values(double tolerance) const {
    const Model<T> model = load_model<T>(Exec(), path);
    for (const std::string prefix : {"", "marginal_"}) {
      Row expected;
      for (const Row& row : table_of(golden[prefix + "log_likelihood"])) {
        expected.insert(expected.end(), row.begin(), row.end());
      }
      for (int choice = 0; choice < 12; ++choice) {
        const PlanOptions options{static_cast<Semiring>(choice / 4), choice % 2 == 0,
                                  choice % 4 < 2};
        const bool linear = options.semiring == Semiring::sum_product;
        auto values =
            log_values(model.circuit, model.store, table_of(golden[prefix + "rows"]), options);
        for (T& value : values) value = linear ? std::log(value) : value;
        EXPECT_TRUE(test::all_close(values, expected, tolerance)) << prefix << choice;
      }
    }
  }
};

TEST_P(Golden, MatchesUnderAllOptions) {
  expect_values<double>(1e-13);
  expect_values<float>(1e-5);
}

/// A description of the graph below a layer that does not depend on the numbering.
std::size_t structure_of(const Circuit& circuit) {
  std::vector<std::size_t> hashes;
  for (const Layer& layer : circuit.layers()) {
    std::vector<std::size_t> inputs;
    for (const int input : layer.inputs) inputs.push_back(hashes[input]);
    if (layer.kind == LayerKind::hadamard && circuit[layer.inputs[0]].is_input()) {
      std::sort(inputs.begin(), inputs.end());
    }
    hashes.push_back(std::hash<std::string>{}(
        text(layer.type(), layer.units, ' ', layer.variable, ::testing::PrintToString(inputs))));
  }
  return hashes[circuit.outputs()[0]];
}

TEST_P(Golden, HasTheStructureAndCountsOfOurTemplate) {
  const Circuit loaded = load_circuit(path);
  const auto& recipe = golden["template"];
  const std::string input = recipe["input_layer"];
  const int states = loaded[0].states();
  const Circuit built =
      image_circuit({recipe["shape"][0], recipe["shape"][1], recipe["shape"][2]},
                    named<ImageGraph>(recipe["region_graph"], "graph"),
                    {.layer = named<SumProduct>(recipe["sum_product_layer"], "layer"),
                     .units = recipe["num_units"],
                     .classes = recipe["num_classes"],
                     .inputs = {input == "gaussian"   ? gaussian()
                                : input == "binomial" ? binomial(states - 1)
                                                      : categorical(states)},
                     .mixing = recipe["use_mixing_weights"]});
  EXPECT_EQ(structure_of(built), structure_of(loaded));
  const auto& counts = golden["counts"];
  EXPECT_EQ(built.size(), counts["symbolic"]);
  EXPECT_EQ(compile(built, {.optimize = false}).folds.size(), counts["folded"]);
  EXPECT_EQ(compile(built).folds.size(), counts["optimized"]);
  EXPECT_EQ(built.parameter_count(), counts["parameters"]);
}

INSTANTIATE_TEST_SUITE_P(Files, Golden,
                         ::testing::Values("pd_cp_2x3_densemix", "qg_cp_2x3_rgb_2class",
                                           "qg_cp_4x4_gaussian", "qg_cpt_5x3", "qg_tucker_4x4",
                                           "qg_tucker_5x3", "qt2_cp_5x3",
                                           "qt4_tucker_3x3_binomial"));

}  // namespace
}  // namespace plait::circuits
