#pragma once

#include <plait/patterns/detail/device_reduction.hpp>
#include <plait/patterns/detail/elementwise.hpp>
#include <plait/patterns/reducers.hpp>
#include <plait/patterns/sources.hpp>
#include <plait/patterns/workspace.hpp>

/// The patterns that consume a source at once, each as one fused loop:
///
///     auto gaps = zip(x, y, KOKKOS_LAMBDA(float a, float b) { return a - b; });
///     float error = map_reduce("app::error", exec, gaps, KOKKOS_LAMBDA(float d) { return d * d;
///     });
///
/// No result depends on the number of threads. `collections.hpp` has scan, filter, flat-map and
/// group-by; `context.hpp` defers all of them.
namespace plait::patterns {

/// effect(a_i) for every i, in any order. A count stands for the indices below it.
template <class Input, class Effect>
void for_each(const std::string& label, const Exec& exec, const Input& input,
              const Effect& effect) {
  if constexpr (std::is_integral_v<Input>) {
    patterns::for_each(label, exec, indices(static_cast<Index>(input)), effect);
  } else {
    const detail::Borrow borrow(exec);
    const auto source = borrow(input);
    const Index count = detail::known_size(label, source);
    detail::execute(label, exec,
                    detail::ForEachPlan<detail::BorrowedOf<Input>, Effect>{source, effect, count},
                    {});
    if constexpr (Kokkos::is_view<Input>::value) {
      // The effect may have written to a packed copy.
      if constexpr (!std::is_const_v<typename Input::value_type>) {
        if (source.data != input.data()) plait::copy(exec, input, std::span(source.data, count));
      }
    }
  }
}

/// The most columns in a run of `for_each_run`.
inline constexpr Index run_length = team_form ? 1 : 4096;

/// effect(row, first, last) over runs of columns that cover a matrix: long ones for SIMD lanes,
/// single entries for a GPU's threads.
template <class Effect>
void for_each_run(const std::string& label, const Exec& exec, Index rows, Index columns,
                  const Effect& effect) {
  detail::execute(
      label, exec,
      detail::RunsPlan<Effect>{effect, rows, detail::chunks_of_size(columns, run_length)}, {});
}

/// term(first) ⊕ ... ⊕ term(last − 1) on the calling thread: for use inside a kernel.
template <class Term, class Reducer = Sum>
KOKKOS_FORCEINLINE_FUNCTION detail::ResultOf<Term, Index> fold(Index first, Index last,
                                                               const Term& term,
                                                               const Reducer& reducer = {}) {
  return detail::fold<default_form<>, detail::ResultOf<Term, Index>>(term, reducer, first, last);
}

/// Arrays of one size as the target of a source of `Tuple`s. It does not keep them alive.
template <class... Views>
detail::Tied<detail::EntriesOf<Views>...> into(const Views&... views) {
  Index count = any_size;
  ((count = detail::common_size(count, size_of(views))), ...);
  return {{detail::target_of("a store", views)...}, count};
}

/// target_i = a_i. Element i may read the target at i, but nowhere else.
template <class Target, class Input>
void store(const std::string& label, const Exec& exec, const Target& target, const Input& input) {
  detail::execute(
      label, exec,
      detail::store_plan(label, detail::target_of(label, target), detail::Borrow(exec)(input)), {});
}

/// `store` for elements of very unequal cost: idle threads take over waiting ones.
template <class Target, class Input>
void store_balanced(const std::string& label, const Exec& exec, const Target& target,
                    const Input& input) {
  detail::execute(
      label, exec,
      detail::store_plan(label, detail::target_of(label, target), detail::Borrow(exec)(input)), {},
      detail::Partitioning::balanced);
}

/// The source's elements in a new array.
template <class Input>
Array<ValueOf<Input>, 1> evaluate(const std::string& label, const Exec& exec, const Input& input) {
  auto array = allocate<ValueOf<Input>>(exec, label, detail::known_size(label, as_source(input)));
  patterns::store(label, exec, array, input);
  return array;
}

/// a_0 ⊕ a_1 ⊕ ..., left in `*result` in the memory of `exec`: the host does not wait.
template <class V, class Input, class Reducer = Sum>
void reduce_into(const std::string& label, const Exec& exec, V* result, const Input& input,
                 const Reducer& reducer = {}, const Workspace& workspace = {}) {
  using Plan = detail::ReducePlan<default_form<>, V, detail::BorrowedOf<Input>, Reducer>;
  const detail::Borrow borrow(exec);
  const auto source = borrow(input);
  detail::known_size(label, source);
  detail::execute(label, exec, Plan{source, reducer, result}, workspace);
}

/// a_0 ⊕ a_1 ⊕ ...; the identity if there is no element. A GPU needs no workspace for it.
template <class Input, class Reducer = Sum>
ValueOf<Input> reduce(const std::string& label, const Exec& exec, const Input& input,
                      const Reducer& reducer = {}, const Workspace& workspace = {}) {
  using V = ValueOf<Input>;
  static_assert(!std::is_same_v<V, bool> || !std::is_same_v<Reducer, Sum>,
                "plait::patterns::reduce: to count, map to an integer first");
  if constexpr (!team_form) {
    V result{};
    patterns::reduce_into(label, exec, &result, input, reducer, workspace);
    return result;
  } else {
    const detail::Borrow borrow(exec);
    const auto source = borrow(input);
    detail::known_size(label, source);
    detail::ReducePlan<default_form<>, V, detail::BorrowedOf<Input>, Reducer> plan{source, reducer,
                                                                                   nullptr};
    Workspace pooled = detail::take_pooled_workspace();
    detail::execute(label, exec, plan, pooled);
    const V result = detail::fetch(exec, plan.result);
    detail::give_back(std::move(pooled));
    return result;
  }
}

/// function(a_0) ⊕ function(a_1) ⊕ ...
template <class Input, class Function, class Reducer = Sum>
auto map_reduce(const std::string& label, const Exec& exec, const Input& input,
                const Function& function, const Reducer& reducer = {},
                const Workspace& workspace = {}) {
  return patterns::reduce(label, exec, patterns::map(input, function), reducer, workspace);
}

/// The reduction of the elements that pass `keep`.
template <class Input, class Keep, class Reducer = Sum>
ValueOf<Input> filter_reduce(const std::string& label, const Exec& exec, const Input& input,
                             const Keep& keep, const Reducer& reducer = {},
                             const Workspace& workspace = {}) {
  return patterns::map_reduce(label, exec, input,
                              detail::KeptOrIdentity<Keep, ValueOf<Input>, Reducer>{keep, reducer},
                              reducer, workspace);
}

/// target[g] = the reduction of the values whose key is g, in the target's type. Keys outside the
/// target drop their value, and a key may be computed more than once.
///
/// A [groups, width] target reduces rows entry by entry. Its values are a [count, width] array, or
/// a source of anything with `operator[]`, such as `generate_rows`.
template <class Target, class Keys, class Values, class Reducer = Sum>
void group_by_reduce(const std::string& label, const Exec& exec, const Target& target,
                     const Keys& keys, const Values& values, const Reducer& reducer = {},
                     const Workspace& workspace = {}) {
  constexpr bool wide = static_cast<int>(Target::rank) == 2;
  detail::require_dense_target(label, target);
  const Index width = wide ? extent(target, 1) : 1;
  if constexpr (wide && Kokkos::is_view<Values>::value) {
    require(extent(values, 1) == width, "the values of ", label, " have ", extent(values, 1),
            " columns; expected ", width);
    const auto rows = AnyView<typename Values::const_value_type, 2>(values).packed(exec);
    patterns::group_by_reduce(label, exec, target, keys, generate_rows(extent(rows, 0), rows),
                              reducer, workspace);
  } else {
    const detail::Borrow borrow(exec);
    detail::execute(
        label, exec,
        detail::group_reduce_plan<default_form<>, wide>(target.data(), extent(target, 0), width,
                                                        borrow(keys), borrow(values), reducer),
        workspace);
  }
}

/// target[j] = the reduction of entry j of all rows: vectors, or flattened matrices, whose length
/// is known only at run time.
template <class Target, class Rows, class Reducer = Sum>
void reduce_rows(const std::string& label, const Exec& exec, const Target& target, const Rows& rows,
                 const Reducer& reducer = {}, const Workspace& workspace = {}) {
  detail::require_dense_target(label, target);
  patterns::group_by_reduce(label, exec, reshape(target, 1, size_of(target)), constant(0), rows,
                            reducer, workspace);
}

}  // namespace plait::patterns
