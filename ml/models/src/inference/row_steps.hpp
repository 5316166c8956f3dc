#pragma once

#include <plait/core/block.hpp>

#include <numbers>

#include "inference/semirings.hpp"

namespace plait::ml::exact {

/// A program's arrays, and those of its rows.
struct Pass {
  const Step* steps;
  const Leaf* leaves;
  const VariableRecord* variables;
  const Junction* junctions;
  const int* ints;
  const Axis* axes;
  int leaf_count;
  int variable_count;
  int junction_count;
  int most_states;
  Table root;

  /// The graph's tables in the semiring's form, their starts, and their exponents if it is scaled.
  const double* values;
  const Index* value_starts;
  const double* exponents;

  const int* evidence;
  double* marginals;
  int* states;
  double* logarithms;
  /// Set if scaling has not held a row's range.
  int* is_inexact;
};

/// Steps that one thread takes for the rows in its lane.
template <class Ring, class L>
struct RowSteps {
  const Pass& pass;
  Lanes<L> lanes;
  Index first_row;
  /// Entries past these repeat the last row.
  int rows;

  KOKKOS_FUNCTION void run(int first, int last) const {
    for (int s = first; s < last; ++s) {
      switch (pass.steps[s].kind) {
        case Step::Kind::load:
          for (int leaf = 0; leaf < pass.leaf_count; ++leaf) load(pass.leaves[leaf]);
          break;
        case Step::Kind::contract:
          contract(pass.steps[s]);
          break;
        case Step::Kind::decode:
          for (int i = 0; i < rows; ++i) decode(s, i);
          break;
        case Step::Kind::read:
          read();
          break;
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Index place_of(int i, int variable) const {
    return (first_row + (i < rows ? i : rows - 1)) * pass.variable_count + variable;
  }

  KOKKOS_FORCEINLINE_FUNCTION int given_state(int i, int variable) const {
    const int seen = pass.evidence[place_of(i, variable)];
    return seen < 0 ? pass.variables[variable].only_state : seen;
  }

  KOKKOS_FUNCTION void load(const Leaf& leaf) const {
    const int* const offsets = pass.ints + leaf.offsets;
    const auto fill = [&](double exponent, const auto& value_at) {
      L sum{};
      for (int e = 0; e < leaf.table.entries; ++e) {
        const L value = value_at(offsets[e]);
        lanes.set(leaf.table.start + e, value);
        sum += value;
      }
      Ring::record(lanes, leaf.table, simd::broadcast<L>(exponent), sum);
    };
    if (leaf.variable >= 0) {
      const L seen =
          simd::generate<L>([&](int i) { return pass.evidence[place_of(i, leaf.variable)]; });
      const L one = simd::broadcast<L>(Ring::one);
      const L otherwise = seen < 0 ? one : simd::broadcast<L>(Ring::zero);
      return fill(0, [&](int state) { return seen == 1.0 * state ? one : otherwise; });
    }
    const double* const values = pass.values + pass.value_starts[leaf.source];
    const double exponent = pass.exponents[leaf.source];
    if (leaf.given.count == 0)
      return fill(exponent, [&](int offset) { return simd::broadcast<L>(values[offset]); });
    int starts[simd::width<L>]{};
    for (int g = 0; g < leaf.given.count; ++g) {
      const int* const given = pass.ints + leaf.given.first + 2 * g;
      for (int i = 0; i < simd::width<L>; ++i) starts[i] += given_state(i, given[0]) * given[1];
    }
    fill(exponent, [&](int offset) {
      return simd::generate<L>([&](int i) { return values[starts[i] + offset]; });
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void contract(const Step& step) const {
    const Lanes<L> left = lanes.from(step.left);
    const Lanes<L> right = lanes.from(step.right);
    const Lanes<L> out = lanes.from(step.out);
    const int entries = step.out.entries;
    const int depth = step.depth;
    const int* pair = pass.ints + step.offsets;
    const int* const terms = pair + 2 * Index{entries};
    const L scale = Ring::scale_of(lanes, step);
    L total{};
    for (int e = 0; e < entries; ++e, pair += 2) {
      L sum = Ring::times(left[pair[0]], right[pair[1]]);
      for (int k = 1; k < depth; ++k) {
        sum = Ring::plus(
            sum, Ring::times(left[pair[0] + terms[2 * k]], right[pair[1] + terms[2 * k + 1]]));
      }
      total += sum;
      out.set(e, Ring::finish(sum, scale));
    }
    Ring::close(lanes, step, total);
  }

  /// Traces one row's best assignment from the root down. A table's bookkeeping holds the position
  /// of its chosen entry.
  KOKKOS_FUNCTION void decode(int after_last_step, int i) const {
    const Lanes<double> own{lanes.data + i, lanes.stride};
    own.set(2 * pass.root.number, 0);
    for (int s = after_last_step - 1; s > 0; --s) {
      const Step& step = pass.steps[s];
      const Axis best = best_term(own, step, static_cast<int>(own[2 * step.out.number]));
      own.set(2 * step.left.number, best.left);
      own.set(2 * step.right.number, best.right);
    }
    for (int v = 0; v < pass.variable_count; ++v) {
      if (pass.variables[v].leaf < 0) continue;
      const Leaf& leaf = pass.leaves[pass.variables[v].leaf];
      pass.states[place_of(i, v)] =
          pass.ints[leaf.offsets + static_cast<int>(own[2 * leaf.table.number])];
    }
  }

  KOKKOS_FUNCTION Axis best_term(Lanes<double> own, const Step& step, int entry) const {
    Axis at = offsets_of(pass.axes, step.kept, entry);
    const Axis* const summed = pass.axes + step.summed.first;
    // Each axis at least doubles a table of fewer than 2^31 entries.
    int digits[31];
    for (int a = 0; a < step.summed.count; ++a) digits[a] = 0;
    Axis best = at;
    double largest = Ring::zero;
    for (int a = 0; a >= 0;) {
      const double term = own[step.left.start + at.left] + own[step.right.start + at.right];
      if (term > largest) {
        largest = term;
        best = at;
      }
      for (a = step.summed.count - 1; a >= 0; --a) {
        const int move = ++digits[a] < summed[a].size ? 1 : 1 - summed[a].size;
        at.left += move * summed[a].left;
        at.right += move * summed[a].right;
        if (move > 0) break;
        digits[a] = 0;
      }
    }
    return best;
  }

  KOKKOS_FUNCTION void read() const {
    L logarithm = lanes[pass.root.start];
    if constexpr (Ring::is_scaled) {
      const L exponent = Ring::exponent(lanes, pass.root);
      L exposure = exponent;
      for (int j = 0; j < pass.junction_count; ++j)
        exposure = simd::max(exposure, Ring::exposure(lanes, pass.junctions[j]));
      exposure -= exponent + simd::exponent_of(logarithm);
      if (simd::any((logarithm > 0 ? exposure : L{}) > Ring::most_exposure))
        Kokkos::atomic_exchange(pass.is_inexact, 1);
      logarithm = simd::log(logarithm) + exponent * std::numbers::ln2;
    }
    for (int v = 0; v < pass.variable_count; ++v) {
      if (pass.variables[v].leaf >= 0) {
        read_marginal(v);
        continue;
      }
      for (int i = 0; i < rows; ++i) {
        pass.states[place_of(i, v)] = given_state(i, v);
        pass.marginals[place_of(i, v) * pass.most_states + given_state(i, v)] = 1;
      }
    }
    for (int i = 0; i < rows; ++i) {
      pass.logarithms[first_row + i] = simd::entry(logarithm, i);
      if (simd::entry(logarithm, i) == -simd::infinity<double>) mark_impossible(i);
    }
  }

  KOKKOS_FUNCTION void read_marginal(int variable) const {
    const Leaf& leaf = pass.leaves[pass.variables[variable].leaf];
    const int* const states = pass.ints + leaf.offsets;
    const Lanes<L> weights = lanes.from(pass.variables[variable].message);
    L largest = simd::broadcast<L>(Ring::zero);
    L best{};
    for (int j = 0; j < leaf.table.entries; ++j) {
      weights.set(j, Ring::times(weights[j], lanes[leaf.table.start + j]));
      best = weights[j] > largest ? simd::broadcast<L>(states[j]) : best;
      largest = simd::max(largest, weights[j]);
    }
    L total{};
    for (int j = 0; j < leaf.table.entries; ++j) {
      if constexpr (!Ring::is_scaled) weights.set(j, simd::exp(weights[j] - largest));
      total += weights[j];
    }
    for (int j = 0; j < leaf.table.entries; ++j) weights.set(j, weights[j] / total);
    for (int i = 0; i < rows; ++i) {
      double* const marginal = pass.marginals + place_of(i, variable) * pass.most_states;
      for (int j = 0; j < leaf.table.entries; ++j)
        marginal[states[j]] = weights.data[j * weights.stride + i];
      if constexpr (!std::is_same_v<Ring, MaxProduct>)
        pass.states[place_of(i, variable)] = static_cast<int>(simd::entry(best, i));
    }
  }

  KOKKOS_FUNCTION void mark_impossible(int i) const {
    for (int v = 0; v < pass.variable_count; ++v) {
      pass.states[place_of(i, v)] = -1;
      for (int state = 0; state < pass.most_states; ++state)
        pass.marginals[place_of(i, v) * pass.most_states + state] = simd::not_a_number<double>;
    }
  }
};

/// Consecutive small steps for one row.
template <class Ring>
struct RunOneRow {
  Pass pass;
  double* workspace;
  Index row;
  int first;
  int last;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    block.single([&] { RowSteps<Ring, double>{pass, {workspace, 1}, row, 1}.run(first, last); });
  }
};

/// All steps, for groups of `width` rows. Each block has its own workspace.
template <class Ring>
struct RunManyRows {
  Pass pass;
  double* workspace;
  Index entries;
  int step_count;
  int width;
  Index first_row;
  Index last_row;
  Index blocks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    double* const own = workspace + block.index() * entries * width;
    block.template for_each_slice<double>(width, [&](auto at) {
      using L = simd::LaneOf<decltype(at)>;
      for (Index row = first_row + block.index() * width + at.first; row < last_row;
           row += blocks * width) {
        const auto rows = static_cast<int>(last_row - row < at.count ? last_row - row : at.count);
        RowSteps<Ring, L>{pass, {own + at.first, width}, row, rows}.run(0, step_count);
      }
    });
  }
};

}  // namespace plait::ml::exact
