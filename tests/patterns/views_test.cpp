#include <plait/patterns/collections.hpp>
#include <plait/patterns/context.hpp>

#include "support/layouts.hpp"
#include "support/tools.hpp"

namespace plait::patterns {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct IsOdd {
  KOKKOS_FUNCTION bool operator()(int x) const { return x % 2 == 1; }
};
struct Parity {
  KOKKOS_FUNCTION int operator()(int x) const { return x % 2; }
};
struct Negate {
  KOKKOS_FUNCTION void operator()(int& x) const { x = -x; }
};

const std::vector<int> one_to_six{1, 2, 3, 4, 5, 6};

template <class View>
void expect_every_pattern_to_read(const Exec& exec, const View& view) {
  const std::string label = "plait::test";
  EXPECT_EQ(download(exec, evaluate(label, exec, view)), one_to_six);
  EXPECT_EQ(reduce(label, exec, view), 21);
  EXPECT_THAT(download(exec, filter(label, exec, view, IsOdd{})), ElementsAre(1, 3, 5));
  EXPECT_THAT(download(exec, group_by(label, exec, map(view, Parity{}), view, 2).values),
              ElementsAre(2, 4, 6, 1, 3, 5));
  const auto six = zeros<int>(exec, label, 6);
  scan(label, exec, six, view);
  EXPECT_THAT(download(exec, six), ElementsAre(1, 3, 6, 10, 15, 21));
  const auto three = zeros<int>(exec, label, 3);
  reduce_rows(label, exec, three, view);
  EXPECT_THAT(download(exec, three), ElementsAre(5, 7, 9));
  const auto negated = map(view, Parity{});
  for_each(label, exec, view, Negate{});
  EXPECT_THAT(download(exec, view), ElementsAre(-1, -2, -3, -4, -5, -6));
  EXPECT_EQ(reduce(label, exec, negated), -3) << "a source reads its View when it is consumed";
}

TEST(PatternViews, InputsOfAnyLayoutStandForTheirRowMajorEntries) {
  test::for_each_layout(upload(Exec(), "matrix", one_to_six, 2, 3), [](const auto& view) {
    test::expect_own_labels_and_instance(
        [&](const Exec& exec) { expect_every_pattern_to_read(exec, view); });
  });
}

TEST(PatternViews, TargetsThatCannotBeWrittenInOrderAreRefusedByName) {
  const Exec exec;
  test::for_each_layout(upload(exec, "matrix", one_to_six, 2, 3), [&]<class View>(
                                                                      const View& view) {
    if constexpr (std::is_same_v<typename View::memory_space, Memory>) {
      const auto refused = HasSubstr("the target of mine has gaps, another layout");
      EXPECT_THAT(test::error_of([&] { store("mine", exec, view, constant(0)); }), refused);
      EXPECT_THAT(test::error_of([&] { scan("mine", exec, view, view); }), refused);
      EXPECT_THAT(test::error_of([&] { group_by_reduce("mine", exec, view, constant(0), view); }),
                  refused);
      EXPECT_THAT(test::error_of([&] { Context(exec).wrap(view); }),
                  HasSubstr("a wrapped array has gaps"));
      EXPECT_EQ(download(exec, view), one_to_six);
    }
  });
}

}  // namespace
}  // namespace plait::patterns
