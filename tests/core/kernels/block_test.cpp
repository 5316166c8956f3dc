#include <plait/core/array.hpp>
#include <plait/core/block.hpp>

#include "support/support.hpp"

namespace plait {
namespace {

/// Each block transposes its matrix through scratch, sums it, and lists its positive entries.
struct EveryStep {
  int rows;
  int columns;
  const double* matrices;
  double* transposes;
  double* sums;
  int* lists;
  int* counts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int size = rows * columns;
    const Index own = block.index();
    auto* const scratch = block.template scratch<double>();
    block.transpose(rows, columns, Rows<double>{matrices + own * size, columns},
                    StoreRows<double>{scratch, rows});
    block.template for_each_slice<double>(columns, rows, [&](int n, auto at) {
      at.store(transposes + own * size + n * rows, at.load(scratch + n * rows));
    });
    // The 1 would show if lanes past the end were counted.
    const auto sum =
        block.template sum<double>(size, [&](auto at) { return at.load(scratch) + 1; });
    const int count = block.select(size, lists + own * size, [&](int i) { return scratch[i] > 0; });
    block.single([&] {
      sums[own] = sum;
      counts[own] = count;
    });
  }
};

template <KernelForm Form>
void expect_steps_match_plain_loops(int rows, int columns, Index work = least_shared_work) {
  SCOPED_TRACE(text(rows, " × ", columns));
  constexpr int blocks = 5;
  const Exec exec;
  const int size = rows * columns;
  const auto values = test::uniform_values<double>(blocks * size, size);
  const auto matrices = upload(exec, "matrices", values);
  const auto transposes = allocate<double>(exec, "transposes", blocks * size);
  const auto sums = allocate<double>(exec, "sums", blocks);
  const auto lists = zeros<int>(exec, "lists", blocks * size);
  const auto counts = allocate<int>(exec, "counts", blocks);
  for_each_block<Form>("steps", exec,
                       {.blocks = blocks, .scratch_bytes = size * Index{8}, .work = work},
                       EveryStep{rows, columns, matrices.data(), transposes.data(), sums.data(),
                                 lists.data(), counts.data()});

  std::vector<double> expected_transposes;
  std::vector<double> expected_sums(blocks);
  const auto listed = download(exec, lists);
  for (int block = 0; block < blocks; ++block) {
    std::vector<int> positive;
    for (int i = 0; i < size; ++i) {
      expected_transposes.push_back(values[block * size + i % rows * columns + i / rows]);
      expected_sums[block] += expected_transposes.back() + 1;
      if (expected_transposes.back() > 0) positive.push_back(i);
    }
    const auto first = listed.begin() + block * size;
    EXPECT_EQ(std::vector<int>(first, first + download(exec, counts)[block]), positive);
  }
  EXPECT_EQ(download(exec, transposes), expected_transposes);
  EXPECT_TRUE(test::all_close(download(exec, sums), expected_sums, 1e-12));
}

TEST(BlockSteps, HaveTheirOwnScratchAlsoInWaves) {
  expect_steps_match_plain_loops<KernelForm::portable>(201, 211);
}

TEST(BlockSteps, AreTheSameOnTheCallingThreadWhateverTheirScratch) {
  for (const int rows : {3, 128, 129}) expect_steps_match_plain_loops<default_form<>>(rows, 256, 1);
}

TEST(BlockSteps, MatchPlainLoopsInBothForms) {
  for (const int rows : {1, 3, 17, 100}) {
    for (const int columns : {1, 16, 21}) {
      expect_steps_match_plain_loops<default_form<>>(rows, columns);
      expect_steps_match_plain_loops<KernelForm::portable>(rows, columns);
    }
  }
}

}  // namespace
}  // namespace plait
