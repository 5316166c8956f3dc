// Files as other tools leave them.
#include <plait/core/checkpoint.hpp>
#include <plait/core/io/warning.hpp>

#include "files.hpp"

namespace plait::test {
namespace {

class EverydayFiles : public Files {
 protected:
  EverydayFiles() {
    io::set_warning_handler([this](const std::string& message) { warnings += message; });
  }
  ~EverydayFiles() override { io::set_warning_handler({}); }

  void bring(const std::string& sample, const std::string& name) const {
    std::filesystem::create_directories((folder.path() / name).parent_path());
    saved(name, read_bytes(io_sample(sample)));
  }

  std::string warnings;
};

TEST_F(EverydayFiles, NpzArraysAreChosenByName) {
  EXPECT_EQ(values_in(io_sample("arrays.npz") + ":x"), counting(24));
  EXPECT_EQ(io::read_labels(io_sample("arrays.npz") + ":y").text_of(1), "dog");
  EXPECT_TRUE(mentions(refusal_of(io_sample("arrays.npz")), "'x', 'y'"));
  EXPECT_TRUE(
      mentions(refusal_of(saved("cut.npz", read_bytes(io_sample("arrays.npz")).substr(0, 99))),
               "truncated"));
}

TEST_F(EverydayFiles, TiffKeepsItsNumbersAndPages) {
  EXPECT_EQ(io::DataReader(io_sample("stack.tif")).shape(), (Shape{2, 3, 4, 1}));
  EXPECT_EQ(values_in(io_sample("stack.tif")), counting(24));
  EXPECT_EQ(values_in(io_sample("tiled_planes.tif")), counting(Index{2} * 18 * 3));
  EXPECT_EQ(values_in(io_sample("palette.tif")), values_in(io_sample("palette.png")));
  EXPECT_TRUE(mentions(
      refusal_of(saved("cut.tif", read_bytes(io_sample("stack.tif")).substr(0, 40))), "truncated"));
}

TEST_F(EverydayFiles, PhotographsAreTurnedUpright) {
  // Each page is stored in another of the eight orientations.
  const Numbers pages = values_in(io_sample("orientations.tif"));
  for (std::size_t i = 0; i < 48; ++i) ASSERT_EQ(pages.at(i), i % 6);
  io::DataReader turned(io_sample("turned.jpg"));
  EXPECT_EQ(turned.shape(), (Shape{1, 16, 8, 1}));
  EXPECT_NEAR(all_values(turned).front(), 0, 2);
  EXPECT_NEAR(all_values(turned).back(), 200, 2);
}

TEST_F(EverydayFiles, AFolderSaysWhatItLeavesOutAndSubfoldersAreClasses) {
  for (const char* name : {"set/cat/1.jpg", "set/cat/2.jfif", "set/dog/1"}) bring("rgb.jpg", name);
  saved("set/notes.txt", "none");
  const io::DataReader reader(folder / "set/");
  EXPECT_EQ(reader.labels().names, (std::vector<std::string>{"cat", "dog"}));
  EXPECT_EQ(reader.labels().values, (Numbers{0, 0, 1}));
  EXPECT_TRUE(mentions(warnings, "'notes.txt'"));
  EXPECT_EQ(io::DataReader(folder / "set/cat").labels().size(), 0);
}

TEST_F(EverydayFiles, FullRangeVideoIsNotStretched) {
  const std::string frame = std::string(256, '\x10') + std::string(512, '\x80');
  const auto first_value = [&](const char* range) {
    return values_in(saved("v.y4m", text("YUV4MPEG2 W16 H16 F25:1 C444 XCOLORRANGE=", range,
                                         "\nFRAME\n", frame)))
        .front();
  };
  EXPECT_EQ(first_value("FULL"), 16);
  EXPECT_EQ(first_value("LIMITED"), 0);
}

TEST_F(EverydayFiles, TablesFromPandasAndFromGermanSpreadsheets) {
  EXPECT_EQ(values_in(saved("a.csv", "0,1,2\n1.5,2,7\n")), (Numbers{1.5, 2, 7}));
  EXPECT_TRUE(mentions(refusal_of(saved("a.csv", "0,1,2\n5,3,9\n")), "text.header"));
  EXPECT_EQ(values_in(saved("a.csv", "0,1,2\n0,2,2\n1,1,0\n")).size(), 9);
  const std::string grouped = saved("b.csv", "a;b\n1.500;2\n12.000;3\n800;4\n");
  EXPECT_TRUE(mentions(refusal_of(grouped), "text.decimal"));
  EXPECT_EQ(values_in(grouped, {.text = {.decimal = ','}}), (Numbers{1500, 2, 12000, 3, 800, 4}));
}

TEST_F(EverydayFiles, NoneIsMissingAmongNumbersAndANameAmongNames) {
  const std::string table = saved("a.csv", "x,n,kind\nNone,1,None\n2,None,mild\n");
  EXPECT_TRUE(std::isnan(values_in(table, {.label_column = "kind", .allow_missing = true})[0]));
  EXPECT_TRUE(mentions(refusal_of(table, {.label_column = "n"}), "label of row 2 is missing"));
}

TEST_F(EverydayFiles, OtherFormatsAreNotCalledCorrupt) {
  using namespace std::string_literals;
  for (const std::string& head :
       {"RIFF\4\0\0\0WAVEfmt "s, "RIFF\4\0\0\0WEBPVP8 "s, "BM\0\0\0\0\0\0"s}) {
    const std::string message = refusal_of(saved("file", head));
    EXPECT_TRUE(mentions(message, "Plait"));
    EXPECT_FALSE(mentions(message, "corrupt"));
  }
}

TEST_F(EverydayFiles, ACheckpointHasOneWriter) {
  const auto open = [&] {
    return std::make_unique<Checkpointer>(CheckpointOptions{folder / "k.h5"},
                                          io::FileKind{"test", 1}, io::Settings{});
  };
  auto first = open();
  EXPECT_TRUE(mentions(error_of(open), "another run"));
  first.reset();
  EXPECT_EQ(error_of(open), "");
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace plait::test
