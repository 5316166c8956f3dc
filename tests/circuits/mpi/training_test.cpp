#include <plait/circuits/operators.hpp>
#include <plait/circuits/training.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

template <class T>
std::pair<std::vector<T>, TrainResult> trained(const Circuit& circuit, const TrainOptions& options,
                                               const Communicator& ranks) {
  const ParameterStore<T> store(Exec(), circuit);
  Table rows = random_rows(101, circuit.variables(), 3);
  for (Row& row : rows) row[1] = row[0];
  if (!circuit.square_root) rows[3][2] = missing;
  const TrainResult result = train(Exec(), circuit, store, on_device<T>(rows), options, {}, ranks);
  std::vector<T> values;
  for (const Parameter& tensor : circuit.tensors()) {
    for (const T value : store.values(Exec(), tensor)) values.push_back(value);
    for (const T value : store.raw(Exec(), tensor)) values.push_back(value);
  }
  return {values, result};
}

Circuit mixed_image() {
  return image_circuit(
      {1, 2, 2}, ImageGraph::quad_graph,
      {.units = 3, .inputs = {categorical(3), categorical(3), gaussian(1, 1), binomial(2)}});
}

Circuit categorical_image(int units) {
  return image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                       {.units = units, .inputs = {categorical(3)}});
}

// The last batch has fewer rows than there are ranks.
TEST(Ranks, AgreeToRoundingAfterAFewUpdates) {
  const Circuit squared =
      square(mixture_model(3, {.units = 3, .inputs = {embedding(3)}, .weights = signed_weights}));
  for (const auto& [circuit, optimizer] : {std::pair{mixed_image(), Optimizer::adam},
                                           {mixed_image(), Optimizer::sgd},
                                           {mixed_image(), Optimizer::em},
                                           {categorical_image(3), Optimizer::em},
                                           {squared, Optimizer::adam}}) {
    const TrainOptions options{
        .optimizer = optimizer, .epochs = 2, .batch = 30, .validation = 0.09};
    const auto alone = trained<double>(circuit, options, {});
    const auto together = trained<double>(circuit, options, test::world());
    EXPECT_TRUE(test::all_close(together.first, alone.first, 1e-9)) << name_of(optimizer);
    EXPECT_NEAR(together.second.validation_loss, alone.second.validation_loss, 1e-9);
  }
}

#ifdef PLAIT_ENABLE_IO
// So many parameters travel in several rounds.
TEST(Ranks, ResumeFromACheckpointOfTheirSharedUpdates) {
  const test::TemporaryFolder folder(test::world());
  const Circuit circuit = categorical_image(256);
  TrainOptions options{.epochs = 2, .batch = 50};
  const auto alone = trained<double>(circuit, options, {});
  options.checkpoint.path = folder / "checkpoint.h5";
  options.steps = 3;
  trained<double>(circuit, options, test::world());
  options.steps.reset();
  EXPECT_TRUE(
      test::all_close(trained<double>(circuit, options, test::world()).first, alone.first, 1e-7));
}
#endif

TEST(Ranks, AgreeInTheObjectiveAfterALongRun) {
  const TrainOptions options{.epochs = 60, .batch = 32};
  EXPECT_NEAR(trained<float>(mixed_image(), options, test::world()).second.log_likelihood,
              trained<float>(mixed_image(), options, {}).second.log_likelihood, 1e-3);
}

}  // namespace
}  // namespace plait::circuits
