#pragma once

#include <plait/core/block.hpp>
#include <plait/core/simd_exponent.hpp>

#include "kernels/tensors.hpp"

/// How one block walks a tensor, and applies its activation.
namespace plait::circuits::detail {

/// A block goes through a tensor in steps of whole columns: about so many entries, or one column.
inline constexpr int step_entries = team_form ? work_sizes<>.block_threads : 128;

/// Each has room for one step.
enum TensorScratch { partial_results, row_maxima, row_sums, scratch_arrays };

/// eˣ for x ≤ 0, and 0 below the normal range. A softmax waits for each exponential's chain of
/// dependent operations, which is a third shorter here than in `simd::exp`.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L exp_of_negative(L x) {
  if constexpr (simd::width<L> == 1 || sizeof(simd::Scalar<L>) > 4) {
    return simd::exp(x);
  } else {
    constexpr float rounder = 0x1.8p23F;
    x = simd::max(simd::broadcast<L>(-100), x);
    const L n = (x * 1.44269504F + rounder) - rounder;
    const L r = (x - n * 0x1.62e4p-1F) - n * 0x1.7f7d1cp-20F;
    const L square = r * r;
    const L high = (r * (1.0F / 120) + 1.0F / 24) + square * (r * (1.0F / 5040) + 1.0F / 720);
    const L rest = r + square * ((r * (1.0F / 6) + 0.5F) + square * high);
    return (rest + 1) * simd::power_of_two(n);
  }
}

template <class T, class Block>
struct TensorBlock {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;
  static constexpr T least_stddev = T(1e-5);
  static constexpr T least_clamped = T(1e-18);

  const Block& block;
  TensorPlace place;
  Activation activation;
  Index rows;
  Index size;
  T* raw;
  T* values;
  T* gradient;
  int step_size;
  /// The tensor that this thread is likely to take next.
  const TensorPlace* next;

  KOKKOS_FUNCTION TensorBlock(const Block& own, const TensorRange<T>& range)
      : block(own),
        place(range.places[range.first + own.index()]),
        activation(place.parameterization.activation),
        rows(place.rows),
        size(rows * place.columns),
        raw(at_offset(range.raw)),
        values(at_offset(range.values)),
        gradient(at_offset(range.gradient)),
        step_size(place.rows *
                  simd::max(1, simd::min(place.columns, step_entries / simd::max(1, place.rows)))),
        next(own.index() + 1 < range.count ? range.places + range.first + own.index() + 1
                                           : nullptr) {}

  KOKKOS_FUNCTION T* at_offset(T* array) const {
    return array == nullptr ? nullptr : array + place.offset;
  }
  KOKKOS_FUNCTION T* at_state(T* array) const {
    return array == nullptr ? nullptr : array + place.state_offset;
  }
  KOKKOS_FORCEINLINE_FUNCTION static L all(T value) { return simd::broadcast<L>(value); }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_entries(const Body& body) const {
    block.template for_each_slice<T>(static_cast<int>(size), body);
  }
  /// A lane holds several units; their columns are `rows` apart.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_units(const Body& body) const {
    block.template for_each_slice<T>(place.rows, body);
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_step(const Body& body) const {
    block.template for_each_slice<T>(step_size, body);
  }
  KOKKOS_FUNCTION T* scratch(TensorScratch array) const {
    return block.template scratch<T>() + array * round_up(step_size, 16);
  }

  /// Calls `body(i, at)` for the slices of the steps that start at i. Each slice takes its steps in
  /// order, and memory is read in order too.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void sweep(Index first, Index end, const Body& body) const {
    const int step = step_size;
    if constexpr (simd::is_vector<L>) {
      for (Index i = first; i < end; i += step) {
        simd::for_each_slice<L>(static_cast<int>(simd::min<Index>(step, end - i)),
                                [&](At at) PLAIT_INLINE { body(i, at); });
      }
    } else {
      for_step([&](At at) {
        for (Index i = first; i + at.first < end; i += step) body(i, at);
      });
    }
  }

  /// Joins `term(i, at)` along each row, and gives the result to all the row's entries in a step.
  /// In two levels, so that thousands of shares still sum to 1.
  template <class Join, class Term>
  KOKKOS_FORCEINLINE_FUNCTION T* fold_rows(TensorScratch array, T start, const Join& join,
                                           const Term& term) const {
    T* const results = scratch(array);
    T* const partial = scratch(partial_results);
    for_step([&](At at) PLAIT_INLINE {
      at.store(results, all(start));
      at.store(partial, all(start));
    });
    for (Index first = 0, run = Index{64} * step_size; first < size; first += run) {
      sweep(first, simd::min(size, first + run), [&](Index i, At at) PLAIT_INLINE {
        at.store(partial, join(at.load(partial), term(i, at)));
      });
      for_step([&](At at) PLAIT_INLINE {
        at.store(results, join(at.load(results), at.load(partial)));
        at.store(partial, all(start));
      });
    }
    for_units([&](At at) PLAIT_INLINE {
      L result = at.load(results);
      for (Index i = rows; i < step_size; i += rows) result = join(result, at.load(results + i));
      for (Index i = 0; i < step_size; i += rows) at.store(results + i, result);
    });
    return results;
  }
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION T* sum_rows(const Term& term) const {
    return fold_rows(
        row_sums, 0, [](L a, L b) PLAIT_INLINE { return a + b; }, term);
  }
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION T* inverse_sums(const Term& term) const {
    T* const sums = sum_rows(term);
    for_step([&](At at) PLAIT_INLINE { at.store(sums, T{1} / at.load(sums)); });
    return sums;
  }

  KOKKOS_FUNCTION L activated(L x) const {
    if (activation == Activation::sigmoid) return simd::sigmoid(x);
    if (activation == Activation::scaled_sigmoid) {
      return least_stddev + (1 - least_stddev) * simd::sigmoid(x);
    }
    if (activation == Activation::softplus) return simd::softplus(x);
    if (activation == Activation::clamp) return simd::max(all(least_clamped), x);
    return activation == Activation::exp ? simd::exp(x) : x;
  }

  KOKKOS_FUNCTION L slope(L x) const {
    if (activation == Activation::none) return all(1);
    if (activation == Activation::clamp) return x >= least_clamped ? all(1) : L{};
    if (activation == Activation::exp) return simd::exp(x);
    const L rising = simd::sigmoid(x);
    if (activation == Activation::softplus) return rising;
    const T range = activation == Activation::sigmoid ? T{1} : 1 - least_stddev;
    return range * rising * simd::sigmoid(-x);
  }

  KOKKOS_FUNCTION L deactivated(L y) const {
    if (activation == Activation::none || activation == Activation::clamp) return y;
    if (activation == Activation::softmax || activation == Activation::exp) return simd::log(y);
    if (activation == Activation::softplus) {
      return y < T(1e-3) ? simd::log(y) + y * (T{0.5} + y / 24) : y + simd::log(1 - simd::exp(-y));
    }
    if (activation == Activation::scaled_sigmoid) {
      y = simd::max(all(T(1e-6)),
                    simd::min((y - least_stddev) / (1 - least_stddev), all(T(1 - 1e-6))));
    }
    return simd::log(y) - simd::log(1 - y);
  }

  KOKKOS_FUNCTION void activate() const {
    if (activation != Activation::softmax) {
      return for_entries([&](At at) { at.store(values, activated(at.load(raw))); });
    }
    const T* const numbers = raw;
    softmax([=](Index i, At at) PLAIT_INLINE { return at.load(numbers + i); }, false);
  }

  /// `make(i, at)` returns raw numbers, which it has written. In training, the time of the
  /// exponentials serves to fetch what the next tensor starts with.
  template <class Make>
  KOKKOS_FORCEINLINE_FUNCTION void softmax(const Make& make, bool trains) const {
    const T* const tops = fold_rows(
        row_maxima, -simd::infinity<T>, [](L a, L b) PLAIT_INLINE { return simd::max(a, b); },
        make);
    const T* const in = raw;
    T* const out = values;
    const T* const slopes = gradient;
    const bool fetches = simd::is_vector<L> && trains && next != nullptr;
    const Index ahead = fetches ? next->offset - place.offset : 0;
    const Index fetched = fetches ? simd::min<Index>(next->extent, 1 << 14) : 0;
    const T* const inverses = inverse_sums([=](Index i, At at) PLAIT_INLINE {
      if (const Index entry = i + at.first; entry < fetched) {
        simd::prefetch(out + ahead + entry);
        simd::prefetch(slopes + ahead + entry);
      }
      const L term = exp_of_negative(at.load(in + i) - at.load(tops));
      at.store(out + i, term);
      return term;
    });
    sweep(0, size, [=](Index i, At at) PLAIT_INLINE {
      at.store(out + i, at.load(out + i) * at.load(inverses));
    });
  }

  KOKKOS_FUNCTION void deactivate(const T* source) const {
    for_entries([&](At at) { at.store(raw, deactivated(at.load(source))); });
  }

  KOKKOS_FUNCTION void load(const T* source) const {
    sweep(0, size, [&](Index i, At at) { at.store(raw + i, at.load(source + i)); });
    activate();
  }
};

}  // namespace plait::circuits::detail
