#include <plait/core/io/writer.hpp>

#include <fmt/format.h>

#include "files.hpp"

namespace plait::test {
namespace {

using TextFiles = Files;
using Names = std::vector<std::string>;

TEST_F(TextFiles, QuotesKeepTheTextOfACell) {
  const std::string header =
      "\"a,b\", \"c\"\"d\" ,5\" nail,\"say \"hi\" now\",\"e\n\nf\",\"\"\"\"\n";
  const io::DataReader reader(saved("quotes.csv", header + "1,2,3,4,5,6\n"));
  EXPECT_EQ(reader.columns().names,
            (Names{"a,b", "c\"d", "5\" nail", "say \"hi\" now", "e\n\nf", "\""}));
}

TEST_F(TextFiles, EveryWayOfSavingATableGivesTheSameNumbers) {
  const Names saved_as{
      "1.5,2,-3\n4,0.25,1000\n",
      "a,b,c\n1.5,2,-3\n4,0.25,1000",
      "\ufeff1.5,2,-3\r\n4,0.25,1e3\r\n",
      "a,b,c\r1.5,2,-3\r4,0.25,1000\r",
      "Results, as of May\n\na,b,c\n1.5,2,-3\n4,0.25,1000\n",
      "Results,,\n,,\na,b,c\n1.5,2,-3\n,,\n4,0.25,1000\n,,\n",
      "Results of 2024\n1.5,2,-3\n4,0.25,1000\n",
      "\"a,x\",\"b\ny\",\"c\"\"\"\n\"1.5\",\"2\",\"-3\"\n\"4\",\"0.25\",\"1,000\"\n",
      " a , b , c \n 1.5 , +2 , \u22123 \n\n  \n4., .25, 1.0D3\n",
      "# made by hand\n1.5,2,-3\n# 9,9,9\n4,0.25,1000\n",
      "sep=;\na;b;c\n1,5;2;-3\n4;0,25;1.000\n",
      "1,500;2;-3\n4;0,250;1000\n",
      "a\tb\tc\n1,5\t2\t-3\n4\t0,25\t1 000\n",
      "  1.5   2\t-3\n4 2.5e-1 1000 \n",
      "a|b|c\n1.5|2|-3\n4|0.25|1000\n",
      "a,b,c\n1.5,2,-3,\n4,0.25,1000,\n",
      "1.5;2;-3;\n4;0.25;1000;\n",
      ",a,b,c\n0,1.5,2,-3\n1,4,0.25,1000\n",
      ",0,1,2\n0,1.5,2,-3\n1,4,0.25,1000\n",
      "0,1,2\n1.5,2.0,-3.0\n4.0,0.25,1000.0\n",
      "\"a\" \"b\" \"c\"\n\"1\" 1.5 2 -3\n\"2\" 4 0.25 1000\n",
      "mass,2019,2020\n1.5,2,-3\n4,0.25,1000\n",
      gzipped("a,b,c\n1.5,2,-3\n4,0.25,1000\n")};
  for (const std::string& bytes : saved_as) {
    SCOPED_TRACE(bytes);
    const std::string path = saved("mes données.CSV", bytes);
    ASSERT_EQ(refusal_of(path), "");
    EXPECT_EQ(io::DataReader(path).shape(), (Shape{2, 3}));
    EXPECT_EQ(values_in(path), (Numbers{1.5, 2, -3, 4, 0.25, 1000}));
  }
}

TEST_F(TextFiles, Utf16IsDecoded) {
  std::string bytes = "\xff\xfe";
  for (const char c : std::string("\xe9\tb\r\n1\t2\r\n")) bytes += {c, '\0'};
  io::DataReader reader(saved("a.txt", bytes));
  EXPECT_EQ(reader.columns().names, (Names{"é", "b"}));
  EXPECT_EQ(all_values(reader), (Numbers{1, 2}));
  EXPECT_EQ(io::read_text(folder / "a.txt"), "é\tb\r\n1\t2\r\n");
}

TEST_F(TextFiles, TwoReadingsNameTheOptionThatSettlesThem) {
  const std::string grouped = saved("a.tsv", "1,234\t5\n6\t7\n");
  EXPECT_TRUE(mentions(refusal_of(grouped), "text.decimal"));
  EXPECT_EQ(values_in(grouped, {.text = {.decimal = ','}})[0], 1.234);
  EXPECT_EQ(values_in(grouped, {.text = {.decimal = '.'}})[0], 1234);
  const std::string column = saved("b.csv", "mass\n1,5\n2,25\n");
  EXPECT_TRUE(mentions(refusal_of(column), "text.decimal"));
  EXPECT_EQ(values_in(column, {.text = {.decimal = ','}}), (Numbers{1.5, 2.25}));
  EXPECT_EQ(values_in(column, {.text = {.delimiter = ','}}), (Numbers{1, 5, 2, 25}));
  const std::string counted = saved("c.csv", "0,1,2,3\n7,7,0,7\n");
  EXPECT_TRUE(mentions(refusal_of(counted), "text.header"));
  EXPECT_EQ(values_in(counted, {.text = {.header = true}}).size(), 4U);
  EXPECT_EQ(values_in(counted, {.text = {.header = false}}).size(), 8U);
  EXPECT_TRUE(mentions(refusal_of(saved("d.csv", "1,7,3x\n4,5,6\n7,8,9\n")), "'3x'"));
}

TEST_F(TextFiles, MissingValuesAreNanOrRefusedWithTheirPlace) {
  const std::string path = saved("a.csv", "a,b,c\n1,2,3\n\n4,,NA\n#N/A,nan,5\n,,\n");
  EXPECT_TRUE(mentions(refusal_of(path), "row 2 (line 4), column 2 ('b') is missing"));
  std::string pattern;
  for (const double value : values_in(path, {.allow_missing = true}))
    pattern += std::isnan(value) ? '?' : '.';
  EXPECT_EQ(pattern, "....????.???");
  EXPECT_EQ(values_in(saved("b.csv", "Title,\n,\n1,2\n3,4\n"), {.allow_missing = true}),
            (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(
      values_in(saved("c.csv", "1,a\n,\n3,b\n"), {.label_column = "1", .allow_missing = true}),
      (Numbers{1, 3}));
}

TEST_F(TextFiles, FaultsAreRefusedWithTheirLine) {
  const std::vector<std::array<std::string, 2>> faults{
      {"1,2,3\n4,5\n6,7,8\n", "line 2 has 2 cells"},
      {"1.5,2\n4,5,6\n6,7,8\n", "line 1 has 2 cells"},
      {"a,b\n1,2\n3,4,5\n6,7\n8,9\n", "line 3 has 3 cells"},
      {"a,b\n1,2\n3,x\n4,5\n", "(line 3), column 2 ('b') is 'x'"},
      {"1,2\n3,\"4\n5,6\n", "line 2 opens a quote"},
      {"1,2\n3,1e999\n", "infinite"},
      {"1,5;2\n3.25;4\n", "decimal mark"},
      {"# only a remark\n", "holds no rows"},
      {"", "is empty"},
      {std::string("1,2\n3,\0\0", 8), "zero bytes"},
      {gzipped("1,2\n3,4\n").substr(0, 20), "truncated"}};
  for (const auto& fault : faults)
    EXPECT_TRUE(mentions(refusal_of(saved("a.csv", fault[0])), fault[1])) << fault[0];
}

TEST_F(TextFiles, TheLabelColumnIsPickedByNameOrPosition) {
  const std::string path = saved("a.csv", "kind,x,y\n#f00,1,2\n\"b, c\",3,4\n#f00,5,6\nd,7,8\n");
  for (const char* column : {"kind", "KIND", "0", "-3"}) {
    io::DataReader reader(path, {.label_column = column});
    EXPECT_EQ(all_values(reader), (Numbers{1, 2, 3, 4, 5, 6, 7, 8}));
    EXPECT_EQ(reader.labels(), (io::Labels{{0, 1, 0, 2}, {"#f00", "b, c", "d"}}));
    EXPECT_EQ(reader.columns(), (io::Columns{2, {"x", "y"}, "kind"}));
  }
  EXPECT_TRUE(mentions(refusal_of(path), "label_column"));
  EXPECT_TRUE(mentions(refusal_of(path, {.label_column = "z"}), "it has 'kind', 'x', 'y'"));
  EXPECT_EQ(values_in(path, {.rows = 2, .drop_columns = {"kind", "2"}}), (Numbers{1, 3}));
  EXPECT_EQ(io::DataReader(saved("b.csv", "1,2,cat\n3,4,dog\n"), {.label_column = "-1"}).rows(), 2);
  EXPECT_TRUE(mentions(refusal_of(saved("c.csv", "x,y\n1,a\n2,\n"), {.label_column = "y"}),
                       "label of row 2"));
}

TEST_F(TextFiles, ColumnsAreMatchedToTheModelByName) {
  const io::ReadOptions options{.match = io::Columns{2, {"x", "y"}, "kind"}};
  io::DataReader reader(saved("a.csv", "y,id,kind,x\n2,r1,a,1\n4,r2,b,3\n"), options);
  EXPECT_EQ(all_values(reader), (Numbers{1, 2, 3, 4}));
  EXPECT_EQ(reader.labels().text_of(1), "b");
  EXPECT_EQ(values_in(saved("b.csv", "# y x\n2 1\n"), options), (Numbers{1, 2}));
  EXPECT_EQ(values_in(saved("c.csv", "1,2\n"), options), (Numbers{1, 2}));
  EXPECT_EQ(io::DataReader(saved("d.csv", "x,y,kind\n1,2,\n"), options).labels().size(), 0);
  EXPECT_TRUE(mentions(refusal_of(saved("e.csv", "x,z\n1,2\n"), options), "column 'y'"));
  EXPECT_TRUE(mentions(refusal_of(saved("f.csv", "1,2,3\n"), options), "the model expects 2"));
}

TEST_F(TextFiles, ALabelFileMustHaveOneLabelPerRow) {
  const std::string data = saved("x.csv", "1,2\n3,4\n5,6\n");
  for (const char* bytes : {"Ankle boot\nBag\nBag\n", "item\nAnkle boot\nBag\nBag",
                            ",0\n0,Ankle boot\n1,Bag\n2,Bag\n"}) {
    const io::DataReader reader(data, {.rows = 2, .labels = saved("y.csv", bytes)});
    EXPECT_EQ(reader.labels(), (io::Labels{{0, 1}, {"Ankle boot", "Bag"}}));
  }
  EXPECT_TRUE(
      mentions(refusal_of(data, {.labels = saved("y.csv", "1\n2\n")}), "has 2 labels; expected 3"));
  EXPECT_TRUE(mentions(refusal_of(data, {.labels = saved("y.csv", "y\n1\n2\n")}), "has 2 labels"));
  EXPECT_EQ(io::read_labels(saved("y.txt", "+1\n-1\n1.0\n")), (io::Labels{{1, -1, 1}}));
}

TEST_F(TextFiles, TextLabelsComeBackAsWrittenAndAreNoFormulas) {
  const Names texts{"=1+1", "a,\"b\"", "'@x", "été\nhiver", "#1", "007"};
  const io::Labels labels = io::labels_from_text(texts);
  for (const char* name : {"y.csv", "y.npy", "y.h5"}) {
    io::write_labels(folder / name, labels);
    EXPECT_EQ(io::read_labels(folder / name), labels) << name;
  }
  EXPECT_TRUE(read_bytes(folder / "y.csv").starts_with("'=1+1\n\"a,\"\"b\"\"\"\n''@x\n"));
}

TEST(Labels, ClassesMatchAcrossFilesOfNumbersAndText) {
  const io::Labels classes = io::classes_of(io::labels_from_text(Names{"x", "2", "x", "10"}));
  const std::vector<int> indices = io::class_indices({{2, 3, 10}}, classes);
  EXPECT_EQ(indices, (std::vector{1, -1, 0}));
  EXPECT_EQ(io::select(classes, std::vector{2}).text_of(0), "x");
}

TEST_F(TextFiles, LibsvmStaysSparse) {
  io::DataReader reader(saved("a9a", "# remark\n+1 qid:3 4:2 1:0.5 # why\r\n-1\n-1 2:-1e2\n"));
  ASSERT_TRUE(reader.is_sparse());
  const auto sparse = reader.read_sparse<float>({0, 3});
  EXPECT_EQ(sparse.offsets, (Shape{0, 2, 2, 3}));
  EXPECT_EQ(sparse.columns, (std::vector{0, 3, 1}));
  EXPECT_EQ(all_values(reader), (Numbers{0.5, 0, 0, 2, 0, 0, 0, 0, 0, -100, 0, 0}));
  EXPECT_EQ(reader.labels().values, (Numbers{1, -1, -1}));
  for (const char* line :
       {"1 2:1 2:3", "1 1:1 2", "1 1:1 2:", "1 1:1 -2:1", "1 1:1 9999999999:1"}) {
    EXPECT_TRUE(mentions(refusal_of(saved("b", line)), "line 1 has")) << line;
  }
}

TEST_F(TextFiles, LibsvmLinesUpWithItsModel) {
  const auto lined_up = [&](const std::string& train, const std::string& test) {
    const io::Columns model = io::DataReader(saved("train", train)).columns();
    return values_in(saved("test", test), {.match = model});
  };
  EXPECT_EQ(lined_up("1 0:1 2:1", "1 1:5"), (Numbers{0, 5, 0}));
  EXPECT_EQ(lined_up("1 1:1 3:1", "1 2:5"), (Numbers{0, 5, 0}));
  EXPECT_EQ(lined_up("1 1:1 3:1", "1 0:9 2:5 4:9"), (Numbers{0, 5, 0}));
  EXPECT_EQ(lined_up("1,2,3", "1 3:5"), (Numbers{0, 0, 5}));
  EXPECT_TRUE(mentions(error_of([&] { lined_up("1,2,3", "1 2:5"); }), "text.zero_based"));
}

TEST_F(TextFiles, ThreadsReadALongTableAsOneDoesAndNameItsFirstFault) {
  constexpr Index rows = 100000;
  std::string table = "a,b\r\n";
  for (Index i = 0; i < rows; ++i) {
    table += i % 999 == 0 ? text('"', 2 * i, "\",", 2 * i + 1, "\r\n\r\n# a remark\r\n")
                          : text(2 * i, ',', 2 * i + 1, "\r\n");
  }
  EXPECT_TRUE(
      all_close(values_in(saved("t.csv", table), {.allow_text = true}), counting(2 * rows), 0));
  EXPECT_TRUE(
      mentions(refusal_of(saved("t.csv", table + "1,x\r\n1,y\r\n")), "row 100001 (line 100204)"));
}

TEST_F(TextFiles, RandomTablesReadBackExactlyInAnyOrder) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const Index rows = trial == 0 ? 9000 : 1 + static_cast<Index>(random() % 600);
    const Index width = 3 + static_cast<Index>(random() % 5);
    const char delimiter = ",;\t "[trial % 4];
    const char* line_end = std::array{"\r\n", "\n", "\r"}[trial % 3];
    Numbers values = uniform_values<double>(rows * width, trial, -1e4, 1e4);
    std::string bytes;
    for (Index i = 0; i < rows * width; ++i) {
      std::string cell = random() % 2 == 0 ? fmt::format("{}", values[i])
                                           : fmt::format("{:.{}f}", values[i], random() % 12);
      values[i] = std::stod(cell);
      if (trial % 8 == 1 || trial % 8 == 2) std::replace(cell.begin(), cell.end(), '.', ',');
      bytes += random() % 50 == 0 ? '"' + cell + '"' : cell;
      bytes += (i + 1) % width == 0 ? std::string(line_end) : std::string(1, delimiter);
    }
    io::DataReader reader(saved("a.csv", bytes));
    ASSERT_EQ(all_values(reader), values) << trial;
    for (int jump = 0; jump < 5; ++jump) {
      const auto row = static_cast<Index>(random() % rows);
      Numbers one(width);
      reader.read({row, row + 1}, std::span(one));
      ASSERT_TRUE(std::equal(one.begin(), one.end(), values.begin() + row * width)) << trial;
    }
  }
}

}  // namespace
}  // namespace plait::test
