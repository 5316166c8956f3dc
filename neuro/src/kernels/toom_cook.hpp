#pragma once

#include "kernels/tile.hpp"

/// Toom-Cook correlation along a row of sites. Cut a patch row into *taps* of one stride each: four
/// neighbouring sites then slide four taps over seven ranges of pixels. Evaluated at the points
/// 0, ±1, ±2 and ±1/2, that takes 7 products instead of 16. Longer patches go four taps at a time.
namespace plait::neuro::detail {

inline constexpr int toom_sites = 4;
inline constexpr int toom_points = 2 * toom_sites - 1;

/// The points are 0, then plus and minus each of these three.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T toom_radius(int pair) {
  return pair == 0 ? T{1} : pair == 1 ? T{2} : T{0.5};
}

template <class T>
struct ToomCookShape {
  /// The entries of one tap in one patch row.
  int tap;
  int tap_groups;
  /// Of each point's product.
  int depth;

  KOKKOS_FUNCTION explicit ToomCookShape(const TileShape& shape)
      : tap(shape.stride.columns * shape.channels),
        tap_groups(ceil_div(shape.patch.columns, toom_sites * shape.stride.columns)),
        depth(tap_groups * shape.patch.rows * tap) {}

  /// Pixels are stored in whole lanes, hence the slack.
  KOKKOS_FUNCTION int pixels_stride() const { return round_up(depth, 4) + lane_width<T>; }
};

/// In multiply-adds of a lane, for one site. Infinite where the transformed pixels of a block would
/// not stay in cache.
template <class T>
double toom_cook_cost(const TileShape& shape) {
  if (team_form || shape.patch.columns <= 2 * shape.stride.columns || shape.depth() > 8192 ||
      shape.sites.columns == 0)
    return simd::infinity<double>;
  constexpr double per_lane_of_pixels = 60;
  constexpr double per_lane_of_drives = 60;
  const ToomCookShape<T> toom(shape);
  const double atom_lanes = ceil_div(shape.atoms, lane_width<T>);
  const double per_toom_tile =
      atom_lanes * (toom_points * toom.depth + per_lane_of_drives) +
      per_lane_of_pixels * toom.tap_groups * shape.patch.rows * ceil_div(toom.tap, lane_width<T>);
  return per_toom_tile * ceil_div(shape.sites.columns, toom_sites) / shape.sites.columns;
}

/// Writes [points, pixels_stride] for `sites` neighbours whose first patch begins at `corner`. It
/// reads nothing outside their patches. The depth runs over tap groups, a tap's lanes, patch rows
/// and a lane's entries, so that each store covers the unused end of the one before.
template <class L, class T>
KOKKOS_FORCEINLINE_FUNCTION void transform_pixels(const TileShape& shape,
                                                  const ToomCookShape<T> toom, const T* corner,
                                                  int sites, T* out) {
  const int covered = (sites - 1) * toom.tap + shape.run();
  const Index row_stride = shape.row_stride();
  const Index stride = toom.pixels_stride();
  const int rows = shape.patch.rows;
  for (int group = 0; group < toom.tap_groups; ++group) {
    for (int entry = 0; entry < toom.tap; entry += simd::width<L>) {
      const int first = group * toom_sites * toom.tap + entry;
      const int length = simd::min(toom.tap - entry, int{simd::width<L>});
      for (int row = 0; row < rows; ++row, out += length) {
        const auto range = [&](int index) PLAIT_INLINE {
          const int place = first + index * toom.tap;
          return simd::load_first<L>(corner + row * row_stride + simd::min(place, covered),
                                     simd::max(0, simd::min(length, covered - place)));
        };
        const L x[] = {range(0), range(1), range(2), range(3), range(4), range(5), range(6)};
        simd::store(out, x[6] - x[0] + T{5.25} * (x[2] - x[4]));
        for (int pair = 0; pair < 3; ++pair) {
          // The other two radii's squares have this sum and product.
          const T radius = toom_radius<T>(pair);
          const T sum = T{5.25} - radius * radius;
          const T product = 1 / (radius * radius);
          const L even = x[6] - sum * x[4] + product * x[2];
          const L odd = x[5] - sum * x[3] + product * x[1];
          simd::store(out + (2 * pair + 1) * stride, even + radius * odd);
          simd::store(out + (2 * pair + 2) * stride, even - radius * odd);
        }
      }
    }
  }
}

/// Writes entry `k` of one atom's depth at each point, `stride` apart.
template <class T>
KOKKOS_FUNCTION void transform_weights(const TileShape& shape, const T* atom, int k, T* out,
                                       Index stride) {
  constexpr int width = lane_width<T>;
  const ToomCookShape<T> toom(shape);
  const int rows = shape.patch.rows;
  const int group = k / (rows * toom.tap);
  const int entry = k % (rows * toom.tap) / (rows * width) * width;
  const int length = simd::min(toom.tap - entry, int{width});
  const int rest = k - (group * toom.tap + entry) * rows;
  double w[toom_sites];
  for (int tap = 0; tap < toom_sites; ++tap) {
    const int place = (group * toom_sites + tap) * toom.tap + entry + rest % length;
    w[tap] = place < shape.run() ? atom[rest / length * shape.run() + place] : 0;
  }
  // Each value is divided by the product of its point's distances to the others.
  out[0] = static_cast<T>(-w[0]);
  for (int pair = 0; pair < 3; ++pair) {
    const auto radius = toom_radius<double>(pair);
    const double square = radius * radius;
    const double scale = 1 / (2 * (square * square * (2 * square - 5.25) + 1));
    const double even = w[0] + square * w[2];
    const double odd = radius * (w[1] + square * w[3]);
    out[(2 * pair + 1) * stride] = static_cast<T>((even + odd) * scale);
    out[(2 * pair + 2) * stride] = static_cast<T>((even - odd) * scale);
  }
}

/// Replaces the first four of the points' rows, which are whole lanes, by the sites' drives.
template <class L, class T>
KOKKOS_FORCEINLINE_FUNCTION void interpolate_drives(T* rows, int length) {
  for (T* lane = rows; lane < rows + length; lane += simd::width<L>) {
    L drives[toom_sites] = {simd::load<L>(lane)};
    for (int pair = 0; pair < 3; ++pair) {
      const T radius = toom_radius<T>(pair);
      const L plus = simd::load<L>(lane + (2 * pair + 1) * length);
      const L minus = simd::load<L>(lane + (2 * pair + 2) * length);
      drives[0] += plus + minus;
      drives[1] += radius * (plus - minus);
      drives[2] += radius * radius * (plus + minus);
      drives[3] += radius * radius * radius * (plus - minus);
    }
    for (int site = 0; site < toom_sites; ++site) simd::store(lane + site * length, drives[site]);
  }
}

}  // namespace plait::neuro::detail
