#include "circuits/mpi/splits.hpp"
#include "support/collective_calls.hpp"

#ifdef PLAIT_ENABLE_MPI

namespace plait::circuits {
namespace {

TEST(CollectiveCalls, OfTrainingDoNotGrowWithTheRanks) {
  const Exec exec;
  const Circuit circuit = mixed_image();
  const Table rows = random_rows(120, circuit.variables(), 3);
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::sgd}) {
    test::expect_no_more_calls_on_more_ranks([&](const Communicator& ranks) {
      const ParameterStore<double> store(exec, circuit);
      TrainOptions options{.optimizer = optimizer, .epochs = 2, .batch = 30, .validation = 0.1};
      options.own_rows = true;
      train(exec, circuit, store, rows_in(rows, ranks.share_of(120)), options, {}, ranks);
    });
  }
}

}  // namespace
}  // namespace plait::circuits

#endif
