#pragma once

#include <plait/core/execution.hpp>

/// What a kernel may ask about where it runs. The answers follow the kernel form and not the back
/// end, so the `portable` preset gets a GPU's.
namespace plait {

/// A block of work is one thread with SIMD lanes, or a team of threads with scalar lanes.
enum class KernelForm { host_simd, portable };

#ifdef PLAIT_PORTABLE_KERNELS
template <class Space = Exec>
inline constexpr KernelForm default_form = KernelForm::portable;
#else
template <class Space = Exec>
inline constexpr KernelForm default_form =
    on_host<Space> ? KernelForm::host_simd : KernelForm::portable;
#endif

/// Whether Plait's own kernels run as teams.
inline constexpr bool team_form = default_form<> == KernelForm::portable;

/// Work that takes about twice as long as starting the host's threads, in entries of float that are
/// read from the cache.
inline constexpr Index least_shared_work = Index{1} << 17;

/// Sizes to cut work by. None depends on the number of threads, so neither do results.
struct WorkSizes {
  /// The threads that share a block.
  int block_threads;
  /// The blocks that keep the machine busy, with some to spare.
  Index blocks_to_fill;
  /// The rows of a batch whose size is free to choose.
  Index batch_rows;
  /// The entries of a buffer that one kernel writes and the next reads: in cache on a CPU, and
  /// enough to hide the launches on a GPU.
  Index buffer_entries;
  /// The entries of a workspace that many kernels revisit.
  Index workspace_entries;
};

template <KernelForm Form = default_form<>>
inline constexpr WorkSizes work_sizes =
    Form == KernelForm::host_simd ? WorkSizes{1, 64, 128, 1 << 18, 1 << 23}
                                  : WorkSizes{256, 512, 2048, 1 << 24, 1 << 30};

/// The blocks that run at one time. Use it only where it changes no result.
inline int concurrent_blocks(const Exec& exec) {
  if (!team_form) return static_cast<int>(exec.concurrency());
  if (on_host<>) return static_cast<int>(work_sizes<>.blocks_to_fill);
  return ceil_div(static_cast<int>(exec.concurrency()), work_sizes<>.block_threads);
}

}  // namespace plait
