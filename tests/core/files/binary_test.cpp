#include <plait/core/io/frames.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/writer.hpp>

#include <fstream>
#include <numeric>

#include "files.hpp"

namespace plait::test {
namespace {

using BinaryFiles = Files;

std::string npy_bytes(const std::string& type, const std::string& shape, const std::string& data) {
  const std::string header =
      text("{'descr': '", type, "', 'fortran_order': False, 'shape': (", shape, ")}\n");
  return text("\x93NUMPY\x01", '\0', static_cast<char>(header.size()), '\0', header, data);
}

std::string idx_bytes() { return {"\0\0\x0b\x02\0\0\0\x02\0\0\0\x01\x01\x02\xff\xfe", 16}; }

/// Three grey frames of 4×2 pixels that count up.
std::string video_bytes() {
  std::string bytes = "YUV4MPEG2 W4 H2 F25:1 Ip A1:1 Cmono\n";
  for (char i = 0; i < 24; ++i) bytes += (i % 8 == 0 ? "FRAME\n" : "") + std::string(1, i);
  return bytes;
}

TEST_F(BinaryFiles, NpyIntegersOfEitherByteOrder) {
  for (const int size : {1, 2, 4, 8}) {
    for (const bool big : {false, true}) {
      std::string data = '\x05' + std::string(size - 1, '\0') + std::string(size, '\xff');
      if (big) std::swap(data[0], data[size - 1]);
      const auto read_as = [&](char kind) {
        return values_in(saved("a.npy", npy_bytes(text(big ? '>' : '<', kind, size), "2,", data)));
      };
      EXPECT_EQ(read_as('i'), (Numbers{5, -1}));
      EXPECT_EQ(read_as('u'), (Numbers{5, std::ldexp(1.0, 8 * size) - 1}));
    }
  }
  EXPECT_EQ(values_in(saved("a.npy", npy_bytes("|b1", "1, 2", {1, 0}))), (Numbers{1, 0}));
}

TEST_F(BinaryFiles, NumpysOwnFiles) {
  io::DataReader fortran(io_sample("fortran_big_endian.npy"));
  EXPECT_EQ(fortran.shape(), (Shape{2, 3, 4}));
  EXPECT_EQ(all_values(fortran), counting(24));
  EXPECT_EQ(values_in(saved("a.npy.gz", gzipped(read_bytes(fortran.path())))), counting(24));
  EXPECT_EQ(values_in(io_sample("half.npy"), {.rows = 3}), (Numbers{-2.5, 0x1p-24, 65504}));
  EXPECT_TRUE(mentions(refusal_of(io_sample("half.npy")), "row 4, column 1 is missing"));
  EXPECT_EQ(io::read_labels(io_sample("text.npy")), (io::Labels{{1, 0, 1}, {"cat", "été"}}));
  const io::DataReader labelled(fortran.path(), {.label_column = "-1"});
  EXPECT_EQ(labelled.shape(), (Shape{2, 11}));
  EXPECT_EQ(labelled.labels().values, (Numbers{11, 23}));
}

TEST_F(BinaryFiles, ALargeArrayIsSharedAmongThreads) {
  constexpr Index rows = 4201;
  constexpr Index width = 1001;
  std::vector<float> stored(rows * width);
  std::iota(stored.begin(), stored.end(), 0.0F);
  std::string bytes = npy_bytes("<f4", text(rows, ',', width),
                                {reinterpret_cast<const char*>(stored.data()), 4 * stored.size()});
  EXPECT_TRUE(values_in(saved("a.npy", bytes)) == counting(rows * width));
  const Numbers by_columns =
      values_in(saved("a.npy", bytes.replace(bytes.find("False"), 5, "True ")));
  for (Index i = 0; i < rows * width; i += 97)
    ASSERT_EQ(by_columns[i], i % width * rows + i / width);
  bytes.replace(bytes.size() - 4, 4, 4, '\xff');
  EXPECT_TRUE(mentions(refusal_of(saved("a.npy", bytes)), "row 4201, column 1001 is missing"));
}

TEST_F(BinaryFiles, IdxWithAndWithoutGzip) {
  EXPECT_EQ(values_in(saved("a-idx2", idx_bytes())), (Numbers{258, -2}));
  std::string packed = gzipped(idx_bytes());
  EXPECT_EQ(values_in(saved("a-idx2.gz", packed)), (Numbers{258, -2}));
  packed[packed.size() - 9] ^= 1;
  EXPECT_TRUE(mentions(refusal_of(saved("a-idx2.gz", packed)), "corrupt"));
}

TEST_F(BinaryFiles, WhatIsSeekableDoesNotFollowFromTheName) {
  const std::string npy = npy_bytes("<f4", "2,", "12345678");
  EXPECT_TRUE(io::DataReader(saved("a.npy", npy)).is_seekable());
  EXPECT_FALSE(io::DataReader(saved("a.npy", gzipped(npy))).is_seekable());
  EXPECT_FALSE(io::DataReader(saved("a.csv", "1,2\n")).is_seekable());
}

TEST_F(BinaryFiles, AHeaderThatClaimsTooMuchIsRefused) {
  for (const char* shape : {"3,", "100000000000, 100000000000", "9223372036854775807, 2"}) {
    EXPECT_TRUE(mentions(refusal_of(saved("a.npy", npy_bytes("<f4", shape, "12345678"))),
                         "more than the file holds"));
  }
  EXPECT_TRUE(mentions(refusal_of(saved("a.npy", npy_bytes("<c8", "1,", "12345678"))), "'<c8'"));
  std::string hdf5 = read_bytes(io_sample("h5py.h5"));
  const std::array<Index, 2> lengths{20, 30};
  hdf5.at(hdf5.find(reinterpret_cast<const char*>(lengths.data()), 0, sizeof lengths) + 2) = 1;
  // From version 1.14 on, HDF5 notices it first.
  EXPECT_THAT(refusal_of(saved("a.h5", hdf5) + ":/gzip"),
              ::testing::ContainsRegex("is corrupt|greater than maxdim"));
  EXPECT_TRUE(mentions(refusal_of(saved("a.npz", "PK\x03\x04....")), "zip archive"));
}

TEST_F(BinaryFiles, DatasetsAsH5pyWritesThem) {
  const std::string file = io_sample("h5py.h5");
  for (const char* type : {"u1", "i1", ">i2", "u4", "i8", "f2", ">f4", "f8"}) {
    EXPECT_EQ(values_in(file + ":/types/" + type), counting(24)) << type;
  }
  Numbers ramp = counting(600);
  for (double& value : ramp) value = std::fmod(value, 7);
  EXPECT_EQ(values_in(file + ":/gzip"), ramp);
  EXPECT_EQ(values_in(file + ":lzf"), ramp);
  EXPECT_EQ(values_in(file + ":/flags")[3], 1);
  EXPECT_EQ(io::read_labels(file + ":/names").text_of(0), "été");
  EXPECT_TRUE(mentions(refusal_of(file), "name one"));
  EXPECT_TRUE(mentions(refusal_of(file + ":/no/such"), "it has '/complex'"));
  EXPECT_TRUE(mentions(refusal_of(file + ":/types"), "is not a dataset"));
  EXPECT_TRUE(mentions(refusal_of(file + ":/complex"), "compound"));
}

TEST_F(BinaryFiles, DatasetsOfEveryLayoutBehindAUserBlock) {
  const std::string file = io_sample("layouts.h5");
  for (const char* name : {":contiguous", ":chunked", ":linked"}) {
    EXPECT_EQ(values_in(file + name), counting(24)) << name;
    Numbers half(12);
    io::DataReader reader(file + name);
    reader.read({reader.rows() / 2, reader.rows()}, std::span(half));
    EXPECT_EQ(half.front(), 12) << name;
  }
  for (const char* name : {":cubes", ":rows", ":line"}) {
    EXPECT_EQ(values_in(file + name), counting(204)) << name;
    io::DataReader reader(file + name);
    Numbers rest(204 - reader.columns().count);
    reader.read({1, reader.rows()}, std::span(rest));
    EXPECT_TRUE(all_close(rest, std::span<const double>(counting(204)).last(rest.size()), 0))
        << name;
  }
  EXPECT_EQ(values_in(file + ":unwritten"), Numbers(4, 7));
  EXPECT_EQ(values_in(file + ":holes"), Numbers(16, 7));
}

TEST_F(BinaryFiles, ImagesOfEveryColourType) {
  const Numbers colour{0, 1, 2, 10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42, 50, 51, 52};
  const Numbers grey{0, 10, 20, 30, 40, 50};
  EXPECT_EQ(io::DataReader(io_sample("rgba.png")).shape(), (Shape{1, 2, 3, 3}));
  EXPECT_EQ(values_in(io_sample("rgba.png")), colour);
  EXPECT_EQ(values_in(io_sample("palette.png")), colour);
  EXPECT_EQ(values_in(io_sample("grey_alpha.png")), grey);
  EXPECT_EQ(values_in(io_sample("grey_palette.png")), grey);
  EXPECT_EQ(values_in(io_sample("grey16.png")), (Numbers{0, 1e4, 2e4, 3e4, 4e4, 5e4}));
  for (const char* name : {"rgb.jpg", "cmyk.jpg"}) {
    const Numbers pixels = values_in(io_sample(name));
    ASSERT_EQ(pixels.size(), 16U * 8 * 3);
    EXPECT_TRUE(all_close(std::span(pixels).last(3), Numbers{200, 100, 50}, 0.04)) << name;
  }
}

TEST_F(BinaryFiles, AFolderIsReadInNaturalOrder) {
  io::write_png(folder / "f10.PNG", {1, 1, 3, {7, 8, 9}});
  io::write_png(folder / "F9.png", {1, 1, 1, {2}});
  io::write_png(folder / "f01.png", {1, 1, 1, {1}});
  saved("._f9.png", "a resource fork");
  saved("notes.txt", "no image");
  EXPECT_EQ(values_in(folder.path()), (Numbers{1, 1, 1, 2, 2, 2, 7, 8, 9}));
  io::write_png(folder / "f11.png", {1, 2, 1, {0, 0}});
  EXPECT_TRUE(mentions(refusal_of(folder.path()), "f11.png: is 2x1"));
}

TEST_F(BinaryFiles, VideoIsStreamedForwardAndBack) {
  const std::string path = saved("a b.Y4M", video_bytes());
  EXPECT_EQ(values_in(path), counting(24));
  io::FrameReader frames(path, {.shrink = 2});
  EXPECT_EQ(frames.count(), 3);
  EXPECT_EQ(frames.frame_shape(), (Shape{1, 2, 1}));
  Numbers pixels(2);
  for (const int frame : {2, 0, 0, 1}) {
    frames.read(frame, std::span(pixels));
    EXPECT_EQ(pixels, (Numbers{8 * frame + 2.5, 8 * frame + 4.5}));
  }
}

TEST_F(BinaryFiles, AVideoIsReadPastTheFramesThatOpeningKeeps) {
  constexpr Index side = 4096;
  const std::string path = folder / "long.y4m";
  std::ofstream file(path, std::ios::binary);
  file << "YUV4MPEG2 W4096 H4096 F25:1 Cmono XCOLORRANGE=FULL\n";
  for (char frame = 0; frame < 18; ++frame)
    (file << "FRAME\n").seekp(side * side - 1, std::ios::cur).put(frame);
  file.close();
  io::DataReader reader(path);
  std::vector<float> pixels(2 * side * side);
  for (const int first : {15, 3}) {
    reader.read({first, first + 2}, std::span(pixels));
    EXPECT_EQ(pixels[side * side - 1], first);
    EXPECT_EQ(pixels.back(), first + 1);
  }
}

// Stored 32 wide and 16 high with a white square at the top left, and tagged to turn to the left.
TEST_F(BinaryFiles, AVideoIsTurnedAsItsTagSays) {
  const std::string path = data_file("video/turned.mp4");
  ASSERT_EQ(io::DataReader(path).shape(), (Shape{1, 32, 16, 3}));
  const Numbers pixels = values_in(path);
  EXPECT_GT(pixels[(28 * 16 + 3) * 3], 250);
  EXPECT_LT(pixels[(3 * 16 + 3) * 3], 5);
}

TEST_F(BinaryFiles, AVideoCannotNameOtherFiles) {
  saved("a.y4m", video_bytes());
  EXPECT_TRUE(
      mentions(refusal_of(saved("list.avi", "ffconcat version 1.0\nfile a.y4m\n")), "not a video"));
  EXPECT_TRUE(mentions(refusal_of("concat:" + folder / "a.y4m"), "No such file"));
}

TEST_F(BinaryFiles, OpenPvsFilesAreReadAndWrittenAgain) {
  struct Golden {
    const char* name;
    io::PvpKind kind;
    Shape shape;
    std::size_t first_time;
  };
  for (const Golden& golden :
       {Golden{"recon_dense.pvp", io::PvpKind::dense_activity, {2, 16, 16, 1}, 80},
        Golden{"activity_sparse.pvp", io::PvpKind::sparse_activity, {2, 8, 8, 8}, 80},
        Golden{"weights_shared.pvp", io::PvpKind::shared_weights, {8, 4, 4, 1}, 72}}) {
    io::DataReader reader(io_sample(golden.name));
    EXPECT_EQ(reader.shape(), golden.shape);
    const Numbers values = all_values(reader);
    io::write_array(folder / "a.pvp", values, golden.shape, {.pvp = golden.kind});
    EXPECT_EQ(values_in(folder / "a.pvp"), values);
    // Only the times differ from OpenPV's bytes.
    const std::string ours = read_bytes(folder / "a.pvp");
    const std::string theirs = read_bytes(reader.path());
    EXPECT_EQ(ours.substr(0, golden.first_time), theirs.substr(0, golden.first_time));
    EXPECT_EQ(ours.substr(golden.first_time + 8, 600), theirs.substr(golden.first_time + 8, 600));
  }
}

TEST_F(BinaryFiles, AnyBoxOfAnyFormat) {
  const Shape shape{3, 4, 5, 2};
  std::mt19937_64 random(2);
  for (const char* name : {"a.npy", "a.h5", "a.pvp", "sparse.pvp"}) {
    io::write_array(
        folder / name, counting(120), shape,
        {.pvp = name[0] == 's' ? io::PvpKind::sparse_activity : io::PvpKind::dense_activity});
    io::DataReader reader(folder / name);
    for (int trial = 0; trial < 100; ++trial) {
      io::Box box;
      for (const Index length : shape) {
        box.extent.push_back(random() % 2 == 0 ? length
                                               : static_cast<Index>(random() % (length + 1)));
        box.offset.push_back(static_cast<Index>(random() % (length - box.extent.back() + 1)));
      }
      Numbers expected = counting(120);
      std::erase_if(expected, [&](double value) {
        auto rest = static_cast<Index>(value);
        for (int axis = 3; axis >= 0; rest /= shape[axis--]) {
          const Index at = rest % shape[axis] - box.offset[axis];
          if (at < 0 || at >= box.extent[axis]) return true;
        }
        return false;
      });
      Numbers values(expected.size());
      reader.read_box(box, std::span(values));
      ASSERT_EQ(values, expected) << name;
    }
  }
}

TEST_F(BinaryFiles, EveryTruncationIsRefused) {
  for (const char* name : {"fortran_big_endian.npy", "rgba.png", "rgb.jpg", "recon_dense.pvp",
                           "activity_sparse.pvp"}) {
    const std::string bytes = read_bytes(io_sample(name));
    for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 20) {
      EXPECT_NE(refusal_of(saved(name, bytes.substr(0, size))), "") << name << " cut to " << size;
    }
  }
  const std::string hdf5 = read_bytes(io_sample("h5py.h5"));
  EXPECT_TRUE(
      mentions(refusal_of(saved("a.h5", hdf5.substr(0, hdf5.size() - 1)) + ":/gzip"), "truncated"));
}

TEST_F(BinaryFiles, DamagedFilesAreReadOrRefusedInOneLine) {
  const std::vector<std::array<std::string, 2>> seeds{
      {"a.npy", read_bytes(io_sample("fortran_big_endian.npy"))},
      {"a.idx", idx_bytes()},
      {"a.pvp", read_bytes(io_sample("activity_sparse.pvp"))},
      {"a.pvp", read_bytes(io_sample("weights_shared.pvp"))},
      {"a.csv", "Title\n\"a\";b;c\n1,5;\"2\";NA\n# remark\n4;5;6\n"},
      {"a.svm", "1 1:0.5 3:2\n-1 qid:1 2:1e3 # remark\n"}};
  std::mt19937_64 random(3);
  for (const auto& seed : seeds) {
    for (int trial = 0; trial < 150; ++trial) {
      std::string bytes = seed[1];
      const std::size_t reach = std::min<std::size_t>(bytes.size(), 128);
      for (int edit = 0; edit <= trial % 3; ++edit) {
        bytes[random() % reach] =
            trial % 2 == 0 ? static_cast<char>(random()) : bytes[random() % reach];
      }
      const std::string path = saved(seed[0], bytes);
      const std::string message = error_of([&] {
        io::DataReader reader(path);
        reader.read_sparse<float>({0, reader.rows()});
      });
      ASSERT_TRUE(message.empty() ||
                  (message.starts_with(path) && message.find('\n') == std::string::npos))
          << message;
    }
  }
}

}  // namespace
}  // namespace plait::test
