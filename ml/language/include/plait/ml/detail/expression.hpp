#pragma once

#include <plait/core/detail/host_shared.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/patterns/patterns.hpp>

#include <cmath>
#include <functional>
#include <type_traits>

/// Every operand of the language, stored or not, has
///
///     value_type, axes, in_kernel
///     extents(), at(i, j)     a column ignores j and a row ignores i, which expands them
///     local()                 the same operand holding plain pointers, as kernels take it
///     same_as(other)          whether both are the same computation on the same memory
///     inspect(inspection)     on the host: checks shapes, and finds aliasing and ranks
namespace plait::ml {

enum class Axes { scalar = 0, column = 1, row = 2, matrix = 3 };

namespace detail {

using patterns::any_size;
using patterns::detail::ResultOf;
using plait::detail::HostShared;
inline constexpr Index mismatch = -2;

KOKKOS_FORCEINLINE_FUNCTION constexpr Index meet(Index a, Index b) {
  return a == any_size ? b : b == any_size || a == b ? a : mismatch;
}

KOKKOS_FORCEINLINE_FUNCTION constexpr Axes either(Axes a, Axes b) {
  return static_cast<Axes>(static_cast<int>(a) | static_cast<int>(b));
}
KOKKOS_FORCEINLINE_FUNCTION constexpr bool includes(Axes all, Axes axis) {
  return either(all, axis) == all;
}
KOKKOS_FORCEINLINE_FUNCTION constexpr Axes flipped(Axes axes) {
  return axes == Axes::column ? Axes::row : axes == Axes::row ? Axes::column : axes;
}

struct Extents {
  Index rows = any_size;
  Index columns = any_size;

  KOKKOS_FORCEINLINE_FUNCTION Extents meet(Extents other) const {
    return {detail::meet(rows, other.rows), detail::meet(columns, other.columns)};
  }
  KOKKOS_FORCEINLINE_FUNCTION bool valid() const { return rows != mismatch && columns != mismatch; }
};

/// Such as "a vector of 3 entries" or "a 2×5 matrix".
std::string describe(Extents extents);

/// Where the entries of a vector or matrix lie.
struct Footprint {
  const void* first = nullptr;
  const void* last = nullptr;
  Index stride = 0;
  Index step = 0;
  Axes axes = Axes::scalar;

  bool operator==(const Footprint&) const = default;
};

struct Inspection {
  Footprint target{};
  /// Whether the operand in hand is read only at the entry being written.
  bool in_step = true;
  bool aliased = false;
  const Exec* exec = nullptr;
  /// Holds a Communicator, if an operand is divided over ranks.
  const HostShared* ranks = nullptr;
  /// The axes of the operand in hand that are divided: `column` if its rows are.
  Axes divided = Axes::scalar;

  void read(const Footprint& operand) {
    const std::less<> before;
    const bool overlaps = before(operand.first, target.last) && before(target.first, operand.last);
    aliased = aliased || (overlaps && !(in_step && operand == target));
  }
};

[[noreturn]] void fail_on_shapes(Extents left, Extents right);

}  // namespace detail

template <class Derived>
struct Expression {
  /// The number of entries; negative if the operands differ in shape.
  KOKKOS_FORCEINLINE_FUNCTION Index size() const {
    const detail::Extents shape = static_cast<const Derived&>(*this).extents();
    if constexpr (Derived::axes == Axes::matrix) {
      return shape.valid() ? shape.rows * shape.columns : detail::mismatch;
    } else {
      return Derived::axes == Axes::row ? shape.columns : shape.rows;
    }
  }
};

template <class T, class Home = Exec>
struct ByColumn;

namespace detail {

/// Whether a vector is known to have one entry for each column of a matrix.
template <class E>
inline constexpr bool is_by_column = false;
template <class T, class Home>
inline constexpr bool is_by_column<ByColumn<T, Home>> = true;

/// Whether an operand lives in a `patterns::Context`, or has a part that does.
template <class E>
inline constexpr bool is_deferred = false;

}  // namespace detail

template <class E>
concept Operand = std::is_base_of_v<Expression<E>, E> || detail::is_by_column<E>;
template <class E>
concept VectorOperand = Operand<E> &&(E::axes == Axes::column || E::axes == Axes::row);
template <class E>
concept MatrixOperand = Operand<E> && E::axes == Axes::matrix;

/// Entries that something else owns: what indexing a matrix gives inside a kernel.
template <class T, int Rank>
struct Reference : Expression<Reference<T, Rank>> {
  using value_type = std::remove_const_t<T>;
  static constexpr Axes axes = Rank == 1 ? Axes::column : Axes::matrix;
  static constexpr bool in_kernel = true;
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  /// From one row, or one entry of a vector, to the next.
  Index stride = 1;
  /// From one column to the next.
  Index step = 1;

  KOKKOS_FORCEINLINE_FUNCTION detail::Extents extents() const {
    return {rows, Rank == 1 ? detail::any_size : columns};
  }
  KOKKOS_FORCEINLINE_FUNCTION T& at(Index i, Index j) const {
    return data[i * stride + (Rank == 1 ? 0 : j * step)];
  }
  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Index i, Index j) const { return at(i, j); }
  /// An entry of a vector, or a row of a matrix as a vector.
  KOKKOS_FORCEINLINE_FUNCTION std::conditional_t<Rank == 1, T&, Reference<T, 1>> operator()(
      Index i) const {
    if constexpr (Rank == 1) {
      return at(i, 0);
    } else {
      return {{}, data + i * stride, columns, 1, step};
    }
  }
  /// The rows, or entries of a vector, from `first` to `last` − 1.
  KOKKOS_FORCEINLINE_FUNCTION Reference slice(Index first, Index last) const {
    return {{}, data + first * stride, last - first, columns, stride, step};
  }

  KOKKOS_FORCEINLINE_FUNCTION Reference local() const { return *this; }
  KOKKOS_FORCEINLINE_FUNCTION bool same_as(const Reference& other) const {
    return data == other.data && stride == other.stride && step == other.step;
  }
  detail::Footprint footprint() const {
    const T* const end = rows * columns == 0 ? data : &at(rows - 1, columns - 1) + 1;
    return {data, end, stride, step, axes};
  }
  /// Whether entry e in row-major order is data[e].
  bool is_contiguous() const {
    return (rows <= 1 || stride == columns) && (columns <= 1 || step == 1);
  }
  void inspect(detail::Inspection& inspection) const { inspection.read(footprint()); }
};

namespace detail {

template <class E>
using LocalOf = decltype(std::declval<const E&>().local());

template <class T>
struct Number : Expression<Number<T>> {
  using value_type = T;
  static constexpr Axes axes = Axes::scalar;
  static constexpr bool in_kernel = false;
  T value;

  KOKKOS_FORCEINLINE_FUNCTION Extents extents() const { return {}; }
  KOKKOS_FORCEINLINE_FUNCTION T at(Index /*i*/, Index /*j*/) const { return value; }
  KOKKOS_FORCEINLINE_FUNCTION Number local() const { return *this; }
  KOKKOS_FORCEINLINE_FUNCTION bool same_as(const Number& other) const {
    return value == other.value;
  }
  void inspect(Inspection& /*inspection*/) const {}
};

/// A rule applied to two operands. A rule of one operand has `Unused` as its second.
using Unused = Number<char>;

template <class Other>
KOKKOS_FUNCTION Other refuse_branches() {
  static_assert(sizeof(Other) == 0,
                "plait::ml: two branches differ in form; choose between their parts with "
                "where(condition, a, b)");
  return {};
}

template <class Rule, class A, class B>
struct Node : Expression<Node<Rule, A, B>> {
  using value_type = plait::detail::Plain<decltype(std::declval<const Rule&>().at(
      std::declval<const A&>(), std::declval<const B&>(), Index{}, Index{}))>;
  static constexpr Axes axes = Rule::template axes<A::axes, B::axes>;
  static constexpr bool in_kernel = A::in_kernel || B::in_kernel;
  Rule rule;
  A a;
  B b;

  /// Only reached where two branches differ in form, to say so in place of two long types.
  template <class R, class X, class Y>
  KOKKOS_FUNCTION operator Expression<Node<R, X, Y>>() const {
    return refuse_branches<Expression<Node<R, X, Y>>>();
  }

  KOKKOS_FORCEINLINE_FUNCTION Extents extents() const {
    return rule.extents(a.extents(), b.extents());
  }
  KOKKOS_FORCEINLINE_FUNCTION value_type at(Index i, Index j) const { return rule.at(a, b, i, j); }
  KOKKOS_FORCEINLINE_FUNCTION value_type operator()(Index i, Index j) const { return at(i, j); }
  KOKKOS_FORCEINLINE_FUNCTION value_type operator()(Index i) const {
    static_assert(axes != Axes::matrix, "plait::ml: a matrix expression takes two indices");
    return at(i, i);
  }

  KOKKOS_FORCEINLINE_FUNCTION Node<Rule, LocalOf<A>, LocalOf<B>> local() const {
    return {{}, rule, a.local(), b.local()};
  }
  KOKKOS_FORCEINLINE_FUNCTION bool same_as(const Node& other) const {
    return Rule::stateless && a.same_as(other.a) && b.same_as(other.b);
  }
  void inspect(Inspection& inspection) const {
    const bool in_step = std::exchange(inspection.in_step, inspection.in_step && Rule::in_step);
    a.inspect(inspection);
    const Axes left = std::exchange(inspection.divided, Axes::scalar);
    b.inspect(inspection);
    inspection.in_step = in_step;
    inspection.divided = Rule::divided(left, inspection.divided);
    if (!extents().valid()) fail_on_shapes(a.extents(), b.extents());
  }
};

template <class Rule, class A, class B>
inline constexpr bool is_deferred<Node<Rule, A, B>> = is_deferred<A> || is_deferred<B>;

/// On the host an expression keeps its operands alive. In a kernel it copies no Kokkos::View.
template <class Rule, class A, class B>
using Combined = std::conditional_t<A::in_kernel || B::in_kernel,
                                    Node<Rule, LocalOf<A>, LocalOf<B>>, Node<Rule, A, B>>;

template <class Rule, class A, class B = Unused>
KOKKOS_FORCEINLINE_FUNCTION Combined<Rule, A, B> combine(const Rule& rule, const A& a,
                                                         const B& b = {}) {
  if constexpr (A::in_kernel || B::in_kernel) {
    return {{}, rule, a.local(), b.local()};
  } else {
    return {{}, rule, a, b};
  }
}

/// The base of the rules whose entry (i, j) comes from entry (i, j) of their operands.
struct InStep {
  template <Axes A, Axes B>
  static constexpr Axes axes = either(A, B);
  static constexpr bool in_step = true;
  static constexpr bool stateless = true;

  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents a, Extents b) { return a.meet(b); }
  static Axes divided(Axes a, Axes b) { return either(a, b); }
};

template <class Function>
struct Entrywise : InStep {
  static constexpr bool stateless = std::is_empty_v<Function>;
  Function function;

  template <class A, class B>
  KOKKOS_FORCEINLINE_FUNCTION auto at(const A& a, [[maybe_unused]] const B& b, Index i,
                                      Index j) const {
    if constexpr (std::is_same_v<B, Unused>) {
      return function(a.at(i, j));
    } else {
      return function(a.at(i, j), b.at(i, j));
    }
  }
};

/// The two values of a `Choice`, which alone reads them.
struct Branches : InStep {
  template <class A, class B>
  KOKKOS_FUNCTION plait::detail::Common<typename A::value_type, typename B::value_type> at(
      const A& a, const B& b, Index i, Index j) const;
};

struct Choice : InStep {
  template <class Mask, class Both>
  KOKKOS_FORCEINLINE_FUNCTION typename Both::value_type at(const Mask& mask, const Both& both,
                                                           Index i, Index j) const {
    using V = typename Both::value_type;
    return mask.at(i, j) ? static_cast<V>(both.a.at(i, j)) : static_cast<V>(both.b.at(i, j));
  }
};

template <class Rule, class A, class B>
inline constexpr bool is_by_column<Node<Rule, A, B>> = Rule::in_step&& Node<Rule, A, B>::axes ==
                                                           Axes::column &&
                                                       (is_by_column<A> || is_by_column<B>);

/// The base of the rules that read their operands at other places than they write.
struct Rearranging {
  static constexpr bool in_step = false;
  static constexpr bool stateless = true;

  static Axes divided(Axes a, Axes b) { return either(a, b); }
};

struct Flip : Rearranging {
  template <Axes A, Axes>
  static constexpr Axes axes = flipped(A);

  static Axes divided(Axes a, Axes /*unused*/) { return flipped(a); }
  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents a, Extents /*unused*/) {
    return {a.columns, a.rows};
  }
  template <class A>
  KOKKOS_FORCEINLINE_FUNCTION auto at(const A& a, Unused /*unused*/, Index i, Index j) const {
    return a.at(j, i);
  }
};

struct PickRows : Rearranging {
  template <Axes A, Axes>
  static constexpr Axes axes = A;

  KOKKOS_FORCEINLINE_FUNCTION static Extents extents(Extents a, Extents list) {
    return {list.rows, a.columns};
  }
  template <class A, class List>
  KOKKOS_FORCEINLINE_FUNCTION auto at(const A& a, const List& list, Index i, Index j) const {
    return a.at(list.at(i, 0), j);
  }
};

template <class E>
inline constexpr bool is_flipped = false;
template <class A>
inline constexpr bool is_flipped<Node<Flip, A, Unused>> = true;

/// Checks an expression's shapes, and finds where its first stored operand computes.
template <class E>
Inspection inspected(const E& expression) {
  static_assert(!E::in_kernel, "plait::ml: m(i) is for kernels; on the host use m.row(i)");
  Inspection inspection;
  expression.inspect(inspection);
  return inspection;
}

template <class E>
const Exec& checked_exec(const E& expression) {
  return *inspected(expression).exec;
}

}  // namespace detail
}  // namespace plait::ml
