#include <plait/ml/factor_graph.hpp>

#include <array>

#include "support/support.hpp"

namespace plait::test {
namespace {

const char* const clean_uai =
    "MARKOV\n3\n2 2 3\n3\n1 0\n2 0 1\n2 1 2\n\n2\n0.25 0.75\n\n4\n1 0 0.5 2\n\n6\n1 2 3 4 5 "
    "1e-30\n";

std::string uai_error(const std::string& content) {
  return error_of([&] { ml::parse_uai(content, "g.uai"); });
}

ml::FactorGraph random_factor_graph(std::mt19937& generator) {
  ml::FactorGraph graph;
  std::vector<int> variables;
  for (auto left = 1 + generator() % 5; left > 0; --left)
    variables.push_back(graph.add_variable(static_cast<int>(1 + generator() % 4)));
  for (auto left = generator() % 5; left > 0; --left) {
    std::shuffle(variables.begin(), variables.end(), generator);
    const auto scope = std::span(variables).first(generator() % (variables.size() + 1));
    auto table = uniform_values<double>(graph.table_size(scope), generator(), -300, 300);
    for (double& value : table) value = std::pow(10, value);
    graph.add_factor(scope, table);
  }
  return graph;
}

TEST(Uai, ReadsScopesAndTables) {
  const auto graph = ml::parse_uai(clean_uai, "g.uai");
  EXPECT_EQ(graph.variable_count(), 3);
  EXPECT_EQ(graph.states(2), 3);
  EXPECT_TRUE(all_close(graph.scope(2), std::array{1, 2}, 0));
  EXPECT_TRUE(all_close(graph.table(graph.table_of(1)), std::array{1.0, 0.0, 0.5, 2.0}, 0));
  EXPECT_EQ(ml::uai_text(graph), clean_uai);
}

#ifdef PLAIT_ENABLE_IO
TEST(Uai, ReadsAFileAsPeopleSaveIt) {
  const TemporaryFolder folder;
  write_bytes(
      folder / "a net.UAI",
      "\xEF\xBB\xBF# a title\r\nbayes\r\n3\r\n 2\t2 3 # states\r\n3\r\n1 0 2 0 1\r\n\r\n2 1 2\r\n"
      "2 .25 +7.5E-1 4 1. 0 0.5 2 6 1 2 3 4 5 1e-30#end");
  EXPECT_EQ(ml::uai_text(ml::read_uai(folder / "a net.UAI")), clean_uai);
}
#endif

TEST(Uai, SharesEqualTables) {
  EXPECT_EQ(ml::parse_uai("MARKOV 3 2 2 2 2 2 0 1 2 1 2 4 1 2 3 4 4 1 2 3 4", "g").table_count(),
            1);
}

TEST(Uai, NamesTheLineAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "line 1: the file ends; expected MARKOV or BAYES"},
      {"a,b\n1,2", "line 1: found 'a,b'; expected MARKOV or BAYES"},
      {"MARKOV\n2000000000\n2 2",
       "line 2: the number of variables is 2000000000, but the file ends"},
      {"MARKOV 1\n0\n0", "line 2: variable 0 has 0 states"},
      {"MARKOV 1 2 1\n1 1\n2 1 1", "line 2: a factor names variable 1; expected 0 to 0"},
      {"MARKOV 1 2 1\n2 0 0\n4 1 1 1 1", "line 2: a factor names variable 0 twice"},
      {"MARKOV 2 60000 60000 1\n2 0 1\n1 1", "line 2: a factor's table has over 1048576 entries"},
      {"MARKOV 1 2 1 1 0\n3 1 1 1", "line 2: the table of factor 0 has 3 entries; expected 2"},
      {"MARKOV 1 2 1 1 0 2\n0,5 0,5",
       "line 2: found '0,5'; expected a table's entry, with a decimal point"},
      {"MARKOV 1 2 1 1 0 2\n1 -0.7", "line 2: a table holds -0.7"},
      {"MARKOV 1 2 1 1 0 2\n1 nan", "line 2: a table holds nan"},
      {"MARKOV 1 2 1 1 0 2\n0 0", "line 2: a table holds only zeros"},
      {"MARKOV 1 2 1 1 0 2 1 1\n7", "line 2: found '7' after the last table"}};
  for (const auto& [content, cause] : cases) {
    EXPECT_THAT(uai_error(content), ::testing::StartsWith("g.uai, " + cause));
  }
}

TEST(Uai, ReadsEvidenceInBothFormats) {
  for (const char* evidence : {"2 0 1 2 2", "1\n2 0 1 2 2\n"}) {
    auto graph = ml::parse_uai(clean_uai, "g.uai");
    ml::parse_uai_evidence(evidence, "e", graph);
    ASSERT_EQ(graph.factor_count(), 5);
    EXPECT_TRUE(all_close(graph.table(graph.table_of(4)), std::array{0, 0, 1}, 0));
  }
  auto graph = ml::parse_uai(clean_uai, "g.uai");
  for (const char* evidence : {"", "2 0 1", "1 3 0", "1 0 2"}) {
    EXPECT_THAT(error_of([&] { ml::parse_uai_evidence(evidence, "e", graph); }),
                ::testing::StartsWith("e, line 1: "));
  }
}

TEST(UaiProperty, AnyGraphReadsBackExactly) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::string written = ml::uai_text(random_factor_graph(generator));
    EXPECT_EQ(ml::uai_text(ml::parse_uai(written, "g")), written);
  }
}

TEST(UaiProperty, AFileThatLacksWordsIsRefusedAndAnyDamageGivesAGraphOrOneLine) {
  std::mt19937 generator(2);
  for (int trial = 0; trial < 500; ++trial) {
    std::string content = ml::uai_text(random_factor_graph(generator));
    const std::size_t last_blank = content.find_last_of(" \n", content.size() - 2);
    EXPECT_NE(uai_error(content.substr(0, generator() % last_blank)), "");
    for (int flip = 0; flip < 3; ++flip)
      content[generator() % content.size()] = static_cast<char>(generator());
    EXPECT_THAT(uai_error(content), ::testing::Not(::testing::HasSubstr("\n")));
  }
}

}  // namespace
}  // namespace plait::test
