#include <bit>
#include <numeric>

#include "ops.hpp"

namespace plait::patterns {
namespace {

/// Runs the random program of a seed, and keeps the bits of all that it reads.
class RandomProgram {
 public:
  RandomProgram(std::uint64_t seed, const ContextOptions& options)
      : random_(seed), context_(Exec(), options) {
    const Index size = std::array<Index, 4>{1, 37, 1000, 40001}[below(4)];
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      buffers_[i] = context_.upload(test::uniform_values<float>(size, seed + i));
    }
    for (int i = 0; i < 40; ++i) step();
    for (const auto& buffer : buffers_) read(buffer);
  }

  const std::vector<std::uint32_t>& bits() const { return bits_; }
  const Counts& counts() const { return context_.counts(); }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  void read(const Buffer<float>& buffer) {
    for (const float value : buffer.to_vector())
      bits_.push_back(std::bit_cast<std::uint32_t>(value));
  }

  void step() {
    const Buffer<float> a = buffers_[below(buffers_.size())];
    const Buffer<float> b = buffers_[below(buffers_.size())];
    Buffer<float>& out = buffers_[below(buffers_.size())];
    const auto blend_with = [&](const Buffer<float>& scalar) {
      context_.store("shift", out, zip(b, broadcast(scalar), ops::Blend{}));
    };
    const auto shrunk = map(a, ops::Scale{1 / static_cast<float>(a.size())});
    const auto rotate = [](Span<float> values) {
      std::rotate(values.begin(), values.begin() + 1, values.end());
    };
    switch (below(11)) {
      case 0:
        out = context_.evaluate("new", zip(a, b, ops::Blend{}));
        break;
      case 1:
        return context_.store("write", out, zip(a, b, ops::Blend{}));
      case 2:
        return context_.store_balanced("balanced", out, zip(a, out, ops::Blend{}));
      case 3:
        return blend_with(context_.reduce("mean", shrunk));
      case 4:
        out = context_.scan("scan", shrunk);
        break;
      case 5:
        return blend_with(context_.reduce(
            "kept", map(context_.filter("filter", a, ops::Above{0}), ops::Scale{1e-5F})));
      case 6:
        return blend_with(context_.reduce(
            "groups", map(context_.group_by_reduce("by", map(b, ops::Bucket{}), shrunk, 2),
                          ops::Scale{0.5F})));
      case 7:
        return context_.for_each("bump", indices(out.size() / 2), ops::BumpEven{}, updates(out));
      case 8:
        return context_.task("rotate", rotate, updates(out));
      case 9:
        return context_.external(
            {"rotate", Place::host}, [=](const Exec& /*exec*/, Span<float> x) { rotate(x); },
            updates(out));
      default:
        if (below(2) == 0) read(a);
    }
  }

  std::mt19937_64 random_;
  Context context_;
  std::array<Buffer<float>, 5> buffers_;
  std::vector<std::uint32_t> bits_;
};

TEST(RandomPrograms, DeferredEqualsImmediateBitForBit) {
  Index dropped = 0;
  Index moved = 0;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    ContextOptions options{.window = seed % 3 == 0 ? 7 : 4096,
                           .device_threshold = 500,
                           .simulate_device = seed % 2 == 0};
    const RandomProgram deferred(seed, options);
    options.mode = Mode::immediate;
    const RandomProgram immediate(seed, options);
    ASSERT_TRUE(deferred.bits() == immediate.bits()) << "seed " << seed;
    EXPECT_LE(deferred.counts().kernels, immediate.counts().kernels);
    EXPECT_LE(deferred.counts().bytes_moved, immediate.counts().bytes_moved);
    dropped += deferred.counts().dropped;
    moved += deferred.counts().uploads;
  }
  EXPECT_GT(dropped, 60);
  EXPECT_GT(moved, 60);
}

/// What a plan gives when its items are cut into this many parts and run last to first.
template <int Number = 0, class Plan>
void run_in_parts(Plan& plan, Index parts) {
  const Index items = plan.begin(Number, Exec());
  for (Index part = parts - 1; part >= 0; --part) {
    detail::step_through<Plan, Number>(plan, detail::part_boundary(items, part, parts),
                                       detail::part_boundary(items, part + 1, parts));
  }
  if constexpr (Number + 1 < Plan::passes) run_in_parts<Number + 1>(plan, parts);
}

template <class Plan>
void run_as_threads(Plan plan, Index threads) {
  std::vector<double> memory(detail::scratch_bytes(plan) / sizeof(double) + 1);
  detail::Scratch scratch(memory.data());
  plan.carve(scratch);
  run_in_parts(plan, threads);
}

TEST(Plans, TheNumberOfThreadsChangesNoBit) {
  constexpr Index n = 100003;
  constexpr KernelForm form = KernelForm::host_simd;
  const auto values = test::uniform_values<float>(n, 1);
  const detail::BorrowedEntries<const float> x{values.data(), n};
  const auto terms = zip(x, map(x, ops::Scale{1.1F}), ops::Blend{});
  using Terms = std::remove_const_t<decltype(terms)>;

  const auto results = [&](Index threads) {
    std::vector<float> out(2 * n + 4);
    run_as_threads(detail::store_plan("map", detail::BorrowedEntries<float>{out.data(), n}, terms),
                   threads);
    run_as_threads(detail::ScanPlan<form, float, Terms, Sum>{terms, {}, &out[n], true}, threads);
    run_as_threads(detail::ReducePlan<form, float, Terms, Sum>{terms, {}, &out[2 * n]}, threads);
    run_as_threads(detail::group_reduce_plan<form, false>(&out[2 * n + 1], 3, 1,
                                                          map(x, ops::Bucket{}), terms, Sum{}),
                   threads);
    return out;
  };
  const std::vector<float> alone = results(1);
  EXPECT_NEAR(alone[2 * n], std::accumulate(alone.begin(), alone.begin() + n, 0.0), 1e-2);
  for (const Index threads : {2, 3, 7, 68, 272}) EXPECT_TRUE(results(threads) == alone) << threads;
}

}  // namespace
}  // namespace plait::patterns
