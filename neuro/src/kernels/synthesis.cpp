#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_fma.hpp>

#include "kernels/kernels.hpp"

namespace plait::neuro::detail {
namespace {

/// The sites whose patches meet pixels begin..end of one axis.
struct SiteRange {
  int begin, end;

  KOKKOS_FUNCTION SiteRange(int first_pixel, int end_pixel, int origin, int patch, int stride,
                            int sites)
      : begin(simd::max(0, first_pixel - origin - patch + stride) / stride),
        end(simd::min(sites, simd::max(0, end_pixel - origin + stride - 1) / stride)) {}
};

/// A block owns a window of pixels and sums into it the parts of all patches that meet it: no
/// atomics, and an order of addition that does not depend on the windows.
template <class T>
struct SynthesiseWindows : Synthesis<T> {
  PaddedAtoms<T> padded;
  Plane window_size, windows;
  /// Scratch holds a window's sums, with room on both sides for the patches that stick out.
  int margin, sums_stride;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Window inside = this->shape.inside;
    const Index band = block.index() / windows.columns;
    const int top = inside.top + static_cast<int>(band % windows.rows) * window_size.rows;
    const int left =
        inside.left + static_cast<int>(block.index() % windows.columns) * window_size.columns;
    const Window window =
        inside.within({top, top + window_size.rows, left, left + window_size.columns});
    T* const sums = block.template scratch<T>() + margin;
    if constexpr (simd::width<typename Block::template Lane<T>> == 1) {
      gather(block, band / windows.rows, window, sums);
    } else {
      scatter(block, band / windows.rows, window, sums);
    }
    write_residual(block, band / windows.rows, window, sums);
  }

  KOKKOS_FUNCTION SiteRange sites_down(int top, int bottom) const {
    const TileShape& tile = this->shape;
    return {top, bottom, tile.origin.rows, tile.patch.rows, tile.stride.rows, tile.sites.rows};
  }

  KOKKOS_FUNCTION SiteRange sites_across(int left, int right) const {
    const TileShape& tile = this->shape;
    return {left,
            right,
            tile.origin.columns,
            tile.patch.columns,
            tile.stride.columns,
            tile.sites.columns};
  }

  /// With scalar lanes, each thread collects one entry.
  template <class Block>
  KOKKOS_FUNCTION void gather(const Block& block, Index sample, Window window, T* sums) const {
    const TileShape& tile = this->shape;
    const int run = window.columns() * tile.channels;
    block.for_each(window.rows() * run, [&](int entry) {
      const int y = window.top + entry / run;
      const int x = window.left + entry % run / tile.channels;
      const SiteRange down = sites_down(y, y + 1);
      const SiteRange across = sites_across(x, x + 1);
      T sum = 0;
      for (int i = down.begin; i < down.end; ++i) {
        for (int j = across.begin; j < across.end; ++j) {
          const T* const weights =
              this->atom_rows + (y - tile.origin.rows - i * tile.stride.rows) * padded.run +
              (x - tile.origin.columns - j * tile.stride.columns) * tile.channels +
              entry % tile.channels;
          const ActiveRun active =
              this->code.runs[(sample * tile.sites.rows + i) * tile.sites.columns + j];
          for (int n = 0; n < active.count; ++n) {
            const ActiveUnit<T> unit = this->code.units[active.first + n];
            sum += unit.value * weights[Index{unit.atom} * padded.length];
          }
        }
      }
      sums[entry / run * sums_stride + entry % run] = sum;
    });
  }

  /// With SIMD lanes, each site's patch is summed in registers and added once.
  template <class Block>
  KOKKOS_FUNCTION void scatter(const Block& block, Index sample, Window window, T* sums) const {
    using L = typename Block::template Lane<T>;
    const TileShape& tile = this->shape;
    const int row_lanes = padded.run / simd::width<L>;
    int* const places = reinterpret_cast<int*>(sums - margin + window_size.rows * sums_stride);
    block.for_each(tile.patch.rows * row_lanes, [&](int lane) {
      places[lane] = lane / row_lanes * sums_stride + lane % row_lanes * simd::width<L>;
    });
    block.template for_each_slice<T>(window.rows() * sums_stride,
                                     [&](auto at) PLAIT_INLINE { at.store(sums - margin, L{}); });

    const SiteRange down = sites_down(window.top, window.bottom);
    const SiteRange across = sites_across(window.left, window.right);
    for (int i = down.begin; i < down.end; ++i) {
      const int y = tile.origin.rows + i * tile.stride.rows - window.top;
      const int skipped_rows = simd::max(0, -y);
      const int lanes = (simd::min(tile.patch.rows, window.rows() - y) - skipped_rows) * row_lanes;
      const T* const weights = this->atom_rows + skipped_rows * padded.run;
      const ActiveRun* const runs =
          this->code.runs + (sample * tile.sites.rows + i) * tile.sites.columns;
      for (int j = across.begin; j < across.end; ++j) {
        if (runs[j].count == 0) continue;
        const int x = tile.origin.columns + j * tile.stride.columns - window.left;
        add_lanes<L, 8>(runs[j], weights, places, lanes,
                        sums + (y + skipped_rows) * sums_stride + x * tile.channels);
      }
    }
  }

  template <class L, int Count>
  KOKKOS_FORCEINLINE_FUNCTION void add_lanes(ActiveRun active, const T* weights, const int* places,
                                             int lanes, T* corner) const {
    constexpr int width = simd::width<L>;
    const ActiveUnit<T>* const units = this->code.units + active.first;
    for (; lanes >= Count; lanes -= Count, weights += Count * width, places += Count) {
      L patch[Count] = {};
      for (int n = 0; n < active.count; ++n) {
        const T* const atom = weights + Index{units[n].atom} * padded.length;
        const L value = simd::broadcast<L>(units[n].value);
        for (int v = 0; v < Count; ++v) {
          patch[v] = simd::multiply_add(value, simd::load<L>(atom + v * width), patch[v]);
        }
      }
      for (int v = 0; v < Count; ++v) {
        simd::store(corner + places[v], simd::load<L>(corner + places[v]) + patch[v]);
      }
    }
    if constexpr (Count > 1) add_lanes<L, Count / 2>(active, weights, places, lanes, corner);
  }

  template <class Block>
  KOKKOS_FUNCTION void write_residual(const Block& block, Index sample, Window window,
                                      T* sums) const {
    using L = typename Block::template Lane<T>;
    const TileShape tile = this->shape;
    const Window own = window.within(tile.own);
    if (this->target != nullptr && own.rows() > 0 && own.columns() > 0) {
      T* const corner =
          sums + (own.top - window.top) * sums_stride + (own.left - window.left) * tile.channels;
      block.template for_each_slice<T>(
          own.rows(), own.columns() * tile.channels, [&](int y, auto at) PLAIT_INLINE {
            const L wanted = at.load(this->target + tile.own_pixel(sample, own.top + y, own.left));
            at.store(corner + y * sums_stride,
                     at.load(corner + y * sums_stride) - this->target_transfer(wanted));
          });
    }
    block.template for_each_slice<T>(
        window.rows(), window.columns() * tile.channels, [&](int y, auto at) PLAIT_INLINE {
          const Index row = tile.pixel(sample, window.top + y, window.left);
          L residual = -this->weight * at.load(sums + y * sums_stride);
          if (this->mask != nullptr) residual = at.load(this->mask + row) != T{0} ? residual : L{};
          at.store(this->out + row, residual);
        });
  }
};

/// Large windows visit few sites twice; small ones stay in cache and keep all threads busy.
Plane synthesis_window(const TileShape& shape, int threads) {
  const Plane image{shape.inside.rows(), shape.inside.columns()};
  if (team_form) {
    // Where pixels are few, a team takes half as many, so that more multiprocessors work.
    const int columns = ceil_div(work_sizes<>.block_threads / 2, shape.channels);
    const Index teams = shape.samples * ceil_div(image.rows, 2) * ceil_div(image.columns, columns);
    return {teams < work_sizes<>.blocks_to_fill / 4 ? 1 : 2, columns};
  }
  const int strips =
      ceil_div(image.columns, simd::max(4 * shape.patch.columns, 1024 / shape.channels));
  int bands = ceil_div(image.rows, 32);
  const auto wanted = static_cast<int>(ceil_div(Index{4} * threads, shape.samples * strips));
  if (threads > 1) bands = simd::max(bands, simd::min(wanted, ceil_div(image.rows, 4)));
  return {ceil_div(image.rows, bands), ceil_div(image.columns, strips)};
}

}  // namespace

template <class T>
void synthesise(const Exec& exec, const Synthesis<T>& synthesis) {
  const TileShape& shape = synthesis.shape;
  if (shape.samples == 0) return;
  const PaddedAtoms<T> padded(shape);
  const Plane size = synthesis_window(shape, concurrent_blocks(exec));
  const Plane windows{ceil_div(shape.inside.rows(), size.rows),
                      ceil_div(shape.inside.columns(), size.columns)};
  const int margin = team_form ? 0 : padded.run;
  const int stride = round_up(size.columns * shape.channels + 2 * margin, lane_width<T>);
  const Index places = shape.patch.rows * (margin / lane_width<T>);
  for_each_block(
      "plait::neuro::synthesise", exec,
      {.blocks = shape.samples * windows.size(),
       .scratch_bytes = Index{size.rows} * stride * Index{sizeof(T)} + places * Index{sizeof(int)},
       .flush_subnormals = true},
      SynthesiseWindows<T>{synthesis, padded, size, windows, margin, stride});
}

PLAIT_INSTANTIATE(synthesise);

}  // namespace plait::neuro::detail
