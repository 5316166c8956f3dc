#include <plait/core/fused_product.hpp>
#include <plait/patterns/collections.hpp>

#include "support/audit.hpp"

namespace plait::patterns {
namespace {

using test::DeviceAudit;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Index elements = 1 << 19;

struct SquaredGap {
  KOKKOS_FUNCTION float operator()(float a, float b) const { return (a - b) * (a - b); }
};
struct IsAboveHalf {
  KOKKOS_FUNCTION bool operator()(float x) const { return x > 0.5F; }
};
/// Every item goes over all the values.
struct Rescan {
  const float* values;
  KOKKOS_FUNCTION float operator()(Index /*item*/) const {
    return fold(0, elements / 32, detail::Pointed<float>{values});
  }
};

TEST_F(DeviceAudit, FindsEachKindOfFault) {
  const auto x = noise(0, 1, elements);
  const auto few = allocate<float>(exec, "few", 32);
  std::vector<float> host(100);
  const test::AuditCounts counts = count([&] {
    store("narrow", exec, few, generate(32, Rescan{x.data()}));
    const auto copied = evaluate("temporary", exec, x);
    copy(exec, copied, x);
    copy(exec, host, std::span(x.data() + elements - 100, 100));
    exec.fence();
    to_host(exec, few);
  });
  EXPECT_EQ(counts.kernels.at("temporary").begin()->first, elements / 256);
  EXPECT_GE(counts.fences, 2);
  EXPECT_THAT(counts.faults({.launches = 1}),
              ElementsAre("the step has 2 launches", "the step moves 528 bytes",
                          "the step allocates 1 of temporary", HasSubstr("narrow does")));
  EXPECT_THAT(counts.faults({.allocations = 1, .bytes = 528, .blocks = 1}), testing::IsEmpty());
}

TEST_F(DeviceAudit, PlainProduct) {
  constexpr ProductShape shape{1024, 1024, 256};
  const auto left = noise(-1, 1, shape.rows, shape.depth);
  const auto right = noise(-1, 1, shape.depth, shape.columns);
  const auto out = allocate<float>(exec, "out", shape.rows, shape.columns);
  audit_step([&] {
    fused_product("product", exec, shape, Rows<float>{left.data(), shape.depth},
                  Rows<float>{right.data(), shape.columns},
                  StoreRows<float>{out.data(), shape.columns});
  });
}

TEST_F(DeviceAudit, ChainsAndScan) {
  const auto x = noise(0, 1, elements);
  const auto gaps = zip(x, noise(0, 1, elements), SquaredGap{});
  const auto out = allocate<float>(exec, "out", elements);
  const Workspace workspace;
  audit_step([&] {
    store("store", exec, out, gaps);
    reduce("reduce", exec, gaps);
    scan("scan", exec, out, x, Scan::inclusive, Sum{}, workspace);
  });
}

TEST_F(DeviceAudit, Filter) {
  const auto x = noise(0, 1, elements);
  const Workspace workspace;
  // The result is a new array.
  audit_step([&] { filter("filter", exec, x, IsAboveHalf{}, workspace); }, {.allocations = 1});
}

TEST_F(DeviceAudit, GroupByReduce) {
  const auto x = noise(0, 1, elements);
  const Workspace workspace;
  for (const Index groups : {Index{10}, elements / 10}) {
    const auto keys = noise<int>(0, static_cast<double>(groups), elements);
    const auto sums = allocate<float>(exec, "sums", groups);
    audit_step([&] { group_by_reduce("group_by_reduce", exec, sums, keys, x, Sum{}, workspace); });
  }
}

TEST_F(DeviceAudit, GroupBy) {
  constexpr Index groups = elements / 10;
  const auto x = noise(0, 1, elements);
  const auto keys = noise<int>(0, groups, elements);
  const Workspace workspace;
  // The offsets and the values are new arrays.
  audit_step([&] { group_by("group_by", exec, keys, x, groups, workspace); }, {.allocations = 2});
}

}  // namespace
}  // namespace plait::patterns
