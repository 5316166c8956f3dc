#include <plait/core/memory.hpp>

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

namespace plait {

double available_memory() {
  // Kokkos has no call for this.
#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
  std::size_t free = 0;
  std::size_t total = 0;
#ifdef KOKKOS_ENABLE_CUDA
  const bool answers = cudaMemGetInfo(&free, &total) == cudaSuccess;
#else
  const bool answers = hipMemGetInfo(&free, &total) == hipSuccess;
#endif
  if (!answers) throw Fault("the GPU does not answer");
  return static_cast<double>(free);
#elif defined(KOKKOS_ENABLE_SYCL)
  // Standard SYCL tells the size of the memory, but not how much of it is free.
  const sycl::device device = Exec().sycl_queue().get_device();
  return static_cast<double>(device.get_info<sycl::info::device::global_mem_size>());
#else
  return available_host_memory();
#endif
}

void require_memory(std::string_view work, double bytes) {
  if (on_host<>) return require_host_memory(work, bytes);
  const double free = available_memory();
  require(bytes <= free, work, " needs ", bytes_text(bytes), " of GPU memory; ", bytes_text(free),
          " is available");
}

}  // namespace plait
