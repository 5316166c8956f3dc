#include <plait/circuits/queries.hpp>

#include "circuits/mpi/splits.hpp"
#include "support/tools.hpp"

namespace plait::circuits {
namespace {

TEST(OneRankOutOfMemory, EndsCircuitTrainingOnAllRanks) {
  const Exec exec;
  const Circuit circuit = mixture_model(3, {.units = 2, .inputs = {gaussian()}});
  const auto rows = upload(exec, "rows", test::uniform_values<double>(72, 1), 24, 3);
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::em}) {
    test::expect_all_ranks_to_fail_together([&] {
      const auto store =
          test::world().fail_together([&] { return ParameterStore<double>(exec, circuit); });
      return train(exec, circuit, store, rows, {.optimizer = optimizer, .epochs = 2, .batch = 12},
                   {}, test::world())
          .log_likelihood;
    });
  }
}

TEST(OneRankOutOfMemory, EndsWorkOnASplitStoreOnAllRanks) {
  const Exec exec;
  const Circuit circuit = mixture_model(3, {.units = 2, .inputs = {categorical(3)}});
  const auto rows = on_device(random_rows(4, 3, 3));
  const int parts = part_counts()[test::world().size() > 1 ? 1 : 0];
  test::expect_all_ranks_to_fail_together([&] {
    const ParameterStore<double> store(exec, circuit, 0, test::world(), {.parts = parts});
    train(exec, circuit, store, rows, {.epochs = 1, .score = false, .own_rows = true});
    return Queries<double>(circuit, store).log_partition(exec).front();
  });
}

}  // namespace
}  // namespace plait::circuits
