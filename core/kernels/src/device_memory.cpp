#include <plait/core/memory.hpp>

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

namespace plait {

void require_memory(std::string_view work, double bytes) {
#ifdef KOKKOS_ENABLE_CUDA
  std::size_t free = 0;
  std::size_t total = 0;
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) throw Fault("the GPU does not answer");
  require(bytes <= static_cast<double>(free), work, " needs ", bytes_text(bytes),
          " of GPU memory; ", bytes_text(static_cast<double>(free)), " is available");
#else
  require_host_memory(work, bytes);
#endif
}

}  // namespace plait
