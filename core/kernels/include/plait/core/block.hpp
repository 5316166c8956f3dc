#pragma once

#include <plait/core/detail/host_block.hpp>
#include <plait/core/detail/team_block.hpp>
#include <plait/core/detail/tool_events.hpp>
#include <plait/core/engine.hpp>
#include <plait/core/error.hpp>

#include <algorithm>
#include <string>

/// A kernel is a functor with
///
///     template <class Block> KOKKOS_FUNCTION void operator()(const Block& block) const;
///
/// and runs once per block of work: on one thread with SIMD lanes, or on a GPU team with scalar
/// lanes. Every thread of a block runs the functor's body and must take the same steps, so writes
/// belong inside a step. Each step sees all that earlier steps wrote.
///
///     index(), scratch<T>()                  this block's number and its 64-byte aligned scratch
///     single(body())                         once
///     for_each(count, body(i))               in any order
///     for_each_slice<T>(columns, body(at))   a lane at a time; `at` is a simd::Slice
///     for_each_slice<T>(rows, columns, body(m, at))
///     sum<T>(columns, term(at))              the sum of the lanes that `term` returns
///     select(count, list, keep(i))           lists the kept i in order and returns their number;
///                                            `list` has room for `count`
///     transpose(rows, columns, Rows, StoreRows)
///     multiply(shape, left, right, epilogue(m, at, lane), upcoming = {})
///
/// `multiply` is the fused product; `operands.hpp` describes its operands, and `engine.hpp` its
/// tile sizes. The epilogue gets each entry of the product once, in any order, and must not write
/// to what the operands read.
namespace plait {

struct BlockLaunch {
  Index blocks = 0;
  Index scratch_bytes = 0;
  /// Treats subnormal numbers as zero on x86, where they can cost a hundred cycles each.
  bool flush_subnormals = false;
  /// False promises that the kernel takes no `multiply` step. A team's shared memory then has room
  /// for 43 KiB of scratch instead of 12; larger scratch lies in global memory.
  bool multiplies = true;
  /// For every `multiply` step in float.
  Multiply multiply = Multiply::full;
  /// Of all blocks, in the units of `least_shared_work`. On the host, less than that stays on the
  /// calling thread, as a single block does.
  Index work = least_shared_work;
};

namespace detail {

inline constexpr int scratch_alignment = 64;

template <class Member>
KOKKOS_INLINE_FUNCTION void* aligned_scratch(const Member& team, int level, Index bytes) {
  auto* start = static_cast<char*>(team.team_scratch(level).get_shmem(bytes + scratch_alignment));
  return start + (-reinterpret_cast<std::uintptr_t>(start) & (scratch_alignment - 1));
}

/// Any kernel in the SIMD form, so that all share one launch.
struct HostKernel {
  const void* kernel;
  void (*call)(const void* kernel, Index index, void* scratch, Multiply multiply);
  BlockLaunch launch;

  void run(Index index, void* scratch) const;
  /// Runs all blocks on this thread, unless they are worth sharing. `instance` is for Kokkos Tools.
  bool runs_here(const std::string& label, std::uint32_t instance) const;

  template <class Member>
  void operator()(const Member& team) const {
    run(team.league_rank(), aligned_scratch(team, 1, launch.scratch_bytes));
  }
};

/// A device's shared memory. The host's levels are alike, but Kokkos promises only 32 KiB of the
/// first.
template <class Space>
inline constexpr int fast_level = on_host<Space> ? 1 : 0;

template <class Member, class Kernel>
struct RunTeamBlock {
  Kernel kernel;
  Index scratch_bytes;
  bool fast_scratch;
  int staging_bytes;
  Multiply multiply;
  /// Of a launch in waves: this one's first block, and the scratch of its teams.
  int first = 0;
  char* wave_scratch = nullptr;

  KOKKOS_FUNCTION void operator()(const Member& team) const {
#ifdef __CUDA_ARCH__
    // Kokkos reads the shape of the team at every barrier and in every loop.
    __builtin_assume(blockDim.z == 1);
    __builtin_assume(blockDim.y == work_sizes<KernelForm::portable>.block_threads);
    __builtin_assume(threadIdx.y < work_sizes<KernelForm::portable>.block_threads);
#endif
    // A level that is not a constant would move `team` from registers to memory.
    constexpr int fast = fast_level<typename Member::execution_space>;
    void* const staging = aligned_scratch(team, fast, staging_bytes);
    void* const scratch = fast_scratch ? aligned_scratch(team, fast, scratch_bytes)
                          : wave_scratch == nullptr
                              ? aligned_scratch(team, 1, scratch_bytes)
                              : wave_scratch + team.league_rank() * scratch_bytes;
    kernel(TeamBlock<Member>(team, first, scratch, staging, multiply));
    team.team_barrier();
  }
};

/// Kokkos 3 allocates global scratch for every team that the device could hold, a thousand on an
/// H100. Blocks that want more than this run in waves, on memory of their own.
inline constexpr Index most_pooled_scratch = 256 << 10;
template <class Space>
inline constexpr Index most_wave_scratch = on_host<Space> ? 1 << 20 : 1 << 30;

inline auto per_team(Index bytes) {
  return Kokkos::PerTeam(static_cast<int>(round_up(bytes, 64) + 4 * scratch_alignment));
}

}  // namespace detail

/// Runs `kernel` on every block, in any order. On the host, idle threads take over waiting blocks.
template <KernelForm Form, class Space, class Kernel>
void for_each_block(const std::string& label, const Space& exec, BlockLaunch launch,
                    const Kernel& kernel) {
  if (launch.blocks <= 0) return;
  require(launch.blocks <= simd::largest<int>, label, " has ", launch.blocks,
          " blocks; expected fewer than 2^31");
  const auto blocks = static_cast<int>(launch.blocks);
  if constexpr (Form == KernelForm::host_simd) {
    static_assert(on_host<Space>, "plait::for_each_block: the SIMD form runs on the host");
    const auto call = [](const void* held, Index index, void* scratch, Multiply multiply) {
      (*static_cast<const Kernel*>(held))(detail::HostBlock(index, scratch, multiply));
    };
    const detail::HostKernel any{&kernel, call, launch};
    if (any.runs_here(label, Kokkos::Tools::Experimental::device_id(exec))) return;
    Kokkos::TeamPolicy<Space, Kokkos::Schedule<Kokkos::Dynamic>> policy(exec, blocks, 1);
    policy.set_chunk_size(1);
    policy.set_scratch_size(1, detail::per_team(launch.scratch_bytes));
    Kokkos::parallel_for(label, policy, any);
  } else {
    constexpr int threads = work_sizes<Form>.block_threads;
    using Policy =
        Kokkos::TeamPolicy<Space, Kokkos::LaunchBounds<threads, 1>, detail::AsArgument<Kernel>>;
    // With what Kokkos adds, this is just within the 48 KiB that any CUDA block may have.
    constexpr Index fast_bytes = detail::team_staging_bytes + (12 << 10);
    const int staging_bytes =
        launch.multiplies ? detail::team_staging_bytes : detail::team_words_bytes;
    const bool in_waves = launch.scratch_bytes > detail::most_pooled_scratch;
    const bool fast =
        !in_waves && (on_host<Space> || staging_bytes + launch.scratch_bytes <= fast_bytes);
    detail::RunTeamBlock<typename Policy::member_type, Kernel> run{
        kernel, round_up(launch.scratch_bytes, detail::scratch_alignment), fast, staging_bytes,
        launch.multiply};
    int teams = blocks;
    Kokkos::View<char*, typename Space::memory_space> own;
    if (in_waves) {
      teams = static_cast<int>(
          std::clamp<Index>(detail::most_wave_scratch<Space> / run.scratch_bytes, 1, blocks));
      own = decltype(own)(
          Kokkos::view_alloc(Kokkos::WithoutInitializing, "plait::core::block_scratch"),
          teams * run.scratch_bytes);
      run.wave_scratch = own.data();
    }
    // Two host threads are enough to exercise the barriers.
    const int host_threads = exec.concurrency() % 2 == 0 ? 2 : 1;
    for (int count = 0; run.first < blocks; run.first += count) {
      count = std::min(teams, blocks - run.first);
      Policy policy(exec, count, on_host<Space> ? host_threads : threads);
      policy.set_scratch_size(detail::fast_level<Space>,
                              detail::per_team(staging_bytes + (fast ? launch.scratch_bytes : 0)));
      if (!fast && !in_waves) policy.set_scratch_size(1, detail::per_team(launch.scratch_bytes));
      detail::announce_blocks(count);
      Kokkos::parallel_for(label, policy, run);
    }
    if (in_waves) exec.fence();
  }
}

template <class Space, class Kernel>
void for_each_block(const std::string& label, const Space& exec, BlockLaunch launch,
                    const Kernel& kernel) {
  for_each_block<default_form<Space>>(label, exec, launch, kernel);
}

}  // namespace plait
