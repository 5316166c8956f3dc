#pragma once

#include <numbers>

#include "kernels/toom_cook.hpp"

/// Correlation with tall patches. A *segment* of some rows of sites is transformed down its columns
/// of pixels, at the frequencies (2f + 1)π / N. There a patch is one complex row. The transforms
/// are products too, which at these lengths beat butterflies and take any length and stride.
namespace plait::neuro::detail {

template <class T>
struct FourierShape {
  /// The rows of sites in a segment, and the columns that a block takes of them.
  int segment, strip;
  /// N: even, and at least the rows of pixels beneath a segment.
  int length;
  /// Of a frequency's matrix: the real parts of the drives, then the imaginary ones.
  int columns;

  KOKKOS_FUNCTION explicit FourierShape(const TileShape& shape)
      : segment(evened(shape.sites.rows, ceil_div(3 * shape.patch.rows, 2 * shape.stride.rows))),
        strip(evened(shape.sites.columns, simd::max(24, simd::min(96, 1536 / shape.atoms)))),
        length(round_up((segment - 1) * shape.stride.rows + shape.patch.rows, 2)),
        columns(round_up(2 * shape.atoms, int{lane_width<T>})) {}

  /// The atoms' columns start with the basis: [N, N], a cosine and a negated sine for each f. Then
  /// each f has a matrix [2 · a patch row, columns], for the real and imaginary parts of the
  /// pixels.
  KOKKOS_FUNCTION Index matrix_at(const TileShape& shape, int f) const {
    return round_up(length * length, 16) + Index{f} * 2 * shape.run() * columns;
  }

 private:
  KOKKOS_FUNCTION static int evened(int all, int most) {
    return all == 0 ? 1 : ceil_div(all, ceil_div(all, most));
  }
};

/// Its rounding errors spread over a segment, so it must win clearly.
template <class T>
bool fourier_pays(const TileShape& shape) {
  if (team_form || shape.all_sites() == 0 || shape.patch.rows < 10 * shape.stride.rows ||
      shape.patch.rows > 512)
    return false;
  constexpr double per_lane_moved = 6;
  const FourierShape<T> fourier(shape);
  const double atom_lanes = ceil_div(shape.atoms, lane_width<T>);
  const double pixels =
      shape.stride.columns * shape.channels + static_cast<double>(shape.run()) / fourier.strip;
  const double lanes = (fourier.length * pixels + 1.0 * shape.run() * fourier.columns +
                        1.0 * fourier.segment * shape.atoms) /
                       lane_width<T>;
  const double cost = fourier.length * (lanes + per_lane_moved * atom_lanes) / fourier.segment;
  return 2 * cost < std::min(atom_lanes * shape.depth(), toom_cook_cost<T>(shape));
}

enum class AnalysisMethod { direct, toom_cook, fourier };

template <class T>
AnalysisMethod method_for(const TileShape& shape) {
  if (fourier_pays<T>(shape)) return AnalysisMethod::fourier;
  const double direct = 1.0 * ceil_div(shape.atoms, lane_width<T>) * shape.depth();
  return toom_cook_cost<T>(shape) < direct ? AnalysisMethod::toom_cook : AnalysisMethod::direct;
}

template <class T>
struct WriteFourierBasis {
  int length;
  T* basis;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Index row = i / length;
    const auto turns = static_cast<double>((row | 1) * (i % length) % (Index{2} * length));
    const double angle = std::numbers::pi * turns / length;
    basis[i] = static_cast<T>(row % 2 == 0 ? std::cos(angle) : -std::sin(angle));
  }
};

/// One block for each frequency. The inverse transform's factor goes here.
template <class T>
struct TransformAtoms {
  TileShape shape;
  const T* dictionary;
  T* atom_columns;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const FourierShape<T> fourier(shape);
    const auto f = static_cast<int>(block.index());
    const T* const cosines = atom_columns + Index{2} * f * fourier.length;
    T* const of_real = atom_columns + fourier.matrix_at(shape, f);
    T* const of_imaginary = of_real + Index{shape.run()} * fourier.columns;
    block.template for_each_slice<T>(shape.atoms, shape.run(), [&](int atom, auto at) {
      simd::LaneOf<decltype(at)> real{};
      simd::LaneOf<decltype(at)> imaginary{};
      for (Index y = 0; y < shape.patch.rows; ++y) {
        const auto weights =
            at.load(dictionary + (Index{atom} * shape.patch.rows + y) * shape.run());
        real += cosines[y] * weights;
        imaginary += cosines[fourier.length + y] * weights;
      }
      for (int i = 0; i < at.count; ++i) {
        const Index place = Index{at.first + i} * fourier.columns + atom;
        const T factor = T{2} / static_cast<T>(fourier.length);
        of_real[place] = of_imaginary[place + shape.atoms] = factor * simd::entry(real, i);
        of_imaginary[place] = factor * simd::entry(imaginary, i);
        of_real[place + shape.atoms] = -of_imaginary[place];
      }
    });
  }
};

/// The drives of one strip of a segment, in a block's scratch.
template <class T>
struct FourierStrip {
  FourierShape<T> fourier;
  /// Odd numbers of cache lines, so that the rows of a spectrum fall into all sets.
  Index pixels_stride, drives_stride;

  KOKKOS_FUNCTION explicit FourierStrip(const TileShape& shape)
      : fourier(shape),
        pixels_stride(staggered(pixels_under(shape, fourier.strip))),
        drives_stride(staggered(fourier.strip * shape.atoms)) {}

  KOKKOS_FUNCTION Index scratch_entries() const {
    return fourier.length * (pixels_stride + drives_stride) + fourier.segment * drives_stride +
           Index{fourier.strip} * fourier.columns;
  }

  /// Returns [sites.rows, sites.columns · atoms], for the sites whose first patch begins at
  /// `corner`.
  template <class Block>
  KOKKOS_FUNCTION Rows<T> correlate(const Block& block, const TileShape& shape, const T* corner,
                                    Plane sites, const T* atom_columns) const {
    const int length = fourier.length;
    const int atoms = shape.atoms;
    T* const pixels = block.template scratch<T>();
    T* const spectra = pixels + length * pixels_stride;
    T* const drives = spectra + length * drives_stride;
    T* const both = drives + fourier.segment * drives_stride;
    block.multiply({length, pixels_under(shape, sites.columns),
                    (sites.rows - 1) * shape.stride.rows + shape.patch.rows},
                   Rows<T>{atom_columns, length}, Rows<T>{corner, shape.row_stride()},
                   StoreRows<T>{pixels, pixels_stride});
    for (int f = 0; f < length / 2; ++f) {
      const SteppedRows<T> patches{pixels + 2 * f * pixels_stride,
                                   Index{shape.stride.columns} * shape.channels,
                                   {.run = shape.run(), .run_stride = pixels_stride}};
      block.multiply({sites.columns, fourier.columns, 2 * shape.run()}, patches,
                     Rows<T>{atom_columns + fourier.matrix_at(shape, f), fourier.columns},
                     StoreRows<T>{both, fourier.columns});
      T* const real = spectra + 2 * f * drives_stride;
      block.template for_each_slice<T>(sites.columns, atoms, [&](Index x, auto at) PLAIT_INLINE {
        at.store(real + x * atoms, at.load(both + x * fourier.columns));
        at.store(real + drives_stride + x * atoms, at.load(both + x * fourier.columns + atoms));
      });
    }
    block.multiply({sites.rows, sites.columns * atoms, length},
                   SteppedRows<T>{atom_columns, shape.stride.rows, {.step = length}},
                   Rows<T>{spectra, drives_stride}, StoreRows<T>{drives, drives_stride});
    return {drives, drives_stride};
  }

 private:
  KOKKOS_FUNCTION static int pixels_under(const TileShape& shape, int sites) {
    return (sites - 1) * shape.stride.columns * shape.channels + shape.run();
  }
  KOKKOS_FUNCTION static Index staggered(int entries) {
    constexpr int line = 64 / sizeof(T);
    return Index{ceil_div(entries, line) | 1} * line;
  }
};

}  // namespace plait::neuro::detail
