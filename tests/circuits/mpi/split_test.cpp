#include <plait/circuits/queries.hpp>

#include "circuits/mpi/splits.hpp"

namespace plait::circuits {
namespace {

using test::world;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(SplitStore, HoldsEachTensorOnceInAGroupAndAllInLikeShares) {
  const Circuit circuit = categorical_image(16, 4);
  const ParameterStore<double> whole(Exec(), circuit, 5);
  for (const int parts : part_counts()) {
    const ParameterStore<double> store(Exec(), circuit, 5, world(), {.parts = parts});
    std::vector<int> holders;
    double held = 0;
    for (const Parameter& tensor : circuit.tensors()) {
      holders.push_back(store.holds(tensor) ? 1 : 0);
      if (!store.holds(tensor)) continue;
      held += static_cast<double>(tensor->size());
      EXPECT_EQ(store.raw(Exec(), tensor), whole.raw(Exec(), tensor));
    }
    world().all_reduce(std::span(holders));
    EXPECT_THAT(holders, ::testing::Each(world().size() / parts));
    EXPECT_NEAR(held * parts / static_cast<double>(circuit.parameter_count()), 1, 0.03);
  }
}

TEST(SplitStore, GivesEachRankTheValuesOfItsOwnRows) {
  const Exec exec;
  for (const Circuit& circuit : circuits_to_cut()) {
    Table table = random_rows(45, circuit.variables(), 3);
    table[40][1] = missing;
    const auto rows = rows_in(table, uneven_share(45));
    const ParameterStore<double> whole(exec, circuit);
    for (const int parts : part_counts()) {
      const ParameterStore<double> store(exec, circuit, 0, world(),
                                         {.parts = parts, .training = false});
      for (const bool compiled : {true, false}) {
        const PlanOptions options{Semiring::complex_lse_sum, compiled, compiled, 16};
        EXPECT_TRUE(test::all_close(
            download(exec, Plan<double>(exec, circuit, store, options).evaluate(exec, rows)),
            download(exec, Plan<double>(exec, circuit, whole).evaluate(exec, rows)), 1e-10));
      }
      EXPECT_TRUE(test::all_close(
          download(exec, Queries<double>(circuit, store).log_conditional(exec, rows, {0, 2})),
          download(exec, Queries<double>(circuit, whole).log_conditional(exec, rows, {0, 2})),
          1e-10));
    }
  }
}

TEST(SplitStore, SendsWhatWasCounted) {
  const Exec exec;
  const Circuit circuit = categorical_image(8, 4);
  const SplitOptions split{.split = Split::model, .batch = 200};
  const ParameterStore<double> store(exec, circuit, 0, world(), split);
  const auto rows = on_device(random_rows(200, 64, 3));
  world().log() = {};
  train(exec, circuit, store, rows, {.epochs = 1, .batch = 200, .score = false});
  const PhaseCost sent = world().log()[Phase::halo_wait];
  const Traffic counted = count_traffic(circuit, world().size(), split, 8);
  EXPECT_EQ(world().reduced(sent.bytes, Reduction::max), counted.cut.bytes);
  EXPECT_EQ(world().reduced(sent.messages, Reduction::max), counted.cut.messages);
  EXPECT_EQ(counted.gradient.bytes, 0);
}

TEST(SplitStore, RefusesWhatNeedsAllOfIt) {
  if (world().size() == 1) GTEST_SKIP();
  const Exec exec;
  const Circuit circuit = categorical_image(4, 2);
  const ParameterStore<double> store(exec, circuit, 0, world(), {.split = Split::model});
  const auto needs_whole = ThrowsMessage<Error>(HasSubstr("needs a whole store"));
  EXPECT_THAT([&] { Queries<double>(circuit, store).sample(exec, 1); }, needs_whole);
  EXPECT_THAT([&] { Plan<double>(exec, circuit, store, {.purpose = Purpose::gradient}); },
              needs_whole);
  EXPECT_THAT(
      [&] {
        for (const Parameter& tensor : circuit.tensors()) store.raw(exec, tensor);
      },
      ThrowsMessage<Error>(HasSubstr("this rank holds part")));
  EXPECT_THAT([&] { ParameterStore<double>(exec, circuit, 0, world(), {.parts = 5}); },
              ThrowsMessage<Error>(HasSubstr("expected a divisor")));
}

}  // namespace
}  // namespace plait::circuits
