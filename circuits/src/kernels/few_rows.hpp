#pragma once

#include <plait/core/operands.hpp>

#include <utility>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// A host thread's product of weights with a few data rows. It waits for main memory, so it reads
/// the weights as they lie, and fetches ahead at the pace that it reads.
template <class L, class Entry>
class FewRowsProduct {
  using T = simd::Scalar<L>;
  using At = simd::Slice<L>;
  static constexpr int width = simd::width<L>;
  /// Enough independent sums to keep the multiply-adds in flight.
  static constexpr int chains = 8;
  static constexpr int most_outputs = 512;
  static constexpr int most_depth = 256;

 public:
  /// `wanted` starts with the weights that are not in cache yet.
  KOKKOS_FUNCTION FewRowsProduct(int rows, const Upcoming& wanted) : rows_(rows), wanted_(wanted) {}

  /// Calls `put(b, m, Σ inputs[b, k] · weights[k, m])`. With bf16 weights it rounds the inputs too.
  template <class Put>
  KOKKOS_FUNCTION void run(int outputs, int depth, SteppedRows<T> inputs, const Entry* weights,
                           const Put& put) {
    alignas(64) T sums[few_rows][most_outputs];
    T rounded[most_depth];
    for (int first = 0; first < outputs; first += most_outputs) {
      const int count = simd::min(+most_outputs, outputs - first);
      // The other data rows find a slab in the first-level cache.
      const int slab = simd::min(+most_depth, 4096 / count / chains * chains);
      for (int top = 0; top < depth; top += slab) {
        for (int b = 0; b < rows_; ++b) {
          Slab part{inputs.row(b) + top * inputs.layout.step,
                    inputs.layout.step,
                    {weights + Index{top} * outputs + first, outputs},
                    simd::min(slab, depth - top),
                    top > 0};
          if constexpr (std::is_same_v<Entry, Bf16>) {
            simd::for_each_slice<L>(part.depth, [&](At at) PLAIT_INLINE {
              const L lane = part.step == 1 ? at.load(part.factors)
                                            : Transposed<T>{part.factors, part.step}(0, at);
              simd::store(rounded + at.first, simd::round_to_bf16(lane));
            });
            part.factors = rounded;
            part.step = 1;
          }
          add_from<chains>(part, 0, count, sums[b]);
        }
      }
      for (int m = 0; m < count; ++m) {
        for (int b = 0; b < rows_; ++b) put(b, first + m, sums[b][m]);
      }
    }
  }

 private:
  struct Slab {
    const T* factors;
    Index step;
    Rows<Entry> weights;
    int depth;
    bool adds;
  };

  template <int Lanes>
  KOKKOS_FUNCTION void add_from(const Slab& slab, int first, int end, T* sums) {
    const auto chain = std::make_integer_sequence<int, chains>{};
    for (; first + Lanes * width <= end; first += Lanes * width)
      add<Lanes>(slab, At{first, width}, sums, chain);
    if constexpr (Lanes > 1) {
      add_from<Lanes / 2>(slab, first, end, sums);
    } else if (first < end) {
      add<1>(slab, At{first, end - first}, sums, chain);
    }
  }

  /// Chain i takes lane i % Lanes, and every (chains / Lanes)th row of the weights.
  template <int Lanes, int... I>
  KOKKOS_FORCEINLINE_FUNCTION void add(const Slab slab, At at, T* sums,
                                       std::integer_sequence<int, I...> /*chains*/) {
    L chain[chains] = {};
    const auto term = [&](int k, int lane) PLAIT_INLINE {
      return slab.factors[k * slab.step] * slab.weights(k, At{at.first + lane * width, at.count});
    };
    int k = 0;
    for (; k + chains / Lanes <= slab.depth; k += chains / Lanes) {
      fetch();
      ((chain[I] += term(k + I / Lanes, I % Lanes)), ...);
    }
    for (; k < slab.depth; ++k) ((chain[I] += I < Lanes ? term(k, I) : L{}), ...);
    ((chain[I % Lanes] += I < Lanes ? L{} : chain[I]), ...);
    const auto keep = [&](int lane, L sum) PLAIT_INLINE {
      T* const target = sums + at.first + lane * width;
      simd::store(target, slab.adds ? simd::load<L>(target) + sum : sum);
    };
    ((I < Lanes ? keep(I, chain[I]) : void()), ...);
  }

  /// As much as one step reads, once in as many steps as there are data rows.
  KOKKOS_FORCEINLINE_FUNCTION void fetch() {
    constexpr Index bytes = sizeof(Entry) * width * chains;
    if (++steps_ < rows_) return;
    steps_ = 0;
    while (wanted_.bytes <= 0) {
      if (wanted_.then == nullptr) return;
      wanted_ = *wanted_.then;
    }
    const auto* const next = static_cast<const char*>(wanted_.data);
    for (Index byte = 0; byte < bytes; byte += 64) simd::prefetch(next + byte);
    wanted_.data = next + bytes;
    wanted_.bytes -= bytes;
  }

  int rows_;
  Upcoming wanted_;
  int steps_ = 0;
};

}  // namespace plait::circuits::detail
