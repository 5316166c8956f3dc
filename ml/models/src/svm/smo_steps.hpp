#pragma once

#include <plait/core/arg_max.hpp>
#include <plait/core/simd_math.hpp>

#include "svm/problem.hpp"

namespace plait::ml::svm {

/// The working set, dealt out two at a time into parts that are solved side by side. The first
/// part so holds the most violating pair.
struct Parts {
  int count;
  int size;

  KOKKOS_FUNCTION int size_of_part(int part) const {
    const int rest = size % (2 * count) - 2 * part;
    return size / (2 * count) * 2 + simd::max(0, simd::min(2, rest));
  }
  KOKKOS_FUNCTION int place(int part, int i) const { return (i / 2 * count + part) * 2 + i % 2; }
};

/// The kernel between the places of a working set.
template <class T>
struct SetKernel {
  Rows<T> entries;
  const int* rows;
  const int* columns;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int place) const { return entries.row(rows[place]); }
};

/// The working sets of a round, with all that their SMO steps read and write.
template <class T>
struct WorkingSets {
  const Problem* problems;
  int capacity;
  /// [problems, Variables::arrays, capacity].
  double* variables;
  /// [problems, capacity + 1]: the new β by place, and then the number of steps that led there.
  double* outcomes;
  const T* cache;
  /// [problems, width, width]: the sets' kernels, joined from the caches of several ranks; or null.
  T* joined;
  int width;
  /// 0, 1, 2, ...
  const int* places;

  KOKKOS_FUNCTION Variables variables_of(Index p) const {
    return Variables::in(variables + p * Variables::arrays * capacity, capacity,
                         problems[p].status->size);
  }
  KOKKOS_FUNCTION double* outcome_of(Index p) const { return outcomes + p * (capacity + 1); }
  KOKKOS_FUNCTION SetKernel<T> cached_kernel_of(Index p) const {
    const Problem& problem = problems[p];
    return {{cache + problem.cache.start, problem.cache.stride},
            problem.set.slots,
            problem.set.variables};
  }
  KOKKOS_FUNCTION SetKernel<T> kernel_of(Index p) const {
    if (joined == nullptr) return cached_kernel_of(p);
    return {{joined + p * width * width, width}, places, places};
  }
};

/// The body of a relaxed step: each group of copies has one working set, and each copy one part.
template <class T>
struct SolveParts {
  WorkingSets<T> sets;
  /// The problem of the first group.
  int first_problem;
  int copies;
  /// The most members of a part, and that with padding.
  int part_size;
  int room;
  double tolerance;
  Index most_steps;
  /// By copy: its own rows and columns of the kernel, as [room, room] and gathered on first use;
  /// δᵀKδ of its step δ; and the SMO steps that it took.
  T* submatrices;
  double* curvatures;
  Index* steps;

  static constexpr double least_curvature = 1e-12;

  Index scratch_bytes() const {
    return sizeof(ArgMaxScratch<double>) +
           room * ((Variables::arrays + 1) * sizeof(double) + sizeof(int) + sizeof(bool));
  }

  struct Part {
    Index problem;
    Parts parts;
    int number;

    KOKKOS_FUNCTION int size() const { return parts.size_of_part(number); }
    KOKKOS_FUNCTION int place(int i) const { return parts.place(number, i); }
  };

  KOKKOS_FUNCTION Part part_of(int copy) const {
    const int problem = first_problem + copy / copies;
    const int size = sets.problems[problem].status->size;
    return {problem, {ceil_div(size, part_size), size}, copy % copies};
  }

  /// What a copy works on. All but the kernel's entries lies in its block's scratch.
  struct Local {
    Part part;
    SetKernel<T> kernel;
    T* submatrix;
    /// Padded to whole lanes with variables that cannot move.
    Variables variables;
    double* diagonal;
    int* columns;
    bool* gathered;
    ArgMaxScratch<double>* scratch;
  };

  /// SMO with second-order pair selection (Fan, Chen and Lin, JMLR 2005).
  template <class Block>
  KOKKOS_FUNCTION void propose(const Block& block, int copy) const {
    const Part part = part_of(copy);
    if (part.number >= part.parts.count) return;
    const Local local = load(block, part, copy);
    const Variables& own = local.variables;
    const Variables before = sets.variables_of(part.problem);
    const Index left = most_steps - sets.problems[part.problem].status->steps;
    const Index taken = descend(
        block, local, simd::min(ceil_div(left, part.parts.count), 16 * Index{part_size + 16}));
    // The gradient fell by Kδ.
    const double curvature = block.template sum<double>(part.size(), [&](auto at) {
      return simd::generate<simd::LaneOf<decltype(at)>>([&](int lane) {
        const int i = at.first + simd::min(lane, at.count - 1);
        const int place = part.place(i);
        return (own.beta[i] - before.beta[place]) * (before.gradient[place] - own.gradient[i]);
      });
    });
    double* const proposed = sets.outcome_of(part.problem);
    block.for_each(part.size(), [&](int i) { proposed[part.place(i)] = own.beta[i]; });
    block.single([&] {
      curvatures[copy] = curvature;
      steps[copy] = taken;
    });
  }

  template <class Block>
  KOKKOS_FUNCTION Local load(const Block& block, const Part& part, int copy) const {
    auto* const scratch = block.template scratch<ArgMaxScratch<double>>();
    auto* const reals = reinterpret_cast<double*>(scratch + 1);
    double* const diagonal = reals + Variables::arrays * room;
    int* const columns = reinterpret_cast<int*>(diagonal + room);
    const int size = part.size();
    const Local local{
        part,
        sets.kernel_of(part.problem),
        submatrices + Index{copy} * room * room,
        Variables::in(reals, room, round_up(size, simd::width<typename Block::template Lane<T>>)),
        diagonal,
        columns,
        reinterpret_cast<bool*>(columns + room),
        scratch};
    const Variables set = sets.variables_of(part.problem);
    block.for_each(local.variables.count, [&](int i) {
      const int place = part.place(simd::min(i, size - 1));
      local.variables.beta[i] = i < size ? set.beta[place] : 0;
      local.variables.gradient[i] = set.gradient[place];
      local.variables.bound[i] = i < size ? set.bound[place] : 0;
      columns[i] = local.kernel.columns[place];
      diagonal[i] = local.kernel.row(place)[columns[i]];
      local.gathered[i] = false;
    });
    return local;
  }

  template <class Block>
  KOKKOS_FORCEINLINE_FUNCTION const T* kernel_row(const Block& block, const Local& local,
                                                  int i) const {
    T* const row = local.submatrix + Index{i} * room;
    if (local.gathered[i]) return row;
    const T* const whole = local.kernel.row(local.part.place(i));
    block.template for_each_slice<T>(local.variables.count, [&](auto at) PLAIT_INLINE {
      at.store(row, simd::generate<simd::LaneOf<decltype(at)>>([&](int lane) {
                 return whole[local.columns[at.first + simd::min(lane, at.count - 1)]];
               }));
    });
    block.single([&] { local.gathered[i] = true; });
    return row;
  }

  /// Steps until the part's own gap is a tenth of what it was: any further, and the variables
  /// outside would undo the work.
  template <class Block>
  KOKKOS_FUNCTION Index descend(const Block& block, const Local& local, Index most) const {
    using L = typename Block::template Lane<double>;
    const Variables own = local.variables;
    const auto largest = [&](const auto& term) PLAIT_INLINE {
      return arg_max(block, local.scratch, own.count, term);
    };
    const auto fall = [&](auto at) PLAIT_INLINE { return own.fall(at); };
    Largest<double> up = largest([&](auto at) PLAIT_INLINE { return own.rise(at); });
    const double enough = simd::max(0.5 * tolerance, 0.1 * (up.value + largest(fall).value));

    for (Index step = 0; step < most; ++step) {
      const int i = up.column;
      if (i < 0) return step;
      const T* const row_i = kernel_row(block, local, i);
      const auto gain = [&](auto at) PLAIT_INLINE {
        const L slope = up.value + fall(at);
        const L curvature =
            local.diagonal[i] + at.load(local.diagonal) - 2.0 * simd::convert<L>(at.load(row_i));
        const L reward = slope * slope / simd::max(curvature, simd::broadcast<L>(least_curvature));
        return slope > 0.0 ? reward : simd::broadcast<L>(-simd::infinity<double>);
      };
      const int j = largest(gain).column;
      if (j < 0) return step;
      const double slope = up.value - own.gradient[j];
      if (slope < enough && up.value + largest(fall).value < enough) return step;
      up = move_pair(block, local, i, j, slope);
    }
    return most;
  }

  /// Returns the variable that then most wants to rise.
  template <class Block>
  KOKKOS_FORCEINLINE_FUNCTION Largest<double> move_pair(const Block& block, const Local& local,
                                                        int i, int j, double slope) const {
    using L = typename Block::template Lane<double>;
    const Variables own = local.variables;
    const T* const row_i = local.submatrix + Index{i} * room;
    const T* const row_j = kernel_row(block, local, j);
    const double curvature = local.diagonal[i] + local.diagonal[j] - 2.0 * row_i[j];
    const double ceiling = ceiling_of(own.bound[i]);
    const double floor = floor_of(own.bound[j]);
    const double room_above = ceiling - own.beta[i];
    const double room_below = own.beta[j] - floor;
    const double length = simd::min(slope / simd::max(curvature, double{least_curvature}),
                                    simd::min(room_above, room_below));
    block.single([&] {
      own.beta[i] = length == room_above ? ceiling : own.beta[i] + length;
      own.beta[j] = length == room_below ? floor : own.beta[j] - length;
    });
    return arg_max(block, local.scratch, own.count, [&](auto at) PLAIT_INLINE {
      const L change = simd::convert<L>(at.load(row_i)) - simd::convert<L>(at.load(row_j));
      at.store(own.gradient, at.load(own.gradient) - length * change);
      return own.rise(at);
    });
  }

  /// The first proposal is taken whole. Each later one came from a gradient that is stale by then,
  /// and is scaled by a line search.
  template <class Block>
  KOKKOS_FUNCTION void commit(const Block& block, int copy) const {
    const Part part = part_of(copy);
    if (part.number >= part.parts.count) return;
    double* const outcome = sets.outcome_of(part.problem);
    block.single([&] {
      const double earlier = part.number == 0 ? 0 : outcome[sets.capacity];
      outcome[sets.capacity] = earlier + static_cast<double>(steps[copy]);
    });
    const double share = part.number == 0 ? 1 : best_share(block, part, curvatures[copy]);
    if (share == 1) return;
    const double* const before = sets.variables_of(part.problem).beta;
    block.for_each(part.size(), [&](int i) {
      const int place = part.place(i);
      outcome[place] = before[place] + share * (outcome[place] - before[place]);
    });
  }

  template <class Block>
  KOKKOS_FUNCTION double best_share(const Block& block, const Part& part, double curvature) const {
    const Variables before = sets.variables_of(part.problem);
    const double* const outcome = sets.outcome_of(part.problem);
    const SetKernel<T> kernel = sets.kernel_of(part.problem);
    double* const slopes = block.template scratch<double>();
    block.for_each(part.size(), [&](int i) {
      const int place = part.place(i);
      const double delta = outcome[place] - before.beta[place];
      const int column = kernel.columns[place];
      double gradient = before.gradient[place];
      // The places of the earlier parts open each turn of the deal.
      for (int turn = 0; delta != 0 && turn < before.count; turn += 2 * part.parts.count) {
        for (int j = turn; j < simd::min(turn + 2 * part.number, before.count); ++j)
          gradient -= (outcome[j] - before.beta[j]) * kernel.row(j)[column];
      }
      slopes[i] = delta * gradient;
    });
    const double slope =
        block.template sum<double>(part.size(), [&](auto at) { return at.load(slopes); });
    // A whole step leaves variables exactly at their bounds, so it is worth a little of the gain.
    if (slope >= 0.75 * curvature && slope > 0) return 1;
    return slope > 0 ? slope / curvature : 0;
  }
};

}  // namespace plait::ml::svm
