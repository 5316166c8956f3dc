#include <plait/circuits/split.hpp>
#include <plait/circuits/templates.hpp>

#include "support/support.hpp"

namespace plait::circuits {
namespace {

Circuit pixels() { return image_circuit({1, 28, 28}, ImageGraph::quad_graph, {.units = 64}); }

TEST(Traffic, OfALargeModelIsFarLessAtTheCutThanInGradients) {
  const Circuit circuit = pixels();
  const double alone = count_traffic(circuit, 1).work;
  for (const int ranks : {2, 3, 8}) {
    const Traffic chosen = count_traffic(circuit, ranks);
    const Traffic rows = count_traffic(circuit, ranks, {.split = Split::rows});
    EXPECT_EQ(chosen.parts, ranks);
    EXPECT_EQ(rows.gradient.bytes, 8 * circuit.parameter_count() * (ranks - 1) / ranks);
    EXPECT_LT(20 * chosen.cut.bytes, rows.gradient.bytes);
    EXPECT_LT(chosen.work, 1.25 * alone / ranks);
  }
}

TEST(Traffic, SplitsTheRowsWhereThatIsCheaper) {
  const Circuit chain = hidden_markov_model(50, {.units = 64, .inputs = {categorical(2)}});
  EXPECT_EQ(count_traffic(chain, 4, {.batch = 2048}).parts, 1);
  EXPECT_EQ(count_traffic(pixels(), 4, {.batch = 4096, .training = false}).parts, 1);
}

TEST(Traffic, CombinesBothSplitsOnManyRanks) {
  const int parts = count_traffic(pixels(), 1024, {.batch = 16384}).parts;
  EXPECT_GT(parts, 1);
  EXPECT_LT(parts, 1024);
}

}  // namespace
}  // namespace plait::circuits
