#pragma once

#include <plait/ml/dense.hpp>

/// Reductions of all entries. On the host they run in parallel, and over all ranks if an operand is
/// divided. Inside a kernel, where an operand comes from `m(i)`, a window or `local()`, the same
/// calls run on the calling thread.
namespace plait::ml {
namespace detail {

template <class A, class B>
concept OnHost = Operand<A> && Operand<B> && !A::in_kernel && !B::in_kernel;
template <class A, class B>
concept InKernel = Operand<A> && Operand<B> &&(A::in_kernel || B::in_kernel);

/// Whether MPI joins these itself. Its minimum and maximum may overlook a NaN.
template <class V, class Reducer>
inline constexpr bool is_mpi_sum = std::is_same_v<Reducer, patterns::Sum> &&
                                   (std::is_same_v<V, float> || std::is_same_v<V, double> ||
                                    std::is_same_v<V, Index>);

template <class V, class Reducer>
[[gnu::noinline]] V join_ranks(const Communicator& ranks, V own, const Reducer& reducer) {
  if constexpr (is_mpi_sum<V, Reducer>) {
    return ranks.reduced(own);
  } else {
    // In a struct, since a vector of bool has no span.
    const patterns::Fixed<V, 1> held{own};
    V total = reducer.template identity<V>();
    for (const auto& part : ranks.all_gather(std::span(&held, 1))) total = reducer(total, part[0]);
    return total;
  }
}

/// The sum of `count` over the ranks before this one.
Index sum_before(const Communicator& ranks, Index count);

template <class V, class E, class Reducer>
V reduce_all(const E& e, const Reducer& reducer) {
  const Inspection found = inspected(e);
  if constexpr (is_deferred<E>) {
    return Deferral<E>::template reduced<V>(e, reducer);
  } else {
    const V own = reduce_entries<V>(*found.exec, e.local(), reducer);
    return found.divided == Axes::scalar ? own : join_ranks(ranks_of(found), own, reducer);
  }
}

template <class E>
double total_size(const E& e) {
  const Inspection found = inspected(e);
  return static_cast<double>(found.divided == Axes::scalar ? e.size()
                                                           : ranks_of(found).reduced(e.size()));
}

template <class E, class Reducer>
Index place_of(const E& given, const Reducer& reducer) {
  static_assert(VectorOperand<E>, "plait::ml: argmin and argmax take a vector; see row_argmax");
  const auto& vector = ready(given);
  const Inspection found = inspected(vector);
  auto place = place_of_extreme(*found.exec, vector.local(), reducer);
  if (found.divided == Axes::scalar) return place.index;
  const Index first = sum_before(ranks_of(found), vector.size());
  if (place.index >= 0) {
    place.index += first;
  } else {
    place = reducer.template identity<decltype(place)>();
  }
  return join_ranks(ranks_of(found), place, reducer).index;
}

template <class E, class Reducer>
KOKKOS_FORCEINLINE_FUNCTION Index place_here(const E& vector, const Reducer& reducer) {
  static_assert(VectorOperand<E>, "plait::ml: argmin and argmax take a vector");
  using Place = patterns::Indexed<typename E::value_type>;
  auto best = reducer.template identity<Place>();
  for (Index i = 0; i < vector.size(); ++i) best = reducer(best, Place{vector.at(i, i), i});
  return best.index;
}

/// What is taken off before exponentials: their largest argument, unless that is infinite.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T shift_for(T largest) {
  return simd::abs(largest) < simd::infinity<T> ? largest : T{};
}

template <class E>
using RealOf = std::conditional_t<std::is_floating_point_v<typename E::value_type>,
                                  typename E::value_type, double>;

}  // namespace detail

/// With any reducer of `patterns`, in the type of the entries.
template <class E, class Reducer>
requires detail::OnHost<E, E>
typename E::value_type reduce(const E& e, const Reducer& reducer) {
  return detail::reduce_all<typename E::value_type>(e, reducer);
}

template <class E, class Reducer>
requires detail::InKernel<E, E> KOKKOS_FORCEINLINE_FUNCTION typename E::value_type reduce(
    const E& e, const Reducer& reducer) {
  return detail::reduce_here<typename E::value_type>(e, reducer);
}

// Each reduction is a host function that launches a kernel, and a device function that loops.
#define PLAIT_ML_REDUCTION(name, Result, on_host, in_kernel)         \
  template <class E>                                                 \
  requires detail::OnHost<E, E> Result name(const E& e) { on_host; } \
  template <class E>                                                 \
  requires detail::InKernel<E, E> KOKKOS_FORCEINLINE_FUNCTION Result name(const E& e) { in_kernel; }
#define PLAIT_ML_DERIVED(name, Result, body) PLAIT_ML_REDUCTION(name, Result, body, body)

PLAIT_ML_REDUCTION(sum, detail::TotalOf<E>,
                   return detail::reduce_all<detail::TotalOf<E>>(e, patterns::Sum{}),
                   return detail::reduce_here<detail::TotalOf<E>>(e, patterns::Sum{}))
PLAIT_ML_DERIVED(min, typename E::value_type, return ml::reduce(e, patterns::Min{}))
PLAIT_ML_DERIVED(max, typename E::value_type, return ml::reduce(e, patterns::Max{}))
/// The first such entry of a vector, or its first NaN; −1 if it is empty.
PLAIT_ML_REDUCTION(argmin, Index, return detail::place_of(e, patterns::ArgMin{}),
                   return detail::place_here(e, patterns::ArgMin{}))
PLAIT_ML_REDUCTION(argmax, Index, return detail::place_of(e, patterns::ArgMax{}),
                   return detail::place_here(e, patterns::ArgMax{}))
PLAIT_ML_REDUCTION(mean, double, const auto total = static_cast<double>(ml::sum(e));
                   return total / detail::total_size(e),
                          return static_cast<double>(ml::sum(e)) / static_cast<double>(e.size()))
/// The mean square of the deviations from the mean.
PLAIT_ML_DERIVED(variance, double, return ml::mean(ml::square(e - ml::mean(e))))
/// Euclidean, or Frobenius.
PLAIT_ML_DERIVED(norm, detail::RealOf<E>, return std::sqrt(ml::sum(ml::square(e))))
/// ln Σ exp(e), without overflow.
PLAIT_ML_DERIVED(log_sum_exp, detail::RealOf<E>,
                 const auto shift = detail::shift_for<detail::RealOf<E>>(ml::max(e));
                 return shift + std::log(ml::sum(ml::exp(e - shift))))
/// Whether some entry is true, or not zero; and whether each is.
PLAIT_ML_DERIVED(any, bool, return ml::max(ml::cast<int>(ml::cast<bool>(e))) > 0)
PLAIT_ML_DERIVED(all, bool, return !ml::any(!e))
#undef PLAIT_ML_DERIVED
#undef PLAIT_ML_REDUCTION

template <class A, class B>
requires detail::OnHost<A, B>
auto dot(const A& a, const B& b) {
  static_assert(A::axes == B::axes, "plait::ml::dot takes two operands of one kind");
  return ml::sum(ml::times(a, b));
}

template <class A, class B>
requires detail::InKernel<A, B> KOKKOS_FORCEINLINE_FUNCTION auto dot(const A& a, const B& b) {
  static_assert(A::axes == B::axes, "plait::ml::dot takes two operands of one kind");
  return ml::sum(ml::times(a, b));
}

}  // namespace plait::ml
