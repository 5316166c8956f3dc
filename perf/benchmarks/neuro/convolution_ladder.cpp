// The analysis convolution of one LCA step on the host, improved one technique at a time.

#include <plait/core/fused_product.hpp>

#include <benchmark/benchmark.h>

#include "inputs.hpp"

namespace plait::benchmarks {
namespace ladder {

constexpr int side = 128;
constexpr int channels = 3;
constexpr int atoms = 128;
constexpr int patch = 8;
constexpr int stride = 2;
constexpr int padding = (patch - stride) / 2;
constexpr int sites = side / stride;
constexpr int run = patch * channels;
constexpr int depth = patch * run;
constexpr int padded_row = (side + 2 * padding) * channels;

using Lane = simd::Lane<float>;
constexpr int width = simd::width<Lane>;

struct Patches {
  const float* padded;

  KOKKOS_FUNCTION const float* row(int site) const {
    return padded + Index{site / sites} * stride * padded_row +
           Index{site % sites} * stride * channels;
  }
  KOKKOS_FUNCTION DepthLayout depth_layout() const {
    return {.run = run, .run_stride = padded_row};
  }
};

/// The operands in each layout that a step reads. The vector operands start `shift` floats after a
/// cache line does.
class Operands {
 public:
  explicit Operands(int shift)
      : image(download(Exec(), textured_images({1, side, side, channels}))),
        atom_rows(download(Exec(), random_unit_atoms({atoms, {patch, patch}}, channels))),
        padded((side + 2 * padding) * padded_row),
        storage_(allocate<float>(HostExec(), "ladder", (depth + sites * sites) * atoms + shift)) {
    atom_columns = storage_.data() + shift;
    out = atom_columns + depth * atoms;
    for (int i = 0; i < atoms * depth; ++i)
      atom_columns[i % depth * atoms + i / depth] = atom_rows[i];
    for (int y = 0; y < side; ++y) {
      std::copy_n(&image[y * side * channels], side * channels,
                  &padded[(y + padding) * padded_row + padding * channels]);
    }
  }

  const float* patch_of(int site) const { return Patches{padded.data()}.row(site); }

  std::vector<float> image, atom_rows, padded;
  float* atom_columns;
  float* out;

 private:
  HostArray<float, 1> storage_;
};

/// The definition: atom by atom and channel by channel, testing each pixel against the edges.
void plain(const Operands& in) {
  for (int k = 0; k < atoms; ++k) {
    for (int site = 0; site < sites * sites; ++site) {
      float sum = 0;
      for (int c = 0; c < channels; ++c) {
        for (int tap = 0; tap < patch * patch; ++tap) {
          const int y = site / sites * stride - padding + tap / patch;
          const int x = site % sites * stride - padding + tap % patch;
          if (y < 0 || y >= side || x < 0 || x >= side) continue;
          sum += in.atom_rows[k * depth + tap * channels + c] *
                 in.image[(y * side + x) * channels + c];
        }
      }
      in.out[site * atoms + k] = sum;
    }
  }
}

/// Loops in the order of memory, over an image padded with zeros.
void reordered(const Operands& in) {
  for (int site = 0; site < sites * sites; ++site) {
    const float* const pixels = in.patch_of(site);
    for (int k = 0; k < atoms; ++k) {
      float sum = 0;
      for (int y = 0; y < patch; ++y) {
        for (int x = 0; x < run; ++x)
          sum += in.atom_rows[k * depth + y * run + x] * pixels[y * padded_row + x];
      }
      in.out[site * atoms + k] = sum;
    }
  }
}

/// The sums of Sites × Lanes lanes of atoms stay in registers.
template <int Sites, int Lanes>
void tile(const Operands& in, int first_site, int first_atom) {
  const float* pixels[Sites];
  for (int m = 0; m < Sites; ++m) pixels[m] = in.patch_of(first_site + m);
  Lane sums[Sites][Lanes] = {};
  const float* weights = in.atom_columns + first_atom;
  for (int y = 0; y < patch; ++y) {
    for (int x = y * padded_row; x < y * padded_row + run; ++x, weights += atoms) {
      for (int m = 0; m < Sites; ++m) {
        for (int n = 0; n < Lanes; ++n)
          sums[m][n] += pixels[m][x] * simd::load<Lane>(weights + n * width);
      }
    }
  }
  for (int m = 0; m < Sites; ++m) {
    for (int n = 0; n < Lanes; ++n) {
      simd::store(in.out + (first_site + m) * atoms + first_atom + n * width, sums[m][n]);
    }
  }
}

/// A lane of atoms at a time.
void vectorised(const Operands& in) {
  for (int site = 0; site < sites * sites; ++site) {
    for (int k = 0; k < atoms; k += width) tile<1, 1>(in, site, k);
  }
}

void tiled_row(const Operands& in, int row) {
  constexpr int lanes = architecture.tile_lanes >= 4 ? 4 : 2;
  constexpr int rows = architecture.tile_rows >= 8 ? 8 : 4;
  for (int k = 0; k < atoms; k += lanes * width) {
    for (int j = 0; j < sites; j += rows) tile<rows, lanes>(in, row * sites + j, k);
  }
}

void tiled(const Operands& in) {
  for (int row = 0; row < sites; ++row) tiled_row(in, row);
}

void threaded(const Operands& in) {
  Kokkos::parallel_for("plait::neuro::ladder", Range<HostExec>(0, sites),
                       [&in](Index row) { tiled_row(in, static_cast<int>(row)); });
  HostExec().fence();
}

/// The product that the solvers use.
void library(const Operands& in) {
  fused_product("plait::neuro::ladder", HostExec(), {sites * sites, atoms, depth},
                Patches{in.padded.data()}, Rows<float>{in.atom_columns, atoms},
                StoreRows<float>{in.out, atoms});
  HostExec().fence();
}

void time_step(benchmark::State& state, void (*step)(const Operands&), int shift) {
  const Operands expected(0);
  plain(expected);
  const Operands operands(shift);
  for ([[maybe_unused]] auto iteration : state) {
    step(operands);
    benchmark::ClobberMemory();
  }
  const auto agree = [](float a, float b) { return std::abs(a - b) <= 1e-4F; };
  if (!std::equal(operands.out, operands.out + sites * sites * atoms, expected.out, agree)) {
    state.SkipWithError("the result differs from that of the plain loops");
  }
  state.counters["flops"] = {2.0 * sites * sites * atoms * depth,
                             benchmark::Counter::kIsIterationInvariantRate};
}

const bool cases = [] {
  const auto add = [](const std::string& name, void (*step)(const Operands&), int shift) {
    benchmark::RegisterBenchmark(("convolution_ladder/" + name).c_str(), time_step, step, shift)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  };
  add("plain", plain, 1);
  add("reordered", reordered, 1);
  add("vectorised", vectorised, 1);
  add("tiled", tiled, 1);
  add("aligned", tiled, 0);
  add("threaded", threaded, 0);
  add("library", library, 0);
  return true;
}();

}  // namespace ladder
}  // namespace plait::benchmarks
