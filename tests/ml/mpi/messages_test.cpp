#include "ml/every_model.hpp"
#include "support/collective_calls.hpp"

#ifdef PLAIT_ENABLE_MPI

namespace plait::test {
namespace {

TEST(CollectiveCalls, OfAFitDoNotGrowWithTheRanks) {
  const Exec exec;
  const auto all = uniform_values<double>(Index{3} * 120, 1, 0, 1);
  for_each_fit([&](const auto& fit) {
    const auto job = [&](const Communicator& ranks) {
      const Interval own = ranks.share_of(120);
      io::Labels labels;
      for (Index row = own.begin; row < own.end; ++row)
        labels.values.push_back(std::floor(5 * all[3 * row]));
      const auto x =
          upload(exec, "x", std::span(all).subspan(3 * own.begin, 3 * own.size()), own.size(), 3);
      fit(exec, x, ml::encode_labels(exec, labels, ranks), ranks);
    };
    // The SVM takes another path, of a round more or less.
    expect_no_more_calls_on_more_ranks(job, 5);
  });
}

}  // namespace
}  // namespace plait::test

#endif
