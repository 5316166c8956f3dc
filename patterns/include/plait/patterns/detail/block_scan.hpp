#pragma once

#include <plait/patterns/detail/reduction.hpp>

namespace plait::patterns::detail {

/// Reduces or scans a range with the threads of a GPU's block, in its scratch. Neighbouring threads
/// read and write neighbouring elements, and terms keep their order unless the reducer commutes.
template <class V, class Reducer>
class BlockScan {
 public:
  static constexpr int threads = work_sizes<KernelForm::portable>.block_threads;
  /// The threads' parts are joined in two rounds of this many.
  static constexpr int group = 16;
  /// The elements of a tile that one thread joins: odd, so that threads use different banks.
  static constexpr int run = sizeof(V) <= 8 ? 7 : sizeof(V) <= 16 ? 3 : 1;
  static constexpr int tile = threads * run;
  static constexpr Index parts_bytes = (threads + group + 1) * sizeof(V);
  static constexpr Index scan_bytes = parts_bytes + tile * sizeof(V);
  static constexpr Index reduce_bytes = Reducer::commutative ? parts_bytes : scan_bytes;

  KOKKOS_FORCEINLINE_FUNCTION BlockScan(V* scratch, const Reducer& reducer)
      : parts_(scratch), reducer_(reducer) {}

  /// One for each thread.
  KOKKOS_FORCEINLINE_FUNCTION V* parts() const { return parts_; }

  /// Returns `carry` joined with the first `count` parts, and prepares `before`.
  template <class Block>
  KOKKOS_FUNCTION V scan_parts(const Block& block, int count, const V& carry) const {
    V* const groups = parts_ + threads;
    block.for_each(ceil_div(count, +group), [&](int g) {
      groups[g] = shift(parts_ + g * group, simd::min(count - g * group, +group), identity());
    });
    block.single([&] { groups[group] = shift(groups, ceil_div(count, +group), carry); });
    return groups[group];
  }

  /// The carry joined with the parts before this one.
  KOKKOS_FORCEINLINE_FUNCTION V before(int part) const {
    return reducer_(parts_[threads + part / group], parts_[part]);
  }

  /// Reads each element once.
  template <class Block, class Source>
  KOKKOS_FUNCTION V reduce(const Block& block, const Source& source, Index first,
                           Index last) const {
    if constexpr (Reducer::commutative) {
      const auto count = static_cast<int>(simd::min(last - first, Index{threads}));
      block.for_each(count, [&](int thread) {
        parts_[thread] = fold_in_order<V>(source, reducer_, first + thread, last, threads);
      });
      return scan_parts(block, count, identity());
    } else {
      V total = identity();
      for (; first < last; first += tile) total = load_tile(block, source, first, last, total);
      return total;
    }
  }

  /// Calls emit(i, the running total from `carry` on). It may overwrite element i.
  template <class Block, class Source, class Emit>
  KOKKOS_FUNCTION void scan(const Block& block, const Source& source, Index first, Index last,
                            V carry, bool inclusive, const Emit& emit) const {
    V* const values = elements();
    for (; first < last; first += tile) {
      const auto count = static_cast<int>(simd::min(last - first, Index{tile}));
      carry = load_tile(block, source, first, last, carry);
      block.for_each(ceil_div(count, +run), [&](int thread) {
        V running = before(thread);
        for (int i = thread * run; i < simd::min(count, (thread + 1) * run); ++i) {
          const V next = reducer_(running, values[i]);
          values[i] = inclusive ? next : running;
          running = next;
        }
      });
      block.for_each(count, [&](int i) { emit(first + i, values[i]); });
    }
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION V identity() const { return reducer_.template identity<V>(); }
  KOKKOS_FORCEINLINE_FUNCTION V* elements() const { return parts_ + threads + group + 1; }

  KOKKOS_FORCEINLINE_FUNCTION V shift(V* values, int count, const V& carry) const {
    return shift_totals(values, count, reducer_, carry);
  }

  template <class Block, class Source>
  KOKKOS_FUNCTION V load_tile(const Block& block, const Source& source, Index first, Index last,
                              const V& carry) const {
    V* const values = elements();
    const auto count = static_cast<int>(simd::min(last - first, Index{tile}));
    block.for_each(count, [&](int i) { values[i] = static_cast<V>(source(first + i)); });
    block.for_each(ceil_div(count, +run), [&](int thread) {
      parts_[thread] = fold_in_order<V>(Pointed<V>{values}, reducer_, thread * run,
                                        simd::min(count, (thread + 1) * run));
    });
    return scan_parts(block, ceil_div(count, +run), carry);
  }

  V* parts_;
  const Reducer& reducer_;
};

/// Returns the number of kernels.
template <class Kernel>
Index launch_blocks(const std::string& label, const Exec& exec, Index blocks, Index scratch_bytes,
                    const Kernel& kernel) {
  for_each_block<KernelForm::portable>(
      label, exec, {.blocks = blocks, .scratch_bytes = scratch_bytes, .multiplies = false}, kernel);
  return blocks > 0 ? 1 : 0;
}

}  // namespace plait::patterns::detail
