#include "kernels/kernels.hpp"

namespace plait::neuro::detail {
namespace {

template <class T>
struct PatchesInPlace {
  const T* residual;
  const Site* sites;
  DepthLayout layout;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int m) const { return residual + sites[m].patch; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return layout; }
};

/// Appends the active units of one site, and returns their number.
template <class L, class T>
KOKKOS_FORCEINLINE_FUNCTION int list_site(const T* potentials, int atoms,
                                          const Transfer<T>& transfer, ActiveUnit<T>* units) {
  int count = 0;
  // One loop per word of 64 units, since each loop's end is a mispredicted branch.
  for (int first = 0; first < atoms; first += 64) {
    std::uint64_t active = 0;
    simd::for_each_slice<L>(simd::min(64, atoms - first), [&](simd::Slice<L> at) PLAIT_INLINE {
      const L activity = transfer(at.load(potentials + first));
      active |= std::uint64_t{simd::mask_bits(activity != T{0})} << at.first;
    });
    for (; active != 0; active &= active - 1) {
      const int atom = first + simd::lowest_bit(active);
      units[count++] = {atom, transfer(potentials[atom])};
    }
  }
  return count;
}

template <class T, bool Steps>
struct AnalyseSites : Analysis<T> {
  int block_sites;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = this->first_site + block.index() * block_sites;
    const auto count = static_cast<int>(simd::min<Index>(block_sites, this->end_site - first));
    if constexpr (Steps) {
      for (int atom = 0; atom < this->shape.atoms; atom += atom_group<T>) {
        step_group(block, this->sites + first, count, atom);
      }
    }
    list(block, first, count);
  }

  template <class Block>
  KOKKOS_FUNCTION void step_group(const Block& block, const Site* own, int count,
                                  int first_atom) const {
    using L = typename Block::template Lane<T>;
    const TileShape& tile = this->shape;
    const int atoms = simd::min(int{atom_group<T>}, tile.atoms - first_atom);
    const Upcoming state{
        this->potentials + own[0].index * tile.atoms,
        first_atom == 0 && own[count - 1].index - own[0].index < 2 * count
            ? (own[count - 1].index - own[0].index + 1) * tile.atoms * static_cast<Index>(sizeof(T))
            : 0};
    block.multiply(
        {count, round_up(atoms, int{simd::width<L>}), tile.depth()},
        PatchesInPlace<T>{
            this->residual, own, {.run = tile.run(), .run_stride = tile.row_stride()}},
        Rows<T>{this->atom_columns + Index{first_atom} * tile.depth(),
                round_up(atoms, int{lane_width<T>})},
        [&](int m, simd::Slice<L> at, L drive) PLAIT_INLINE {
          const int used = simd::min(int{simd::width<L>}, atoms - at.first);
          step(own[m], simd::Slice<L>{first_atom + at.first, used}, drive);
        },
        state);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void step(const Site& site, simd::Slice<L> at, L drive) const {
    const Index row = site.index * this->shape.atoms;
    if (this->feedback != nullptr) drive -= at.load(this->feedback + site.above);
    if (this->bias != nullptr) drive += at.load(this->bias + row);
    const Recurrence<T>& terms =
        this->rule_per_sample == nullptr
            ? this->rule
            : this->rule_per_sample[site.index / this->shape.sample_sites()];
    const L u = at.load(this->potentials + row);
    const L a = this->transfer(u);
    L next = terms.keep * u + terms.activity * a + terms.drive * drive;
    if (this->rule.sign != 0) {
      const L push = simd::broadcast<L>(terms.sign);
      next += a > T{0} ? push : a < T{0} ? -push : L{};
    }
    if (this->memory != nullptr) {
      next += terms.recall * at.load(this->memory + row);
      at.store(this->memory + row, terms.store_activity * a + terms.store_drive * drive);
    }
    at.store(this->potentials + row, next);
  }

  template <class Block>
  KOKKOS_FUNCTION void list(const Block& block, Index first, int count) const {
    using L = typename Block::template Lane<T>;
    const int atoms = this->shape.atoms;
    const Transfer<T> threshold = this->transfer;
    Index packed = first * atoms;
    block.for_each(count, [&](int m) {
      // A lone thread keeps the lists close together; the threads of a team each have their slot.
      const Index start = simd::width<L> == 1 ? (first + m) * atoms : packed;
      const Index site = this->sites[first + m].index;
      const int listed =
          list_site<L>(this->potentials + site * atoms, atoms, threshold, this->code.units + start);
      this->code.runs[site] = {start, listed};
      packed += listed;
    });
  }
};

template <bool Steps, class T>
void launch_on_sites(const char* label, const Exec& exec, const Analysis<T>& analysis) {
  const int block_sites = team_form ? plait::detail::TeamTile::side : 48;
  for_each_block(label, exec,
                 {.blocks = ceil_div(analysis.end_site - analysis.first_site, block_sites),
                  .flush_subnormals = true},
                 AnalyseSites<T, Steps>{analysis, block_sites});
}

}  // namespace

template <class T>
void analyse(const Exec& exec, const Analysis<T>& analysis) {
  launch_on_sites<true>("plait::neuro::analyse", exec, analysis);
}

template <class T>
void list_active_units(const Exec& exec, const Analysis<T>& analysis) {
  launch_on_sites<false>("plait::neuro::list_active_units", exec, analysis);
}

template void analyse(const Exec&, const Analysis<float>&);
template void analyse(const Exec&, const Analysis<double>&);
template void list_active_units(const Exec&, const Analysis<float>&);
template void list_active_units(const Exec&, const Analysis<double>&);

}  // namespace plait::neuro::detail
