// Attention, softmax(Q Kᵀ / √d) V, as one kernel of block steps. The matrix of scores is never
// stored whole: each block keeps its own rows in scratch. docs/extending.md explains it.

#include <plait/core/any_view.hpp>
#include <plait/core/block.hpp>
#include <plait/core/random.hpp>
#include <plait/core/runtime.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace simd = plait::simd;
using plait::Index;

struct Attention {
  static constexpr int block_rows = plait::tile_sizes<float>.scratch_rows;
  const float* q;
  const float* k;
  const float* v;
  float* out;
  Index queries;
  int keys, depth, width;
  float scale;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using Lane = typename Block::template Lane<float>;
    using At = simd::Slice<Lane>;
    const Index top = block.index() * block_rows;
    const int rows = static_cast<int>(simd::min<Index>(block_rows, queries - top));
    float* const scores = block.template scratch<float>();
    float* const totals = scores + Index{block_rows} * keys;

    block.multiply(plait::ProductShape{rows, keys, depth},
                   plait::Rows<float>{q + top * depth, depth}, plait::Transposed<float>{k, depth},
                   [&](int m, At at, Lane sum) { at.store(scores + m * keys, sum * scale); });

    block.for_each(rows, [&](int m) {
      float* const row = scores + m * keys;
      // Taking the largest score away keeps exp from overflowing.
      float largest = row[0];
      for (int n = 1; n < keys; ++n) largest = simd::max(largest, row[n]);
      Lane total{};
      simd::for_each_slice<Lane>(keys, [&](At at) {
        const Lane weight = simd::exp(at.load(row) - largest);
        at.store(row, weight);
        total += at.inside_or(weight, 0);
      });
      totals[m] = simd::sum_of(total);
    });

    block.multiply(plait::ProductShape{rows, width, keys}, plait::Rows<float>{scores, keys},
                   plait::Rows<float>{v, width}, [&](int m, At at, Lane sum) {
                     at.store(out + (top + m) * width, sum / totals[m]);
                   });
  }
};

using AnyMatrix = plait::AnyView<const float, 2>;

plait::Array<float, 2> attend(const plait::Exec& exec, const AnyMatrix& queries,
                              const AnyMatrix& keys, const AnyMatrix& values) {
  plait::require_shape("the keys", keys.shape(), {values.extent(0), queries.extent(1)});
  plait::require(keys.size() > 0, "the keys are empty; expected at least one entry");
  const auto q = queries.packed(exec), k = keys.packed(exec), v = values.packed(exec);
  auto out = plait::allocate<float>(exec, "attention", q.extent(0), v.extent(1));
  const Attention kernel{.q = q.data(),
                         .k = k.data(),
                         .v = v.data(),
                         .out = out.data(),
                         .queries = queries.extent(0),
                         .keys = k.extent_int(0),
                         .depth = k.extent_int(1),
                         .width = v.extent_int(1),
                         .scale = 1 / std::sqrt(static_cast<float>(k.extent(1)))};
  const Index scratch = Attention::block_rows * (keys.extent(0) + 1);
  plait::for_each_block("attention", exec,
                        {.blocks = plait::ceil_div(kernel.queries, Attention::block_rows),
                         .scratch_bytes = scratch * Index{sizeof(float)}},
                        kernel);
  return out;
}

std::vector<float> normal_values(int count, float deviation, std::uint64_t seed) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = deviation * plait::Random{seed}.normal<float>(i);
  return values;
}

/// The largest difference from plain loops in double; NaN if the kernel gives one.
double error_with(float deviation) {
  // No extent is a multiple of a lane or a tile, so every ragged end is met.
  constexpr int queries = 301, keys = 77, depth = 19, width = 21;
  const auto q = normal_values(queries * depth, deviation, 1);
  const auto k = normal_values(keys * depth, 1, 2);
  const auto v = normal_values(keys * width, 1, 3);
  const plait::Exec exec;
  const auto result =
      plait::download(exec, attend(exec, plait::upload(exec, "q", q, queries, depth),
                                   plait::upload(exec, "k", k, keys, depth),
                                   plait::upload(exec, "v", v, keys, width)));
  double worst = 0;
  for (int m = 0; m < queries; ++m) {
    std::vector<double> sums(width);
    double total = 0;
    for (int n = 0; n < keys; ++n) {
      double score = 0;
      for (int d = 0; d < depth; ++d) score += double{q[m * depth + d]} * k[n * depth + d];
      const double weight = std::exp(score / std::sqrt(depth));
      total += weight;
      for (int j = 0; j < width; ++j) sums[j] += weight * v[n * width + j];
    }
    for (int j = 0; j < width; ++j) {
      const double error = std::abs(result[m * width + j] - sums[j] / total);
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const double mild = error_with(1);
  // Scores of over 100, whose exponentials float cannot hold.
  const double steep = error_with(50);
  std::cout << "largest error: " << mild << " with mild scores, " << steep << " with steep ones\n";
  return mild < 1e-5 && steep < 5e-4 ? 0 : 1;
}
