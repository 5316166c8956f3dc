#pragma once

#include <plait/core/array.hpp>
#include <plait/core/block.hpp>
#include <plait/neuro/network.hpp>

/// What the kernels know of one layer on one rank.
namespace plait::neuro::detail {

/// The threads of a team that share the units of one site.
inline constexpr int site_threads = team_form ? 8 : 1;

template <class T>
inline constexpr int lane_width = simd::width<simd::Lane<T>>;

/// Pixels of the padded tile.
struct Window {
  int top, bottom, left, right;

  KOKKOS_FUNCTION int rows() const { return bottom - top; }
  KOKKOS_FUNCTION int columns() const { return right - left; }
  KOKKOS_FUNCTION Window within(Window other) const {
    return {simd::max(top, other.top), simd::min(bottom, other.bottom), simd::max(left, other.left),
            simd::min(right, other.right)};
  }
};

/// Residuals and masks are padded tiles, [samples, padded rows, padded columns, channels], so that
/// a patch is read in place. They are zero outside `inside`.
struct TileShape {
  Index samples;
  int atoms;
  int channels;
  Plane patch, stride, sites, padded;
  /// Where the patch of the first site begins.
  Plane origin;
  Window own, inside;

  KOKKOS_FUNCTION int run() const { return patch.columns * channels; }
  KOKKOS_FUNCTION int depth() const { return patch.rows * run(); }
  KOKKOS_FUNCTION Index row_stride() const { return Index{padded.columns} * channels; }
  KOKKOS_FUNCTION Index sample_sites() const { return Index{sites.rows} * sites.columns; }
  KOKKOS_FUNCTION Index all_sites() const { return samples * sample_sites(); }
  KOKKOS_FUNCTION Index pixel(Index sample, int y, int x) const {
    return (sample * padded.rows + y) * row_stride() + Index{x} * channels;
  }
  /// The same pixel in an array of the owned pixels alone.
  KOKKOS_FUNCTION Index own_pixel(Index sample, int y, int x) const {
    return ((sample * own.rows() + y - own.top) * own.columns() + x - own.left) * channels;
  }
  KOKKOS_FUNCTION Index patch_at(Index sample, int i, int j) const {
    return pixel(sample, origin.rows + i * stride.rows, origin.columns + j * stride.columns);
  }
};

/// The threshold: zero below `level`, a ramp up to `knee`, then the potential less `shift`.
/// The default is the identity. Aligned, a copy is made of stores that do not overlap, which
/// later loads need not wait for.
template <class T>
struct alignas(16) Transfer {
  T level = 0;
  T knee = 0;
  T slope = 1;
  T shift = 0;
  bool signed_codes = true;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L u) const {
    return flipped(one_sided(size(u), level, knee, shift), u);
  }

  /// The same with `level`, `knee` and `shift` times a factor.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L u, L factor) const {
    return flipped(one_sided(size(u), level * factor, knee * factor, shift * factor), u);
  }

  /// What is compared with `level`.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L size(L u) const {
    return flipped(u, u);
  }

  /// The potential nearest to zero that gives this activity, if any does.
  KOKKOS_FUNCTION T inverse(T a, T factor) const {
    const T height = simd::abs(a);
    const T shifted = height + shift * factor;
    const T u = shifted < knee * factor ? level * factor + height / slope : shifted;
    return a > 0 ? u : a < 0 ? -u : a;
  }

 private:
  /// x, negated where the codes are signed and u is negative.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L flipped(L x, L u) const {
    using Bits = simd::Integers<L>;
    const auto sign = simd::bit_cast<simd::Scalar<Bits>>(signed_codes ? -T{0} : T{0});
    return simd::bit_cast<L>(simd::bit_cast<Bits>(x) ^ (simd::bit_cast<Bits>(u) & sign));
  }

  template <class L, class Bound>
  KOKKOS_FORCEINLINE_FUNCTION L one_sided(L u, Bound low, Bound high, Bound less) const {
    const L above = u < high ? (u - low) * slope : u - less;
    return u < low ? L{} : above;
  }
};

/// What λ is multiplied by for each unit; by default 1.
template <class T>
struct UnitFactors {
  const T* data = nullptr;
  /// From one site's to the next: 0 if all sites have the same.
  Index stride = 0;

  KOKKOS_FORCEINLINE_FUNCTION const T* of_site(Index site) const {
    return data == nullptr ? nullptr : data + site * stride;
  }
  KOKKOS_FORCEINLINE_FUNCTION T of(Index site, int atom) const {
    return data == nullptr ? T{1} : data[site * stride + atom];
  }
};

template <class T>
struct ActiveUnit {
  int atom;
  T value;
};

struct ActiveRun {
  Index first;
  int count;
};

/// A code as a list of active units per site. No dense copy of it is kept.
template <class T>
struct SparseCode {
  ActiveRun* runs;
  ActiveUnit<T>* units;
};

struct Site {
  /// Its place in [samples, site rows, site columns].
  Index index;
  /// Where its patch begins in this layer's padded tile.
  Index patch;
  /// Where it lies in the padded tile of the layer above.
  Index above;
};

/// Atoms as rows for the sparse kernels: each patch row is padded with zeros to whole lanes.
template <class T>
struct PaddedAtoms {
  static constexpr int lanes_at_once = 4;
  int run;
  int length;

  explicit PaddedAtoms(const TileShape& shape)
      : run(round_up(shape.run(), lane_width<T>)),
        length(round_up(shape.patch.rows * run, lanes_at_once * lane_width<T>)) {}

  /// Where an entry lies from the corner of a patch; those past the last row lie in that row.
  KOKKOS_FUNCTION Index offset_in_patch(const TileShape& shape, int entry) const {
    return simd::min(entry / run, shape.patch.rows - 1) * shape.row_stride() + entry % run;
  }
};

/// The analysis reads atoms as columns, in groups [depth, atom_group] that need no packing.
template <class T>
inline constexpr int atom_group = 512 / static_cast<int>(sizeof(T));

}  // namespace plait::neuro::detail
