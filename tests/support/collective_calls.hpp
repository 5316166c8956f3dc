#pragma once

// MPI's profiling interface counts collective calls. One source of a program may include this.

#include "support/support.hpp"

#ifdef PLAIT_ENABLE_MPI

namespace plait::test {
inline int collective_calls = 0;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)
int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++plait::test::collective_calls;
  return PMPI_Bcast(data, count, type, root, comm);
}

// Every other collective call begins with a vote in one of these.
int MPI_Iallreduce(const void* own, void* all, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request* request) {
  ++plait::test::collective_calls;
  return PMPI_Iallreduce(own, all, count, type, operation, comm, request);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)

namespace plait::test {

/// `job(ranks)` may make only `slack` more collective calls on all ranks than on two.
template <class Job>
void expect_no_more_calls_on_more_ranks(const Job& job, int slack = 0) {
  if (world().size() < 3) GTEST_SKIP() << "it compares two ranks with more";
  MPI_Comm split = MPI_COMM_NULL;
  MPI_Comm_split(world().native(), world().rank() < 2 ? 0 : 1, 0, &split);
  const Communicator pair(split);
  MPI_Comm_free(&split);
  const auto calls_on = [&](const Communicator& ranks) {
    collective_calls = 0;
    job(ranks);
    return collective_calls;
  };
  const int on_two = calls_on(pair);
  const int on_all = calls_on(world());
  if (!world().is_root()) return;
  EXPECT_GT(on_two, 0);
  EXPECT_LE(on_all, on_two + slack);
}

}  // namespace plait::test

#endif
