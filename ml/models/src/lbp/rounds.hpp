#pragma once

#include <plait/core/arg_max.hpp>
#include <plait/core/simd_math.hpp>

#include "lbp/layout.hpp"

/// The two halves of a round. Beliefs and messages are logarithms whose largest entry is 0.
namespace plait::ml::lbp {

/// A round reads more rows side by side than the processor's own prefetcher follows.
template <class L, class T>
KOKKOS_FORCEINLINE_FUNCTION void fetch_ahead([[maybe_unused]] const T* entries) {
  if constexpr (simd::is_vector<L>) simd::prefetch(entries + 256 / sizeof(T));
}

/// The listed columns of a plane, for one lane.
template <class L>
class Columns {
 public:
  using T = simd::Scalar<L>;

  KOKKOS_FORCEINLINE_FUNCTION Columns(const int* list, simd::Slice<L> at)
      : list_(list + at.first), count_(at.count) {
    fetch_ahead<L>(list_);
    const auto columns = at.load(list);
    consecutive_ = at.whole() && !simd::any(columns - simd::iota<simd::Like<int, L>>() != list_[0]);
  }

  KOKKOS_FORCEINLINE_FUNCTION L read(const T* row) const {
    if (consecutive_) {
      fetch_ahead<L>(row + list_[0]);
      return simd::load<L>(row + list_[0]);
    }
    if (count_ == simd::width<L>) return simd::generate<L>([&](int i) { return row[list_[i]]; });
    return simd::generate<L>([&](int i) { return i < count_ ? row[list_[i]] : T{}; });
  }

 private:
  const int* list_;
  int count_;
  bool consecutive_;
};

/// A list of lanes in scratch. Each thread of a team has a column of its own.
template <class L>
struct Lanes {
  simd::Scalar<L>* data;
  Index team_stride;

  KOKKOS_FORCEINLINE_FUNCTION Index stride() const {
    return simd::is_vector<L> ? simd::width<L> : team_stride;
  }
  KOKKOS_FORCEINLINE_FUNCTION L operator[](Index i) const {
    return simd::load<L>(data + i * stride());
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(Index i, L lane) const {
    simd::store(data + i * stride(), lane);
  }
  KOKKOS_FORCEINLINE_FUNCTION Lanes from(Index i) const {
    return {data + i * stride(), team_stride};
  }
};

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L impossible() {
  return simd::broadcast<L>(-simd::infinity<simd::Scalar<L>>);
}

/// Below every possible logarithm, yet safe to subtract from −∞.
template <class L>
KOKKOS_FORCEINLINE_FUNCTION L lowest_finite() {
  return simd::broadcast<L>(-simd::largest<simd::Scalar<L>>);
}

template <class T>
struct MessageRule {
  bool max_product;
  T damping;
  /// The least logarithm of a state that is not ruled out.
  T floor;
  /// If given, only the messages to variables of `colour` change. Laid out as the beliefs' first
  /// rows.
  const T* colours = nullptr;
  T colour = 0;
};

template <class T>
struct Arrays {
  const FactorBatch* factor_batches;
  const Port* ports;
  const VariableBatch* variable_batches;
  const int* links;
  const T* log_tables;
  const T* tables;
  const T* priors;
  T* beliefs;
  T* messages;
};

/// Scratch starts with this.
template <class T>
struct alignas(64) Changes {
  T by_member[most_in_batch];
  ArgMaxScratch<T> scratch;

  template <class Block>
  KOKKOS_FUNCTION void report(const Block& block, int count, T* largest) {
    const T value =
        arg_max(block, &scratch, count, [&](auto at) { return at.load(by_member); }).value;
    block.single([&] { largest[block.index()] = value; });
  }
};

/// belief = prior + Σ messages. A variable with no possible state reports an infinite change.
template <class T>
struct UpdateBeliefs {
  Arrays<T> arrays;
  T* largest_changes;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const VariableBatch batch = arrays.variable_batches[block.index()];
    Changes<T>& changes = *block.template scratch<Changes<T>>();
    T* const beliefs = arrays.beliefs + batch.beliefs.offset;
    const T* const messages = arrays.messages + batch.messages.offset;
    block.template for_each_slice<T>(batch.count, [&](simd::Slice<L> at) PLAIT_INLINE {
      const T* sums = arrays.priors + batch.beliefs.offset;
      for (int s = 0; s < batch.states; ++s) {
        fetch_ahead<L>(sums + s * batch.beliefs.stride + at.first);
        fetch_ahead<L>(beliefs + s * batch.beliefs.stride + at.first);
      }
      for (int link = 0; link < batch.degree; ++link, sums = beliefs) {
        const Columns<L> columns(arrays.links + batch.links + Index{link} * batch.count, at);
        for (int s = 0; s < batch.states; ++s) {
          const Index row = s * batch.beliefs.stride;
          at.store(beliefs + row,
                   at.load(sums + row) + columns.read(messages + s * batch.messages.stride));
        }
      }
      L top = lowest_finite<L>();
      for (int s = 0; s < batch.states; ++s)
        top = simd::max(top, at.load(sums + s * batch.beliefs.stride));
      for (int s = 0; s < batch.states; ++s) {
        at.store(beliefs + s * batch.beliefs.stride,
                 at.load(sums + s * batch.beliefs.stride) - top);
      }
      at.store(changes.by_member, top > lowest_finite<L>() ? L{} : -impossible<L>());
    });
    changes.report(block, batch.count, largest_changes);
  }
};

/// The new messages of one lane of factors.
template <class L>
class FactorLane {
 public:
  using T = simd::Scalar<L>;

  KOKKOS_FORCEINLINE_FUNCTION FactorLane(const Arrays<T>& arrays, const FactorBatch& batch,
                                         simd::Slice<L> at, Lanes<L> scratch)
      : arrays_(arrays), batch_(batch), ports_(arrays.ports + batch.first_port), at_(at) {
    int entries = 0;
    int most_states = 0;
    for (int p = 0; p < batch.arity; ++p) {
      entries += ports_[p].states;
      most_states = simd::max(most_states, ports_[p].states);
    }
    logs_ = scratch;
    linears_ = logs_.from(entries);
    fresh_ = linears_.from(entries);
    others_ = fresh_.from(most_states);
  }

  /// Returns the largest change.
  KOKKOS_FORCEINLINE_FUNCTION L update(const MessageRule<T>& rule) const {
    const bool max_product = rule.max_product;
    const auto due = [&](int p) PLAIT_INLINE {
      if (rule.colours == nullptr) return L{} == L{};
      return Columns<L>(arrays_.links + ports_[p].links, at_)
                 .read(rule.colours + ports_[p].beliefs.offset) == rule.colour;
    };
    for (int p = 0, first = 0; p < batch_.arity; first += ports_[p++].states) {
      read_cavity(ports_[p], first, !max_product);
    }
    L change{};
    for (int p = 0, outer = 1; p < batch_.arity; outer *= ports_[p++].states) {
      const auto wanted = due(p);
      if (!simd::any(wanted)) continue;
      const int states = ports_[p].states;
      const int inner = batch_.arity == 2 ? (p == 0 ? ports_[1].states : 1)
                                          : batch_.table_size / (outer * states);
      const Axis axis{outer, states, inner};
      if (max_product || !sum_linearly(p, axis)) sum_logarithms(p, axis, max_product);
      change = simd::max(change, write_message(ports_[p], rule.damping, rule.floor, wanted));
    }
    return change;
  }

 private:
  /// A table as [outer, states, inner] around one of its variables.
  struct Axis {
    int outer, states, inner;
  };

  /// What the variable hears from all its other factors. A state that this factor has ruled out
  /// stays out, which changes no belief.
  KOKKOS_FORCEINLINE_FUNCTION void read_cavity(Port port, int first, bool linear_too) const {
    const Columns<L> columns(arrays_.links + port.links, at_);
    const T* const beliefs = arrays_.beliefs + port.beliefs.offset;
    const T* const messages = arrays_.messages + port.messages.offset;
    L top = lowest_finite<L>();
    for (int s = 0; s < port.states; ++s) {
      fetch_ahead<L>(messages + s * port.messages.stride + at_.first);
      const L cavity = columns.read(beliefs + s * port.beliefs.stride) -
                       simd::max(at_.load(messages + s * port.messages.stride), lowest_finite<L>());
      logs_.set(first + s, cavity);
      top = simd::max(top, cavity);
    }
    for (int s = 0; linear_too && s < port.states; ++s) {
      linears_.set(first + s, simd::exp(logs_[first + s] - top));
    }
  }

  /// The outer product, by `join`, of the cavities of all positions but `skipped`.
  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION Lanes<L> join_others(int skipped, Lanes<L> cavities, T neutral,
                                                   const Join& join) const {
    if (batch_.arity == 2) return cavities.from(skipped == 0 ? ports_[0].states : 0);
    others_.set(0, simd::broadcast<L>(neutral));
    for (int p = 0, first = 0, size = 1; p < batch_.arity; first += ports_[p++].states) {
      if (p == skipped) continue;
      const int states = ports_[p].states;
      for (int i = size - 1; i >= 0; --i) {
        const L so_far = others_[i];
        for (int s = 0; s < states; ++s)
          others_.set(i * states + s, join(so_far, cavities[first + s]));
      }
      size *= states;
    }
    return others_;
  }

  /// Folds `step(total, table entry, others' entry)` over the entries with this state.
  template <class Step>
  KOKKOS_FORCEINLINE_FUNCTION L fold_state(const T* tables, Axis axis, int state, Lanes<L> others,
                                           L total, const Step& step) const {
    const T* const table = tables + batch_.table;
    const auto run = [&](Index entry, Index entry_step, int first, int count) PLAIT_INLINE {
      for (int i = first; i < first + count; ++i, entry += entry_step) {
        const L value = batch_.shared ? simd::broadcast<L>(table[entry])
                                      : at_.load(table + entry * batch_.count);
        total = step(total, value, others[i]);
      }
    };
    if (axis.inner == 1) {
      run(state, axis.states, 0, axis.outer);
    } else {
      for (int o = 0; o < axis.outer; ++o)
        run((o * axis.states + state) * axis.inner, 1, o * axis.inner, axis.inner);
    }
    return total;
  }

  /// The fast way, with no exp for each entry of the table. Fails if a sum may have underflowed.
  KOKKOS_FORCEINLINE_FUNCTION bool sum_linearly(int position, Axis axis) const {
    const Lanes<L> others = join_others(position, linears_, 1, [](L a, L b) { return a * b; });
    L least = simd::broadcast<L>(1);
    for (int s = 0; s < axis.states; ++s) {
      const L sum = fold_state(arrays_.tables, axis, s, others, L{},
                               [](L total, L entry, L other) { return total + entry * other; });
      least = simd::min(least, sum);
      fresh_.set(s, sum);
    }
    constexpr T trusted =
        simd::smallest_normal<T> / simd::epsilon<T> * FactorGraph::most_table_entries;
    if (simd::any(at_.inside_or(least, 1) < trusted)) return false;
    for (int s = 0; s < axis.states; ++s) fresh_.set(s, simd::log_of_normal(fresh_[s]));
    return true;
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum_logarithms(int position, Axis axis,
                                                  bool largest_only) const {
    const Lanes<L> others = join_others(position, logs_, 0, [](L a, L b) { return a + b; });
    for (int s = 0; s < axis.states; ++s) {
      L top = fold_state(arrays_.log_tables, axis, s, others, impossible<L>(),
                         [](L best, L entry, L other) { return simd::max(best, entry + other); });
      if (!largest_only) {
        const L shift = simd::max(top, lowest_finite<L>());
        top += simd::log(fold_state(
            arrays_.log_tables, axis, s, others, L{},
            [&](L total, L entry, L other) { return total + simd::exp(entry + other - shift); }));
      }
      fresh_.set(s, top);
    }
  }

  template <class Mask>
  KOKKOS_FORCEINLINE_FUNCTION L write_message(Port port, T damping, T floor, Mask wanted) const {
    L top = lowest_finite<L>();
    for (int s = 0; s < port.states; ++s) top = simd::max(top, fresh_[s]);
    T* row = arrays_.messages + port.messages.offset;
    L change{};
    for (int s = 0; s < port.states; ++s, row += port.messages.stride) {
      const L exact = fresh_[s] - top;
      const L fresh = exact > impossible<L>() ? simd::max(exact, simd::broadcast<L>(floor)) : exact;
      const L stored = at_.load(row);
      const L old = simd::max(stored, lowest_finite<L>());
      const L step = old - simd::max(fresh, lowest_finite<L>());
      at_.store(row, wanted ? fresh + damping * step : stored);
      // The rounding of a very negative logarithm is no change; ruling a state out is one.
      const L noise = T{-8} * simd::epsilon<T> * simd::max(old, fresh);
      change = simd::max(simd::abs(step) - noise, change);
    }
    return wanted ? change : L{};
  }

  const Arrays<T>& arrays_;
  const FactorBatch& batch_;
  const Port* ports_;
  simd::Slice<L> at_;
  Lanes<L> logs_;
  Lanes<L> linears_;
  Lanes<L> fresh_;
  Lanes<L> others_;
};

template <class T>
struct UpdateMessages {
  Arrays<T> arrays;
  MessageRule<T> rule;
  T* largest_changes;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const FactorBatch batch = arrays.factor_batches[block.index()];
    Changes<T>& changes = *block.template scratch<Changes<T>>();
    T* const scratch = reinterpret_cast<T*>(&changes + 1);
    if (simd::width<L> == 1 || batch.scalar) {
      block.for_each(batch.count, [&](int i) {
        changes.by_member[i] =
            FactorLane<T>(arrays, batch, {i, 1}, {scratch + i, batch.count}).update(rule);
      });
    } else if constexpr (simd::width<L> != 1) {
      block.template for_each_slice<T>(batch.count, [&](simd::Slice<L> at) PLAIT_INLINE {
        at.store(changes.by_member, FactorLane<L>(arrays, batch, at, {scratch, 0}).update(rule));
      });
    }
    changes.report(block, batch.count, largest_changes);
  }
};

}  // namespace plait::ml::lbp
