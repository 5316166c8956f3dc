#include <plait/core/side_instances.hpp>

#include <plait/core/cuda_queue.hpp>

#include <algorithm>
#include <stdexcept>

namespace plait {

SideInstances::SideInstances(const Exec& exec, int count) : instances_(count, exec) {
#if KOKKOS_VERSION >= 40100
  if (!on_host<> && count > 0) {
    instances_ = Kokkos::Experimental::partition_space(exec, std::vector<int>(count, 1));
  }
#elif defined(KOKKOS_ENABLE_CUDA)
  for (Exec& instance : instances_) {
    cudaStream_t stream = nullptr;
    const cudaError_t status = cudaStreamCreate(&stream);
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
    streams_.emplace_back(stream, cudaStreamDestroy);
    instance = Exec(stream);
  }
#endif
}

void SideInstances::fence() const {
  for (const Exec& instance : instances_) instance.fence();
}

std::optional<std::pair<int, std::uintptr_t>> cuda_queue([[maybe_unused]] const Exec& exec) {
#ifdef KOKKOS_ENABLE_CUDA
  const auto stream = reinterpret_cast<std::uintptr_t>(exec.cuda_stream());
  return std::pair(exec.cuda_device(), std::max<std::uintptr_t>(stream, 1));
#else
  return {};
#endif
}

}  // namespace plait
