#include "kernels/prediction.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

namespace plait::neuro::detail {
namespace {

/// One pixel's way between a clip and its stacked channels.
template <class T>
struct ClipPixels {
  const T* clips;
  Index frames, pixels;
  int channels, past, future, stacked_frames;
  bool differences;
  T offset, scale;

  ClipPixels(const ClipFormat& format, const Array<const T, 5>& array)
      : clips(array.data()),
        frames(extent(array, 1)),
        pixels(extent(array, 2) * extent(array, 3)),
        channels(array.extent_int(4)),
        past(format.past),
        future(format.future),
        stacked_frames(format.stacked_frames()),
        differences(format.differences),
        offset(static_cast<T>(format.offset)),
        scale(static_cast<T>(format.scale)) {}

  /// `pixel` counts on through all samples.
  KOKKOS_FUNCTION Index place(Index pixel, Index frame, Index frame_count) const {
    return ((pixel / pixels * frame_count + frame) * pixels + pixel % pixels) * channels;
  }
};

template <class T>
struct StackPixel : ClipPixels<T> {
  // Pointers first: icpx miscounts a kernel's size if a member lies in the padding of its base.
  T* stacked;
  T* mask;
  int visible_frames;

  KOKKOS_FUNCTION void operator()(Index pixel) const {
    const Index frame_size = this->pixels * this->channels;
    const T* const first = this->clips + this->place(pixel, 0, this->frames);
    Index out = pixel * this->stacked_frames * this->channels;
    for (int frame = this->differences ? 1 : 0; frame < this->past + this->future; ++frame) {
      const bool visible = frame < visible_frames;
      for (int c = 0; c < this->channels; ++c, ++out) {
        if (mask != nullptr) mask[out] = visible ? 1 : 0;
        stacked[out] = 0;
        if (!visible) continue;
        const T base = this->differences ? first[(frame - 1) * frame_size + c] : this->offset;
        stacked[out] = this->scale * (first[frame * frame_size + c] - base);
      }
    }
  }
};

template <class T>
struct UnstackPixel : ClipPixels<T> {
  const T* stacked;
  T* out;

  KOKKOS_FUNCTION void operator()(Index pixel) const {
    const T* const coded =
        stacked + ((pixel + 1) * this->stacked_frames - this->future) * this->channels;
    for (int c = 0; c < this->channels; ++c) {
      T value = this->clips[this->place(pixel, this->past - 1, this->frames) + c];
      for (int frame = 0; frame < this->future; ++frame) {
        value = (this->differences ? value : this->offset) +
                coded[frame * this->channels + c] / this->scale;
        out[this->place(pixel, frame, this->future) + c] = value;
      }
    }
  }
};

template <class T>
struct PullSiteRow : Pull<T> {
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const TileShape& tile = this->shape;
    const int run = tile.sites.columns * tile.atoms;
    const Index first = block.index() * run;
    const Index muggle = first + this->samples * tile.sample_sites() * tile.atoms;
    if (tile.samples > this->samples) {
      const T distance = block.template sum<T>(run, [&](auto at) PLAIT_INLINE {
        const L gap = this->transfer(at.load(this->potentials + muggle)) -
                      this->transfer(at.load(this->potentials + first));
        at.store(this->bias + first, this->on_oracle * gap);
        at.store(this->bias + muggle, -this->on_muggle * gap);
        return gap * gap;
      });
      block.single([&] { this->distances[block.index()] = distance; });
    }
    if (this->label_drive == nullptr) return;
    const T* const drive = this->label_drive + block.index() / tile.sites.rows * tile.atoms;
    block.template for_each_slice<T>(
        tile.sites.columns, tile.atoms, [&](int j, auto at) PLAIT_INLINE {
          T* const site = this->bias + first + Index{j} * tile.atoms;
          at.store(site, at.load(drive) + (tile.samples > this->samples ? at.load(site) : L{}));
        });
  }
};

/// A block takes one row of sites.
template <class T>
struct PoolSiteRow {
  TileShape shape;
  Transfer<T> transfer;
  const T* potentials;
  T* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const T* const first = potentials + block.index() * shape.sites.columns * shape.atoms;
    block.template for_each_slice<T>(shape.atoms, [&](auto at) PLAIT_INLINE {
      typename Block::template Lane<T> sum{};
      for (Index site = 0; site < shape.sites.columns; ++site)
        sum += transfer(at.load(first + site * shape.atoms));
      at.store(sums + block.index() * shape.atoms, sum);
    });
  }
};

template <class T>
struct JoinSiteRows {
  const T* sums;
  Index rows, atoms;
  T scale;
  T* means;

  KOKKOS_FUNCTION void operator()(Index i) const {
    T sum = 0;
    for (Index row = 0; row < rows; ++row)
      sum += sums[(i / atoms * rows + row) * atoms + i % atoms];
    means[i] = scale * sum;
  }
};

template <class T>
struct ReadOutSample : Readout<T> {
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const T* const mean = this->means + block.index() * this->atoms;
    T* const error = this->errors + block.index() * this->classes;
    block.for_each(this->classes, [&](int c) {
      T rest = c == this->labels[block.index()] ? 1 : 0;
      for (int k = 0; k < this->atoms; ++k)
        rest -= this->weights[Index{c} * this->atoms + k] * mean[k];
      error[c] = rest;
    });
    block.for_each(this->atoms, [&](int k) {
      T sum = 0;
      for (int c = 0; c < this->classes; ++c)
        sum += this->weights[Index{c} * this->atoms + k] * error[c];
      this->drive[block.index() * this->atoms + k] = this->gain * sum;
    });
  }
};

}  // namespace

template <class T>
void stack_clips(const Exec& exec, const ClipFormat& format, const Array<const T, 5>& clips,
                 int visible_frames, T* stacked, T* mask) {
  const StackPixel<T> kernel{{format, clips}, stacked, mask, visible_frames};
  patterns::for_each("plait::neuro::stack_clips", exec, extent(clips, 0) * kernel.pixels, kernel);
}

template <class T>
void unstack_future(const Exec& exec, const ClipFormat& format, const Array<const T, 5>& clips,
                    const T* stacked, const Array<T, 5>& future) {
  const UnstackPixel<T> kernel{{format, clips}, stacked, future.data()};
  patterns::for_each("plait::neuro::unstack_future", exec, extent(clips, 0) * kernel.pixels,
                     kernel);
}

template <class T>
void pull_codes(const Exec& exec, const Pull<T>& pull) {
  for_each_block("plait::neuro::pull_codes", exec, {.blocks = pull.samples * pull.shape.sites.rows},
                 PullSiteRow<T>{pull});
}

template <class T>
void pool_code(const Exec& exec, const TileShape& shape, Index samples, Transfer<T> transfer,
               const T* potentials, T scale, T* row_sums, T* means) {
  for_each_block("plait::neuro::pool_code", exec,
                 {.blocks = samples * shape.sites.rows, .multiplies = false},
                 PoolSiteRow<T>{shape, transfer, potentials, row_sums});
  patterns::for_each("plait::neuro::join_site_rows", exec, samples * shape.atoms,
                     JoinSiteRows<T>{row_sums, shape.sites.rows, shape.atoms, scale, means});
}

template <class T>
void read_out(const Exec& exec, Index samples, const Readout<T>& readout) {
  for_each_block("plait::neuro::read_out", exec, {.blocks = samples}, ReadOutSample<T>{readout});
}

PLAIT_INSTANTIATE(stack_clips);
PLAIT_INSTANTIATE(unstack_future);
PLAIT_INSTANTIATE(pull_codes);
PLAIT_INSTANTIATE(pool_code);
PLAIT_INSTANTIATE(read_out);

}  // namespace plait::neuro::detail
