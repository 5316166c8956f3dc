#include "support/audit.hpp"

#include <fmt/format.h>

#include <ctime>
#include <utility>

#include "support/tools.hpp"

namespace plait::test {
namespace {

namespace tools = Kokkos::Tools::Experimental;
using Address = std::uintptr_t;

constexpr double large_share = 0.1;

double processor_seconds() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

struct RoundEnds : std::exception {};

/// Where the callbacks, which carry no state, keep theirs.
struct Watch {
  AuditCounts counts;
  /// The end of each allocation, by its start.
  std::map<Address, Address> device_memory;
  Index announced = AuditCounts::untold;
  /// The launches and regions that have begun; null for those that are not counted.
  std::vector<AuditCounts::Launches*> open;
  bool running = false;
  std::string marker;
  int marks = 0;
  AuditCounts round;

  bool on_device(const void* pointer) const {
    const auto address = reinterpret_cast<Address>(pointer);
    const auto after = device_memory.upper_bound(address);
    return after != device_memory.begin() && address < std::prev(after)->second;
  }

  void begin(const std::string& label, Index blocks, bool counted) {
    if (counted && label == marker) {
      round = std::exchange(counts, {});
      if (++marks == 3) throw RoundEnds();
    }
    open.push_back(counted && !running ? &counts.kernels[label][blocks] : nullptr);
    if (open.back() == nullptr) return;
    running = true;
    ++open.back()->count;
    open.back()->seconds -= processor_seconds();
  }

  void end() {
    if (open.back() != nullptr) {
      open.back()->seconds += processor_seconds();
      running = false;
    }
    open.pop_back();
  }
} watch;

void listen() {
  const auto launch = [](const char* label, std::uint32_t /*instance*/, std::uint64_t* /*id*/) {
    // A device copies without a kernel.
    watch.begin(label, std::exchange(watch.announced, AuditCounts::untold),
                std::string_view(label) != "plait::core::copy");
  };
  const auto end = [](std::uint64_t /*id*/) { watch.end(); };
  tools::set_begin_parallel_for_callback(launch);
  tools::set_begin_parallel_reduce_callback(launch);
  tools::set_begin_parallel_scan_callback(launch);
  tools::set_end_parallel_for_callback(end);
  tools::set_end_parallel_reduce_callback(end);
  tools::set_end_parallel_scan_callback(end);
  tools::set_push_region_callback([](const char* label) {
    watch.begin(label, AuditCounts::by_blas, std::string_view(label).starts_with("KokkosBlas::"));
  });
  tools::set_pop_region_callback([] { watch.end(); });
  tools::set_profile_event_callback([](const char* event) {
    constexpr std::string_view blocks = "plait::blocks=";
    if (std::string_view(event).starts_with(blocks))
      watch.announced = std::stoll(event + blocks.size());
  });
  tools::set_begin_fence_callback([](const char* /*name*/, std::uint32_t /*instance*/,
                                     std::uint64_t* /*id*/) { ++watch.counts.fences; });

  using Space = Kokkos::Tools::SpaceHandle;
  tools::set_allocate_data_callback(
      [](Space /*space*/, const char* name, const void* data, std::uint64_t bytes) {
        const std::string label = name;
        if (is_kokkos_scratch(label)) return;
        ++watch.counts.allocations[label];
        // Kokkos 3 counts from its header, and leaves that out of the size.
        const auto start = reinterpret_cast<Address>(data);
        if (label != "plait::core::mirror")
          watch.device_memory[start] = start + bytes + sizeof(Kokkos::Impl::SharedAllocationHeader);
      });
  tools::set_deallocate_data_callback(
      [](Space /*space*/, const char* /*label*/, const void* data, std::uint64_t /*bytes*/) {
        watch.device_memory.erase(reinterpret_cast<Address>(data));
      });
  tools::set_begin_deep_copy_callback([](Space /*to*/, const char* label, const void* target,
                                         Space /*from*/, const char* /*label*/, const void* source,
                                         std::uint64_t bytes) {
    if (std::string_view(label) == "plait::core::transfer" &&
        watch.on_device(target) != watch.on_device(source))
      watch.counts.bytes += static_cast<Index>(bytes);
  });
}

/// Of a kernel's launches on fewer blocks than `below`.
AuditCounts::Launches total_of(const std::map<Index, AuditCounts::Launches>& kernel,
                               Index below = 0) {
  AuditCounts::Launches total;
  for (const auto& [blocks, launches] : kernel) {
    if (below > 0 && blocks >= below) break;
    total.count += launches.count;
    total.seconds += launches.seconds;
  }
  return total;
}

AuditCounts::Launches total_of(const AuditCounts& counts) {
  AuditCounts::Launches total;
  for (const auto& [label, kernel] : counts.kernels) {
    total.count += total_of(kernel).count;
    total.seconds += total_of(kernel).seconds;
  }
  return total;
}

Index allocations_of(const AuditCounts& counts) {
  Index total = 0;
  for (const auto& [label, count] : counts.allocations) total += count;
  return total;
}

std::string blocks_text(Index blocks) {
  if (blocks == AuditCounts::by_blas) return "BLAS";
  return blocks == AuditCounts::untold ? "?" : std::to_string(blocks);
}

void print(const AuditCounts& counts, const AuditLimits& limits) {
  const AuditCounts::Launches all = total_of(counts);
  fmt::print("{}: {} launches, {} fences, {} allocations, {} bytes between host and device\n",
             ::testing::UnitTest::GetInstance()->current_test_info()->name(), all.count,
             counts.fences, allocations_of(counts), counts.bytes);
  fmt::print("  {:<44} {:>8} {:>14} {:>5} {:>11}\n", "kernel", "launches", "blocks", "work",
             "on too few");
  for (const auto& [label, kernel] : counts.kernels) {
    std::string blocks = blocks_text(kernel.begin()->first);
    if (kernel.size() > 1) blocks += " to " + blocks_text(kernel.rbegin()->first);
    fmt::print("  {:<44} {:>8} {:>14} {:>4.0f}% {:>10.0f}%\n", label, total_of(kernel).count,
               blocks, 100 * total_of(kernel).seconds / all.seconds,
               100 * total_of(kernel, limits.blocks_for(label)).seconds / all.seconds);
  }
}

void audit(const std::function<AuditCounts()>& measure, const AuditLimits& limits) {
  AuditCounts counts = measure();
  // A disturbance only ever adds time, so a fault must survive the least time of several runs.
  for (int run = 1; run < 3 && !counts.faults(limits).empty(); ++run) {
    AuditCounts again = measure();
    for (auto& [label, kernel] : counts.kernels) {
      for (auto& [blocks, launches] : kernel) {
        const AuditCounts::Launches other = again.kernels[label][blocks];
        if (other.count == launches.count)
          launches.seconds = std::min(launches.seconds, other.seconds);
      }
    }
  }
  print(counts, limits);
  EXPECT_THAT(counts.faults(limits), ::testing::IsEmpty());
}

}  // namespace

std::vector<std::string> AuditCounts::faults(const AuditLimits& limits) const {
  std::vector<std::string> found;
  const Launches all = total_of(*this);
  if (all.count == 0) found.emplace_back("the step launches nothing");
  if (all.count > limits.launches) found.push_back(text("the step has ", all.count, " launches"));
  if (fences > limits.fences) found.push_back(text("the step waits ", fences, " times"));
  if (bytes > limits.bytes) found.push_back(text("the step moves ", bytes, " bytes"));
  if (allocations_of(*this) > limits.allocations) {
    for (const auto& [label, count] : allocations)
      found.push_back(text("the step allocates ", count, " of ", label));
  }
  for (const auto& [label, kernel] : kernels) {
    const double share = total_of(kernel, limits.blocks_for(label)).seconds / all.seconds;
    if (share >= large_share) {
      found.push_back(fmt::format("{} does {:.0f}% of the work on fewer than {} blocks", label,
                                  100 * share, limits.blocks_for(label)));
    }
  }
  return found;
}

DeviceAudit::DeviceAudit() { listen(); }

DeviceAudit::~DeviceAudit() { tools::set_callbacks({}); }

AuditCounts DeviceAudit::count(const std::function<void()>& work) {
  watch.counts = {};
  work();
  return std::exchange(watch.counts, {});
}

void DeviceAudit::audit_step(const std::function<void()>& step, const AuditLimits& limits) {
  step();
  audit_call(step, limits);
}

void DeviceAudit::audit_round(const std::string& marker, const std::function<void()>& call,
                              const AuditLimits& limits) {
  const auto measure = [&] {
    watch.marker = marker;
    watch.marks = 0;
    EXPECT_THROW(call(), RoundEnds) << marker << " was launched " << watch.marks << " times";
    watch.marker.clear();
    return watch.round;
  };
  audit(measure, limits);
}

void DeviceAudit::audit_call(const std::function<void()>& call, const AuditLimits& limits) {
  audit([&] { return count(call); }, limits);
}

}  // namespace plait::test

#if KOKKOS_VERSION < 30500
// The linker sends Kokkos::OpenMP::fence here, which has nothing to wait for.
extern "C" void __wrap__ZNK6Kokkos6OpenMP5fenceEv(const void* /*instance*/) {
  ++plait::test::watch.counts.fences;
}
#endif
