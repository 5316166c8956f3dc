#include "cluster/ranks.hpp"

#include <plait/core/error.hpp>
#include <plait/core/stopwatch.hpp>

#include <ucontext.h>
#include <Kokkos_Core.hpp>

#include <cstdlib>

namespace plait::test {
namespace {

constexpr std::size_t stack_bytes = std::size_t{1} << 20;

struct Rank {
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  ucontext_t context{};
  const bool* awaited = nullptr;
  bool has_ended = false;
  RankCost cost;
};

struct Scheduler {
  std::vector<Rank> ranks;
  const std::function<void()>& work;
  ucontext_t context{};
  int running = 0;
  Stopwatch since_counting{};
};

Scheduler* scheduler = nullptr;
/// Null while no rank is charged. The threads of a BLAS are charged to none.
thread_local RankCost* charged = nullptr;

Rank& running() { return scheduler->ranks[scheduler->running]; }

void charge() {
  charged = &running().cost;
  scheduler->since_counting = {};
}

void stop_charging() {
  std::exchange(charged, nullptr)->seconds += scheduler->since_counting.seconds();
}

void count_allocation(std::size_t bytes) {
  if (charged != nullptr) charged->bytes_allocated += static_cast<Index>(bytes);
}

void run_rank() noexcept {
  charge();
  scheduler->work();
  stop_charging();
  running().has_ended = true;
}

}  // namespace

std::vector<RankCost> run_as_ranks(int ranks, const std::function<void()>& work) {
  Scheduler all{std::vector<Rank>(ranks), work};
  scheduler = &all;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char*, const void*, std::uint64_t bytes) {
        count_allocation(bytes);
      });
  for (Rank& rank : all.ranks) {
    getcontext(&rank.context);
    rank.context.uc_stack = {.ss_sp = rank.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
    rank.context.uc_link = &all.context;
    makecontext(&rank.context, run_rank, 0);
  }
  for (int left = ranks; left > 0;) {
    bool has_moved = false;
    for (all.running = 0; all.running < ranks; ++all.running) {
      Rank& rank = running();
      if (rank.has_ended || (rank.awaited != nullptr && !*rank.awaited)) continue;
      swapcontext(&all.context, &rank.context);
      has_moved = true;
      if (rank.has_ended) --left;
    }
    require(has_moved, left, " ranks wait for each other");
  }
  scheduler = nullptr;
  std::vector<RankCost> costs;
  costs.reserve(ranks);
  for (const Rank& rank : all.ranks) costs.push_back(rank.cost);
  return costs;
}

int this_rank() { return scheduler->running; }

RankCost& this_cost() { return running().cost; }

void start_counting() {
  this_cost() = {};
  charge();
}

void wait_for(const bool& done) {
  if (done) return;
  running().awaited = &done;
  swapcontext(&running().context, &scheduler->context);
  running().awaited = nullptr;
}

Uncounted::Uncounted() { stop_charging(); }
Uncounted::~Uncounted() { charge(); }

}  // namespace plait::test

// NOLINTBEGIN(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
  plait::test::count_allocation(bytes);
  void* const memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

// Not inlined, or GCC takes `free` for a mismatch.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
