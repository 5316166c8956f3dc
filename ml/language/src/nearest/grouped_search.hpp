#pragma once

#include <bit>

#include "nearest/groups.hpp"
#include "nearest/search.hpp"

namespace plait::ml::nearest {

/// For few features and many centres, on the host. Each group of centres gets a lower bound, and
/// a point measures groups in the order of their bounds until none can hold a nearer centre.
template <class T>
struct GroupedSearch {
  static constexpr bool multiplies = false;
  static constexpr int block_rows = NarrowSearch<T>::block_rows;
  static constexpr int tile = 64;
  static constexpr int slots = GroupTable<T>::slots;
  static constexpr int chunk = GroupTable<T>::chunk;
  /// The points whose products, with two members each, fill the registers.
  static constexpr int together = architecture.tile_rows * architecture.tile_lanes / 3;
  static_assert(tile % together == 0);

  using Floats = simd::Lane<float>;
  /// A bound's bits, with its group in the lowest ones: keys order as bounds do.
  using Keys = simd::Like<std::uint32_t, Floats>;

  struct Progress {
    T best;
    T second;
    int nearest;
    /// The least of the groups that are not measured.
    std::uint32_t key;
  };

  DensePoints<T> points;
  CentreTable<T> centres;
  GroupTable<T> table;

  Index scratch_bytes() const {
    return Index{tile} * (table.groups + points.columns + 1) * sizeof(float);
  }

  template <class Block>
  int operator()(const Block& /*block*/, const Query<T>& query, void* scratch) const {
    auto* const keys = static_cast<std::uint32_t*>(scratch);
    auto* const scaled = reinterpret_cast<float*>(keys + Index{tile} * table.groups);
    for (int start = 0; start < query.count; start += tile) {
      const int count = simd::min(int{tile}, query.count - start);
      const T* rows[tile];
      for (int m = 0; m < tile; ++m)
        rows[m] = points.row(query.first + query.rows[start + simd::min(m, count - 1)]);
      scale_points(rows, scaled);
      for (int first = 0; first < table.groups; first += chunk) {
        for (int m = 0; m < count; m += together) {
          std::uint32_t* const own = keys + Index{m} * table.groups;
          if (table.boxed) {
            bound_by_boxes(scaled + m, first, own);
          } else {
            bound_by_products(scaled + m, first, own);
          }
        }
      }
      Progress progress[tile];
      measure_in_order(rows, count, keys, progress);
      for (int m = 0; m < count; ++m) {
        const Progress& done = progress[m];
        query.nearest[start + m] = done.nearest;
        query.gaps[query.rows[start + m]] =
            simd::sqrt(simd::min(done.second, bound_of(done.key))) * (1 - centres.margin) -
            simd::sqrt(done.best) * (1 + centres.margin);
      }
    }
    return query.count;
  }

  /// `scaled` is [features + 1, tile], and ends with the squared lengths less their error.
  void scale_points(const T* const* rows, float* scaled) const {
    // Clamping moves a point towards every centre, and keeps its square finite.
    const Floats far = simd::broadcast<Floats>(1e15F);
    for (int m = 0; m < tile; ++m) {
      for (int f = 0; f < points.columns; ++f)
        scaled[f * tile + m] = static_cast<float>((rows[m][f] - table.origin[f]) * table.scale);
    }
    for (int m = 0; m < tile; m += chunk) {
      Floats norm{};
      for (int f = 0; f < points.columns; ++f) {
        const Floats x = simd::min(simd::max(simd::load<Floats>(scaled + f * tile + m), -far), far);
        simd::store(scaled + f * tile + m, x);
        norm += x * x;
      }
      simd::store(scaled + points.columns * tile + m, norm * (1 - table.error));
    }
  }

  std::uint32_t group_mask() const { return std::bit_ceil<std::uint32_t>(table.groups) - 1; }

  KOKKOS_FORCEINLINE_FUNCTION void store_keys(const Floats* bounds, int first,
                                              std::uint32_t* keys) const {
    const std::uint32_t kept = ~group_mask();
    const Keys groups = simd::iota<Keys>() + static_cast<std::uint32_t>(first);
    for (Index m = 0; m < together; ++m) {
      simd::store(keys + m * table.groups + first,
                  (simd::bit_cast<Keys>(bounds[m]) & kept) | groups);
    }
  }

  void bound_by_boxes(const float* scaled, int first, std::uint32_t* keys) const {
    const float* edges = table.bounding + Index{first} * 2 * points.columns;
    Floats squares[together] = {};
    for (int f = 0; f < points.columns; ++f, edges += 2 * chunk, scaled += tile) {
      const Floats low = simd::load<Floats>(edges);
      const Floats high = simd::load<Floats>(edges + chunk);
      for (int m = 0; m < together; ++m) {
        const Floats x = simd::broadcast<Floats>(scaled[m]);
        const Floats gap = x - simd::min(simd::max(x, low), high);
        squares[m] += gap * gap;
      }
    }
    store_keys(squares, first, keys);
  }

  void bound_by_products(const float* scaled, int first, std::uint32_t* keys) const {
    const Index next = (1 + points.columns) * chunk;
    const float* terms = table.bounding + first / chunk * table.members * next;
    Floats least[together];
    for (Floats& lane : least) lane = simd::broadcast<Floats>(simd::infinity<float>);
    for (int member = 0; member < table.members; member += 2, terms += 2 * next) {
      Floats even[together];
      Floats odd[together];
      for (int m = 0; m < together; ++m) {
        even[m] = simd::load<Floats>(terms);
        odd[m] = simd::load<Floats>(terms + next);
      }
      int f = 0;
      do {
        const Floats a = simd::load<Floats>(terms + (1 + f) * chunk);
        const Floats b = simd::load<Floats>(terms + (1 + f) * chunk + next);
        for (int m = 0; m < together; ++m) {
          even[m] += scaled[f * tile + m] * a;
          odd[m] += scaled[f * tile + m] * b;
        }
      } while (++f < points.columns);
      for (int m = 0; m < together; ++m) least[m] = simd::min(least[m], simd::min(even[m], odd[m]));
    }
    for (int m = 0; m < together; ++m)
      least[m] = simd::max(least[m] + scaled[points.columns * tile + m], Floats{});
    store_keys(least, first, keys);
  }

  /// A lower bound on the computed squares of this group and all later ones.
  KOKKOS_FORCEINLINE_FUNCTION T bound_of(std::uint32_t key) const {
    if (key == simd::largest<std::uint32_t>) return simd::infinity<T>;
    const T bound = simd::bit_cast<float>(key & ~group_mask()) * (1 - table.error) - 1e-30F;
    return simd::max(bound * table.unit - simd::smallest_normal<T>, T{0});
  }

  /// The least key from `floor` on, or all ones.
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t least_key(const std::uint32_t* keys,
                                                      std::uint32_t floor) const {
    // Smaller keys wrap around, past what stands for all ones.
    Keys least = simd::broadcast<Keys>(~floor);
    for (int first = 0; first < table.groups; first += chunk)
      least = simd::min<Keys>(least, simd::load<Keys>(keys + first) - floor);
    return simd::min_of(least) + floor;
  }

  /// In passes over the points that are still in doubt, which then do not wait for each other.
  void measure_in_order(const T* const* rows, int count, const std::uint32_t* keys,
                        Progress* progress) const {
    int open[tile];
    for (int m = 0; m < count; ++m) {
      open[m] = m;
      progress[m] = {simd::infinity<T>, simd::infinity<T>, 0,
                     least_key(keys + Index{m} * table.groups, 0)};
    }
    while (count > 0) {
      for (int i = 0; i < count; ++i) measure(rows[open[i]], progress[open[i]]);
      for (int i = 0; i < count; ++i) {
        std::uint32_t& key = progress[open[i]].key;
        key = least_key(keys + Index{open[i]} * table.groups, key + 1);
      }
      int left = 0;
      for (int i = 0; i < count; ++i) {
        const Progress& state = progress[open[i]];
        open[left] = open[i];
        left += bound_of(state.key) < simd::infinity<T> && bound_of(state.key) <= state.best;
      }
      count = left;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void measure(const T* row, Progress& state) const {
    using L = simd::Lane<T>;
    constexpr int width = simd::width<L>;
    const Index group = state.key & group_mask();
    const T* coordinates = table.coordinates + group * points.columns * slots;
    L squares[slots / width] = {};
    for (int f = 0; f < points.columns; ++f, coordinates += slots) {
      for (int part = 0; part < slots / width; ++part) {
        const L difference = row[f] - simd::load<L>(coordinates + part * width);
        squares[part] += difference * difference;
      }
    }
    L low = squares[0];
    for (const L lane : squares) low = simd::min(low, lane);
    const T least = simd::min_of(low);
    const L none = simd::broadcast<L>(simd::infinity<T>);
    std::uint32_t hits = 0;
    L others = none;
    for (int part = 0; part < slots / width; ++part) {
      hits |= simd::mask_bits(squares[part] == least) << (part * width);
      others = simd::min(others, squares[part] == least ? none : squares[part]);
    }
    const T next = (hits & (hits - 1)) == 0 ? simd::min_of(others) : least;
    const int centre = table.centres[group * slots + simd::lowest_bit(hits | 1U << (slots - 1))];
    const bool wins = (least < state.best) | ((least == state.best) & (centre < state.nearest));
    state.nearest += (centre - state.nearest) & -int{wins};
    state.second = simd::min(simd::min(state.second, next), simd::max(state.best, least));
    state.best = simd::min(state.best, least);
  }
};

}  // namespace plait::ml::nearest
