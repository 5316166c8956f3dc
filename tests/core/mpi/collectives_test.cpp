#include <plait/core/collectives.hpp>
#include <plait/core/halo.hpp>
#include <plait/core/machine.hpp>

#include "support/layouts.hpp"
#include "support/tools.hpp"

#ifdef PLAIT_ENABLE_MPI
namespace {
int votes_and_sums = 0;
}

// Through MPI's profiling interface.
extern "C" int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                              MPI_Comm comm, MPI_Request* request) {
  ++votes_and_sums;
  return PMPI_Iallreduce(in, out, count, type, op, comm, request);
}
#endif

namespace plait {
namespace {

using test::world;
using ::testing::ElementsAre;
using Doubles = std::vector<double>;

/// With and without GPU-aware MPI, where MPI can read Plait's memory.
std::vector<Communicator> both_ways() {
  if (!on_host<> && !world().is_gpu_aware()) return {world()};
  return {world().with_gpu_aware_mpi(false), world().with_gpu_aware_mpi(true)};
}

TEST(Collectives, TakeViewsOfAnyLayout) {
  const Exec exec;
  const double size = world().size();
  const double rank = world().rank();
  const auto own = upload(exec, "own", Doubles{1, 2, rank, -rank}, 2, 2);
  Doubles rows;
  for (int other = 0; other < world().size(); ++other)
    rows.insert(rows.end(), {1, 2, 1.0 * other, -1.0 * other});
  for (const Communicator& ranks : both_ways()) {
    const auto check = [&](const auto& view) {
      const auto all = all_gather(exec, ranks, view);
      EXPECT_EQ(shape_of(all), (Shape{2 * world().size(), 2}));
      EXPECT_EQ(download(exec, all), rows);
      broadcast(exec, ranks, view, ranks.size() - 1);
      EXPECT_THAT(download(exec, view), ElementsAre(1, 2, size - 1, 1 - size));
      plait::copy(exec, view, own);
      all_reduce(exec, ranks, view, Reduction::max);
      EXPECT_THAT(download(exec, view), ElementsAre(1, 2, size - 1, 0));
      start_all_reduce(exec, ranks, view).wait();
      EXPECT_THAT(download(exec, view), ElementsAre(size, 2 * size, size * (size - 1), 0));
    };
    test::for_each_layout(own, check);
    check(upload(exec, "contiguous", own, 2, 2));
  }
}

TEST(Collectives, GiveEachRankItsOwnValues) {
  const Exec exec;
  const auto message = [](int from, int to) {
    return Doubles((from + 2 * to + 1) % 4, 10 * from + to);
  };
  std::vector<Doubles> outgoing;
  std::vector<Doubles> incoming;
  for (int other = 0; other < world().size(); ++other) {
    outgoing.push_back(message(world().rank(), other));
    incoming.push_back(message(other, world().rank()));
  }
  EXPECT_EQ(world().all_to_all(outgoing), incoming);

  const auto joined = [](const std::vector<Doubles>& messages) {
    Doubles values;
    std::vector<Index> lengths;
    for (const Doubles& one : messages) {
      values.insert(values.end(), one.begin(), one.end());
      lengths.push_back(std::ssize(one));
    }
    return std::pair(values, intervals_of(lengths));
  };
  const auto [out, sent] = joined(outgoing);
  const auto [expected, received] = joined(incoming);
  for (const Communicator& ranks : both_ways()) {
    const auto in = zeros<double>(exec, "in", expected.size());
    all_to_all(exec, ranks, upload(exec, "out", out), sent, in, received);
    EXPECT_EQ(download(exec, in), expected);
  }
}

TEST(Collectives, SumToOwnersOfUnequalParts) {
  const Exec exec;
  std::vector<int> parts;
  Doubles values;
  Doubles sums;
  Doubles own_sums;
  for (int owner = 0; owner < world().size(); ++owner) {
    parts.push_back(owner == 2 ? 0 : 2 + 7 * owner);
    for (int i = 0; i < parts.back(); ++i) {
      values.push_back(static_cast<double>(values.size() + 1));
      sums.push_back(values.back() * world().size());
      own_sums.push_back(owner == world().rank() ? sums.back() : 0);
    }
  }
  for (const Communicator& ranks : both_ways()) {
    const auto array = upload(exec, "values", values);
    sum_to_owners(exec, ranks, array, parts);
    EXPECT_EQ(download(exec, array), own_sums);
    gather_from_owners(exec, ranks, array, parts);
    EXPECT_EQ(download(exec, array), sums);
  }
}

TEST(Collectives, StageDeviceMemoryUnlessMpiIsGpuAware) {
  const auto array = zeros<float>(Exec(), "array", 4);
  const auto stages = [&](bool aware) {
    return detail::MpiBuffer(world().with_gpu_aware_mpi(aware), detail::strided_of(array))
        .is_staged();
  };
  EXPECT_EQ(stages(false), world().size() > 1 && team_form);
  EXPECT_FALSE(stages(true));
}

TEST(Collectives, NeverHandDeviceMemoryToAnAllReduce) {
  if (default_form<> != KernelForm::portable || world().size() == 1) GTEST_SKIP();
  const auto array = upload(Exec(), "array", std::vector(16, 1.0F));
  Pending sum = start_all_reduce(Exec(), world().with_gpu_aware_mpi(), array);
  // Only a copy is safe from this.
  fill(Exec(), array, -1.0F);
  sum.wait();
  EXPECT_EQ(download(Exec(), array), std::vector<float>(16, world().size()));
}

#ifdef PLAIT_ENABLE_MPI
TEST(Communicator, GathersWithAsManyVotesOnAnyNumberOfRanks) {
  const std::vector own(world().rank() % 3, 1.0);
  world().fail_together([&] {
    const int before = votes_and_sums;
    world().all_gather<double>(own);
    EXPECT_EQ(votes_and_sums - before, world().size() > 1 ? 3 : 0);
  });
}

TEST(Communicator, DuplicatesTheCallersAndOutlivesIt) {
  if (world().size() == 1) GTEST_SKIP() << "a lone process has not started MPI";
  MPI_Comm callers = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &callers);
  const Communicator ranks(callers);
  int relation = MPI_IDENT;
  MPI_Comm_compare(callers, ranks.native(), &relation);
  EXPECT_EQ(relation, MPI_CONGRUENT);
  MPI_Comm_free(&callers);
  EXPECT_EQ(ranks.reduced(1), world().size());
}
#endif

template <class Exception>
void throw_on_last_between_collectives(const Exception& exception) {
  world().fail_together([&] {
    world().barrier();
    world().fail_together([&] {
      if (world().rank() == world().size() - 1) throw exception;
      world().fail_together([&] { EXPECT_EQ(world().reduced(1.0), -1) << "one rank never came"; });
    });
  });
}

TEST(FailTogether, KeepsTheKindOfAnyException) {
  EXPECT_THROW(throw_on_last_between_collectives(std::bad_alloc()), std::bad_alloc);
  EXPECT_THROW(throw_on_last_between_collectives(Fault("full")), Fault);
  EXPECT_THAT([] { throw_on_last_between_collectives(std::logic_error("odd")); },
              ::testing::ThrowsMessage<std::exception>("odd"));
  EXPECT_ANY_THROW(throw_on_last_between_collectives(42));
  EXPECT_EQ(world().fail_together([] { return world().reduced(1); }), world().size());
}

TEST(FailTogether, CanBeCaughtInsideAnother) {
  const std::string message = world().fail_together([] {
    std::string caught = test::error_of([] { throw_on_last_between_collectives(Error("inner")); });
    EXPECT_EQ(world().reduced(1), world().size());
    return caught;
  });
  EXPECT_EQ(message, "inner");
}

TEST(FailTogether, ReleasesRanksThatWaitForHalosAndSums) {
  const Exec exec;
  test::expect_all_ranks_to_fail_together([&] {
    return world().fail_together([&] {
      const ProcessGrid grid(world(), {.groups = world().size() == 6 ? 2 : 1});
      const auto tile = zeros<float>(exec, "tile", 1, 4, 4, 3000);
      HaloExchange<float> halo(exec, grid, {1, 4, 4, 3000, 1, 1});
      double total = 0;
      for (int step = 0; step < 6; ++step) {
        double sum = step;
        Pending summing = world().start_all_reduce(std::span(&sum, 1));
        fill(exec, tile, 1);
        halo.start(exec, tile);
        halo.finish(exec);
        if (step % 3 == 2) all_reduce(exec, grid.tiles(), tile);
        summing.wait();
        total += sum + download(exec, tile).back();
      }
      return total;
    });
  });
}

}  // namespace
}  // namespace plait
