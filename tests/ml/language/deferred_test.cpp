#include <plait/ml/deferred.hpp>
#include <plait/ml/factorisations.hpp>

#include "plain.hpp"

namespace plait::ml {
namespace {

using test::all_close;
using testing::ElementsAre;
using Later = Vector<double, Context>;

TEST(Deferred, AChainStoresNoTemporaryUntilOneIsRead) {
  const Exec exec;
  constexpr Index count = 10001;
  const Vector<double> numbers = cast<double>(range(exec, 0, count));
  Context context(exec);
  const Later x(context, numbers.view());
  const Later a = 2 * x;
  const Later b = a + 1;
  const Later unused = exp(b);
  EXPECT_EQ(context.counts().run_on_host + context.counts().run_on_device, 0);
  EXPECT_EQ(sum(b), count * count);
  if (on_host<>) {
    EXPECT_EQ(context.counts().in_cache, 2);
    EXPECT_EQ(context.counts().kernels, 1);
    EXPECT_EQ(context.counts().temporaries, 1);
  }
  // The statements that were run in passing still see the x of their time.
  x.assign(0);
  EXPECT_EQ(sum(x), 0);
  EXPECT_EQ(b.get(count - 1), 2 * count - 1);
  EXPECT_EQ(a.get(3), 6);
}

TEST(Deferred, DeadStatementsAreDroppedAndIndependentOnesShareALaunch) {
  const Exec exec;
  Context context(exec);
  const Later x(context, Vector<double>(exec, {1, 2, 3}));
  { const Later dead = exp(x); }
  const Later overwritten(context, 3);
  overwritten.assign(x + 1);
  const Later other = 2 * x;
  context.finish();
  EXPECT_EQ(context.counts().dropped, 2);
  EXPECT_EQ(context.counts().kernels, on_host<> ? 1 : 2);
  EXPECT_THAT(Vector<double>(overwritten + other).to_vector(), ElementsAre(4, 7, 10));
}

TEST(Deferred, ProductsSlicesAndOrdinaryOperands) {
  const Exec exec;
  Context context(exec);
  const Matrix<double, Context> a(context, Matrix<double>(exec, {{1, 2}, {3, 4}}));
  const Vector<double> v(exec, {1, -1});
  const Later w = a * v + v;
  v.assign(100);
  const Matrix<double, Context> centred = a - column_means(a);
  a.assign(transpose(a));
  a.row(0) = a.column(1);
  EXPECT_EQ(context.counts().kernels, 0);
  EXPECT_THAT(w.to_vector(), ElementsAre(0, -2));
  EXPECT_THAT(centred.to_vector(), ElementsAre(-1, -1, 1, 1));
  EXPECT_THAT(a.to_vector(), ElementsAre(3, 4, 2, 4));
  EXPECT_NEAR(determinant(2 * a), 16, 1e-13);
  EXPECT_EQ(argmin(w), 1);
  EXPECT_THAT(test::error_of([&] { return Later(w + w.slice(0, 1)); }),
              testing::HasSubstr("expected it to fit"));
  Context another(exec);
  EXPECT_THAT(test::error_of([&] { return sum(w + Later(another, 2)); }),
              testing::HasSubstr("another context"));
}

/// Random statements on a few names; `make` brings a vector to its home.
template <class V, class Make>
std::vector<double> run_program(std::uint64_t seed, const Make& make,
                                const std::function<void()>& finish) {
  constexpr Index count = 4500;
  std::mt19937_64 random(seed);
  std::vector<V> names;
  for (std::uint64_t i = 0; i < 5; ++i)
    names.push_back(make(random_uniform<double>(Exec(), {i}, count)));
  std::vector<double> seen;
  for (int step = 0; step < 40; ++step) {
    V& target = names[random() % names.size()];
    const V a = names[random() % names.size()];
    const V b = names[random() % names.size()];
    switch (random() % 11) {
      case 0:
        target = a;
        break;
      case 1:
        target.assign((a + b) / 2);
        break;
      case 2:
        target.slice(1, count) = a.slice(0, count - 1);
        break;
      case 3:
        target.slice(5, 9) = 0.25;
        break;
      case 4:
        seen.push_back(a.get(2100));
        break;
      case 5:
      case 6:
        seen.push_back(sum(a + b));
        break;
      case 7:
        if (random() % 4 == 0) finish();
        break;
      default:
        target = 0.9 * a - 0.3 * b;
    }
  }
  for (const V& name : names) seen.push_back(sum(name));
  return seen;
}

TEST(Deferred, RandomProgramsGiveWhatTheyGiveAtOnce) {
  for (std::uint64_t seed = 0; seed < (team_form ? 12U : 150U); ++seed) {
    const auto expected = run_program<Vector<double>>(
        seed, [](const Vector<double>& v) { return v; }, [] {});
    Context context(Exec(),
                    {.mode = seed % 10 == 9 ? patterns::Mode::immediate : patterns::Mode::deferred,
                     .window = seed % 3 == 0 ? 5 : 4096,
                     .simulate_device = seed % 10 == 8});
    const auto make = [&](const Vector<double>& v) {
      return seed % 2 == 0 ? Later(context, v) : Later(context, v.view());
    };
    ASSERT_TRUE(
        all_close(run_program<Later>(seed, make, [&] { context.finish(); }), expected, 1e-11))
        << seed;
    context.finish();
    const patterns::Counts& counts = context.counts();
    EXPECT_EQ(counts.submitted, counts.run_on_host + counts.run_on_device + counts.dropped);
  }
}

}  // namespace
}  // namespace plait::ml
