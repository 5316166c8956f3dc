#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>

#include "support/support.hpp"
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

}  // namespace
}  // namespace plait::circuits
