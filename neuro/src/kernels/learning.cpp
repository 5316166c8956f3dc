#include "kernels/learning.hpp"

#include <plait/core/detail/instantiate.hpp>

namespace plait::neuro::detail {
namespace {

/// The entries of an atom that one block sums.
template <class T>
constexpr int correlation_block =
    team_form ? work_sizes<>.block_threads : PaddedAtoms<T>::lanes_at_once* lane_width<T>;

/// The blocks that share one chunk of sites.
template <class T>
Index blocks_per_chunk(const TileShape& shape) {
  return Index{team_form ? shape.atoms : 1} *
         ceil_div(PaddedAtoms<T>(shape).length, correlation_block<T>);
}

/// The sites are summed in chunks whose number depends on the shape alone.
template <class T>
int correlation_chunks(const TileShape& shape) {
  const Index wanted =
      team_form ? ceil_div(2 * work_sizes<>.blocks_to_fill, blocks_per_chunk<T>(shape)) : 16;
  const Index most = shape.all_sites() / (team_form ? 64 : 1024);
  return static_cast<int>(simd::max<Index>(simd::min(wanted, most), 1));
}

template <class T>
struct CorrelateChunks : Correlation<T> {
  static constexpr int block_entries = correlation_block<T>;
  /// A team's scratch: a place in the image, a factor, a sum and an entry of a list per thread.
  static constexpr Index scratch_bytes =
      team_form ? block_entries * (sizeof(Index) + 2 * sizeof(T) + sizeof(int)) : 0;
  PaddedAtoms<T> padded;
  int chunks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index chunk = block.index() % chunks;
    const Index part = block.index() / chunks;
    if constexpr (team_form) {
      sum_atom(block, chunk, static_cast<int>(part % this->shape.atoms),
               static_cast<int>(part / this->shape.atoms) * block_entries);
    } else {
      sum_lanes<typename Block::template Lane<T>>(chunk, static_cast<int>(part) * block_entries);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Index first_site(Index chunk) const {
    return this->shape.all_sites() * chunk / chunks;
  }

  KOKKOS_FORCEINLINE_FUNCTION T weight_of(const Site& site) const {
    return site.index < this->first_muggle ? T{1} : this->muggle_weight;
  }

  KOKKOS_FORCEINLINE_FUNCTION T raised(T value) const {
    return this->power == 0 ? T{1} : this->power == 1 ? value : value * value;
  }

  /// A team takes one atom. Its threads look for that atom at a site each, and then each adds one
  /// entry of the patches where it is active.
  template <class Block>
  KOKKOS_FUNCTION void sum_atom(const Block& block, Index chunk, int atom, int first_entry) const {
    Index* const patches = block.template scratch<Index>();
    T* const factors = reinterpret_cast<T*>(patches + block_entries);
    T* const sums = factors + block_entries;
    int* const listed = reinterpret_cast<int*>(sums + block_entries);
    const int entries = simd::min(int{block_entries}, padded.length - first_entry);
    block.for_each(entries, [&](int e) { sums[e] = 0; });
    const Index end = first_site(chunk + 1);
    for (Index first = first_site(chunk); first < end; first += block_entries) {
      const auto count = static_cast<int>(simd::min<Index>(block_entries, end - first));
      block.for_each(count, [&](int m) {
        const Site site = this->sites[first + m];
        const T activity = activity_of(this->code.runs[site.index], atom);
        patches[m] = site.patch;
        factors[m] = activity != 0 ? weight_of(site) * raised(activity) : T{0};
      });
      const int found = block.select(count, listed, [&](int m) { return factors[m] != 0; });
      block.for_each(entries, [&](int e) {
        const T* const pixel = this->image + padded.offset_in_patch(this->shape, first_entry + e);
        T sum = 0;
        for (int n = 0; n < found; ++n) sum += factors[listed[n]] * pixel[patches[listed[n]]];
        sums[e] += sum;
      });
    }
    block.for_each(entries,
                   [&](int e) { this->workspace[place(chunk, atom, first_entry + e)] = sums[e]; });
  }

  /// A list is in the order of its atoms.
  KOKKOS_FUNCTION T activity_of(ActiveRun active, int atom) const {
    const ActiveUnit<T>* const units = this->code.units + active.first;
    int low = 0;
    for (int high = active.count; low < high;) {
      const int middle = (low + high) / 2;
      if (units[middle].atom < atom) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low < active.count && units[low].atom == atom ? units[low].value : T{0};
  }

  /// A lone thread holds a few lanes of a site's patch in registers and adds them to each active
  /// atom. It owns those lanes of all atoms, which stay in the first-level cache.
  template <class L, int Lanes = PaddedAtoms<T>::lanes_at_once>
  KOKKOS_FUNCTION void sum_lanes(Index chunk, int first_entry) const {
    constexpr int width = simd::width<L>;
    const TileShape& tile = this->shape;
    const Index atom_stride = block_entries;
    T* const sums = this->workspace + place(chunk, 0, first_entry);
    Index places[Lanes];
    for (int v = 0; v < Lanes; ++v) {
      places[v] = padded.offset_in_patch(this->shape, first_entry + v * width);
      for (int k = 0; k < tile.atoms; ++k) simd::store(sums + k * atom_stride + v * width, L{});
    }
    const Index end = first_site(chunk + 1);
    for (Index s = first_site(chunk); s < end; ++s) {
      const Site site = this->sites[s];
      const ActiveRun active = this->code.runs[site.index];
      if (active.count == 0) continue;
      const T weight = weight_of(site);
      L patch[Lanes];
      for (int v = 0; v < Lanes; ++v) {
        patch[v] = weight * simd::load<L>(this->image + site.patch + places[v]);
      }
      for (int n = 0; n < active.count; ++n) {
        const ActiveUnit<T> unit = this->code.units[active.first + n];
        const T factor = raised(unit.value);
        T* const atom = sums + unit.atom * atom_stride;
        for (int v = 0; v < Lanes; ++v) {
          simd::store(atom + v * width, simd::load<L>(atom + v * width) + factor * patch[v]);
        }
      }
    }
  }

  /// The workspace is [blocks of entries, chunks, atoms, block_entries].
  KOKKOS_FUNCTION Index place(Index chunk, Index atom, int entry) const {
    return ((entry / block_entries * chunks + chunk) * this->shape.atoms + atom) * block_entries +
           entry % block_entries;
  }
};

template <class T>
struct JoinChunks {
  CorrelateChunks<T> parts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const TileShape& shape = parts.shape;
    const Index atom = block.index();
    block.for_each(shape.depth(), [&](int entry) {
      const int padded = entry / shape.run() * parts.padded.run + entry % shape.run();
      const T* const first = parts.workspace + parts.place(0, atom, padded);
      T sum = 0;
      for (Index chunk = 0; chunk < parts.chunks; ++chunk) {
        sum += first[chunk * shape.atoms * parts.block_entries];
      }
      parts.out[atom * shape.depth() + entry] = sum;
    });
  }
};

template <class T>
struct DrawRenewal : Renewal<T> {
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index atom = block.index();
    if (this->silent_updates[atom] < this->patience) return;
    const TileShape& own = this->shape;
    const BatchShape& all = this->tile.code;
    const Index drawn = this->random.below(all.samples * all.rows * all.columns, atom);
    const Index sample = drawn / all.columns / all.rows;
    const Index i = drawn / all.columns % all.rows - this->tile.sites.rows.begin;
    const Index j = drawn % all.columns - this->tile.sites.columns.begin;
    const bool here = sample >= this->samples.begin && sample < this->samples.end && i >= 0 &&
                      i < own.sites.rows && j >= 0 && j < own.sites.columns;
    const Index patch =
        own.patch_at(sample - this->samples.begin, static_cast<int>(i), static_cast<int>(j));
    block.for_each(own.depth(), [&](int entry) {
      this->sums[atom * own.depth() + entry] =
          here ? this->residual[patch + entry / own.run() * own.row_stride() + entry % own.run()]
               : T{0};
    });
  }
};

template <class T>
struct UpdateAtom : AtomUpdate<T> {
  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index row = block.index() * this->depth;
    T* const next = block.template scratch<T>();
    const int silent = this->silent_updates[block.index()];
    const bool renew = this->patience > 0 && silent >= this->patience;
    block.template for_each_slice<T>(this->depth, [&](auto at) {
      const L sum = at.load(this->sums + row);
      const L divisor = at.load(this->divisors + row);
      const L gradient = !this->divide ? sum : divisor > T{0} ? sum / divisor : L{};
      const L weights = at.load(this->dictionary + row);
      const L step = (1 - this->momentum) * this->rate * gradient +
                     this->momentum * at.load(this->velocity + row) - this->decay * weights;
      at.store(this->velocity + row, renew ? L{} : step);
      at.store(next, renew ? sum : weights + step);
    });
    const T squares =
        block.template sum<T>(this->depth, [&](auto at) { return at.load(next) * at.load(next); });
    const T use =
        block.template sum<T>(this->depth, [&](auto at) { return at.load(this->divisors + row); });
    if (squares != 0) {
      const T factor = 1 / simd::sqrt(squares);
      block.template for_each_slice<T>(
          this->depth, [&](auto at) { at.store(this->dictionary + row, factor * at.load(next)); });
    }
    block.single([&] {
      this->silent_updates[block.index()] = use > 0 || (renew && squares != 0) ? 0 : silent + 1;
    });
  }
};

}  // namespace

template <class T>
Index correlation_workspace(const TileShape& shape) {
  return Index{correlation_chunks<T>(shape)} * shape.atoms *
         round_up(PaddedAtoms<T>(shape).length, correlation_block<T>);
}

template <class T>
void correlate(const Exec& exec, const Correlation<T>& correlation) {
  const TileShape& shape = correlation.shape;
  const CorrelateChunks<T> parts{correlation, PaddedAtoms<T>(shape), correlation_chunks<T>(shape)};
  for_each_block("plait::neuro::correlate", exec,
                 {.blocks = parts.chunks * blocks_per_chunk<T>(shape),
                  .scratch_bytes = parts.scratch_bytes,
                  .flush_subnormals = true,
                  .multiplies = false},
                 parts);
  for_each_block("plait::neuro::join_correlations", exec,
                 {.blocks = shape.atoms, .multiplies = false}, JoinChunks<T>{parts});
}

template <class T>
void draw_renewals(const Exec& exec, const Renewal<T>& renewal) {
  for_each_block("plait::neuro::draw_renewals", exec, {.blocks = renewal.shape.atoms},
                 DrawRenewal<T>{renewal});
}

template <class T>
void update_atoms(const Exec& exec, int atoms, const AtomUpdate<T>& update) {
  for_each_block("plait::neuro::update_atoms", exec,
                 {.blocks = atoms, .scratch_bytes = update.depth * Index{sizeof(T)}},
                 UpdateAtom<T>{update});
}

PLAIT_INSTANTIATE(correlation_workspace);
PLAIT_INSTANTIATE(correlate);
PLAIT_INSTANTIATE(draw_renewals);
PLAIT_INSTANTIATE(update_atoms);

}  // namespace plait::neuro::detail
