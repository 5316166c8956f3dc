#pragma once

#include <plait/core/simd_math.hpp>

#include "points.hpp"
#include "svm/working_set.hpp"

#include <algorithm>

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

/// What the parts propose, by place in the working set, and what each reports.
struct Proposal {
  double* beta;
  /// By part: δᵀKδ of its step δ, and the SMO steps that it took.
  double* curvatures;
  Index* steps;
};

/// The changes that were committed, for the gradient.
struct Committed {
  int* slots;
  double* deltas;
};

template <class T>
struct Round {
  Variables variables;
  WorkingSet set;
  Parts parts;
  Rows<T> kernel;
  Proposal proposal;
  Committed committed;
  RoundStatus* status;
};

/// The body of a relaxed step: each copy solves one part.
template <class T>
struct SolveParts {
  Round<T> round;
  /// [parts, room, room]: each part's own rows and columns of the kernel, gathered on first use.
  T* submatrices;
  int room;
  double tolerance;
  Index most_steps;

  static constexpr double least_curvature = 1e-12;

  Index scratch_bytes() const {
    return sizeof(ArgMaxScratch<double>) + room * (5 * sizeof(double) + 3 * sizeof(int));
  }

  struct Local {
    Variables variables;
    double* diagonal;
    int* members;
    int* slots;
    int* gathered;
    T* submatrix;
    ArgMaxScratch<double>* scratch;
  };

  /// SMO with second-order pair selection (Fan, Chen and Lin, JMLR 2005).
  template <class Block>
  KOKKOS_FUNCTION void propose(const Block& block, int part) const {
    const Local local = load(block, part);
    const Variables& own = local.variables;
    const Index steps = descend(block, local);
    // The gradient fell by Kδ.
    const double curvature = block.template sum<double>(own.count, [&](auto at) {
      return simd::generate<simd::LaneOf<decltype(at)>>([&](int lane) {
        const int i = at.first + simd::min(lane, at.count - 1);
        const int member = local.members[i];
        return (own.beta[i] - round.variables.beta[member]) *
               (round.variables.gradient[member] - own.gradient[i]);
      });
    });
    block.for_each(own.count,
                   [&](int i) { round.proposal.beta[round.parts.place(part, i)] = own.beta[i]; });
    block.single([&] {
      round.proposal.curvatures[part] = curvature;
      round.proposal.steps[part] = steps;
    });
  }

  template <class Block>
  KOKKOS_FUNCTION Local load(const Block& block, int part) const {
    double* const reals = block.template scratch<double>();
    int* const integers = reinterpret_cast<int*>(reals + Index{5} * room);
    const Local local{
        {round.parts.size_of_part(part), reals, reals + room, reals + 2 * room, reals + 3 * room},
        reals + 4 * room,
        integers,
        integers + room,
        integers + 2 * room,
        submatrices + Index{part} * room * room,
        reinterpret_cast<ArgMaxScratch<double>*>(integers + 3 * room)};
    block.for_each(local.variables.count, [&](int i) {
      const int place = round.parts.place(part, i);
      const int member = local.members[i] = round.set.variables[place];
      local.slots[i] = round.set.slots[place];
      local.gathered[i] = 0;
      local.variables.beta[i] = round.variables.beta[member];
      local.variables.gradient[i] = round.variables.gradient[member];
      local.variables.ceiling[i] = round.variables.ceiling[member];
      local.variables.floor[i] = round.variables.floor[member];
      local.diagonal[i] = round.kernel.row(local.slots[i])[member];
    });
    return local;
  }

  template <class Block>
  KOKKOS_FORCEINLINE_FUNCTION const T* kernel_row(const Block& block, const Local& local,
                                                  int i) const {
    T* const row = local.submatrix + Index{i} * room;
    if (local.gathered[i] != 0) return row;
    const T* const whole = round.kernel.row(local.slots[i]);
    block.template for_each_slice<T>(local.variables.count, [&](auto at) PLAIT_INLINE {
      at.store(row, simd::generate<simd::LaneOf<decltype(at)>>([&](int lane) {
                 return whole[local.members[at.first + simd::min(lane, at.count - 1)]];
               }));
    });
    block.single([&] { local.gathered[i] = 1; });
    return row;
  }

  /// Steps until the part's own gap is a tenth of what it was: any further, and the variables
  /// outside would undo the work.
  template <class Block>
  KOKKOS_FUNCTION Index descend(const Block& block, const Local& local) const {
    using L = typename Block::template Lane<double>;
    const Variables own = local.variables;
    const auto largest = [&](const auto& term) PLAIT_INLINE {
      return arg_max(block, local.scratch, own.count, term);
    };
    const auto rise = [&](auto at) PLAIT_INLINE { return own.rise(at); };
    const auto fall = [&](auto at) PLAIT_INLINE { return own.fall(at); };
    const double enough =
        simd::max(0.5 * tolerance, 0.1 * (largest(rise).value + largest(fall).value));

    for (Index step = 0; step < most_steps; ++step) {
      const Largest<double> up = largest(rise);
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
      move_pair(block, local, i, j, slope);
    }
    return most_steps;
  }

  template <class Block>
  KOKKOS_FORCEINLINE_FUNCTION void move_pair(const Block& block, const Local& local, int i, int j,
                                             double slope) const {
    using L = typename Block::template Lane<double>;
    const Variables own = local.variables;
    const T* const row_i = local.submatrix + Index{i} * room;
    const T* const row_j = kernel_row(block, local, j);
    const double curvature = local.diagonal[i] + local.diagonal[j] - 2.0 * row_i[j];
    const double floor = own.floor[j];
    const double room_above = own.ceiling[i] - own.beta[i];
    const double room_below = own.beta[j] - floor;
    const double length = simd::min(slope / simd::max(curvature, double{least_curvature}),
                                    simd::min(room_above, room_below));
    block.single([&] {
      own.beta[i] = length == room_above ? own.ceiling[i] : own.beta[i] + length;
      own.beta[j] = length == room_below ? floor : own.beta[j] - length;
    });
    block.template for_each_slice<double>(own.count, [&](auto at) PLAIT_INLINE {
      const L change = simd::convert<L>(at.load(row_i)) - simd::convert<L>(at.load(row_j));
      at.store(own.gradient, at.load(own.gradient) - length * change);
    });
  }

  /// The first proposal is taken whole. Each later one came from a gradient that is stale by then,
  /// and is scaled by a line search.
  template <class Block>
  KOKKOS_FUNCTION void commit(const Block& block, int part) const {
    RoundStatus& status = *round.status;
    const double share = part == 0 ? 1 : best_share(block, part);
    block.single([&] {
      if (part == 0) status.changed = 0;
      status.steps += round.proposal.steps[part];
      for (int i = 0; i < round.parts.size_of_part(part); ++i) {
        const int place = round.parts.place(part, i);
        double& beta = round.variables.beta[round.set.variables[place]];
        const double delta = share * (round.proposal.beta[place] - beta);
        if (delta == 0) continue;
        beta = share == 1 ? round.proposal.beta[place] : beta + delta;
        round.committed.slots[status.changed] = round.set.slots[place];
        round.committed.deltas[status.changed++] = delta;
      }
    });
  }

  template <class Block>
  KOKKOS_FUNCTION double best_share(const Block& block, int part) const {
    double* const slopes = block.template scratch<double>();
    const int size = round.parts.size_of_part(part);
    block.for_each(size, [&](int i) {
      const int place = round.parts.place(part, i);
      const int member = round.set.variables[place];
      const double delta = round.proposal.beta[place] - round.variables.beta[member];
      double gradient = round.variables.gradient[member];
      for (int c = 0; delta != 0 && c < round.status->changed; ++c) {
        gradient -= round.committed.deltas[c] * round.kernel.row(round.committed.slots[c])[member];
      }
      slopes[i] = delta * gradient;
    });
    const double slope = block.template sum<double>(size, [&](auto at) { return at.load(slopes); });
    const double curvature = round.proposal.curvatures[part];
    // A whole step leaves variables exactly at their bounds, so it is worth a little of the gain.
    if (slope >= 0.75 * curvature && slope > 0) return 1;
    return slope > 0 ? slope / curvature : 0;
  }
};

/// gradient −= Σ δ · kernel row, over the committed changes.
template <class T>
struct UpdateGradient {
  static constexpr int columns_together = 512;
  static constexpr int rows_together = std::max(8, 4 * work_sizes<>.block_threads);

  Variables variables;
  Rows<T> kernel;
  Committed committed;
  const int* count;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Index first = block.index() * columns_together;
    const int columns = rows_from(first, columns_together, variables.count);
    double* const gradient = variables.gradient + first;
    for (int top = 0; top < *count; top += rows_together) {
      const int end = simd::min(top + rows_together, *count);
      block.template for_each_slice<double>(columns, [&](auto at) PLAIT_INLINE {
        L sum{};
        for (int c = top; c < end; ++c) {
          sum += committed.deltas[c] *
                 simd::convert<L>(at.load(kernel.row(committed.slots[c]) + first));
        }
        at.store(gradient, at.load(gradient) - sum);
      });
    }
  }
};

}  // namespace plait::ml::svm
