#include <plait/core/array.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace plait::detail {

void advise_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, data, bytes) != nullptr) {
    madvise(data, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
}

void copy_bytes(const Exec& exec, void* target, const void* source, std::size_t bytes) {
  if (bytes == 0 || target == source) return;
#ifdef KOKKOS_ENABLE_CUDA
  const cudaError_t status =
      cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, exec.cuda_stream());
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
#else
  constexpr std::size_t chunk = std::size_t{1} << 18;
  const auto copy_chunk = [=](Index i) {
    const std::size_t first = i * chunk;
    std::memcpy(static_cast<char*>(target) + first, static_cast<const char*>(source) + first,
                std::min(chunk, bytes - first));
  };
  if (bytes <= chunk) return copy_chunk(0);
  Kokkos::parallel_for("plait::core::copy",
                       Range<>(exec, 0, static_cast<Index>(ceil_div(bytes, chunk))), copy_chunk);
#endif
}

}  // namespace plait::detail
