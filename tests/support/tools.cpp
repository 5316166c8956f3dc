#include "support/tools.hpp"

#include <plait/core/side_instances.hpp>

#include <set>

#include "support/support.hpp"

namespace plait::test {
namespace {

/// Sends the events of Kokkos to two functions while it lives.
class Listener {
 public:
  using OnLaunch = std::function<void(const std::string& label, std::uint32_t instance)>;
  using OnOther = std::function<void(const std::string& label, bool allocates)>;

  Listener(OnLaunch on_launch, OnOther on_other) {
    namespace tools = Kokkos::Tools::Experimental;
    on_launch_ = std::move(on_launch);
    on_other_ = std::move(on_other);
    const auto launch = [](const char* label, std::uint32_t instance, std::uint64_t* /*id*/) {
      // Kokkos 3 launches this itself, from the destructor of a View of structs.
      if (!std::string_view(label).starts_with("Kokkos::View::destruction"))
        on_launch_(label, instance);
    };
    tools::set_begin_parallel_for_callback(launch);
    tools::set_begin_parallel_reduce_callback(launch);
    tools::set_begin_parallel_scan_callback(launch);
    tools::set_push_region_callback([](const char* label) { on_other_(label, false); });
    tools::set_allocate_data_callback([](Kokkos::Tools::SpaceHandle /*space*/, const char* label,
                                         const void* /*data*/,
                                         std::uint64_t /*bytes*/) { on_other_(label, true); });
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { Kokkos::Tools::Experimental::set_callbacks({}); }

 private:
  static inline OnLaunch on_launch_;
  static inline OnOther on_other_;
};

struct Nothing {
  KOKKOS_FUNCTION void operator()(Index /*i*/) const {}
};

void expect_on(const Exec& exec, const std::function<void(const Exec&)>& work) {
  std::optional<std::uint32_t> given;
  std::set<std::string> strangers;
  std::set<std::string> elsewhere;
  Index launches = 0;
  const auto check_label = [&](const std::string& label) {
    if (!label.starts_with("plait::")) strangers.insert(label);
  };
  const Listener listener(
      [&](const std::string& label, std::uint32_t instance) {
        if (!given) given = instance;
        // Beside a device, arrays in the host's memory are packed and filled by the host.
        const bool by_host =
            !on_host<> && instance == Kokkos::Tools::Experimental::device_id(HostExec());
        if (instance != given && !by_host) elsewhere.insert(label);
        check_label(label);
        ++launches;
      },
      [&](const std::string& label, bool allocates) {
        const bool theirs =
            allocates ? is_kokkos_scratch(label) : label.starts_with("KokkosBlas::");
        if (!theirs) check_label(label);
      });
  Kokkos::parallel_for("plait::test::probe", Range<>(exec, 0, 1), Nothing{});
  work(exec);
  exec.fence();
  EXPECT_GT(launches, 1);
  EXPECT_THAT(strangers, ::testing::IsEmpty());
  EXPECT_THAT(elsewhere, ::testing::IsEmpty());
}

}  // namespace

bool is_kokkos_scratch(const std::string& label) {
  // Kokkos 3 gives the scratch of the host's threads no name.
  return label == "[unlabeled]" || label == "Kokkos::SYCL::USMObjectMem" ||
         (label.starts_with("Kokkos::") && label.find("cratch") != std::string::npos);
}

void expect_own_labels_and_instance(const std::function<void(const Exec&)>& work) {
#if KOKKOS_VERSION >= 40100
  expect_on(Kokkos::Experimental::partition_space(Exec(), std::vector<int>{1})[0], work);
#else
  expect_on(SideInstances(Exec(), 1)[0], work);
#endif
}

Index largest_allocation(const std::function<void()>& work) {
  static std::uint64_t largest = 0;
  largest = 0;
  const Listener listener([](const std::string& /*label*/, std::uint32_t /*instance*/) {},
                          [](const std::string& /*label*/, bool /*allocates*/) {});
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle /*space*/, const char* label, const void* /*data*/,
         std::uint64_t bytes) {
        if (!is_kokkos_scratch(label)) largest = std::max(largest, bytes);
      });
  work();
  return static_cast<Index>(largest);
}

void expect_all_ranks_to_fail_together(const std::function<double()>& work) {
  Index events = 0;
  Index fatal = -1;
  const auto count = [&] {
    if (events++ == fatal) throw std::bad_alloc();
  };
  // The first run may allocate what later ones reuse.
  const double expected = work();
  const Listener listener(
      [&](const std::string& /*label*/, std::uint32_t /*instance*/) { count(); },
      [&](const std::string& label, bool allocates) {
        // A device's pool of staging buffers takes more than one run to settle.
        if (allocates && !is_kokkos_scratch(label) && label != "plait::core::staging") count();
      });
  work();
  const std::vector<Index> all = world().all_gather<Index>(std::span(&events, 1));
  constexpr int tries = 24;
  int failures = 0;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const int victim = attempt % world().size();
    if (all[victim] == 0) continue;
    events = 0;
    fatal = victim == world().rank() ? (all[victim] - 1) * attempt / (tries - 1) : -1;
    EXPECT_THROW(work(), std::bad_alloc) << "attempt " << attempt;
    ++failures;
  }
  fatal = -1;
  EXPECT_GT(failures, 0);
  EXPECT_EQ(work(), expected);
}

}  // namespace plait::test
