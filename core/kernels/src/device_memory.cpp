#include <plait/core/memory.hpp>

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

namespace plait {

double available_memory() {
#ifdef KOKKOS_ENABLE_CUDA
  std::size_t free = 0;
  std::size_t total = 0;
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) throw Fault("the GPU does not answer");
  return static_cast<double>(free);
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
