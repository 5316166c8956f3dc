// Nothing of a table is lost on the way in, or changed on the way out.
#include <plait/core/io/filled_writer.hpp>

#include "files.hpp"

namespace plait::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;
using Texts = std::vector<std::string>;

class WholeTables : public Files {
 protected:
  io::DataReader opened(const std::string& bytes, io::ReadOptions options = {}) const {
    options.allow_missing = options.allow_text = true;
    return io::DataReader(saved("t.csv", bytes), options);
  }
  Texts first_categories(const std::string& bytes, const io::ReadOptions& options = {}) const {
    const io::Columns columns = opened(bytes, options).columns();
    return columns.is_text(0) ? columns.categories[0] : Texts();
  }
  Numbers numbers(const std::string& bytes, const io::ReadOptions& options = {}) const {
    io::DataReader reader = opened(bytes, options);
    return all_values(reader);
  }
};

TEST_F(WholeTables, ALineOfTheTablesWidthIsARowWhateverItStartsWith) {
  EXPECT_EQ(first_categories("item,x\nprice,1\n% change,2\n# of rooms,3\n# a remark\narea,4\n"),
            (Texts{"# of rooms", "% change", "area", "price"}));
  EXPECT_EQ(numbers("item,x\n% change,2\n# of rooms,3\n"), (Numbers{1, 2, 0, 3}));
  EXPECT_EQ(first_categories("# orders\norder,x\n#12,1\n#13,2\n"), (Texts{"#12", "#13"}));
  EXPECT_EQ(first_categories("#12,1\n#13,2\n"), (Texts{"#12", "#13"}));
  EXPECT_EQ(opened("#,kind,x\n1,a,2\n2,b,3\n").columns().names, (Texts{"#", "kind", "x"}));
  EXPECT_EQ(numbers("# made, by hand\na,b\n1,2\n# see also, the notes\n3,4\n"),
            (Numbers{1, 2, 3, 4}));
  EXPECT_TRUE(mentions(error_of([&] { numbers("a,b\n1,2\n#3,4\n5,6\n7,8\n"); }), "'#3'"));
}

TEST_F(WholeTables, QuotedNamesCodesAndRegionsStayText) {
  EXPECT_EQ(opened("\"400\",\"410\"\n1,2\n3,4\n").columns().names, (Texts{"400", "410"}));
  EXPECT_EQ(opened("\"400\",\"410\"\n\"1\",\"2\"\n").rows(), 2);
  EXPECT_EQ(first_categories("zip,x\n\"02116\",1\n\"10001\",2\n"), (Texts{"02116", "10001"}));
  EXPECT_EQ(first_categories("agent,x\n007,1\n12,2\n"), (Texts{"007", "12"}));
  EXPECT_EQ(first_categories("region,x\nEU,1\nNA,2\nAS,3\n"), (Texts{"AS", "EU", "NA"}));
  EXPECT_EQ(first_categories("region,x\n\"EU\",1\nNA,2\n\"AS\",3\n"), (Texts{"AS", "EU"}));
  EXPECT_EQ(first_categories("hue,x\nred,1\nNA,2\nblue,3\n"), (Texts{"blue", "red"}));
}

TEST_F(WholeTables, APointBesideWholeNumbersBetweenTabsIsADoubt) {
  EXPECT_TRUE(mentions(refusal_of(saved("a.tsv", "1.500\t2\n900\t3\n")), "text.decimal"));
  EXPECT_EQ(values_in(saved("a.tsv", "1.500\t2\n9.000\t3\n"))[0], 1.5);
  EXPECT_EQ(values_in(saved("a.tsv", "1.500\t2\n900\t3\n9000\t4\n"))[0], 1.5);
}

TEST_F(WholeTables, TheUserNamesAColumnsKind) {
  const std::string table = "zip,n\n10001,007\n9,12\n";
  const io::DataReader reader = opened(table, {.column_kinds = {"zip=category", "1=count"}});
  EXPECT_THAT(reader.columns().categories, ElementsAre(Texts{"10001", "9"}, Texts{}));
  EXPECT_EQ(numbers("zip,n\n9.0,1\n", {.match = reader.columns()}), (Numbers{1, 1}));
  EXPECT_TRUE(
      mentions(error_of([&] { opened(table, {.column_kinds = {"zip=text"}}); }), "category"));
  EXPECT_TRUE(mentions(refusal_of(saved("b.csv", table), {.column_kinds = {"zip=category"}}),
                       "takes numbers"));
}

// The seconds are those of `date -u +%s`.
TEST_F(WholeTables, DatesAndTimesAreSeconds) {
  for (const char* cell :
       {"2024-02-13", "2024/02/13", "13.02.2024", "13/02/2024", "2/13/24", "13-Feb-2024",
        "\"Feb 13, 2024\"", "2024-02-13T01:00:00+01:00", "2024-02-13 12:00 AM"}) {
    EXPECT_EQ(numbers(text("day,x\n", cell, ",1\n"))[0], 1707782400) << cell;
  }
  EXPECT_THAT(numbers("at,x\n09:30:00.25,1\n,2\n"), ElementsAre(34200.25, 1, IsNan(), 2));
  const std::string either = "day,x\n01/02/2024,1\n";
  EXPECT_TRUE(mentions(error_of([&] { opened(either); }), "text.date_order"));
  EXPECT_EQ(numbers(either, {.text = {.date_order = io::DateOrder::day_first}})[0], 1706745600);
  const io::Columns model = opened("day,x\n02/13/2024,1\n").columns();
  EXPECT_EQ(numbers(either, {.match = model})[0], 1704153600);
  EXPECT_TRUE(
      mentions(error_of([&] { numbers("day,x\n2023-02-28,1\n2023-02-30,2\n2023-03-01,3\n"); }),
               "'2023-02-30'"));
  EXPECT_EQ(io::spell_time(1707782400 - 3600, "%d.%m.%Y"), "13.02.2024");
  EXPECT_EQ(io::spell_time(34200.25, "%H:%M:%S%f"), "09:30:00.250");
}

TEST_F(WholeTables, ClocksAreNoChannels) {
  EXPECT_EQ(values_in(saved("a.csv", "0,5\n0.5,3\n1,4\n1.5,1\n"), {.drop_clocks = true}),
            (Numbers{5, 3, 4, 1}));
  EXPECT_EQ(values_in(saved("a.csv", "v,at\n5,2024-01-01\n3,2024-01-02\n"), {.drop_clocks = true}),
            (Numbers{5, 3}));
  EXPECT_EQ(values_in(saved("a.csv", "0,5\n0.5,3\n1,4\n1.5,1\n"),
                      {.column_kinds = {"0=real"}, .drop_clocks = true})
                .size(),
            8U);
}

TEST_F(WholeTables, LabelsKeepTheirDifferencesAndFindTheirClasses) {
  const io::Labels sections = io::classes_of(io::read_labels(saved("y.txt", "1.1\n1.10\n1.2\n")));
  EXPECT_EQ(sections.names, (Texts{"1.1", "1.10", "1.2"}));
  EXPECT_THAT(io::class_indices(io::read_labels(saved("y.txt", "1.10\n1.2\n")), sections),
              ElementsAre(1, 2));
  const auto indices = [](const Texts& labels, const Texts& classes) {
    return io::class_indices(io::labels_from_text(labels),
                             io::classes_of(io::labels_from_text(classes)));
  };
  EXPECT_THAT(indices({"TRUE", "false"}, {"False", "True"}), ElementsAre(1, 0));
  EXPECT_THAT(indices({"TRUE"}, {"0", "1"}), ElementsAre(1));
  EXPECT_THAT(indices({"A", "CAT"}, {"Cat", "a", "cat"}), ElementsAre(-1, -1));
}

TEST_F(WholeTables, MatrixMarketIsReadAndOtherFormatsAreNamed) {
  const auto market = [&](const std::string& rest) {
    return saved("a.mtx", "%%MatrixMarket matrix " + rest);
  };
  EXPECT_EQ(values_in(market("coordinate real general\n% note\n2 3 2\n2 1 -4\n1 3 1.5\n")),
            (Numbers{0, 0, 1.5, -4, 0, 0}));
  EXPECT_EQ(values_in(market("coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n")),
            (Numbers{1, 1, 1, 0}));
  EXPECT_EQ(values_in(market("array real general\n2 2\n1\n2\n3\n4\n")), (Numbers{1, 3, 2, 4}));
  EXPECT_EQ(values_in(market("array integer skew-symmetric\n3 3\n1\n2\n3\n")),
            (Numbers{0, -1, -2, 1, 0, -3, 2, 3, 0}));
  EXPECT_TRUE(
      mentions(refusal_of(market("coordinate real general\n2 2 2\n1 1 1\n")), "has 1 entries"));
  EXPECT_TRUE(mentions(refusal_of(market("coordinate complex general\n1 1 0\n")), "complex"));
  EXPECT_TRUE(mentions(refusal_of(saved("a", "% iris\n@RELATION iris\n@DATA\n1,2\n")), "ARFF"));
  EXPECT_TRUE(mentions(refusal_of(saved("a", "1,234 1:1\n2 2:1\n")), "one label a row"));
}

TEST_F(WholeTables, FillingChangesNoCellThatWasGiven) {
  const io::Columns model = opened("n;ok;x;day\n1;TRUE;0,5;13.02.2024\n").columns();
  io::DataReader reader =
      opened("id;day;x;ok;n\n007;;-1,50;TRUE;123456789\n=1;1.1.2020;NA;;+2\n", {.match = model});
  std::vector<float> asked(8);
  reader.read({0, 2}, std::span(asked));
  std::vector<float> answers = asked;
  answers[3] = 1707782400;
  answers[5] = 0.2F;
  answers[6] = 0.1F;
  for (const char* name : {"out.csv", "out.npy"}) {
    io::FilledWriter<float> writer(folder / name, reader, reader.columns());
    writer.write_rows(0, asked, answers);
    writer.commit();
  }
  EXPECT_EQ(read_bytes(folder / "out.csv"),
            "id;day;x;ok;n\n007;13.02.2024;-1,50;TRUE;123456789\n'=1;1.1.2020;0,1;FALSE;+2\n");
  EXPECT_EQ(values_in(folder / "out.npy")[0], 123456789);
}

}  // namespace
}  // namespace plait::test
