#include <plait/circuits/files.hpp>
#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/recipe.hpp>
#include <plait/core/io/hdf5.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::error_of;
using ::testing::HasSubstr;

TEST(Recipes, TakeTheShapeAndTheInputsFromRowsInMemory) {
  const std::vector<float> values{0, 0.5, 2, 1.25, 1, -3};
  const io::Source rows("rows", {{3, 2}, std::span(values)});
  const Built built = build_from<float>({.region_graph = "mixture", .layers = {.units = 4}}, rows);
  // Each unit has three categories, a mean, a deviation and its share of the mixture.
  EXPECT_EQ(built.circuit.parameter_count(), 4 * (3 + 2 + 1));
  EXPECT_THAT(error_of([] { build_from<float>({.shape = {4}, .region_graph = "chow-liu"}); }),
              HasSubstr("region_graph chow-liu needs data"));
}

TEST(ModelFiles, LoadPackedAsFreezingPacksThem) {
  // Over two million parameters, which are read in several windows.
  const Circuit circuit = image_circuit(
      {1, 2, 2}, ImageGraph::quad_tree_2,
      {.units = 8,
       .inputs = {categorical(200'000), gaussian(), categorical(3), categorical(90'000)}});
  const test::TemporaryFolder folder;
  const Model<float> model{circuit, ParameterStore<float>(Exec(), circuit)};
  save_model(Exec(), folder / "m.h5", model);
  const auto plain = load_frozen_model<float>(Exec(), folder / "m.h5", Multiply::full);
  const auto packed = load_frozen_model<float>(Exec(), folder / "m.h5", Multiply::bf16);
  const Table rows = random_rows(11, 4, 3);
  EXPECT_EQ(log_values(plain.circuit, plain.store, rows), log_values(circuit, model.store, rows));
  model.store.freeze(Exec(), Multiply::bf16);
  EXPECT_EQ(log_values(packed.circuit, packed.store, rows), log_values(circuit, model.store, rows));
  EXPECT_NE(log_values(packed.circuit, packed.store, rows),
            log_values(plain.circuit, plain.store, rows));
}

TEST(ModelFiles, KeepValuesSharingAndProperties) {
  const Circuit mixed =
      tabular_circuit({.layer = SumProduct::tucker,
                       .units = 2,
                       .classes = 2,
                       .inputs = {gaussian(), binomial(2), categorical(3), categorical_logits(3)}});
  const Circuit signs = build_circuit(
      linear_tree(4),
      {.units = 2, .inputs = {polynomial(2, complex_weights)}, .weights = complex_weights});
  const test::TemporaryFolder folder;
  const Table rows = random_rows(5, 4, 3);
  for (const Circuit& circuit :
       {mixed, integrate(multiply(mixed, mixed), {0, 1}), square(signs),
        evidence(square(signs), {{2, 0.5}}), differentiate(signs),
        hidden_markov_model(4, {.units = 2, .inputs = {categorical(3)}}, true),
        image_circuit({1, 2, 2}, ImageGraph::quad_graph, {.units = 2})}) {
    const Model<double> model{circuit, ParameterStore<double>(Exec(), circuit)};
    for (const char* name : {"m.h5", "m.json"}) {
      save_model(Exec(), folder / name, model);
      const auto loaded = load_model<double>(Exec(), folder / name);
      EXPECT_TRUE(same_values(complex_values(loaded.circuit, loaded.store, rows),
                              complex_values(circuit, model.store, rows)))
          << name;
      EXPECT_EQ(loaded.circuit.parameter_count(), circuit.parameter_count());
      EXPECT_EQ(why_not_normalized(loaded.circuit), why_not_normalized(circuit));
      EXPECT_EQ(loaded.circuit.image.has_value(), circuit.image.has_value());
    }
  }
}

TEST(ModelFiles, TheStoredSampleOpensWhole) {
  const auto model = load_model<double>(Exec(), test::data_file("stored/circuit-1.h5"));
  const auto source = load_model<double>(Exec(), test::data_file("circuits/tiny.json"));
  const Table rows{{0, 1}, {1, missing}};
  EXPECT_TRUE(test::all_close(
      log_values(model.circuit, model.store, rows),
      Row{std::log(0.25 * 0.5 * 0.125 + 0.75 * 0.25), std::log(0.25 * 0.5 + 0.75 * 0.75)}, 1e-6));
  EXPECT_EQ(model.circuit.size(), source.circuit.size());
}

std::string tiny_list() { return test::read_bytes(test::data_file("circuits/tiny.json")); }

TEST(LayerLists, AreRefusedWithTheCause) {
  const test::TemporaryFolder folder;
  const auto refusal = [&](const std::string& from, const std::string& to) {
    std::string json = tiny_list();
    test::write_bytes(folder / "m.json", json.replace(json.find(from), from.size(), to));
    return error_of([&] { load_circuit(folder / "m.json"); });
  };
  EXPECT_THAT(
      refusal("[0, 1]}", "[0, 3]}"),
      HasSubstr("m.json: layer 2: its input 3 is not an earlier layer: the list is cyclic"));
  EXPECT_THAT(refusal("[0, 1]}", "[0, 9]}"), HasSubstr("layer 2: its input 9 is dangling"));
  EXPECT_THAT(refusal("[0, 1]}", "[0, -1]}"), HasSubstr("'inputs' holds -1"));
  EXPECT_THAT(refusal("\"output\": 3", "\"output\": 4"), HasSubstr("the output is layer 4"));
  EXPECT_THAT(refusal("hadamard", "hadamar"), HasSubstr("its type is 'hadamar'"));
  EXPECT_THAT(refusal("[[0.25, 0.75]]", "[[1]]"),
              HasSubstr("layer 3 (sum): its weight has shape [1, 1]; expected [1, 2]"));
  EXPECT_THAT(refusal("[0.5, 0.5]", "[0.5]"), HasSubstr("differ in length"));
  EXPECT_THAT(refusal("[0.5, 0.5]", "[-0.5, 1.5]"), HasSubstr("a probability is -0.5"));
  EXPECT_THAT(refusal("[0.5, 0.5]", "[null, 1]"), HasSubstr("holds a JSON null"));
  EXPECT_THAT(refusal("[0.5, 0.5]", std::string(100000, '[') + std::string(100000, ']')),
              HasSubstr("expected a number"));
  EXPECT_THAT(refusal("\"num_variables\": 2", "\"num_variables\": 2000000000"),
              HasSubstr("1 to 1048576"));
  EXPECT_THAT(refusal("{", "{\"plait_layer_list\": 4,"), HasSubstr("has version 4"));
  EXPECT_THAT(refusal("{", "\x01"), HasSubstr("valid JSON"));
}

TEST(LayerLists, AreLoadedOrRefusedAfterAnyEdit) {
  const test::TemporaryFolder folder;
  const std::string alphabet = "0123456789-[]{},\"e.";
  std::mt19937 generator(1);
  int loaded = 0;
  for (int round = 0; round < 400; ++round) {
    std::string json = tiny_list();
    json[generator() % json.size()] = alphabet[generator() % alphabet.size()];
    test::write_bytes(folder / "m.json", json);
    const std::string error = error_of([&] {
      const auto model = load_model<float>(Exec(), folder / "m.json");
      log_values(model.circuit, model.store, {Row(model.circuit.variables(), 0)});
    });
    loaded += error.empty() ? 1 : 0;
    EXPECT_EQ(error.find('\n'), std::string::npos) << json;
  }
  EXPECT_GT(loaded, 0);
  EXPECT_LT(loaded, 400);
}

TEST(ModelFiles, AreRefusedIfShortForeignOrNewer) {
  const test::TemporaryFolder folder;
  const std::string structure =
      io::StoredFile::open(test::data_file("stored/circuit-1.h5"), {"circuit"})
          .read_text("structure");
  const auto refusal = [&](const io::FileKind& kind, const Row& raw) {
    io::write_stored(folder / "m.h5", kind, {}, [&](const io::Group& file) {
      file.write_text("structure", structure);
      file.write("raw", raw);
    });
    return error_of([&] { load_model<float>(Exec(), folder / "m.h5"); });
  };
  EXPECT_EQ(refusal({"circuit"}, Row(10)), "");
  EXPECT_THAT(refusal({"circuit"}, Row(9)), HasSubstr("'raw' has only 9"));
  EXPECT_THAT(refusal({"circuit"}, Row(10, missing)), HasSubstr("holds NaN"));
  EXPECT_THAT(refusal({"kmeans"}, Row(10)), HasSubstr("kmeans"));
  EXPECT_THAT(refusal({"circuit", 5}, Row(10)), HasSubstr("version"));
}

}  // namespace
}  // namespace plait::circuits
