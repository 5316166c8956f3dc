#pragma once

#include <plait/patterns/detail/plan.hpp>
#include <plait/patterns/sources.hpp>

namespace plait::patterns::detail {

template <class Source, class Effect>
struct ForEachPlan {
  static constexpr int passes = 1;
  Source source;
  Effect effect;
  Index count;

  void carve(Scratch& /*scratch*/) {}
  Index begin(int /*pass*/, const Exec& /*exec*/) const { return count; }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index i) const { effect(source(i)); }
};

template <class Effect>
struct RunsPlan {
  static constexpr int passes = 1;
  Effect effect;
  Index rows;
  Chunks runs;

  void carve(Scratch& /*scratch*/) {}
  Index begin(int /*pass*/, const Exec& /*exec*/) const { return rows * runs.count; }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index item) const {
    const Index row = runs.count == 1 ? item : item / runs.count;
    const Index run = item - row * runs.count;
    effect(row, runs.first(run), runs.last(run));
  }
};

/// `target(i)` is a reference, or a proxy that takes an assignment.
template <class Target, class Source>
struct StorePlan {
  static constexpr int passes = 1;
  Target target;
  Source source;
  Index count;

  void carve(Scratch& /*scratch*/) {}
  Index begin(int /*pass*/, const Exec& /*exec*/) const { return count; }
  KOKKOS_FORCEINLINE_FUNCTION void step(Pass<0> /*pass*/, Index i) const { target(i) = source(i); }
};

/// Several arrays as the target of a source of tuples.
template <class... Targets>
struct Tied {
  Tuple<Targets...> targets;
  Index count;

  struct Place {
    const Tuple<Targets...>& targets;
    Index i;

    template <class Values>
    KOKKOS_FORCEINLINE_FUNCTION void operator=(const Values& values) const {
      assign(values, std::index_sequence_for<Targets...>{});
    }
    template <class Values, std::size_t... I>
    KOKKOS_FORCEINLINE_FUNCTION void assign(const Values& values,
                                            std::index_sequence<I...> /*members*/) const {
      ((targets.template get<I>()(i) = values.template get<I>()), ...);
    }
  };

  Index size() const { return count; }

  KOKKOS_FORCEINLINE_FUNCTION Place operator()(Index i) const { return {targets, i}; }
};

inline void require_fit(const std::string& label, Index target, Index source) {
  require(source == target || source == any_size, "the target of ", label, " has ", target,
          " entries; expected ", source);
}

template <class Target, class Source>
StorePlan<Target, Source> store_plan(const std::string& label, Target target, Source source) {
  const Index count = target.size();
  require_fit(label, count, source.size());
  return {std::move(target), std::move(source), count};
}

}  // namespace plait::patterns::detail
