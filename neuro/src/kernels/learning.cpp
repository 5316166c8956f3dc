#include "kernels/learning.hpp"

namespace plait::neuro::detail {
namespace {

/// The sites are summed in chunks whose number depends on the shape alone.
int correlation_chunks(const TileShape& shape) {
  const Index chunks = team_form ? simd::min<Index>(shape.all_sites() / 64, 64)
                                 : simd::min<Index>(shape.all_sites() / 1024, 16);
  return static_cast<int>(simd::max<Index>(chunks, 1));
}

/// A task holds a few lanes of a site's patch in registers and adds them to each active atom. It
/// owns those lanes of all atoms, which stay in the first-level cache.
template <class T>
struct CorrelateChunks : Correlation<T> {
  PaddedAtoms<T> padded;
  int chunks;
  int block_entries;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    constexpr int lanes = simd::width<L> == 1 ? 1 : PaddedAtoms<T>::lanes_at_once;
    const int first = static_cast<int>(block.index() / chunks) * block_entries;
    const int tasks = simd::min(block_entries, padded.length - first) / (lanes * simd::width<L>);
    block.for_each(tasks, [&](int task) {
      sum_lanes<L, lanes>(block.index() % chunks, first + task * lanes * simd::width<L>);
    });
  }

  template <class L, int Lanes>
  KOKKOS_FUNCTION void sum_lanes(Index chunk, int first_entry) const {
    constexpr int width = simd::width<L>;
    const TileShape& tile = this->shape;
    const Index atom_stride = block_entries;
    T* const sums = this->workspace + place(chunk, 0, first_entry);
    Index places[Lanes];
    for (int v = 0; v < Lanes; ++v) {
      const int entry = first_entry + v * width;
      places[v] = simd::min(entry / padded.run, tile.patch.rows - 1) * tile.row_stride() +
                  entry % padded.run;
      for (int k = 0; k < tile.atoms; ++k) simd::store(sums + k * atom_stride + v * width, L{});
    }
    const Index end = tile.all_sites() * (chunk + 1) / chunks;
    for (Index s = tile.all_sites() * chunk / chunks; s < end; ++s) {
      const Site site = this->sites[s];
      const ActiveRun active = this->code.runs[site.index];
      if (active.count == 0) continue;
      const T weight = site.index < this->first_muggle ? T{1} : this->muggle_weight;
      L patch[Lanes];
      for (int v = 0; v < Lanes; ++v) {
        patch[v] = weight * simd::load<L>(this->image + site.patch + places[v]);
      }
      for (int n = 0; n < active.count; ++n) {
        const ActiveUnit<T> unit = this->code.units[active.first + n];
        const T factor = this->power == 0   ? T{1}
                         : this->power == 1 ? unit.value
                                            : unit.value * unit.value;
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

  KOKKOS_FUNCTION void operator()(Index i) const {
    const TileShape& shape = parts.shape;
    const auto entry = static_cast<int>(i % shape.depth());
    const T* const first =
        parts.workspace + parts.place(0, i / shape.depth(),
                                      entry / shape.run() * parts.padded.run + entry % shape.run());
    T sum = 0;
    for (Index chunk = 0; chunk < parts.chunks; ++chunk) {
      sum += first[chunk * shape.atoms * parts.block_entries];
    }
    parts.out[i] = sum;
  }
};

template <class T>
constexpr int correlation_block =
    team_form ? work_sizes<>.block_threads : PaddedAtoms<T>::lanes_at_once* lane_width<T>;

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
  return Index{correlation_chunks(shape)} * shape.atoms *
         round_up(PaddedAtoms<T>(shape).length, correlation_block<T>);
}

template <class T>
void correlate(const Exec& exec, const Correlation<T>& correlation) {
  const TileShape& shape = correlation.shape;
  const CorrelateChunks<T> parts{correlation, PaddedAtoms<T>(shape), correlation_chunks(shape),
                                 correlation_block<T>};
  for_each_block(
      "plait::neuro::correlate", exec,
      {.blocks = Index{parts.chunks} * ceil_div(parts.padded.length, parts.block_entries),
       .flush_subnormals = true},
      parts);
  Kokkos::parallel_for("plait::neuro::join_correlations",
                       Range<>(exec, 0, Index{shape.atoms} * shape.depth()), JoinChunks<T>{parts});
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

template Index correlation_workspace<float>(const TileShape&);
template Index correlation_workspace<double>(const TileShape&);
template void correlate(const Exec&, const Correlation<float>&);
template void correlate(const Exec&, const Correlation<double>&);
template void draw_renewals(const Exec&, const Renewal<float>&);
template void draw_renewals(const Exec&, const Renewal<double>&);
template void update_atoms(const Exec&, int, const AtomUpdate<float>&);
template void update_atoms(const Exec&, int, const AtomUpdate<double>&);

}  // namespace plait::neuro::detail
