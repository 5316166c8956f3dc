#include "kernels/working_set.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

namespace plait::neuro::detail {
namespace {

constexpr int chunk_sites = team_form ? work_sizes<>.block_threads / site_threads : 512;

/// A block's share of the sites and of the padded tile of one sample.
struct Chunk {
  Index sample, number, count;

  KOKKOS_FUNCTION Chunk(Index block, Index chunks)
      : sample(block / chunks), number(block % chunks), count(chunks) {}

  KOKKOS_FUNCTION Index first(Index total) const { return total * number / count; }
  KOKKOS_FUNCTION int size(Index total) const {
    return static_cast<int>(total * (number + 1) / count - first(total));
  }
  KOKKOS_FUNCTION Index place_of(TrialSum sum) const {
    return (sample * trial_sum_count + sum) * count + number;
  }
};

template <class T>
struct SquareAtom : Trials<T> {
  int length;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const T* const atom = this->atom_rows + block.index() * length;
    const T square = block.template sum<T>(
        length, [&](auto at) PLAIT_INLINE { return at.load(atom) * at.load(atom); });
    block.single(
        [&] { this->atom_squares[block.index()] = square > 0 ? this->weight * square : 1; });
  }
};

/// Moves below this share of a value are lost in the rounding of the residual.
template <class T>
constexpr T rounding = 4 * simd::epsilon<T>;

template <class T>
struct StepUnits : Trials<T> {
  PaddedAtoms<T> padded;
  Index chunks;
  bool concludes, tries;

  struct Sums {
    T move = 0, size = 0, rise = 0;
  };

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const TileShape& tile = this->shape;
    const Chunk chunk(block.index(), chunks);
    const TrialState state = this->states[chunk.sample];
    const Index first = chunk.first(tile.sample_sites());
    const int sites = chunk.size(tile.sample_sites());
    ActiveRun* const runs = this->code.runs + chunk.sample * tile.sample_sites() + first;
    if (state.converged && tries) {
      // Its code is safe in the potentials, and empty lists cost the synthesis nothing.
      block.for_each(sites, [&](int m) { runs[m].count = 0; });
      return;
    }
    constexpr int most_tasks = chunk_sites * site_threads;
    T* const terms = block.template scratch<T>();
    int* const listed = reinterpret_cast<int*>(terms + 3 * most_tasks);
    const int tasks =
        site_threads * block.select(sites, listed, [&](int m) { return runs[m].count > 0; });
    block.for_each(tasks, [&](int task) {
      const int m = listed[task / site_threads];
      const Sums sums = step_site<L>(state, chunk.sample, first + m, runs[m], task % site_threads);
      terms[task] = sums.move;
      terms[most_tasks + task] = sums.size;
      terms[2 * most_tasks + task] = sums.rise;
    });
    if (!tries) return;
    const auto total = [&](int term) {
      return block.template sum<T>(
          tasks, [&](auto at) PLAIT_INLINE { return at.load(terms + term * most_tasks); });
    };
    const Sums all{total(0), total(1), total(2)};
    block.single([&] {
      this->chunk_sums[chunk.place_of(code_move)] = all.move;
      this->chunk_sums[chunk.place_of(code_energy)] = double{this->lambda} * all.size;
      this->chunk_sums[chunk.place_of(code_rise)] = double{this->lambda} * all.rise;
    });
  }

  /// One site's part of the arrays, and copies that stay in registers.
  struct SiteUnits {
    const T* patch;
    T* potentials;
    T* memory;
    const T* factors;
    T curvature, momentum;
    bool accepted;
    Sums sums;
  };

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION Sums step_site(const TrialState& state, Index sample, Index index,
                                             ActiveRun run, int thread) const {
    const TileShape& tile = this->shape;
    const Index first_unit = (sample * tile.sample_sites() + index) * tile.atoms;
    SiteUnits site{this->ahead + tile.patch_at(sample, static_cast<int>(index / tile.sites.columns),
                                               static_cast<int>(index % tile.sites.columns)),
                   this->potentials + first_unit,
                   this->memory + first_unit,
                   this->factors.of_site(sample * tile.sample_sites() + index),
                   static_cast<T>(state.curvature.value()),
                   static_cast<T>(state.momentum),
                   state.accepted,
                   {}};
    ActiveUnit<T>* const units = this->code.units + run.first;
    int n = thread;
    if constexpr (site_threads == 1) {
      for (; n + 3 <= run.count; n += 3) step_together<L, 3>(site, units + n);
    }
    for (; n < run.count; n += site_threads) step_together<L, 1>(site, units + n);
    return site.sums;
  }

  /// The units share each load of the patch. Lanes that reach past a patch row meet the zeros that
  /// pad the atoms.
  template <class L, int Count>
  KOKKOS_FORCEINLINE_FUNCTION void step_together(SiteUnits& site, ActiveUnit<T>* units) const {
    constexpr int width = simd::width<L>;
    static_assert(PaddedAtoms<T>::lanes_at_once % 4 == 0);
    const T* atoms[Count];
    for (int u = 0; u < Count; ++u)
      atoms[u] = this->atom_rows + Index{units[u].atom} * padded.length;
    L drives[Count][4] = {};
    const Index* places = this->lane_places;
    for (int entry = 0; tries && entry < padded.length; entry += 4 * width, places += 4) {
      for (int v = 0; v < 4; ++v) {
        const L pixels = simd::load<L>(site.patch + places[v]);
        for (int u = 0; u < Count; ++u)
          drives[u][v] += pixels * simd::load<L>(atoms[u] + entry + v * width);
      }
    }
    for (int u = 0; u < Count; ++u) {
      const L drive = (drives[u][0] + drives[u][1]) + (drives[u][2] + drives[u][3]);
      step_unit(site, units[u], simd::sum_of(drive));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void step_unit(SiteUnits& site, ActiveUnit<T>& unit, T drive) const {
    const T least = this->signed_codes ? -simd::infinity<T> : T{0};
    const T before = simd::max(site.potentials[unit.atom], least);
    const T now = concludes && site.accepted ? unit.value : before;
    const T lead = concludes ? site.momentum * (now - before) : site.memory[unit.atom];
    site.potentials[unit.atom] = now;
    site.memory[unit.atom] = lead;
    if (!tries) return;
    const T square = this->atom_squares[unit.atom];
    const T step = 1 / (site.curvature * square);
    const T u = now + lead + step * drive;
    const T factor = site.factors == nullptr ? T{1} : site.factors[unit.atom];
    const T level = step * this->lambda * factor;
    const T trial = simd::max(u - simd::min(simd::max(u, -level), level), least);
    unit.value = trial;
    const T move = trial - (now + lead);
    const T noise = rounding<T> * trial;
    site.sums.move += square * (move * move + noise * noise);
    site.sums.size += factor * simd::abs(trial);
    site.sums.rise += factor * (simd::abs(trial) - simd::abs(now));
  }
};

template <class T>
struct SumResiduals : Trials<T> {
  const T* residual;
  Index chunks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Chunk chunk(block.index(), chunks);
    if (this->states[chunk.sample].converged) return;
    const Index entries = this->shape.pixel(1, 0, 0);
    const Index first = chunk.sample * entries + chunk.first(entries);
    const T* const own = this->owned + chunk.first(entries);
    const auto total = [&](const T* other, const auto& term) {
      return block.template sum<T>(chunk.size(entries), [&](auto at) PLAIT_INLINE {
        return at.load(own) * term(at.load(residual + first), at.load(other + first));
      }) / double{this->weight};
    };
    const double move = total(this->ahead, [](auto r, auto y) { return (r - y) * (r - y); });
    const double squares = total(residual, [](auto r, auto same) { return r * same; });
    const double rise = total(this->accepted, [](auto r, auto a) { return (r - a) * (r + a); });
    block.single([&] {
      this->chunk_sums[chunk.place_of(residual_move)] = move - rounding<T> * rounding<T> * squares;
      this->chunk_sums[chunk.place_of(residual_energy)] = squares / 2;
      this->chunk_sums[chunk.place_of(residual_rise)] = rise / 2;
    });
  }
};

struct JudgeSample {
  Judging judging;
  const double* all_sums;
  TrialState* states;

  KOKKOS_FUNCTION void operator()(Index sample) const {
    TrialState& state = states[sample];
    if (state.converged) return;
    const double* const sums = all_sums + sample * trial_sum_count;
    const double rise = sums[code_rise] + sums[residual_rise];
    const double met = sums[code_move] == 0 ? 0 : sums[residual_move] / sums[code_move];
    // A plain step under the curvature that it meets goes down, whatever the rounding says.
    state.accepted = rise <= 0 || (state.momentum == 0 && met <= state.curvature.value() &&
                                   rise < simd::infinity<double>);
    if (state.accepted) {
      state.energy = sums[code_energy] + sums[residual_energy];
      state.gain -= rise;
    } else {
      state.extrapolation = {};
    }
    state.curvature.observe(met);
    if (judging.tolerance >= 0) {
      state.converged = state.energy >= 0 && state.gain <= judging.tolerance * state.energy;
      state.gain = 0;
    }
    const double weight = state.extrapolation.next();
    state.momentum = judging.last || state.converged ? 0 : weight;
  }
};

struct JoinChunkSums {
  const double* chunk_sums;
  int chunks;
  double* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    for (Index i = block.index() * trial_sum_count; i < (block.index() + 1) * trial_sum_count;
         ++i) {
      const double total = block.template sum<double>(
          chunks, [&](auto at) PLAIT_INLINE { return at.load(chunk_sums + i * chunks); });
      block.single([&] { sums[i] = total; });
    }
  }
};

template <class T>
struct ExtrapolateResidual : Trials<T> {
  const T* residual;
  Index chunks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Chunk chunk(block.index(), chunks);
    const TrialState state = this->states[chunk.sample];
    if (state.converged) return;
    const Index entries = this->shape.pixel(1, 0, 0);
    const Index first = chunk.sample * entries + chunk.first(entries);
    const T* const taken = state.accepted ? residual : this->accepted;
    block.template for_each_slice<T>(chunk.size(entries), [&](auto at) PLAIT_INLINE {
      const L before = at.load(this->accepted + first);
      const L now = at.load(taken + first);
      at.store(this->accepted + first, now);
      at.store(this->ahead + first, now + static_cast<T>(state.momentum) * (now - before));
    });
  }
};

struct CountUnconverged {
  const TrialState* states;

  KOKKOS_FUNCTION Index operator()(Index sample) const { return states[sample].converged ? 0 : 1; }
};

BlockLaunch chunk_launch(const TileShape& shape, Index scratch_bytes = 0) {
  return {.blocks = shape.samples * trial_chunks(shape),
          .scratch_bytes = scratch_bytes,
          .flush_subnormals = true,
          .multiplies = false};
}

}  // namespace

Index trial_chunks(const TileShape& shape) {
  constexpr Index most_entries = 1 << 14;
  return simd::max(ceil_div(shape.sample_sites(), chunk_sites),
                   ceil_div(shape.pixel(1, 0, 0), most_entries));
}

template <class T>
std::vector<Index> lane_places(const TileShape& shape) {
  const PaddedAtoms<T> padded(shape);
  std::vector<Index> places;
  for (int entry = 0; entry < padded.length; entry += team_form ? 1 : lane_width<T>) {
    places.push_back(padded.offset_in_patch(shape, entry));
  }
  return places;
}

template <class T>
void square_atoms(const Exec& exec, const Trials<T>& trials) {
  for_each_block("plait::neuro::square_atoms", exec,
                 {.blocks = trials.shape.atoms, .multiplies = false},
                 SquareAtom<T>{trials, PaddedAtoms<T>(trials.shape).length});
}

template <class T>
void step_units(const Exec& exec, const Trials<T>& trials, bool concludes, bool tries) {
  const TileShape& shape = trials.shape;
  for_each_block(
      "plait::neuro::step_working_set", exec,
      chunk_launch(shape, chunk_sites * (sizeof(T) * 3 * site_threads + sizeof(int))),
      StepUnits<T>{trials, PaddedAtoms<T>(shape), trial_chunks(shape), concludes, tries});
}

template <class T>
void sum_trial(const Exec& exec, const Trials<T>& trials, const T* residual) {
  const Index chunks = trial_chunks(trials.shape);
  for_each_block("plait::neuro::sum_residuals", exec, chunk_launch(trials.shape),
                 SumResiduals<T>{trials, residual, chunks});
  for_each_block("plait::neuro::join_trial_sums", exec,
                 {.blocks = trials.shape.samples, .multiplies = false},
                 JoinChunkSums{trials.chunk_sums, static_cast<int>(chunks), trials.sums});
}

template <class T>
void judge_trial(const Exec& exec, const Trials<T>& trials, const T* residual, Judging judging) {
  patterns::for_each("plait::neuro::judge_trial", exec, trials.shape.samples,
                     JudgeSample{judging, trials.sums, trials.states});
  for_each_block("plait::neuro::extrapolate_residual", exec, chunk_launch(trials.shape),
                 ExtrapolateResidual<T>{trials, residual, trial_chunks(trials.shape)});
}

Index count_unconverged(const Exec& exec, const TrialState* states, Index samples) {
  return patterns::reduce("plait::neuro::count_unconverged", exec,
                          patterns::generate(samples, CountUnconverged{states}));
}

PLAIT_INSTANTIATE(lane_places);
PLAIT_INSTANTIATE(square_atoms);
PLAIT_INSTANTIATE(step_units);
PLAIT_INSTANTIATE(sum_trial);
PLAIT_INSTANTIATE(judge_trial);

}  // namespace plait::neuro::detail
