#include "circuits/mpi/splits.hpp"

namespace plait::circuits {
namespace {

enum class Holding { all_rows, own_rows, streamed };

struct Way {
  Communicator ranks{};
  int parts = 1;
  Holding holding = Holding::all_rows;
};

std::vector<Way> all_ways() {
  std::vector<Way> ways;
  for (const int parts : part_counts()) {
    for (const Holding holding : {Holding::all_rows, Holding::own_rows, Holding::streamed})
      ways.push_back({test::world(), parts, holding});
  }
  return ways;
}

struct Trained {
  std::vector<double> numbers;
  TrainResult result;
};

Trained trained(const Circuit& circuit, TrainOptions options, const Way& way = {}) {
  const Exec exec;
  const ParameterStore<double> store(exec, circuit, 0, way.ranks, {.parts = way.parts});
  Table rows = random_rows(101, circuit.variables(), 3);
  for (Row& row : rows) row[1] = row[0];
  if (!circuit.square_root) rows[3][2] = missing;
  const Interval own = way.holding == Holding::all_rows ? Interval{0, 101} : uneven_share(101);
  std::vector<int> labels;
  for (Index row = own.begin; row < own.end && circuit.output_units() > 1; ++row)
    labels.push_back(static_cast<int>(rows[row][0]));
  options.own_rows = way.holding != Holding::all_rows;
  const RowSource<double> source{own.size(),
                                 [&](Interval read, std::span<double> values) {
                                   for (Index i = 0; i < read.size(); ++i)
                                     std::copy_n(rows.at(own.begin + read.begin + i).begin(),
                                                 circuit.variables(),
                                                 &values[i * circuit.variables()]);
                                 },
                                 11.0 * 8 * circuit.variables()};
  const TrainResult result =
      way.holding == Holding::streamed
          ? train(exec, circuit, store, source, options, labels, way.ranks)
          : train(exec, circuit, store, rows_in(rows, own), options, labels, way.ranks);
  EXPECT_EQ(result.streamed, way.holding == Holding::streamed);
  return {numbers_of(circuit, store), result};
}

void expect_one_result(const Circuit& circuit, const TrainOptions& options) {
  const Trained alone = trained(circuit, options);
  for (const Way& way : all_ways()) {
    SCOPED_TRACE(text(name_of(options.optimizer), " on ", circuit.size(), " layers in ", way.parts,
                      " parts, holding ", static_cast<int>(way.holding)));
    const Trained together = trained(circuit, options, way);
    EXPECT_TRUE(test::all_close(together.numbers, alone.numbers, 1e-8));
    EXPECT_NEAR(together.result.log_likelihood, alone.result.log_likelihood, 1e-9);
    EXPECT_NEAR(together.result.epochs.back().training, alone.result.epochs.back().training, 1e-9);
    if (options.validation > 0) {
      EXPECT_NEAR(together.result.validation_loss, alone.result.validation_loss, 1e-9);
    }
  }
}

// The last batch has fewer rows than there are ranks.
TEST(Ranks, AgreeToRoundingAfterAFewUpdates) {
  TrainOptions options{.epochs = 2, .batch = 30, .validation = 0.09};
  for (const Circuit& circuit : circuits_to_cut()) expect_one_result(circuit, options);
  options.optimizer = Optimizer::sgd;
  expect_one_result(mixed_image(), options);
  options.optimizer = Optimizer::em;
  expect_one_result(mixed_image(), options);
  options.batch = 0;
  expect_one_result(categorical_image(3, 3), options);
}

TEST(Ranks, AgreeWithLabels) {
  const Circuit circuit = image_circuit({1, 3, 3}, ImageGraph::quad_graph,
                                        {.units = 3, .classes = 3, .inputs = {categorical(3)}});
  expect_one_result(circuit, {.loss = Loss::discriminative, .epochs = 1, .batch = 40});
}

// So many parameters travel in several rounds, of which some start during the backward pass.
TEST(Ranks, AgreeWhenGradientsTravelEarly) {
  const Circuit circuit = image_circuit({1, 8, 8}, ImageGraph::quad_tree_4,
                                        {.units = 4, .inputs = {categorical(9000)}});
  const TrainOptions options{.optimizer = Optimizer::sgd, .epochs = 1, .batch = 60, .score = false};
  const Trained alone = trained(circuit, options);
  for (const int parts : part_counts()) {
    if (parts == test::world().size()) continue;
    EXPECT_TRUE(test::all_close(trained(circuit, options, {test::world(), parts}).numbers,
                                alone.numbers, 1e-8));
  }
}

TEST(Ranks, TakeAnUpdateOfManyPiecesFromAllHolders) {
  const Exec exec;
  const Circuit circuit = mixed_image();
  constexpr int count = 30000;
  const Table rows = random_rows(count, 4, 3);
  TrainOptions options{.optimizer = Optimizer::em, .epochs = 1, .batch = 0, .score = false};
  const ParameterStore<double> alone(exec, circuit);
  train(exec, circuit, alone, on_device(rows), options);
  options.own_rows = true;
  const ParameterStore<double> together(exec, circuit);
  train(exec, circuit, together, rows_in(rows, uneven_share(count)), options, {}, test::world());
  EXPECT_TRUE(test::all_close(numbers_of(circuit, together), numbers_of(circuit, alone), 1e-9));
}

// So many rows are shuffled without a list of them all.
TEST(Ranks, TakeEachOfAMillionRowsOnceInAnEpoch) {
  const Exec exec;
  Circuit circuit(1);
  circuit.add_output(circuit.add_input(0, 1, categorical(2)));
  constexpr Index count = (1 << 20) + 1000;
  const Interval own = uneven_share(count);
  std::vector<double> ones(own.size());
  for (Index row = own.begin; row < own.end; ++row) ones[row - own.begin] = row < count / 4 ? 1 : 0;
  const ParameterStore<double> store(exec, circuit);
  const std::vector<double> logs = download(
      exec, Queries<double>(circuit, store)
                .log_marginal(exec, upload(exec, "states", std::vector<double>{0, 1}, 2, 1)));
  TrainOptions options{.optimizer = Optimizer::sgd,
                       .epochs = 1,
                       .batch = 100000,
                       .learning_rate = 1e-30,
                       .score = false};
  options.own_rows = true;
  const TrainResult result = train(exec, circuit, store, upload(exec, "rows", ones, own.size(), 1),
                                   options, {}, test::world());
  EXPECT_NEAR(result.epochs[0].training, -0.75 * logs[0] - 0.25 * logs[1], 1e-10);
}

TEST(Ranks, ThatPassDifferentRowsTrainOnAllOfThem) {
  const Exec exec;
  const Circuit circuit = mixed_image();
  const Table rows = random_rows(120, 4, 3);
  const TrainOptions options{.epochs = 2, .batch = 50};
  const ParameterStore<double> alone(exec, circuit);
  train(exec, circuit, alone, on_device(rows), options);
  for (const Interval own : {uneven_share(120), test::world().share_of(120)}) {
    const ParameterStore<double> together(exec, circuit);
    train(exec, circuit, together, rows_in(rows, own), options, {}, test::world());
    EXPECT_TRUE(test::all_close(numbers_of(circuit, together), numbers_of(circuit, alone), 1e-9));
  }
}

TEST(Ranks, ThatAskForDifferentTrainingAreRefused) {
  const Communicator& ranks = test::world();
  if (ranks.size() == 1) GTEST_SKIP();
  const Circuit circuit = mixed_image();
  const auto refusal = [&](std::uint64_t seed, int epochs) {
    return test::error_of([&] {
      train(Exec(), circuit, ParameterStore<double>(Exec(), circuit, seed),
            on_device(random_rows(9, 4, 3)), {.epochs = epochs}, {}, ranks);
    });
  };
  EXPECT_THAT(refusal(0, 1 + ranks.rank()), ::testing::HasSubstr("the ranks differ: epochs is 2"));
  EXPECT_THAT(refusal(ranks.rank(), 1), ::testing::HasSubstr("the ranks differ"));
}

#ifdef PLAIT_ENABLE_IO
TEST(Ranks, ResumeFromACheckpointOfAnotherSplit) {
  const test::TemporaryFolder folder(test::world());
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::em}) {
    TrainOptions options{.optimizer = optimizer, .epochs = 3, .batch = 40, .validation = 0.1};
    const Trained alone = trained(mixed_image(), options);
    options.checkpoint.path = folder / name_of(optimizer);
    std::vector<Way> ways = all_ways();
    ways.push_back(ways.front());
    Trained resumed;
    for (Index i = 0; i < std::ssize(ways); ++i) {
      options.steps = ceil_div(9 * (i + 1), std::ssize(ways));
      resumed = trained(mixed_image(), options, ways[i]);
    }
    EXPECT_TRUE(test::all_close(resumed.numbers, alone.numbers, 1e-8));
  }
}
#endif

TEST(Ranks, AgreeInTheObjectiveAfterALongRun) {
  const TrainOptions options{.epochs = 60, .batch = 32};
  EXPECT_NEAR(trained(mixed_image(), options, all_ways().back()).result.log_likelihood,
              trained(mixed_image(), options).result.log_likelihood, 1e-3);
}

}  // namespace
}  // namespace plait::circuits
