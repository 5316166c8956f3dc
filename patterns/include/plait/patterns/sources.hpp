#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/patterns/values.hpp>

#include <utility>
#include <vector>

/// A source is a sequence that is computed only as it is consumed, so a chain of them becomes one
/// loop with no temporary. It has a `value_type` and a `size()`. Before a loop, `bind` rebuilds it
/// over plain pointers, and the result's `operator()(Index)` gives the elements.
/// Wherever a source is expected, a Kokkos::View of any layout and memory stands for its entries in
/// row-major order.
namespace plait::patterns {

/// The size of a source that has the same value everywhere, and so fits any other.
inline constexpr Index any_size = -1;

namespace detail {

template <class Function, class... Arguments>
using ResultOf =
    plait::detail::Plain<decltype(std::declval<const Function&>()(std::declval<Arguments>()...))>;

/// The size that two zipped sources share.
inline Index common_size(Index first, Index second) {
  require(first == second || first == any_size || second == any_size, "a zipped sequence has ",
          second, " elements; expected ", first, ", like the one before it");
  return first == any_size ? second : first;
}

template <class... Sources>
Index known_size(const std::string& label, const Sources&... sources) {
  Index size = any_size;
  ((size = common_size(size, sources.size())), ...);
  require(size != any_size, label, " has only constants; expected a sequence with a size");
  return size;
}

template <class T, bool Strided = false>
struct BorrowedEntries {
  using value_type = std::remove_const_t<T>;
  T* data;
  Index count;
  Index stride = 1;

  Index size() const { return count; }
  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Index i) const {
    return data[Strided ? i * stride : i];
  }
};

template <class View>
inline constexpr bool is_reachable =
    Kokkos::SpaceAccessibility<Exec, typename View::memory_space>::accessible;

/// Whether a View is read and written where it lies, with a stride.
template <class View>
inline constexpr bool is_strided_vector =
    static_cast<int>(View::rank) == 1 &&
    is_reachable<View>&& std::is_same_v<typename View::array_layout, Kokkos::LayoutStride>;

template <class View>
using EntriesOf = BorrowedEntries<typename View::value_type, is_strided_vector<View>>;

/// Refuses a View that a pattern cannot write as one run of entries.
template <class View>
void require_dense_target(const std::string& label, const View& view) {
  static_assert(is_reachable<View>, "plait::patterns: the execution space cannot reach the target");
  if (!plait::detail::strided_of(view).is_contiguous())
    require_contiguous("the target of " + label, view);
}

/// The entries of a View that a pattern writes; any other target as it is.
template <class Target>
auto target_of(const std::string& label, const Target& target) {
  if constexpr (!Kokkos::is_view<Target>::value) {
    return target;
  } else if constexpr (is_strided_vector<Target>) {
    return EntriesOf<Target>{target.data(), size_of(target), static_cast<Index>(target.stride(0))};
  } else {
    require_dense_target(label, target);
    return EntriesOf<Target>{target.data(), size_of(target)};
  }
}

/// Binds sources to plain pointers for the length of one call: counting references to Views would
/// cost a short loop a tenth of its time. It holds the copies of the Views that needed packing.
class Borrow {
 public:
  explicit Borrow(const Exec& exec) : exec_(exec) {}
  Borrow(const Borrow&) = delete;
  Borrow& operator=(const Borrow&) = delete;
  ~Borrow() {
    if (!copies_.empty()) exec_.fence();
  }

  template <class Input>
  auto operator()(const Input& input) const {
    if constexpr (!Kokkos::is_view<Input>::value) {
      return input.bind(*this);
    } else if constexpr (is_strided_vector<Input>) {
      return target_of({}, input);
    } else if constexpr (static_cast<int>(Input::rank) <= 1 && is_reachable<Input>) {
      return EntriesOf<Input>{input.data(), size_of(input)};
    } else {
      return EntriesOf<Input>{packed(input), size_of(input)};
    }
  }

 private:
  template <class View>
  typename View::value_type* packed(const View& view) const {
    if (is_reachable<View> && plait::detail::strided_of(view).is_contiguous()) return view.data();
    const auto copy =
        AnyView<typename View::value_type, static_cast<int>(View::rank)>(view).packed(exec_);
    copies_.push_back(std::make_shared<decltype(copy)>(copy));
    return copy.data();
  }

  const Exec& exec_;
  mutable std::vector<std::shared_ptr<const void>> copies_;
};

template <class Input>
using BorrowedOf = decltype(std::declval<const Borrow&>()(std::declval<const Input&>()));

template <class View>
struct Entries {
  using value_type = typename View::non_const_value_type;
  View view;

  Index size() const { return size_of(view); }
  template <class Leaf>
  auto bind(const Leaf& leaf) const {
    static_assert(std::is_same_v<Leaf, Borrow>,
                  "plait::patterns: a deferred op reads a View through Context::wrap");
    return leaf(view);
  }
};

template <class Function>
struct Generated {
  using value_type = ResultOf<Function, Index>;
  Index count;
  Function function;

  Index size() const { return count; }
  KOKKOS_FORCEINLINE_FUNCTION value_type operator()(Index i) const { return function(i); }
  template <class Leaf>
  Generated bind(const Leaf& /*leaf*/) const {
    return *this;
  }
};

template <std::size_t I, class Source>
struct Input {
  Source source;
};

template <class Function, class Positions, class... Sources>
struct Zipped;

// Inputs are bases and not a Tuple, whose device constructor could not copy a deferred buffer.
template <class Function, std::size_t... I, class... Sources>
struct Zipped<Function, std::index_sequence<I...>, Sources...> : Input<I, Sources>... {
  using value_type = ResultOf<Function, typename Sources::value_type...>;
  Function function;
  Index count;

  Index size() const { return count; }
  KOKKOS_FORCEINLINE_FUNCTION value_type operator()(Index i) const {
    return function(static_cast<const Input<I, Sources>&>(*this).source(i)...);
  }
  template <class Leaf>
  auto bind(const Leaf& leaf) const {
    return Zipped<Function, std::index_sequence<I...>,
                  decltype(std::declval<const Sources&>().bind(leaf))...>{
        {static_cast<const Input<I, Sources>&>(*this).source.bind(leaf)}..., function, count};
  }
};

struct Itself {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(const T& value) const {
    return value;
  }
};

template <class T>
struct Always {
  T value;
  KOKKOS_FORCEINLINE_FUNCTION T operator()(Index /*i*/) const { return value; }
};

struct WithIndex {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Indexed<T> operator()(const T& value, Index i) const {
    return {value, i};
  }
};

template <class Function>
struct RowOf {
  Function function;

  struct Row {
    const Function* function;
    Index i;
    KOKKOS_FORCEINLINE_FUNCTION ResultOf<Function, Index, Index> operator[](Index j) const {
      return (*function)(i, j);
    }
  };
  KOKKOS_FORCEINLINE_FUNCTION Row operator()(Index i) const { return {&function, i}; }
};

}  // namespace detail

/// A View's entries as a source; any other source as it is.
template <class Input>
auto as_source(const Input& input) {
  if constexpr (Kokkos::is_view<Input>::value) {
    return detail::Entries<Input>{input};
  } else {
    return input;
  }
}

template <class Input>
using SourceOf = decltype(as_source(std::declval<const Input&>()));

template <class Input>
using ValueOf = typename SourceOf<Input>::value_type;

namespace detail {

template <class Function, class... Inputs>
auto zipped(const Function& function, const Inputs&... inputs) {
  Index count = any_size;
  ((count = common_size(count, static_cast<Index>(inputs.size()))), ...);
  return Zipped<Function, std::index_sequence_for<Inputs...>, SourceOf<Inputs>...>{
      {as_source(inputs)}..., function, count};
}

}  // namespace detail

/// function(0), ..., function(count − 1).
template <class Function>
detail::Generated<Function> generate(Index count, const Function& function) {
  require(count >= 0, "a generated sequence has ", count, " elements; expected at least 0");
  return {count, function};
}

/// 0, ..., count − 1.
inline auto indices(Index count) { return patterns::generate(count, detail::Itself{}); }

/// The same value, as often as the sources that it is zipped with need it.
template <class T>
detail::Generated<detail::Always<T>> constant(const T& value) {
  return {any_size, {value}};
}

/// function(a_i).
template <class A, class Function>
auto map(const A& a, const Function& function) {
  return detail::zipped(function, a);
}

/// function(a_i, b_i, ...), over sources of one size.
template <class A, class B, class Function>
auto zip(const A& a, const B& b, const Function& function) {
  return detail::zipped(function, a, b);
}

template <class A, class B, class C, class Function>
auto zip(const A& a, const B& b, const C& c, const Function& function) {
  return detail::zipped(function, a, b, c);
}

template <class A, class B, class C, class D, class Function>
auto zip(const A& a, const B& b, const C& c, const D& d, const Function& function) {
  return detail::zipped(function, a, b, c, d);
}

/// {a_i, i}, for `ArgMin` and `ArgMax`.
template <class A>
auto indexed(const A& a) {
  return patterns::zip(a, detail::Generated<detail::Itself>{any_size, {}}, detail::WithIndex{});
}

/// `count` rows whose entry j is function(i, j).
template <class Function>
auto generate_rows(Index count, const Function& function) {
  return patterns::generate(count, detail::RowOf<Function>{function});
}

}  // namespace plait::patterns
