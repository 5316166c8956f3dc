#include <plait/core/io/picture.hpp>
#include <plait/neuro/pooling.hpp>

#include "apps/command_line.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

int some_ranks(int wanted) { return has_mpirun() ? wanted : 1; }

/// Each run of `length` values to a mean of 0 and a variance of 1, taking every `step`-th together.
std::vector<double> standardized(std::vector<double> values, Index length, Index step) {
  const auto count = static_cast<double>(length) / static_cast<double>(step);
  for (Index group = 0; group < std::ssize(values) / length * step; ++group) {
    const Index first = group / step * length + group % step;
    const Index end = first - group % step + length;
    double sum = 0;
    double squares = 0;
    for (Index i = first; i < end; i += step) sum += values[i];
    for (Index i = first; i < end; i += step) squares += std::pow(values[i] - sum / count, 2);
    for (Index i = first; i < end; i += step)
      values[i] = (values[i] - sum / count) / std::sqrt(squares / count);
  }
  return values;
}

TEST_F(NeuroCommand, StandardisesEachImageAndStoresThat) {
  auto images = uniform_values<double>(Index{3} * 12 * 16 * 3, 1);
  for (std::size_t i = 0; i < images.size(); ++i)
    images[i] = i < 576 ? 90 * images[i] + 500 : images[i];
  save("x.npy", images, {3, 12, 16, 3});
  save("z.npy", standardized(images, 576, 1), {3, 12, 16, 3});
  const std::string learn =
      "learn --atoms 6 --patch 4 --crop 8 --updates 3 --batch 2 --lambda 0.3 --local-mean 0 "
      "--precision double ";
  report(learn + "--data @x.npy --standardize --output @x.h5");
  report(learn + "--data @z.npy --output @z.h5");
  const std::string encode = "encode --steps 30 --precision double ";
  report(encode + "--model @z.h5 --data @z.npy --output @a.npy --reconstruction @plain.npy");
  report(
      encode + "--model @x.h5 --data @x.npy --output @b.npy --reconstruction @r.npy --grid 0,0,1",
      some_ranks(2));
  EXPECT_TRUE(all_close(values("b.npy"), values("a.npy"), 1e-9));
  const double spread = (images[1] - images[0]) / (values("z.npy")[1] - values("z.npy")[0]);
  EXPECT_NEAR(values("r.npy")[0] - images[0],
              spread * (values("plain.npy")[0] - values("z.npy")[0]), 1e-7);
}

TEST_F(NeuroCommand, PoolsCodesOnAnyGridOfRanks) {
  save_random("x.npy", {3, 14, 18, 1});
  save_random("d.npy", {5, 4, 4, 1}, 0.3);
  const std::string encode =
      "encode --dictionary @d.npy --data @x.npy --lambda 0.1 --steps 20 --signed --precision "
      "double ";
  report(encode + "--output @a.npy");
  const auto codes = upload(Exec(), "codes", values("a.npy"), 3, 7, 9, 5);
  for (const neuro::Pool kind : {neuro::Pool::max, neuro::Pool::mean}) {
    report(encode + "--pool " + name_of(kind) + " --pool-grid 3,2 --output @p.h5" +
               (has_mpirun() ? " --grid 1,2,2" : ""),
           some_ranks(4));
    EXPECT_EQ(shape("p.h5"), (Shape{3, 3, 2, 5}));
    EXPECT_TRUE(all_close(values("p.h5"),
                          download(Exec(), neuro::pool<double>(Exec(), codes, {kind, {3, 2}})),
                          1e-10));
  }
}

TEST_F(NeuroCommand, PoolsAFolderOfMixedSizesAsEachImageAlone) {
  save_random("d.npy", {5, 4, 4, 1}, 0.3);
  const std::string encode = "encode --dictionary @d.npy --standardize --lambda 0.1 --steps 20 ";
  std::vector<double> alone;
  for (const auto& [name, side] :
       {std::pair{"cat/1.png", 9}, {"cat/2.png", 9}, {"dog/1.png", 14}}) {
    const std::filesystem::path path = folder.path() / "pets" / name;
    std::filesystem::create_directories(path.parent_path());
    io::write_png(
        path, {side, 11, 1, uniform_values<std::uint8_t>(Index{side} * 11, alone.size(), 0, 255)});
    report(encode + "--pool mean --output @one.npy --data " + path.string());
    for (const double value : values("one.npy")) alone.push_back(value);
  }
  for (const int ranks : {1, some_ranks(2)}) {
    EXPECT_EQ(report(encode + "--data @pets --pool mean --output @all.npy --output-labels @y.csv",
                     ranks)["images"],
              3);
    EXPECT_TRUE(all_close(values("all.npy"), alone, 1e-5));
    EXPECT_EQ(read_bytes(folder / "y.csv"), "cat\ncat\ndog\n");
  }
  EXPECT_TRUE(refused(run(encode + "--data @pets --output @all.npy"), "give --pool"));
}

TEST_F(NeuroCommand, ASignalIsATableInAndOut) {
  std::vector<double> signal;
  for (int t = 0; t < 600; ++t)
    signal.insert(signal.end(), {50 + std::sin(0.5 * t), 300 * std::cos(0.5 * t)});
  io::write_array(folder / "eeg.csv", signal, {600, 2}, {.column_names = {"Fz", "Cz"}});
  const std::string learn =
      "learn --data @eeg.csv --atoms 4 --patch 12 --updates 20 --batch 2 --lambda 0.5 --output "
      "@m.h5 ";
  EXPECT_THAT(run(learn).err, HasSubstr("give --signal"));
  report(learn + "--signal --standardize --crop 100 --atom-sheet @atoms.png");
  EXPECT_LT(shape("atoms.png")[2], 1000);

  std::vector<double> swapped;
  for (int t = 0; t < 600; ++t)
    swapped.insert(swapped.end(), {signal[2 * t + 1], 0.01 * t, signal[2 * t]});
  io::write_array(folder / "later.csv", swapped, {600, 3}, {.column_names = {"Cz", "time", "Fz"}});
  report(
      "encode --model @m.h5 --data @later.csv --lambda 0.02 --output @codes.csv --reconstruction "
      "@r.csv",
      some_ranks(2));
  EXPECT_EQ(shape("codes.csv"), (Shape{600, 4}));
  EXPECT_THAT(read_bytes(folder / "r.csv"), ::testing::StartsWith("Fz,Cz\n"));
  EXPECT_TRUE(
      all_close(standardized(values("r.csv"), 1200, 2), standardized(signal, 1200, 2), 0.2));
  EXPECT_NEAR(values("r.csv")[600], signal[600], 0.1);

  for (const std::string table : {"eeg", "later"})
    report(
        text("learn --init @m.h5 --updates 2 --data @", table, ".csv --output @", table, ".npy"));
  EXPECT_EQ(values("later.npy"), values("eeg.npy"));
}

TEST_F(NeuroCommand, ASignalIsCodedAsAnImageOfOneRow) {
  const auto signal = uniform_values<double>(120, 1);
  const auto atoms = uniform_values<double>(45, 2);
  save("signal.npy", signal, {40, 3});
  save("atoms.npy", atoms, {3, 5, 3});
  save("image.npy", standardized(signal, 120, 3), {1, 1, 40, 3});
  save("d.npy", atoms, {3, 1, 5, 3});
  const std::string encode = "encode --lambda 0.2 --steps 20 --precision double --pool max ";
  report(encode +
         "--data @signal.npy --dictionary @atoms.npy --signal --standardize --stride 2 --pool-grid "
         "5 --output @a.npy");
  report(encode +
         "--data @image.npy --dictionary @d.npy --stride 1,2 --pool-grid 1,5 --output @b.npy");
  EXPECT_EQ(shape("a.npy"), (Shape{1, 5, 3}));
  EXPECT_TRUE(all_close(values("a.npy"), values("b.npy"), 1e-10));
}

}  // namespace
}  // namespace plait::test
