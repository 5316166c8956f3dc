#include <plait/core/side_instances.hpp>

#include <stdexcept>

namespace plait {

SideInstances::SideInstances([[maybe_unused]] const Exec& exec, int count) {
#ifdef KOKKOS_ENABLE_CUDA
  for (int i = 0; i < count; ++i) {
    cudaStream_t stream = nullptr;
    const cudaError_t status = cudaStreamCreate(&stream);
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
    streams_.emplace_back(stream, cudaStreamDestroy);
    instances_.emplace_back(stream);
  }
#else
  instances_.assign(count, exec);
#endif
}

void SideInstances::fence() const {
  for (const Exec& instance : instances_) instance.fence();
}

}  // namespace plait
