#include <plait/patterns/detail/device_prefix.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

namespace plait::patterns::detail {
namespace {

/// Elements: a whole number of cache lines and of SIMD lanes, whatever their type.
constexpr Index line = 64;

Chunks at_most(Index elements, Index count) {
  return chunks_of_size(elements, ceil_div(elements, std::max<Index>(count, 1)));
}

struct CarriedPlan {
  alignas(std::max_align_t) char bytes[128];
  RunItems run;
  Index items;
  Index parts;

  void operator()(Index part) const {
    run(bytes, part_boundary(items, part, parts), part_boundary(items, part + 1, parts));
  }
};

}  // namespace

Chunks chunks_for(KernelForm form, Index elements) {
  if (form == KernelForm::portable) {
    constexpr WorkSizes sizes = work_sizes<KernelForm::portable>;
    const Index size = ceil_div(std::max<Index>(elements, 1), 2 * sizes.blocks_to_fill);
    return chunks_of_size(elements, round_up(size, sizes.block_threads));
  }
  // Chunks grow in number with their size: a short sequence may have costly elements.
  const auto root = static_cast<Index>(4 * std::sqrt(static_cast<double>(elements)));
  const Index size = std::max(root, ceil_div(elements, 1024));
  return chunks_of_size(elements, size < line ? size / 4 : round_up(size, line));
}

Chunks chunks_for_groups(Index elements, Index groups) {
  require(elements != any_size, "a group-by has only constants; expected a sequence");
  return at_most(elements, std::min<Index>(64, elements / std::max<Index>(2 * groups, 256)));
}

Chunks first_runs(Index rows, Index width) {
  constexpr WorkSizes sizes = work_sizes<KernelForm::portable>;
  const Index runs =
      ceil_div(2 * sizes.blocks_to_fill * sizes.block_threads, std::max<Index>(width, 1));
  return chunks_of_size(rows, std::max<Index>(8, ceil_div(rows, runs)));
}

Index part_boundary(Index items, Index part, Index parts) {
  const Index boundary = items * part / parts;
  return part < parts && items >= 8 * line * parts ? boundary / line * line : boundary;
}

void run_on_threads(const std::string& label, const HostExec& exec, Index items,
                    Partitioning partitioning, RunItems run, const void* plan,
                    std::size_t plain_bytes) {
  if (items <= 1) return run(plan, 0, items);
  const Index threads = std::min<Index>(items, exec.concurrency());
  if (partitioning == Partitioning::even && plain_bytes > 0 &&
      plain_bytes <= sizeof(CarriedPlan::bytes)) {
    CarriedPlan carried{{}, run, items, threads};
    std::memcpy(carried.bytes, plan, plain_bytes);
    return Kokkos::parallel_for(label, Range<HostExec>(exec, 0, threads), carried);
  }
  const Index parts = partitioning == Partitioning::even ? threads : std::min(items, 64 * threads);
  alignas(64) std::atomic<Index> waiting{threads};
  Kokkos::parallel_for(label, Range<HostExec>(exec, 0, threads), [=, &waiting](Index part) {
    while (part < parts) {
      run(plan, part_boundary(items, part, parts), part_boundary(items, part + 1, parts));
      part = parts == threads ? parts : waiting.fetch_add(1, std::memory_order_relaxed);
    }
  });
}

GroupTiling tile_groups(Index rows, Index groups, Index width) {
  // Clearing and merging the tables must stay a small share of the work.
  const Index affordable = rows / (128 * std::max<Index>(groups, 1));
  const auto chunks = static_cast<Index>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(affordable, 1, 64))));
  GroupTiling tiling{.rows = {rows, ceil_div(rows, chunks), chunks},
                     .table_stride = round_up(groups * width, 16)};

  const Index bands = ceil_div(Index{HostExec().concurrency()}, chunks);
  tiling.columns = at_most(width, std::min(bands, width / 256));
  const Index group_bands = ceil_div(bands, std::max<Index>(tiling.columns.count, 1));
  tiling.groups = at_most(groups, std::min<Index>(group_bands, 32));
  return tiling;
}

}  // namespace plait::patterns::detail
