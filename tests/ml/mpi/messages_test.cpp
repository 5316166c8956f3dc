// MPI's profiling interface counts the collective calls of a job, which more ranks must not add to.
#include "ml/every_model.hpp"

#ifdef PLAIT_ENABLE_MPI

namespace {
int collective_calls = 0;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++collective_calls;
  return PMPI_Bcast(data, count, type, root, comm);
}

// Every other collective call begins with a vote in one of these.
int MPI_Iallreduce(const void* own, void* all, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request* request) {
  ++collective_calls;
  return PMPI_Iallreduce(own, all, count, type, operation, comm, request);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace plait::test {
namespace {

TEST(CollectiveCalls, OfAFitDoNotGrowWithTheRanks) {
  if (world().size() < 3) GTEST_SKIP() << "it compares two ranks with more";
  const Exec exec;
  MPI_Comm split = MPI_COMM_NULL;
  MPI_Comm_split(world().native(), world().rank() < 2 ? 0 : 1, 0, &split);
  const Communicator pair(split);
  MPI_Comm_free(&split);
  const auto all = uniform_values<double>(Index{3} * 120, 1, 0, 1);
  for_each_fit([&](const auto& fit) {
    const auto calls_on = [&](const Communicator& ranks) {
      const Interval own = ranks.share_of(120);
      io::Labels labels;
      for (Index row = own.begin; row < own.end; ++row)
        labels.values.push_back(std::floor(5 * all[3 * row]));
      const auto x =
          upload(exec, "x", std::span(all).subspan(3 * own.begin, 3 * own.size()), own.size(), 3);
      collective_calls = 0;
      fit(exec, x, ml::encode_labels(exec, labels, ranks), ranks);
      return collective_calls;
    };
    const int on_two = calls_on(pair);
    const int on_all = calls_on(world());
    if (!world().is_root()) return;
    EXPECT_GT(on_two, 0);
    // The SVM takes another path, of a round more or less.
    EXPECT_LE(on_all, on_two + 5);
  });
}

}  // namespace
}  // namespace plait::test

#endif
