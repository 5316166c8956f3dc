#include <plait/core/block.hpp>

#include <memory>

#if defined(PLAIT_AVX512) || defined(PLAIT_AVX2)
#include <xmmintrin.h>
#endif

namespace plait::detail {

void HostKernel::run(Index index, void* scratch) const {
#if defined(PLAIT_AVX512) || defined(PLAIT_AVX2)
  constexpr unsigned flush_inputs_and_results = 0x8040;
  const unsigned mode = _mm_getcsr();
  if (launch.flush_subnormals) _mm_setcsr(mode | flush_inputs_and_results);
#endif
  call(kernel, index, scratch, launch.multiply);
#if defined(PLAIT_AVX512) || defined(PLAIT_AVX2)
  if (launch.flush_subnormals) _mm_setcsr(mode);
#endif
}

bool HostKernel::runs_here(const std::string& label, std::uint32_t instance) const {
  // Kernels may touch a few lanes past their scratch, as `per_team` allows.
  struct alignas(scratch_alignment) Scratch {
    std::byte bytes[most_pooled_scratch + 4 * scratch_alignment];
  };
  if ((launch.blocks > 1 && launch.work >= least_shared_work) ||
      launch.scratch_bytes > most_pooled_scratch)
    return false;
  thread_local const auto scratch = std::make_unique_for_overwrite<Scratch>();
  const bool is_watched = Kokkos::Tools::profileLibraryLoaded();
  std::uint64_t id = 0;
  if (is_watched) Kokkos::Tools::beginParallelFor(label, instance, &id);
  for (Index index = 0; index < launch.blocks; ++index) run(index, scratch->bytes);
  if (is_watched) Kokkos::Tools::endParallelFor(id);
  return true;
}

}  // namespace plait::detail
