#include "kernels/tensors.hpp"

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_exponent.hpp>

namespace plait::circuits::detail {
namespace {

/// A block goes through a tensor in steps of whole columns: about so many entries, or one column.
constexpr int step_entries = work_sizes<>.block_threads > 1 ? work_sizes<>.block_threads : 128;

/// Each has room for one step.
enum Scratch { partial_results, row_maxima, row_sums, scratch_arrays };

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
  KOKKOS_FUNCTION T* scratch(Scratch array) const {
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
  KOKKOS_FORCEINLINE_FUNCTION T* fold_rows(Scratch array, T start, const Join& join,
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

  KOKKOS_FUNCTION void initialize(const Random& random) const {
    const Parameterization& how = place.parameterization;
    const T location = static_cast<T>(how.location);
    const T scale = static_cast<T>(how.scale);
    if (how.initializer <= Initializer::uniform) {
      return for_entries([&](At at) {
        const bool normal = how.initializer == Initializer::normal;
        const L draw = normal ? random.normal<L>(at.first) : random.uniform<L>(at.first);
        at.store(raw, location + scale * draw);
      });
    }
    for_units([&](At at) {
      L total{};
      for (int column = 0; column < place.columns; ++column) {
        const L draw = random.uniform<L>(column * rows + at.first);
        const L mass = how.initializer == Initializer::dirichlet
                           ? -simd::log(draw)
                           : bump(at, column) * (T{0.75} + draw / 2);
        total += mass;
        at.store(raw + column * rows, mass);
      }
      for (Index i = 0; i < size; i += rows) at.store(raw + i, at.load(raw + i) / total);
    });
    deactivate(raw);
  }

  /// The units' peaks are spread evenly, each as wide as `scale` times their spacing.
  KOKKOS_FUNCTION L bump(At at, int column) const {
    const L unit = simd::iota<L>() + static_cast<T>(at.first);
    const T position = static_cast<T>(column) * static_cast<T>(rows - 1) /
                       static_cast<T>(simd::max(1, place.columns - 1));
    const L z =
        (unit - position) / simd::max(static_cast<T>(place.parameterization.scale), T(1e-3));
    return simd::exp(T{-0.5} * z * z) + T(1e-3);
  }

  /// Per unit, Σ value · gradient: its expected count.
  KOKKOS_FUNCTION const T* sum_counts() const {
    const T* const shares = values;
    const T* const slopes = gradient;
    return sum_rows([=](Index i, At at)
                        PLAIT_INLINE { return at.load(shares + i) * at.load(slopes + i); });
  }

  /// Calls `use(slope_at)`, where `slope_at(i, at)` is the gradient of the raw numbers in a sweep.
  /// What is not finite counts as 0, so that one impossible row cannot spoil a model.
  template <class Use>
  KOKKOS_FORCEINLINE_FUNCTION void with_raw_gradient(const Use& use) const {
    const auto finite = [](L x) PLAIT_INLINE { return simd::abs(x) < T(1e18) ? x : L{}; };
    const T* const slopes = gradient;
    if (activation != Activation::softmax) {
      return use(
          [&](Index i, At at) { return finite(at.load(slopes + i) * slope(at.load(raw + i))); });
    }
    const T* const means = sum_counts();
    const T* const shares = values;
    use([=](Index i, At at) PLAIT_INLINE {
      return finite(at.load(shares + i) * (at.load(slopes + i) - at.load(means)));
    });
  }

  KOKKOS_FUNCTION void load(const T* source) const {
    sweep(0, size, [&](Index i, At at) { at.store(raw + i, at.load(source + i)); });
    activate();
  }

  KOKKOS_FUNCTION void write_raw_gradient(T* target) const {
    with_raw_gradient([&](const auto& slope_at) {
      sweep(0, size, [&](Index i, At at) { at.store(target + i, slope_at(i, at)); });
    });
  }

  KOKKOS_FUNCTION void clear_gradient(Index first) const {
    block.template for_each_slice<T>(static_cast<int>(place.extent - first),
                                     [&](At at) PLAIT_INLINE { at.store(gradient + first, L{}); });
  }

  /// The step is that of the numbers divided by their unit.
  KOKKOS_FUNCTION void ascend(AscentStep<T> step) const {
    const auto unit = static_cast<T>(place.unit);
    step.rate *= step.second_moments == nullptr ? unit * unit : unit;
    step.epsilon /= unit;
    T* const first = at_state(step.first_moments);
    T* const second = at_state(step.second_moments);
    T* const numbers = raw;
    T* const slopes = gradient;
    with_raw_gradient([&](const auto& slope_at) PLAIT_INLINE {
      const auto update = [=](Index i, At at) PLAIT_INLINE {
        const L slope = slope_at(i, at);
        at.store(slopes + i, L{});
        L direction = slope;
        if (first != nullptr) {
          direction = step.first_decay * at.load(first + i) + (1 - step.first_decay) * slope;
          at.store(first + i, direction);
        }
        if (second != nullptr) {
          const L square =
              step.second_decay * at.load(second + i) + (1 - step.second_decay) * slope * slope;
          at.store(second + i, square);
          direction /= simd::sqrt(square) + step.epsilon;
        }
        const L number = at.load(numbers + i) + step.rate * direction;
        at.store(numbers + i, number);
        return number;
      };
      if (activation == Activation::softmax) return softmax(update, true);
      sweep(0, size, update);
      activate();
    });
    clear_gradient(size);
  }

  KOKKOS_FUNCTION void maximize(const EmStep<T> step) const {
    if (activation == Activation::softmax) return maximize_shares(step);
    deactivate(values);
    activate();
    clear_gradient(0);
  }

  /// Before the first step, the running counts are taken to have given the present values.
  KOKKOS_FUNCTION void maximize_shares(const EmStep<T> step) const {
    T* const counts = at_state(step.counts);
    T* const totals = scratch(row_maxima);
    if (step.first) {
      const T* const sums = sum_counts();
      for_step([&](At at) { at.store(totals, at.load(sums)); });
    }
    const T prior = simd::max(step.pseudocount / static_cast<T>(place.columns), T(1e-30));
    const T* const shares = values;
    T* const slopes = gradient;
    T* const numbers = raw;
    // What the user has ruled out stays so.
    const auto prior_at = [=](Index i, At at) PLAIT_INLINE {
      return at.load(numbers + i) < -simd::largest<T> ? L{} : all(prior);
    };
    const T* const inverses = inverse_sums([=](Index i, At at) PLAIT_INLINE {
      const L share = at.load(shares + i);
      const L before =
          step.first ? share * at.load(totals) * (step.add / (1 - step.keep)) : at.load(counts + i);
      const L sum = step.keep * before + step.add * share * at.load(slopes + i);
      const L count = sum < simd::largest<T> ? sum : L{};
      at.store(counts + i, count);
      at.store(slopes + i, L{});
      return count + prior_at(i, at);
    });
    softmax(
        [=](Index i, At at) PLAIT_INLINE {
          const L number = simd::log((at.load(counts + i) + prior_at(i, at)) * at.load(inverses));
          at.store(numbers + i, number);
          return number;
        },
        true);
    clear_gradient(size);
  }

  /// Copies the values to their place in a packed store.
  KOKKOS_FUNCTION void pack(const PackedTensors<T>& target, int tensor) const {
    const TensorPlace& to = target.places[tensor];
    const T* const source = values;
    if (to.packed) {
      Bf16* const packed = target.packed + to.offset;
      block.for_each(static_cast<int>(size),
                     [=](int i) { packed[i] = to_bf16(static_cast<float>(source[i])); });
    } else {
      for_entries([&](At at) { at.store(target.values + to.offset, at.load(source)); });
    }
  }
};

enum class TensorTask {
  initialize,
  activate,
  deactivate,
  ascend,
  maximize,
  load,
  raw_gradient,
  pack
};

template <class T>
struct TensorKernel {
  TensorTask task;
  TensorRange<T> range;
  Random random{};
  AscentStep<T> ascent{};
  EmStep<T> em{};
  const T* source = nullptr;
  T* target = nullptr;
  PackedTensors<T> packed{};

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const TensorBlock<T, Block> tensor(block, range);
    const Index flat = tensor.place.flat_offset - range.places[range.first].flat_offset;
    switch (task) {
      case TensorTask::initialize:
        return tensor.initialize(random.at_step(range.first + block.index()));
      case TensorTask::activate:
        return tensor.activate();
      case TensorTask::deactivate:
        return tensor.deactivate(tensor.raw);
      case TensorTask::ascend:
        return tensor.ascend(ascent);
      case TensorTask::maximize:
        return tensor.maximize(em);
      case TensorTask::load:
        return tensor.load(source + flat);
      case TensorTask::raw_gradient:
        return tensor.write_raw_gradient(target + flat);
      case TensorTask::pack:
        return tensor.pack(packed, static_cast<int>(block.index()));
    }
  }
};

template <class T>
void launch_on_tensors(const char* label, const Exec& exec, const TensorKernel<T>& kernel) {
  for_each_block(label, exec,
                 {.blocks = kernel.range.count,
                  .scratch_bytes = round_up(std::max(kernel.range.most_rows, step_entries), 16) *
                                   Index{scratch_arrays * sizeof(T)},
                  .flush_subnormals = true,
                  .multiplies = false},
                 kernel);
}

}  // namespace

template <class T>
void initialize_tensors(const Exec& exec, const TensorRange<T>& tensors, const Random& random) {
  launch_on_tensors<T>("plait::circuits::initialize", exec,
                       {.task = TensorTask::initialize, .range = tensors, .random = random});
}

template <class T>
void activate_tensors(const Exec& exec, const TensorRange<T>& tensors) {
  launch_on_tensors<T>("plait::circuits::activate", exec, {TensorTask::activate, tensors});
}

template <class T>
void deactivate_tensors(const Exec& exec, const TensorRange<T>& tensors) {
  launch_on_tensors<T>("plait::circuits::deactivate", exec, {TensorTask::deactivate, tensors});
}

template <class T>
void ascend(const Exec& exec, const TensorRange<T>& tensors, const AscentStep<T>& step) {
  launch_on_tensors<T>("plait::circuits::ascend", exec,
                       {.task = TensorTask::ascend, .range = tensors, .ascent = step});
}

template <class T>
void maximize_tensors(const Exec& exec, const TensorRange<T>& tensors, const EmStep<T>& step) {
  launch_on_tensors<T>("plait::circuits::maximize", exec,
                       {.task = TensorTask::maximize, .range = tensors, .em = step});
}

template <class T>
void load_tensors(const Exec& exec, const TensorRange<T>& tensors, const T* source) {
  launch_on_tensors<T>("plait::circuits::load", exec,
                       {.task = TensorTask::load, .range = tensors, .source = source});
}

template <class T>
void raw_gradient(const Exec& exec, const TensorRange<T>& tensors, T* target) {
  launch_on_tensors<T>("plait::circuits::raw_gradient", exec,
                       {.task = TensorTask::raw_gradient, .range = tensors, .target = target});
}

template <class T>
void pack_tensors(const Exec& exec, const TensorRange<T>& tensors, const PackedTensors<T>& target) {
  launch_on_tensors<T>("plait::circuits::pack", exec,
                       {.task = TensorTask::pack, .range = tensors, .packed = target});
}

PLAIT_INSTANTIATE(initialize_tensors);
PLAIT_INSTANTIATE(activate_tensors);
PLAIT_INSTANTIATE(deactivate_tensors);
PLAIT_INSTANTIATE(ascend);
PLAIT_INSTANTIATE(maximize_tensors);
PLAIT_INSTANTIATE(pack_tensors);
PLAIT_INSTANTIATE(load_tensors);
PLAIT_INSTANTIATE(raw_gradient);

}  // namespace plait::circuits::detail
