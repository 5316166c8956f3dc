#include <plait/core/detail/instantiate.hpp>

#include "kernels/fourier.hpp"
#include "kernels/team_analysis.hpp"

namespace plait::neuro::detail {
namespace {

/// Appends the active units of one site, and returns their number. `update(at)` returns each lane
/// of the potentials, once, after which they hold it.
template <class L, class T, class Update>
KOKKOS_FORCEINLINE_FUNCTION int list_site(const Update& update, const SiteStep<T>& site, int atoms,
                                          ActiveUnit<T>* units) {
  int count = 0;
  // One loop per word of 64 units, since each loop's end is a mispredicted branch.
  for (int first = 0; first < atoms; first += 64) {
    const int length = simd::min(64, atoms - first);
    std::uint64_t silent = length == 64 ? 0 : ~std::uint64_t{0} << length;
    simd::for_each_slice<L>(length, [&](simd::Slice<L> at) PLAIT_INLINE {
      const simd::Slice<L> own{first + at.first, at.count};
      const L size = site.size(own, update(own));
      silent |= std::uint64_t{simd::mask_bits(size < site.transfer.level)} << at.first;
    });
    for (std::uint64_t rest = ~silent; rest != 0; rest &= rest - 1) {
      const int atom = first + simd::lowest_bit(rest);
      const T activity = site.activity(simd::Slice<T>{atom, 1}, site.potentials[atom]);
      units[count] = {atom, activity};
      count += activity != 0 ? 1 : 0;
    }
  }
  return count;
}

/// Appends the working set of one site, and returns its size. It overwrites the drives.
template <class L, class T>
KOKKOS_FORCEINLINE_FUNCTION int admit_site(T* drives, const SiteStep<T>& site, int atoms,
                                           AdmissionBar<T> bar_for, ActiveUnit<T>* units) {
  L strongest{};
  simd::for_each_slice<L>(atoms, [&](simd::Slice<L> at) PLAIT_INLINE {
    const auto silent =
        simd::abs(at.load(site.potentials)) + simd::abs(at.load(site.memory)) == T{0};
    const L size = site.size(at, at.load(drives));
    strongest = simd::max(strongest, silent ? size : L{});
    simd::store(drives + at.first, silent ? size : simd::broadcast<L>(simd::infinity<T>));
  });
  const T bar = bar_for(simd::max_of(strongest));
  int count = 0;
  simd::for_each_slice<L>(atoms, [&](simd::Slice<L> at) PLAIT_INLINE {
    const L size = simd::load<L>(drives + at.first);
    for (std::uint32_t rest = simd::mask_bits(size > bar); rest != 0; rest &= rest - 1) {
      units[count++] = {at.first + simd::lowest_bit(rest), 0};
    }
  });
  return count;
}

template <class T>
struct SiteKernel : AnalysisOperands<T> {
  /// One of `parts` of the potentials of listed sites, if those lie close together.
  KOKKOS_FUNCTION Upcoming potentials_of(const Site* own, int count, int part, int parts) const {
    const Index spanned = own[count - 1].index - own[0].index + 1;
    if (spanned > 2 * count) return {};
    const Index entries = spanned * this->shape.atoms;
    return {this->potentials + own[0].index * this->shape.atoms + entries * part / parts,
            entries / parts * Index{sizeof(T)}};
  }

  /// Lists sites from `packed` on, and returns where the next list may start. Each has a row of
  /// `drives`, if the pass needs them.
  template <Pass Kind, class Block>
  KOKKOS_FORCEINLINE_FUNCTION Index list(const Block& block, Index first, int count, T* drives,
                                         Index packed) const {
    using L = typename Block::template Lane<T>;
    const int atoms = this->shape.atoms;
    const AdmissionBar<T> bar_for(*this);
    block.for_each(count, [&](int m) {
      const Site site = this->sites[first + m];
      const SiteStep<T> step(*this, site);
      T* const own = drives + (Kind == Pass::list ? 0 : Index{m} * this->padded_atoms());
      const auto update = [&](simd::Slice<L> at) PLAIT_INLINE {
        return Kind == Pass::step ? step(at, at.load(own)) : at.load(step.potentials);
      };
      ActiveUnit<T>* const units = this->code.units + packed;
      const int listed = Kind == Pass::admit ? admit_site<L>(own, step, atoms, bar_for, units)
                                             : list_site<L>(update, step, atoms, units);
      this->code.runs[site.index] = {packed, listed};
      packed += listed;
    });
    return packed;
  }
};

/// A lone thread leaves the drives in cache, and then steps and lists a site in one pass.
template <class T, Pass Kind>
struct AnalyseSites : SiteKernel<T> {
  int block_sites;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = this->first_site + block.index() * block_sites;
    const auto count = static_cast<int>(simd::min<Index>(block_sites, this->end_site - first));
    if constexpr (Kind != Pass::list) {
      for (int atom = 0; atom < this->shape.atoms; atom += atom_group<T>) {
        correlate(block, this->sites + first, count, atom);
      }
    }
    this->template list<Kind>(block, first, count, block.template scratch<T>(),
                              first * this->shape.atoms);
  }

  template <class Block>
  KOKKOS_FUNCTION void correlate(const Block& block, const Site* own, int count,
                                 int first_atom) const {
    const TileShape& tile = this->shape;
    const Rows<T> columns = this->atom_panel(this->atom_columns, tile.depth(), first_atom);
    block.multiply({count, static_cast<int>(columns.stride), tile.depth()}, this->patches(own),
                   columns,
                   StoreRows<T>{block.template scratch<T>() + first_atom, this->padded_atoms()},
                   first_atom == 0 ? this->potentials_of(own, count, 0, 1) : Upcoming{});
  }
};

/// The same pass by the method of `toom_cook.hpp`.
template <class T, Pass Kind>
struct AnalyseByToomCook : SiteKernel<T> {
  static constexpr int block_toom_tiles = 24;

  KOKKOS_FUNCTION int sums_per_toom_tile() const { return toom_points * this->padded_atoms(); }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const TileShape& tile = this->shape;
    const ToomCookShape<T> toom(tile);
    const Index* const starts = this->toom_tile_starts + block.index() * block_toom_tiles;
    const auto count = static_cast<int>(
        simd::min<Index>(block_toom_tiles, this->toom_tiles - block.index() * block_toom_tiles));
    const auto sites_in = [&](int from, int to) {
      return static_cast<int>(starts[to] - starts[from]);
    };
    const int padded = this->padded_atoms();
    const Index pixels_per_toom_tile = toom_points * toom.pixels_stride();
    T* const sums = block.template scratch<T>();
    T* const pixels = sums + Index{block_toom_tiles} * sums_per_toom_tile();

    for (int q = 0; q < count; ++q) {
      transform_pixels<L>(tile, toom, this->residual + this->sites[starts[q]].patch,
                          sites_in(q, q + 1), pixels + q * pixels_per_toom_tile);
    }
    for (int point = 0; point < toom_points; ++point) {
      const T* const matrix = this->atom_columns + Index{point} * toom.depth * padded;
      const Upcoming state =
          this->potentials_of(this->sites + starts[0], sites_in(0, count), point, toom_points);
      for (int atom = 0; atom < tile.atoms; atom += atom_group<T>) {
        const Rows<T> columns = this->atom_panel(matrix, toom.depth, atom);
        block.multiply({count, static_cast<int>(columns.stride), toom.depth},
                       Rows<T>{pixels + point * toom.pixels_stride(), pixels_per_toom_tile},
                       columns, StoreRows<T>{sums + point * padded + atom, sums_per_toom_tile()},
                       atom == 0 ? state : Upcoming{});
      }
    }
    Index packed = starts[0] * tile.atoms;
    for (int q = 0; q < count; ++q) {
      T* const drives = sums + Index{q} * sums_per_toom_tile();
      interpolate_drives<L>(drives, padded);
      packed = this->template list<Kind>(block, starts[q], sites_in(q, q + 1), drives, packed);
    }
  }
};

/// The same pass by the method of `fourier.hpp`, over all sites, which are listed in their order.
template <class T, Pass Kind>
struct AnalyseByFourier : SiteKernel<T> {
  FourierStrip<T> strip;
  /// Segments and strips of a sample.
  Plane parts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const TileShape& tile = this->shape;
    const Index sample = block.index() / parts.columns / parts.rows;
    const int top =
        static_cast<int>(block.index() / parts.columns % parts.rows) * strip.fourier.segment;
    const int left = static_cast<int>(block.index() % parts.columns) * strip.fourier.strip;
    const Plane size{simd::min(strip.fourier.segment, tile.sites.rows - top),
                     simd::min(strip.fourier.strip, tile.sites.columns - left)};
    const Rows<T> drives = strip.correlate(
        block, tile, this->residual + tile.patch_at(sample, top, left), size, this->atom_columns);
    T* const padded = block.template scratch<T>() + strip.scratch_entries();
    for (int i = 0; i < size.rows; ++i) {
      block.template for_each_slice<T>(size.columns, tile.atoms,
                                       [&](Index x, auto at) PLAIT_INLINE {
                                         simd::store(padded + x * this->padded_atoms() + at.first,
                                                     at.load(drives.row(i) + x * tile.atoms));
                                       });
      const Index first = (sample * tile.sites.rows + top + i) * tile.sites.columns + left;
      this->template list<Kind>(block, first, size.columns, padded, first * tile.atoms);
    }
  }
};

template <Pass Kind, class T>
void launch_fourier(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  if (analysis.first_site == analysis.end_site) return;
  const TileShape& shape = analysis.shape;
  const FourierStrip<T> strip(shape);
  const Plane parts{ceil_div(shape.sites.rows, strip.fourier.segment),
                    ceil_div(shape.sites.columns, strip.fourier.strip)};
  const AnalyseByFourier<T, Kind> kernel{{{analysis}}, strip, parts};
  const Index entries =
      strip.scratch_entries() + Index{strip.fourier.strip} * kernel.padded_atoms();
  for_each_block(label, exec,
                 {.blocks = shape.samples * parts.size(),
                  .scratch_bytes = entries * Index{sizeof(T)},
                  .flush_subnormals = true},
                 kernel);
}

template <Pass Kind, class T>
void launch_toom_cook(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  const AnalyseByToomCook<T, Kind> kernel{{{analysis}}};
  const Index per_toom_tile =
      kernel.sums_per_toom_tile() + toom_points * ToomCookShape<T>(analysis.shape).pixels_stride();
  for_each_block(label, exec,
                 {.blocks = ceil_div(analysis.toom_tiles, kernel.block_toom_tiles),
                  .scratch_bytes = kernel.block_toom_tiles * per_toom_tile * Index{sizeof(T)},
                  .flush_subnormals = true},
                 kernel);
}

template <Pass Kind, class T>
void launch_on_sites(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  const int block_sites = tile_sizes<T>.scratch_rows;
  const AnalyseSites<T, Kind> kernel{{{analysis}}, block_sites};
  const Index drives = Kind == Pass::list ? 0 : Index{block_sites} * kernel.padded_atoms();
  for_each_block(label, exec,
                 {.blocks = ceil_div(analysis.end_site - analysis.first_site, block_sites),
                  .scratch_bytes = drives * Index{sizeof(T)},
                  .flush_subnormals = true},
                 kernel);
}

template <Pass Kind, class T>
void launch_pass(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  if constexpr (team_form) {
    launch_on_teams<Kind>(label, exec, analysis);
  } else {
    if constexpr (Kind != Pass::list) {
      const AnalysisMethod method = method_for<T>(analysis.shape);
      if (method == AnalysisMethod::fourier) return launch_fourier<Kind>(label, exec, analysis);
      if (method == AnalysisMethod::toom_cook) return launch_toom_cook<Kind>(label, exec, analysis);
    }
    launch_on_sites<Kind>(label, exec, analysis);
  }
}

}  // namespace

template <class T>
void analyse(const Exec& exec, const Analysis<T>& analysis) {
  launch_pass<Pass::step>("plait::neuro::analyse", exec, analysis);
}

template <class T>
void admit_units(const Exec& exec, const Analysis<T>& analysis) {
  launch_pass<Pass::admit>("plait::neuro::admit_units", exec, analysis);
}

template <class T>
void list_active_units(const Exec& exec, const Analysis<T>& analysis) {
  launch_pass<Pass::list>("plait::neuro::list_active_units", exec, analysis);
}

PLAIT_INSTANTIATE(analyse);
PLAIT_INSTANTIATE(admit_units);
PLAIT_INSTANTIATE(list_active_units);

}  // namespace plait::neuro::detail
