#include <sys/stat.h>

#include <thread>

#include "ml/factor_graph_support.hpp"

namespace plait::test {
namespace {

class DividedUai : public ::testing::Test {
 public:
  const TemporaryFolder folder{world()};
  const std::string path = folder / "g.uai";
  const ml::FactorGraph graph = shuffled_grid(7, 9);
  const std::string clean = ml::uai_text(graph);

  void write(const std::string& content) const {
    world().barrier();
    if (world().is_root()) write_bytes(path, content);
    world().barrier();
  }

  /// No two tables have like entries, so a few scores tell the graphs apart.
  static void expect_same(const ml::DividedFactorGraph& divided, const ml::FactorGraph& whole) {
    EXPECT_EQ(divided.factor_count(), whole.factor_count());
    std::mt19937 generator(1);
    for (int trial = 0; trial < 4; ++trial) {
      std::vector<int> states(whole.variable_count());
      for (int v = 0; v < whole.variable_count(); v += 2) states[v] = generator() % whole.states(v);
      const auto own = std::span(states).subspan(divided.rows().begin, divided.rows().size());
      EXPECT_NEAR(divided.log_score(own), whole.log_score(states), 1e-10);
    }
  }
};

TEST_F(DividedUai, ReadsAnyLayoutOfTheWords) {
  std::string one_line = clean;
  std::ranges::replace(one_line, '\n', ' ');
  std::string commented = "\xEF\xBB\xBF";
  for (const char c : clean) commented += c == '\n' ? "# 1 2 3, and more\r\n" : std::string(1, c);
  std::string longer_than_a_buffer = clean;
  longer_than_a_buffer.insert(clean.rfind(' '), " #" + std::string(600'000, '7') + '\r');
  for (const std::string& content : {clean, one_line, commented, longer_than_a_buffer}) {
    write(content);
    expect_same(ml::read_uai(path, world()), graph);
  }
}

TEST_F(DividedUai, ReadsAPipe) {
  std::jthread writer;
  if (world().is_root()) {
    EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
    writer = std::jthread([&] { write_bytes(path, clean); });
  }
  expect_same(ml::read_uai(path, world()), graph);
}

TEST_F(DividedUai, RefusesDamageInOneRanksWords) {
  std::vector<std::string> damaged{"", "MARKOV 1 2 0 5", clean + "7\n",
                                   "MARKOV 2 60000 60000 3\n1 0\n2 0 1\n1 1\n1 1"};
  for (std::size_t eighth = 0; eighth < 8; ++eighth) {
    const std::size_t blank = clean.find(' ', clean.size() * eighth * eighth / 55);
    damaged.push_back(clean.substr(0, blank));
    for (const char* word : {" -1", " x", " 1"})
      damaged.push_back(std::string(clean).insert(blank, word));
  }
  for (const std::string& content : damaged) {
    write(content);
    const std::string expected = error_of([&] { ml::parse_uai(content, path); });
    EXPECT_NE(expected, "");
    EXPECT_EQ(error_of([&] { ml::read_uai(path, world()); }), expected);
  }
  EXPECT_THAT(error_of([&] { ml::read_uai(folder / "none.uai", world()); }),
              ::testing::HasSubstr("none.uai: cannot be read"));
}

TEST_F(DividedUai, ReadsEvidence) {
  ml::DividedFactorGraph divided = dealt_in_turn(graph);
  ml::FactorGraph observed = graph;
  for (const int variable : {61, 1, 33}) observed.observe(variable, 0);
  write("1\n3\n61 0\n1 0 # seen\n33 0\n");
  ml::read_uai_evidence(path, divided);
  expect_same(divided, observed);
  const std::vector<int> ones(divided.rows().size(), 1);
  EXPECT_TRUE(std::isinf(divided.log_score(ones)));
  for (const auto& [content, cause] : {std::pair("2 0 0 63 0", "names variable 63"),
                                       std::pair("2 0 0 62 2", "puts variable 62 in state 2"),
                                       std::pair("2\n0 0\n1 x", "line 3: found 'x'")}) {
    write(content);
    EXPECT_THAT(error_of([&] { ml::read_uai_evidence(path, divided); }),
                ::testing::AllOf(::testing::StartsWith(path), ::testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace plait::test
