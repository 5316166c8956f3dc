#pragma once

#include <plait/ml/expressions.hpp>

#include <algorithm>

/// The evaluator of assignments, reductions and `fuse`: an expression, a lane of W entries at a
/// time.
///
/// It computes the entrywise rules and transpositions. Whatever lies beneath them is a *leaf*, and
/// comes from a reader, which has `width`, `count` (the entries that exist) and
///
///     template <int Nth, int Flips, class E> LaneOf<E, width> leaf(const E&) const;
///
/// Leaves are numbered from the left, and `Flips` counts the transpositions above one. A reader's
/// `stops_at<E, Flips>` makes a leaf of any other operand.
namespace plait::ml::detail {

template <class T>
inline constexpr bool fits_lanes = std::is_same_v<T, bool> ||
                                   (std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));

/// Truth values are masks, whose entries have the size that makes W of them a register.
template <class T, int W>
using LaneEntry = std::conditional_t<
    std::is_same_v<T, bool> && (W > 1),
    std::conditional_t<W * 4 == architecture.lane_bytes, std::int32_t, std::int64_t>, T>;

template <class T, int W>
using Lanes = typename simd::detail::VectorOf<LaneEntry<T, W>, W>::type;

template <class E, int W>
using LaneOf = Lanes<typename E::value_type, W>;

template <class E>
inline constexpr bool is_number = false;
template <class T>
inline constexpr bool is_number<Number<T>> = true;

template <class E>
inline constexpr bool has_lanes = fits_lanes<typename E::value_type> || std::is_same_v<E, Unused>;

/// Whether the evaluator looks inside.
template <class E>
inline constexpr bool is_open = false;
template <class Rule, class A, class B>
inline constexpr bool is_open<Node<Rule, A, B>> =
    (Rule::in_step ||
     std::is_same_v<Rule, Flip>)&&has_lanes<Node<Rule, A, B>>&& has_lanes<A>&& has_lanes<B>;
template <class Mask, class Both>
inline constexpr bool is_open<Node<Choice, Mask, Both>> = has_lanes<Mask>&& is_open<Both>;

/// What the lanes of an expression need.
struct Census {
  int leaves = 0;
  /// The bytes of the widest entry.
  int widest = 4;
  /// In entries of float that are read from the cache.
  int cost = 0;
  /// Of the leaves: those that are not stored, and those that are vectors.
  int computed = 0;
  int vectors = 0;
};

template <class Rule>
inline constexpr int cost_of = 0;
template <class Function>
inline constexpr int cost_of<Entrywise<Function>> = [] {
  if constexpr (requires { Function::cost; }) {
    return Function::cost;
  } else {
    // Of a user's function nothing is known.
    return std::is_base_of_v<OnAnyLanes, Function> || std::is_base_of_v<OnMasks, Function> ? 0 : 16;
  }
}();
template <class T>
inline constexpr int cost_of<Entrywise<CastTo<T>>> = 1;

template <class E>
inline constexpr bool is_stored = false;
template <class T, int Rank>
inline constexpr bool is_stored<Reference<T, Rank>> = true;

template <class E>
constexpr Census census_of() {
  constexpr int bytes = sizeof(typename E::value_type) == 8 ? 8 : 4;
  if constexpr (is_number<E>) {
    return {0, bytes};
  } else if constexpr (is_open<E>) {
    const Census a = census_of<decltype(E::a)>();
    const Census b = census_of<decltype(E::b)>();
    return {a.leaves + b.leaves, std::max({a.widest, b.widest, bytes}),
            a.cost + b.cost + cost_of<decltype(E::rule)>, a.computed + b.computed,
            a.vectors + b.vectors};
  } else {
    return {1, bytes, is_stored<E> ? 1 : 16, is_stored<E> ? 0 : 1, E::axes == Axes::matrix ? 0 : 1};
  }
}
template <class E>
inline constexpr Census census = census_of<E>();

/// The entries of a lane, if the result is wanted as V.
template <class E, class V>
inline constexpr int width_for = architecture.lane_bytes == 0
                                     ? 1
                                     : architecture.lane_bytes /
                                           (sizeof(V) == 8 ? 8 : census<E>.widest);

template <class To, class From, int W>
KOKKOS_FORCEINLINE_FUNCTION Lanes<To, W> converted(Lanes<From, W> lane) {
  using L = Lanes<To, W>;
  if constexpr (W == 1 || std::is_same_v<To, From>) {
    return static_cast<L>(lane);
  } else if constexpr (std::is_same_v<To, bool>) {
    return simd::convert<L>(lane != 0);
  } else if constexpr (std::is_same_v<From, bool>) {
    return simd::convert<simd::Integers<L>>(lane) ? simd::broadcast<L>(1) : L{};
  } else {
    return simd::convert<L>(lane);
  }
}

template <class T, int W>
KOKKOS_FORCEINLINE_FUNCTION LaneEntry<T, W> as_entry(T value) {
  if constexpr (std::is_same_v<T, bool> && W > 1) {
    return -static_cast<LaneEntry<T, W>>(value);
  } else {
    return value;
  }
}

template <class T, int W>
KOKKOS_FORCEINLINE_FUNCTION Lanes<T, W> repeated(T value) {
  if constexpr (W == 1) {
    return value;
  } else {
    return simd::broadcast<Lanes<T, W>>(as_entry<T, W>(value));
  }
}

/// The lane of make(0), ..., make(count − 1).
template <class T, int W, class Make>
KOKKOS_FORCEINLINE_FUNCTION Lanes<T, W> by_entries(int count, const Make& make) {
  return simd::from_entries<Lanes<T, W>>(
      count, [&](int n) PLAIT_INLINE { return as_entry<T, W>(make(n)); });
}

/// A lane in memory, for a loop over its entries.
template <class T, int W>
struct Entries {
  LaneEntry<T, W> entries[W];

  KOKKOS_FORCEINLINE_FUNCTION explicit Entries(Lanes<T, W> lane) { simd::store(entries, lane); }
  KOKKOS_FORCEINLINE_FUNCTION T operator[](int n) const { return static_cast<T>(entries[n]); }
};

template <int W, class T>
KOKKOS_FORCEINLINE_FUNCTION Lanes<T, W> load_lanes(const T* source, int count) {
  if constexpr (std::is_same_v<T, bool>) {
    return by_entries<T, W>(count, [&](int n) PLAIT_INLINE { return source[n]; });
  } else {
    return simd::Slice<Lanes<T, W>>{0, count}.load(source);
  }
}

template <int W, class T>
KOKKOS_FORCEINLINE_FUNCTION void store_lanes(T* target, Lanes<T, W> lane, int count) {
  if constexpr (std::is_same_v<T, bool>) {
    const Entries<T, W> entries(lane);
    for (int n = 0; n < count; ++n) target[n] = entries[n];
  } else {
    simd::Slice<Lanes<T, W>>{0, count}.store(target, lane);
  }
}

/// function(operands...), whose entries have the types Xs, as lanes of R.
template <class R, int W, class... Xs, class Function>
KOKKOS_FORCEINLINE_FUNCTION Lanes<R, W> apply(const Function& function, [[maybe_unused]] int count,
                                              Lanes<Xs, W>... operands) {
  using Promoted = decltype((Xs{} + ... + 0));
  constexpr bool takes_lanes =
      std::is_base_of_v<OnAnyLanes, Function> ||
      (std::is_base_of_v<OnLanes, Function> && std::is_floating_point_v<Promoted>);
  if constexpr (W == 1) {
    return function(operands...);
  } else if constexpr (std::is_same_v<Function, CastTo<R>>) {
    return converted<R, Xs..., W>(operands...);
  } else if constexpr (std::is_base_of_v<OnMasks, Function>) {
    return function(converted<bool, Xs, W>(operands)...);
  } else if constexpr (takes_lanes && (std::is_same_v<R, Promoted> || std::is_same_v<R, bool>)) {
    return simd::convert<Lanes<R, W>>(function(converted<Promoted, Xs, W>(operands)...));
  } else {
    // Entries that do not exist are left out, since a function may not take zeros.
    return [&](const auto&... entries) PLAIT_INLINE {
      return by_entries<R, W>(count, [&](int n) PLAIT_INLINE { return function(entries[n]...); });
    }(Entries<Xs, W>(operands)...);
  }
}

template <int Nth = 0, int Flips = 0, class E, class Reader>
KOKKOS_FORCEINLINE_FUNCTION LaneOf<E, Reader::width> lanes_of(const E& e, const Reader& reader) {
  using V = typename E::value_type;
  constexpr int W = Reader::width;
  if constexpr (is_number<E>) {
    return repeated<V, W>(e.value);
  } else if constexpr (!is_open<E> || Reader::template stops_at<E, Flips>) {
    return reader.template leaf<Nth, Flips>(e);
  } else if constexpr (is_flipped<E>) {
    return lanes_of<Nth, Flips + 1>(e.a, reader);
  } else {
    using X = typename decltype(e.a)::value_type;
    using Y = typename decltype(e.b)::value_type;
    constexpr int second = Nth + census<decltype(e.a)>.leaves;
    const auto first = lanes_of<Nth, Flips>(e.a, reader);
    if constexpr (std::is_same_v<decltype(e.rule), Choice>) {
      constexpr int third = second + census<decltype(e.b.a)>.leaves;
      const auto yes = converted<V, typename decltype(e.b.a)::value_type, W>(
          lanes_of<second, Flips>(e.b.a, reader));
      const auto no = converted<V, typename decltype(e.b.b)::value_type, W>(
          lanes_of<third, Flips>(e.b.b, reader));
      if constexpr (W == 1) {
        return first ? yes : no;
      } else {
        using Mask = simd::Integers<Lanes<V, W>>;
        return simd::convert<Mask>(converted<bool, X, W>(first)) ? yes : no;
      }
    } else if constexpr (std::is_same_v<decltype(e.b), Unused>) {
      return detail::apply<V, W, X>(e.rule.function, reader.count, first);
    } else {
      return detail::apply<V, W, X, Y>(e.rule.function, reader.count, first,
                                       lanes_of<second, Flips>(e.b, reader));
    }
  }
}

/// The same as lanes of V.
template <class V, int Flips = 0, class E, class Reader>
KOKKOS_FORCEINLINE_FUNCTION Lanes<V, Reader::width> lanes_as(const E& e, const Reader& reader) {
  return converted<V, typename E::value_type, Reader::width>(lanes_of<0, Flips>(e, reader));
}

/// Calls visit(leaf, whether it is transposed) in the order of their numbers.
template <class E, class Visit>
void for_each_leaf(const E& e, bool transposed, const Visit& visit) {
  if constexpr (is_open<E>) {
    for_each_leaf(e.a, transposed != is_flipped<E>, visit);
    for_each_leaf(e.b, transposed, visit);
  } else if constexpr (!is_number<E>) {
    visit(e, transposed);
  }
}

template <class E>
inline constexpr bool is_picked = false;
template <class A, class List>
inline constexpr bool is_picked<Node<PickRows, A, List>> = true;

template <class E>
inline constexpr bool is_product = false;

struct NoProduct {};

/// Whether W entries of an operand of E are more than a register holds.
template <class E, int W>
inline constexpr bool has_wide_operand = false;
template <class Rule, class A, class B, int W>
inline constexpr bool has_wide_operand<Node<Rule, A, B>, W> =
    W > 1 && (W * sizeof(typename A::value_type) > architecture.lane_bytes ||
              W * sizeof(typename B::value_type) > architecture.lane_bytes ||
              (std::is_same_v<Rule, Choice> && has_wide_operand<B, W>));

template <int W, class T>
[[gnu::noinline]] KOKKOS_FUNCTION Lanes<T, W> gather_lanes(const T* source, Index step, int count) {
  return by_entries<T, W>(count, [&](int n) { return source[n * step]; });
}

/// Reads `count` entries of one row, or of one column beneath an odd number of transpositions.
template <int W, class Product = NoProduct>
struct LineReader {
  static constexpr int width = W;
  Index line;
  Index first;
  int count;
  /// These entries of the expression's product, if `fuse` has computed them.
  Product product{};

  /// Such an operand is computed once for the lane.
  template <class E, int Flips>
  static constexpr bool is_constant = !includes(E::axes, Flips % 2 == 0 ? Axes::row : Axes::column);
  template <class E, int Flips>
  static constexpr bool stops_at = is_constant<E, Flips> || has_wide_operand<E, W>;

  template <int Nth, int Flips, class E>
  KOKKOS_FORCEINLINE_FUNCTION LaneOf<E, W> leaf(const E& e) const {
    using V = typename E::value_type;
    constexpr bool down = Flips % 2 == 1;
    if constexpr (is_product<E> && Flips == 0 && !std::is_same_v<Product, NoProduct>) {
      return product;
    } else if constexpr (W == 1 || is_constant<E, Flips>) {
      return repeated<V, W>(down ? e.at(first, line) : e.at(line, first));
    } else if constexpr (is_stored<E>) {
      const V* const source = down ? &e.at(first, line) : &e.at(line, first);
      const Index step = down ? e.stride : e.step;
      return __builtin_expect(step == 1, 1) ? load_lanes<W>(source, count)
                                            : gather_lanes<W>(source, step, count);
    } else if constexpr (is_picked<E> && !down) {
      return lanes_of(e.a, LineReader<W>{e.b.at(line, 0), first, count});
    } else if constexpr (!down && requires { e.rule.template lanes<LaneOf<E, W>>(e.a, 0, 0); }) {
      return e.rule.template lanes<LaneOf<E, W>>(e.a, line, first);
    } else {
      return by_entries<V, W>(count, [&](int n) PLAIT_INLINE {
        return down ? e.at(first + n, line) : e.at(line, first + n);
      });
    }
  }
};

/// The lane forms of the reducers that have one.
template <class Reducer>
inline constexpr bool joins_lanes =
    std::is_same_v<Reducer, patterns::Sum> || std::is_same_v<Reducer, patterns::Product> ||
    std::is_same_v<Reducer, patterns::Min> || std::is_same_v<Reducer, patterns::Max>;

template <class Reducer>
struct JoinLanes {
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L total, L term) const {
    // `min` and `max` keep a total that is NaN.
    // NOLINTBEGIN(misc-redundant-expression)
    if constexpr (std::is_same_v<Reducer, patterns::Min>) {
      return term == term ? simd::min(term, total) : term;
    } else if constexpr (std::is_same_v<Reducer, patterns::Max>) {
      return term == term ? simd::max(term, total) : term;
    } else {
      return Reducer{}(total, term);
    }
    // NOLINTEND(misc-redundant-expression)
  }
};

/// Reduces `count` entries to one lane. `read(first, count)` gives a lane of them.
template <class V, int W, class Reducer, class Read>
KOKKOS_FORCEINLINE_FUNCTION Lanes<V, W> fold_to_lane(Index count, const Read& read) {
  using L = Lanes<V, W>;
  const JoinLanes<Reducer> join;
  const V identity = Reducer{}.template identity<V>();
  L total = repeated<V, W>(identity);
  Index first = 0;
  if (count >= 4 * W) {
    L totals[4] = {total, total, total, total};
    for (; first + 4 * W <= count; first += 4 * W) {
      for (int k = 0; k < 4; ++k) totals[k] = join(totals[k], read(first + k * W, W));
    }
    total = join(join(totals[0], totals[1]), join(totals[2], totals[3]));
  }
  for (; first < count; first += W) {
    const simd::Slice<L> at{0, static_cast<int>(simd::min<Index>(W, count - first))};
    total = join(total, at.inside_or(read(first, at.count), identity));
  }
  return total;
}

template <class V, int W, class Reducer, class Read>
KOKKOS_FORCEINLINE_FUNCTION V fold_lanes(Index count, const Read& read) {
  return simd::fold(fold_to_lane<V, W, Reducer>(count, read), JoinLanes<Reducer>{});
}

}  // namespace plait::ml::detail
