#pragma once

#include <plait/ml/algebra.hpp>
#include <plait/ml/convergence.hpp>

namespace plait::ml {

template <class Value>
struct Converged : Convergence {
  Value value;
};

/// OptiML's distances: |a − b| for numbers, Euclidean for vectors, Σ|a_ij − b_ij| for matrices.
struct DefaultDistance {
  double operator()(double a, double b) const { return std::abs(a - b); }

  template <class T, int Rank>
  double operator()(const Dense<T, Rank>& a, const Dense<T, Rank>& b) const {
    const auto gaps = ml::cast<double>(a) - b;
    if constexpr (Rank == 1) {
      return ml::norm(gaps);
    } else {
      return ml::sum(ml::abs(gaps));
    }
  }
};

/// Repeats x = step(x) until distance(new, old) is within the tolerance. A Vector or Matrix keeps
/// its shape and `start` is left as it is; the step may return an expression, or change x in place
/// and return it.
template <class Value, class Step, class Distance = DefaultDistance>
[[nodiscard]] auto until_converged(const Value& start, const ConvergenceOptions& options,
                                   Step&& step, const Distance& distance = {}) {
  if constexpr (Operand<Value>) {
    const auto current = ml::evaluate(start).clone();
    const auto previous = current.clone();
    const Convergence outcome = ml::until_converged(options, [&] {
      previous.assign(current);
      current.assign(step(current));
      return distance(current, previous);
    });
    return Converged<std::remove_const_t<decltype(current)>>{outcome, current};
  } else {
    Value current = start;
    const Convergence outcome = ml::until_converged(options, [&] {
      const Value previous = current;
      current = step(previous);
      return distance(current, previous);
    });
    return Converged<Value>{outcome, current};
  }
}

}  // namespace plait::ml
