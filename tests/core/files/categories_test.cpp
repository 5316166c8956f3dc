#include <plait/core/io/data.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/io/writer.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;
using Texts = std::vector<std::string>;

class TextColumns : public ::testing::Test {
 public:
  const TemporaryFolder folder;

  io::Data<float> read(const std::string& content,
                       const std::optional<io::Columns>& model = {}) const {
    write_bytes(folder / "t.csv", content);
    return io::read_data<float>(folder / "t.csv",
                                {.allow_missing = true, .match = model, .allow_text = true});
  }

  static std::vector<float> values_of(const io::Data<float>& data) {
    return {data.values.data(), data.values.data() + data.values.size()};
  }

  static std::string repeated(const std::string& lines) { return lines + lines + lines + lines; }
};

TEST_F(TextColumns, AreSortedCategoriesAndLineUpWithAModels) {
  const auto data = read("sky;wind\nsun;1,5\n\"rain; light\";2\n?;3\nNone;\n");
  EXPECT_THAT(data.columns.categories, ElementsAre(Texts{"None", "rain; light", "sun"}, Texts{}));
  EXPECT_THAT(values_of(data), ElementsAre(2, 1.5, 1, 2, IsNan(), 3, 0, IsNan()));
  const auto later = read("wind,sky\n4,hail\n5,sun\n", data.columns);
  EXPECT_THAT(values_of(later), ElementsAre(3, 4, 2, 5));
  EXPECT_EQ(later.columns.categories[0].back(), "hail");
  EXPECT_THAT(values_of(read("sun,1\n,2\n,3\n", data.columns)),
              ElementsAre(2, 1, IsNan(), 2, IsNan(), 3));
}

TEST_F(TextColumns, HaveAHeaderOnlyIfItsWordsAreNoCategories) {
  const std::string rows = repeated("\"red\",\"big\"\n\"blue\",\"small\"\n");
  EXPECT_EQ(read(rows).shape, (Shape{8, 2}));
  const auto named = read("\"hue\",\"size\"\n" + rows);
  EXPECT_EQ(named.shape, (Shape{8, 2}));
  EXPECT_EQ(named.columns.names, (Texts{"hue", "size"}));
  EXPECT_THAT(values_of(read("size,hue\nbig,red\n", named.columns)), ElementsAre(1, 0));
  EXPECT_THAT(error_of([&] { read("a,b\nc,d\ne,f\n"); }), HasSubstr("with text.header"));
}

TEST_F(TextColumns, AreToldFromNumbersWithAFault) {
  const auto doors = read("doors,price\n" + repeated("5more,high\n2,low\n3,low\n4,low\n"));
  EXPECT_EQ(doors.shape, (Shape{16, 2}));
  EXPECT_EQ(doors.columns.categories[0], (Texts{"2", "3", "4", "5more"}));
  EXPECT_THAT(error_of([&] { read("a,b\n" + repeated("0,1\n1,0\n") + "l,0\n1,1\n"); }),
              HasSubstr("row 9 (line 10), column 1 ('a') is 'l'"));
}

TEST_F(TextColumns, AreWrittenAsTextThatStaysText) {
  const io::Columns columns{
      .count = 2, .names = {"n", "word"}, .categories = {{}, {"=1+1", "a,\"b\""}}};
  io::write_array(folder / "out.csv", std::vector<float>{1, 0, 0, 1}, {2, 2},
                  {.column_names = columns.names, .categories = columns.categories});
  const std::string written = read_bytes(folder / "out.csv");
  EXPECT_EQ(written, "n,word\n1,'=1+1\n0,\"a,\"\"b\"\"\"\n");
  EXPECT_EQ(read(written).columns, columns);
}

TEST_F(TextColumns, WarnOfLikelySlips) {
  std::string warnings;
  io::set_warning_handler([&](const std::string& message) { warnings += message; });
  read("pet,town,n\ncat,Oslo,1\nCat.,Lyon,2\ndog,Total,3\n");
  io::set_warning_handler([](const std::string& /*message*/) {});
  EXPECT_THAT(warnings, HasSubstr("has both 'Cat.' and 'cat'"));
  EXPECT_THAT(warnings, HasSubstr("has 'Total' once"));
  EXPECT_THAT(error_of([&] { read("pet,town\n"); }), HasSubstr("could be a header"));
}

}  // namespace
}  // namespace plait::test
