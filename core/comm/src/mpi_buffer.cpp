#include <plait/core/detail/mpi_buffer.hpp>

#include <plait/core/machine.hpp>

#include <algorithm>

namespace plait::detail {
namespace {

#if KOKKOS_VERSION >= 40000
using PinnedSpace = Kokkos::SharedHostPinnedSpace;
#elif defined(KOKKOS_ENABLE_CUDA)
using PinnedSpace = Kokkos::CudaHostPinnedSpace;
#else
using PinnedSpace = Kokkos::HostSpace;
#endif

/// Not a View, since a communicator may outlive Kokkos.
std::shared_ptr<void> pinned_memory(Index bytes) {
  if (on_host<>) return std::shared_ptr<char[]>(new char[bytes]);
  constexpr const char* label = "plait::core::staging";
  const PinnedSpace space;
  return {space.allocate(label, bytes), [=](void* data) { space.deallocate(label, data, bytes); }};
}

/// A buffer that nobody else holds. Iterations find theirs from the round before.
std::shared_ptr<void> take_buffer(std::vector<StagingBuffer>& pool, Index bytes) {
  const auto is_free = [](const StagingBuffer& buffer) { return buffer.data.use_count() == 1; };
  const auto found = std::find_if(pool.begin(), pool.end(), [&](const StagingBuffer& buffer) {
    return is_free(buffer) && buffer.bytes >= bytes;
  });
  if (found != pool.end()) return found->data;
  std::erase_if(pool, is_free);
  pool.push_back({pinned_memory(bytes), bytes});
  return pool.back().data;
}

}  // namespace

MpiBuffer::MpiBuffer(const Communicator& ranks, const Strided& entries) : entries_(entries) {
  // The portable preset stages as a GPU would.
  const bool on_device = entries.device_reaches && (!entries.host_reaches || team_form);
  const bool stages = !entries.is_contiguous() || (on_device && !ranks.is_gpu_aware());
  if (stages && ranks.size() > 1 && entries.size() > 0) {
    staging_ = take_buffer(*ranks.staging_, entries.size() * entries.entry_bytes);
  }
}

Strided MpiBuffer::staged_entries() const {
  return {.data = staging_.get(),
          .entry_bytes = entries_.entry_bytes,
          .rank = 1,
          .extents = {entries_.size()},
          .strides = {1},
          .host_reaches = true};
}

void MpiBuffer::load(const Exec& exec) const {
  if (is_staged()) copy_entries(exec, staged_entries(), entries_);
  exec.fence();
}

void MpiBuffer::store(const Exec& exec) const {
  if (!is_staged()) return;
  copy_entries(exec, entries_, staged_entries());
  // The next holder of the buffer may write it at once.
  exec.fence();
}

}  // namespace plait::detail
