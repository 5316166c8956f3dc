#pragma once

#include <plait/core/fused_product.hpp>

#include "kernels/site_step.hpp"

/// The analysis for teams. One launch cuts the product by sites and by atoms, which gives even a
/// small image enough blocks, and a second lists the units. Each site has a slot for all its atoms.
namespace plait::neuro::detail {

template <class T, Pass Kind>
struct CorrelateTiles : AnalysisOperands<T> {
  ProductTiling tiling;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    static_assert(atom_group<T> % tile_sizes<T>.block_columns == 0, "a tile lies in one group");
    const ProductTile tile = tiling[block.index()];
    const Index first = this->first_site + tile.top;
    const int depth = this->shape.depth();
    const int in_group = tile.first % atom_group<T>;
    const Rows<T> group = this->atom_panel(this->atom_columns, depth, tile.first - in_group);
    block.multiply(
        LargeShape{{tile.rows, tile.columns, depth}}, this->patches(this->sites + first),
        Rows<T>{group.data + in_group, group.stride},
        [&](int m, simd::Slice<T> at, T drive) { finish(first + m, tile.in_row(at), drive); });
  }

  /// For an admission the drives wait in the values of the slot, and members count as infinite.
  KOKKOS_FORCEINLINE_FUNCTION void finish(Index site, simd::Slice<T> at, T drive) const {
    const SiteStep<T> step(*this, this->sites[site]);
    if constexpr (Kind == Pass::step) {
      step(at, drive);
    } else {
      const bool silent = at.load(step.potentials) == 0 && at.load(step.memory) == 0;
      this->code.units[site * this->shape.atoms + at.first].value =
          silent ? step.size(at, drive) : simd::infinity<T>;
    }
  }
};

/// The threads of a site each take a range of its atoms: they count, and then write in order.
template <class T, bool Admits>
struct ListSitesTogether : Analysis<T> {
  static constexpr int tasks = work_sizes<>.block_threads;
  static constexpr int block_sites = tasks / site_threads;

  struct AtomRange {
    Index site;
    ActiveUnit<T>* slot;
    const T* potentials;
    int first_task, begin, end;
  };

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = this->first_site + block.index() * block_sites;
    const int count =
        site_threads * static_cast<int>(simd::min<Index>(block_sites, this->end_site - first));
    T* const strongest = block.template scratch<T>();
    int* const kept = reinterpret_cast<int*>(strongest + tasks);
    if constexpr (Admits) {
      block.for_each(count,
                     [&](int task) { strongest[task] = strongest_of(range_of(first, task)); });
    }
    block.for_each(count, [&](int task) {
      int own = 0;
      visit_kept(range_of(first, task), strongest, [&](int /*atom*/, T /*value*/) { ++own; });
      kept[task] = own;
    });
    block.for_each(count, [&](int task) { write(range_of(first, task), task, strongest, kept); });
  }

  KOKKOS_FUNCTION AtomRange range_of(Index first, int task) const {
    const int atoms = this->shape.atoms;
    const int thread = task % site_threads;
    const Index place = first + task / site_threads;
    const Index site = this->sites[place].index;
    return {site,          this->code.units + place * atoms, this->potentials + site * atoms,
            task - thread, atoms * thread / site_threads,    atoms * (thread + 1) / site_threads};
  }

  static KOKKOS_FUNCTION T strongest_of(const AtomRange& own) {
    T most = 0;
    for (int atom = own.begin; atom < own.end; ++atom) {
      if (own.slot[atom].value < simd::infinity<T>) most = simd::max(most, own.slot[atom].value);
    }
    return most;
  }

  template <class Visit>
  KOKKOS_FUNCTION void visit_kept(const AtomRange& own, const T* strongest,
                                  const Visit& visit) const {
    T most = 0;
    for (int i = 0; Admits && i < site_threads; ++i)
      most = simd::max(most, strongest[own.first_task + i]);
    const T bar = Admits ? AdmissionBar<T>(*this)(most) : T{0};
    for (int atom = own.begin; atom < own.end; ++atom) {
      const T value = Admits
                          ? own.slot[atom].value
                          : this->transfer(own.potentials[atom], this->factors.of(own.site, atom));
      if (Admits ? value > bar : value != 0) visit(atom, value);
    }
  }

  /// An admission writes no values, since other threads still read their drives there.
  KOKKOS_FUNCTION void write(const AtomRange& own, int task, const T* strongest,
                             const int* kept) const {
    int count = 0;
    for (int before = own.first_task; before < task; ++before) count += kept[before];
    visit_kept(own, strongest, [&](int atom, T value) {
      own.slot[count].atom = atom;
      if (!Admits) own.slot[count].value = value;
      ++count;
    });
    if (task + 1 == own.first_task + site_threads) {
      this->code.runs[own.site] = {own.slot - this->code.units, count};
    }
  }
};

template <Pass Kind, class T>
void launch_on_teams(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  const Index sites = analysis.end_site - analysis.first_site;
  if constexpr (Kind != Pass::list) {
    const ProductTiling tiling = product_tiling<T>(sites, analysis.shape.atoms);
    for_each_block(label, exec, {.blocks = tiling.blocks()},
                   CorrelateTiles<T, Kind>{{analysis}, tiling});
  }
  using List = ListSitesTogether<T, Kind == Pass::admit>;
  for_each_block("plait::neuro::list_active_units", exec,
                 {.blocks = ceil_div(sites, List::block_sites),
                  .scratch_bytes = List::tasks * (sizeof(T) + sizeof(int)),
                  .multiplies = false},
                 List{analysis});
}

}  // namespace plait::neuro::detail
