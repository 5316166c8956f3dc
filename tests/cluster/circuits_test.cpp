#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "cluster/growth.hpp"

namespace plait::circuits {
namespace {

Circuit small_image() {
  return image_circuit({1, 3, 3}, ImageGraph::quad_graph, {.units = 2, .inputs = {gaussian()}});
}

Array<float, 2> own_images(const Exec& exec, const Communicator& ranks) {
  return upload(exec, "images", test::uniform_values<float>(9 * test::rows_per_rank, ranks.rank()),
                test::rows_per_rank, 9);
}

/// Two steps, in which a rank computes on 8 rows.
test::Job training(TrainOptions options, int parts = 1) {
  options.own_rows = true;
  options.steps = 2;
  return [=, circuit = small_image()](const Exec& exec, const Communicator& ranks) {
    TrainOptions sized = options;
    sized.batch = 8 * Index{ranks.size()};
    const ParameterStore<float> store(exec, circuit, 0, ranks, {.parts = parts});
    train(exec, circuit, store, own_images(exec, ranks), sized, {}, ranks);
  };
}

/// Each exchange of rows lists the ranks, and a rank's rows go to as many as there are rows.
constexpr test::Growth of_exchanges{.messages = 0.03, .bytes_allocated = 4500};

TEST(ThousandRanks, TrainingACircuit) {
  test::expect_growth(training({.optimizer = Optimizer::adam}), of_exchanges);
}

TEST(ThousandRanks, EmWithAShareForValidation) {
  // The share is drawn from all rows.
  test::Growth limits = of_exchanges;
  limits.bytes_allocated += sizeof(Index) * test::rows_per_rank;
  test::expect_growth(training({.optimizer = Optimizer::em, .validation = 0.1}), limits);
}

TEST(ThousandRanks, TrainingASplitCircuit) { test::expect_growth(training({}, 5), of_exchanges); }

TEST(ThousandRanks, QueryingASplitCircuit) {
  test::expect_growth([circuit = small_image()](const Exec& exec, const Communicator& ranks) {
    const ParameterStore<float> store(exec, circuit, 0, ranks, {.parts = 5, .training = false});
    Queries<float>(circuit, store).log_conditional(exec, own_images(exec, ranks), {0, 2});
  });
}

}  // namespace
}  // namespace plait::circuits
