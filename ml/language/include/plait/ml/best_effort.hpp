#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/array.hpp>
#include <plait/core/random.hpp>

#include <cstdint>
#include <functional>
#include <utility>

/// Best-effort computing: a policy may drop the update of an element, which keeps its old value.
///
/// A rule is a functor with
///
///     KOKKOS_FUNCTION bool operator()(const Candidate<T>& candidate, History<T>& history) const;
///
/// that says whether to evaluate. It sees one element at a time, so it cannot race.
namespace plait::ml {

template <class T>
struct Candidate {
  /// Its position in the whole vector, over all ranks.
  Index element;
  /// How many updates came before this one.
  Index update;
  T value;
};

/// What a rule remembers of an element. It starts as zeros.
template <class T>
struct History {
  T shadow;
  int steady;
};

struct NeverSkip {
  template <class T>
  KOKKOS_FUNCTION bool operator()(const Candidate<T>& /*candidate*/,
                                  History<T>& /*history*/) const {
    return true;
  }
};

/// Always skips the same random share of the elements.
struct SkipAtRandom {
  double share = 0.5;
  std::uint64_t seed = 0;

  template <class T>
  KOKKOS_FUNCTION bool operator()(const Candidate<T>& candidate, History<T>& history) const {
    if (candidate.update == 0) {
      history.steady = Random{seed}.uniform<double>(candidate.element) < share ? 1 : 0;
    }
    return history.steady == 0;
  }
};

/// Gives up on an element for good once more than `patience` updates in a row have each moved it
/// by at most `tolerance`.
struct SkipConverged {
  int patience = 40;
  double tolerance = 0.1;

  template <class T>
  KOKKOS_FUNCTION bool operator()(const Candidate<T>& candidate, History<T>& history) const {
    const History<T> old = history;
    const T change =
        simd::max(candidate.value, old.shadow) - simd::min(candidate.value, old.shadow);
    const bool evaluate = old.steady <= patience;
    const int moved = (change > static_cast<T>(tolerance)) | (candidate.update == 0);
    history.steady = evaluate ? (old.steady + 1) * (1 - moved) : old.steady;
    history.shadow = candidate.value;
    return evaluate;
  }
};

namespace detail {

template <class T>
struct BestEffortState {
  const T* values;
  History<T>* histories;
  int* wanted;
  Index size;
  Index first_element;
  Index update;
};

template <class T, class Rule>
struct ApplyRule {
  BestEffortState<T> state;
  Rule rule;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Candidate<T> candidate{state.first_element + i, state.update, state.values[i]};
    state.wanted[i] = rule(candidate, state.histories[i]) ? 1 : 0;
  }
};

template <class T, class Evaluate>
struct UpdateWanted {
  T* values;
  const int* wanted;
  Evaluate evaluate;

  KOKKOS_FUNCTION void operator()(Index i) const {
    if (wanted[i] != 0) values[i] = evaluate(i);
  }
};

}  // namespace detail

/// Any rule, under one type, so that compiled code such as k-means can take a user's own.
template <class T>
class BestEffortPolicy {
 public:
  template <class Rule>
  requires std::is_invocable_r_v < bool, const Rule&, const Candidate<T>
  &, History<T>& > BestEffortPolicy(const Rule& rule)
      : apply_([rule](const Exec& exec, const detail::BestEffortState<T>& state) {
          Kokkos::parallel_for("plait::ml::best_effort_policy", Range<>(exec, 0, state.size),
                               detail::ApplyRule<T, Rule>{state, rule});
        }) {}

  void apply(const Exec& exec, const detail::BestEffortState<T>& state) const {
    apply_(exec, state);
  }

 private:
  std::function<void(const Exec&, const detail::BestEffortState<T>&)> apply_;
};

template <class T>
class BestEffortVector {
 public:
  /// Updates `values` in place. They are the elements from `first_element` on of a vector that may
  /// be split among ranks.
  BestEffortVector(const Exec& exec, const std::type_identity_t<AnyView<T, 1>>& values,
                   BestEffortPolicy<T> policy, Index first_element = 0)
      : values_(values.in_place("the values of a best-effort vector")),
        histories_(zeros<History<T>>(exec, "plait::ml::best_effort_history", values_.size())),
        wanted_(allocate<int>(exec, "plait::ml::best_effort_wanted", values_.size())),
        policy_(std::move(policy)),
        first_element_(first_element) {}

  const Array<T, 1>& values() const { return values_; }

  /// values[i] = evaluate(i) wherever the policy wants it.
  template <class Evaluate>
  void update(const Exec& exec, const Evaluate& evaluate) {
    Kokkos::parallel_for(
        "plait::ml::best_effort_update", Range<>(exec, 0, size_of(values_)),
        detail::UpdateWanted<T, Evaluate>{values_.data(), plan(exec).data(), evaluate});
  }

  /// Half of `update`, for a kernel that writes the values itself: 1 marks an element to evaluate.
  Array<const int, 1> plan(const Exec& exec) {
    policy_.apply(exec, {values_.data(), histories_.data(), wanted_.data(), size_of(values_),
                         first_element_, updates_++});
    return wanted_;
  }

 private:
  Array<T, 1> values_;
  Array<History<T>, 1> histories_;
  Array<int, 1> wanted_;
  BestEffortPolicy<T> policy_;
  Index first_element_;
  Index updates_ = 0;
};

}  // namespace plait::ml
