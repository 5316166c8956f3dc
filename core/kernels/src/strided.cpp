#include <plait/core/detail/strided.hpp>

#include <plait/core/array.hpp>
#include <plait/core/machine.hpp>

#include <algorithm>
#include <cstring>

namespace plait::detail {
namespace {

/// Moves runs along the last axis between a strided array and a contiguous one. `Bytes` is the
/// size of an entry, or 0 if only `strided` knows it.
template <int Bytes>
struct MoveRuns {
  Strided strided;
  char* contiguous;
  Index run;
  bool gathers;

  KOKKOS_FUNCTION void operator()(Index item) const {
    const Index bytes = Bytes > 0 ? Bytes : strided.entry_bytes;
    const int last = strided.rank - 1;
    const Index columns = strided.extents[last];
    const Index runs = ceil_div(columns, run);
    const Index first = item % runs * run;
    const Index count = columns - first < run ? columns - first : run;
    Index offset = first * strided.strides[last];
    Index row = item / runs;
    char* near = contiguous + (row * columns + first) * bytes;
    for (int axis = last - 1; axis >= 0; row /= strided.extents[axis--]) {
      offset += row % strided.extents[axis] * strided.strides[axis];
    }
    char* far = const_cast<char*>(static_cast<const char*>(strided.data)) + offset * bytes;
    const Index step = strided.strides[last] * bytes;
    for (Index i = 0; i < count; ++i, near += bytes, far += step) {
      memcpy(gathers ? near : far, gathers ? far : near, bytes);
    }
  }
};

template <class Space>
void move_runs(const Space& space, const Strided& strided, const void* contiguous, bool gathers) {
  const Index run = default_form<Space> == KernelForm::portable ? 1 : 4096;
  const Index columns = strided.extents[strided.rank - 1];
  const Range<Space> items(space, 0, strided.size() / columns * ceil_div(columns, run));
  const std::string label = gathers ? "plait::core::pack" : "plait::core::unpack";
  auto* const entries = const_cast<char*>(static_cast<const char*>(contiguous));
  announce_items<Space>(items.end());
  if (strided.entry_bytes == 4) {
    Kokkos::parallel_for(label, items, MoveRuns<4>{strided, entries, run, gathers});
  } else if (strided.entry_bytes == 8) {
    Kokkos::parallel_for(label, items, MoveRuns<8>{strided, entries, run, gathers});
  } else {
    Kokkos::parallel_for(label, items, MoveRuns<0>{strided, entries, run, gathers});
  }
}

/// Copies through a contiguous buffer in the memory of `space`.
template <class Space>
void copy_through(const Exec& exec, const Space& space, const Strided& target,
                  const Strided& source) {
  const auto buffer =
      allocate<char>(space, "plait::core::copy_buffer", source.size() * source.entry_bytes);
  Strided middle = strided_of(buffer);
  middle.entry_bytes = source.entry_bytes;
  middle.extents[0] = source.size();
  copy_entries(exec, middle, source);
  copy_entries(exec, target, middle);
  exec.fence();
}

template <class Space>
void copy_bytes_on(const Space& exec, char* target, const char* source, std::size_t bytes) {
  if constexpr (on_host<Space>) {
    constexpr std::size_t chunk = std::size_t{1} << 18;
    const auto copy_chunk = [=](Index i) {
      const std::size_t first = i * chunk;
      std::memcpy(target + first, source + first, std::min(chunk, bytes - first));
    };
    if (bytes <= chunk) return copy_chunk(0);
    Kokkos::parallel_for("plait::core::copy",
                         Range<Space>(exec, 0, static_cast<Index>(ceil_div(bytes, chunk))),
                         copy_chunk);
  } else {
    // Either side may be the host's: a device's runtime tells memories apart by their addresses.
    using Anywhere = typename Space::memory_space;
    Kokkos::deep_copy(exec, Array<char, 1, Anywhere>(target, bytes),
                      Array<const char, 1, Anywhere>(source, bytes));
  }
}

}  // namespace

void copy_bytes(const Exec& exec, void* target, const void* source, std::size_t bytes) {
  if (bytes == 0 || target == source) return;
  announce_copy(target, source, bytes);
  copy_bytes_on(exec, static_cast<char*>(target), static_cast<const char*>(source), bytes);
}

void copy_entries(const Exec& exec, const Strided& target, const Strided& source) {
  const bool gathers = !source.is_contiguous();
  if (!gathers && target.is_contiguous()) {
    return copy_bytes(exec, const_cast<void*>(target.data), source.data,
                      source.size() * source.entry_bytes);
  }
  const Strided& strided = gathers ? source : target;
  const Strided& other = gathers ? target : source;
  if (strided.device_reaches) {
    if (!other.is_contiguous() || !other.device_reaches)
      return copy_through(exec, exec, target, source);
    move_runs(exec, strided, other.data, gathers);
  } else {
    const HostExec host;
    if (!other.is_contiguous() || !other.host_reaches)
      return copy_through(exec, host, target, source);
    exec.fence();
    move_runs(host, strided, other.data, gathers);
    host.fence();
  }
}

void refuse_layout(std::string_view operand, const Strided& entries) {
  const auto axes = static_cast<std::size_t>(entries.rank);
  fail(operand, " has gaps, another layout or another memory space (shape ",
       shape_text({entries.extents, axes}), ", strides ", shape_text({entries.strides, axes}),
       "); it is used in place, so expected a contiguous row-major array in ", Memory::name(),
       " memory (to_device makes such a copy)");
}

}  // namespace plait::detail
