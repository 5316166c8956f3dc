#include "kernels/chain_sweeps.hpp"

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_math.hpp>
#include <plait/ml/algebra.hpp>

namespace plait::circuits::detail {
namespace {

constexpr int positions_of_block = 1024;

/// The last block lays out the weights.
template <class T>
struct ScaleInputs {
  ChainSweep<T> chain;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int states = chain.states;
    const Index first = block.index() * positions_of_block;
    if (first >= chain.positions()) {
      return block.for_each(states * states, [&](int entry) {
        const int column = entry / states;
        const int row = entry % states;
        chain.weights[column * chain.padded + row] = chain.transition[entry];
        chain.weights[(states + row) * chain.padded + column] = chain.transition[entry];
      });
    }
    const auto count =
        static_cast<int>(simd::min(Index{positions_of_block}, chain.positions() - first));
    double* const scaled = chain.scaled + first * states;
    block.for_each(count, [&](int i) {
      const T* const logs = chain.inputs + (first + i) * states;
      T largest = -simd::largest<T>;
      for (int k = 0; k < states; ++k) largest = simd::max(largest, logs[k]);
      for (int k = 0; k < states; ++k) scaled[i * states + k] = double{logs[k]} - largest;
      chain.largest[first + i] = largest;
    });
    block.template for_each_slice<double>(count * states, [&](auto at) PLAIT_INLINE {
      at.store(scaled, simd::exp(at.load(scaled)));
    });
  }
};

/// Σ_k matrix[k, lanes] · vector[k], in two chains of additions, and Σ vector.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L combined(const double* matrix, Index stride, const double* vector,
                                       int count, double& total) {
  L even = simd::load<L>(matrix) * vector[0];
  L odd{};
  total = vector[0];
  int k = 1;
  for (; k + 1 < count; k += 2) {
    odd += simd::load<L>(matrix + k * stride) * vector[k];
    even += simd::load<L>(matrix + (k + 1) * stride) * vector[k + 1];
    total += vector[k] + vector[k + 1];
  }
  if (k < count) {
    odd += simd::load<L>(matrix + k * stride) * vector[k];
    total += vector[k];
  }
  return even + odd;
}

/// A sequence that is impossible stays at zero.
KOKKOS_FORCEINLINE_FUNCTION double inverse_of(double total) { return total > 0 ? 1 / total : 0; }

/// One block for each sequence. Whole lanes are stored, since the next step reads them at once.
template <class T>
struct SweepForward {
  ChainSweep<T> chain;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Index states = chain.states;
    const Index padded = chain.padded;
    const Index first = block.index() * chain.steps;
    const Index last = first + chain.steps - 1;
    const Index kept = chain.keeps_futures ? -1 : 1;
    const auto future_at = [&](Index t) {
      return chain.futures + (first + ((t - first) & kept)) * padded;
    };
    for (Index t = last; t >= first; --t) {
      block.template for_each_slice<double>(chain.states, [&](simd::Slice<L> at) PLAIT_INLINE {
        L future = at.load(chain.scaled + t * states);
        if (t < last) {
          double total = 0;
          const L carried =
              combined<L>(chain.weights + at.first, padded, future_at(t + 1), chain.states, total);
          future = future * carried * inverse_of(total);
          if (at.first == 0) chain.totals[t + 1] = total;
        }
        simd::store(future_at(t) + at.first, future);
      });
    }
    block.single([&] { chain.totals[first] = 1; });
    const double scale =
        block.template sum<double>(chain.steps, [&](simd::Slice<L> at) PLAIT_INLINE {
          return simd::log(at.load(chain.totals + first)) + at.load(chain.largest + first);
        });
    block.for_each(chain.outputs, [&](int c) {
      double root = 0;
      for (Index k = 0; k < states; ++k)
        root += chain.top[k * chain.outputs + c] * chain.futures[first * padded + k];
      chain.roots[block.index() * chain.outputs + c] = root;
      chain.results[block.index() * chain.outputs + c] = static_cast<T>(simd::log(root) + scale);
    });
  }
};

template <class T>
struct SweepBackward {
  ChainSweep<T> chain;
  const T* gradients;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Index states = chain.states;
    const Index padded = chain.padded;
    const Index first = block.index() * chain.steps;
    double* const roots = chain.roots + block.index() * chain.outputs;
    double* const passed = block.template scratch<double>();
    block.for_each(chain.outputs, [&](int c) {
      roots[c] = gradients[block.index() * chain.outputs + c] * inverse_of(roots[c]);
    });
    block.for_each(chain.states, [&](int k) {
      passed[k] = 0;
      for (int c = 0; c < chain.outputs; ++c)
        passed[k] += roots[c] * chain.top[k * chain.outputs + c];
    });
    for (int step = 0; step < chain.steps; ++step) {
      const Index t = first + step;
      const double factor = step + 1 < chain.steps ? inverse_of(chain.totals[t + 1]) : 0;
      block.template for_each_slice<double>(chain.states, [&](simd::Slice<L> at) PLAIT_INLINE {
        double unused = 0;
        const L slope = step == 0 ? at.load(passed)
                                  : combined<L>(chain.weights + states * padded + at.first, padded,
                                                passed + step % 2 * padded, chain.states, unused);
        simd::store(passed + (step + 1) % 2 * padded + at.first,
                    slope * (at.load(chain.scaled + t * states) * factor));
        at.store(chain.inputs + t * states,
                 simd::convert<simd::Like<T, L>>(slope * at.load(chain.futures + t * padded)));
      });
      // Entry by entry, since the next load would wait for a masked store beside it.
      block.for_each(chain.states, [&](int k) {
        chain.scaled[t * states + k] = passed[(step + 1) % 2 * padded + k];
      });
    }
  }
};

template <class T>
struct AddTopGradient {
  ChainSweep<T> chain;

  KOKKOS_FUNCTION void operator()(Index entry) const {
    double sum = 0;
    for (Index s = 0; s < chain.sequences; ++s) {
      sum += chain.roots[s * chain.outputs + entry % chain.outputs] *
             chain.futures[s * chain.steps * chain.padded + entry / chain.outputs];
    }
    chain.top_gradient[entry] += static_cast<T>(sum);
  }
};

}  // namespace

template <class T>
void sweep_forward(const Exec& exec, const ChainSweep<T>& sweep) {
  for_each_block(
      "plait::circuits::chain_inputs", exec,
      {.blocks = ceil_div(sweep.positions(), positions_of_block) + 1, .flush_subnormals = true},
      ScaleInputs<T>{sweep});
  for_each_block("plait::circuits::chain_forward", exec,
                 {.blocks = sweep.sequences, .flush_subnormals = true}, SweepForward<T>{sweep});
}

template <class T>
void sweep_backward(const Exec& exec, const ChainSweep<T>& sweep, const T* gradients) {
  for_each_block("plait::circuits::chain_backward", exec,
                 {.blocks = sweep.sequences,
                  .scratch_bytes = 2 * Index{sizeof(double)} * sweep.padded,
                  .flush_subnormals = true},
                 SweepBackward<T>{sweep, gradients});
  patterns::for_each("plait::circuits::chain_top", exec, Index{sweep.states} * sweep.outputs,
                     AddTopGradient<T>{sweep});
  const Index pairs = sweep.positions() - 1;
  const ml::Matrix<double> later(
      exec, Array<double, 2>(sweep.futures + sweep.padded, pairs, sweep.padded));
  const ml::Matrix<double> earlier(exec, Array<double, 2>(sweep.scaled, pairs, sweep.states));
  const ml::Matrix<double> sums = transpose(later) * earlier;
  ml::Matrix<T>(exec, Array<T, 2>(sweep.transition_gradient, sweep.states, sweep.states)) +=
      ml::cast<T>(sums.slice(0, sweep.states));
}

PLAIT_INSTANTIATE(sweep_forward);
PLAIT_INSTANTIATE(sweep_backward);

}  // namespace plait::circuits::detail
