#pragma once

#include <plait/core/simd_math.hpp>

#include "lbp/layout.hpp"

namespace plait::ml::lbp {

/// Moves the beliefs of one colour towards those that their messages give, and returns how far a
/// belief was from there.
///
/// A variable of degree d keeps up to (d − 1)/d of its old log-belief. At that limit the update is
/// a step of the concave-convex procedure on the Bethe free energy (Yuille, 2002): stable where
/// damped messages are not, but slow. So a variable starts with none, and takes on a little more
/// whenever its belief turns back.
template <class T>
struct DampBeliefs {
  static constexpr T growth = T(0.02);
  /// Smaller turns are those of a belief that has all but settled.
  static constexpr T least_turn = T(1e-6);

  T colour;
  /// All are laid out as the beliefs; `colours` and `shares` use the first rows.
  const T* colours;
  const T* undamped;
  T* beliefs;
  T* last_steps;
  T* shares;

  KOKKOS_FUNCTION T operator()(const VariablePlace& place) const {
    if (colours[place.beliefs.offset] != colour) return 0;
    const auto at = [&](int s) { return place.beliefs.offset + s * place.beliefs.stride; };
    T turn = 0;
    T distance = 0;
    for (int s = 0; s < place.states; ++s) {
      const T step = simd::exp(undamped[at(s)]) - simd::exp(beliefs[at(s)]);
      turn -= step * last_steps[at(s)];
      last_steps[at(s)] = step;
      distance = simd::max(distance, simd::abs(step));
    }
    T& share = shares[at(0)];
    if (turn > least_turn) share += growth * (1 - share);
    const T kept = share * (1 - T{1} / static_cast<T>(simd::max(place.degree, 1)));
    T top = -simd::largest<T>;
    for (int s = 0; s < place.states; ++s) {
      const T fresh = undamped[at(s)];
      T& belief = beliefs[at(s)];
      belief =
          simd::min(fresh, belief) >= -simd::largest<T> ? fresh + kept * (belief - fresh) : fresh;
      top = simd::max(top, belief);
    }
    for (int s = 0; s < place.states; ++s) beliefs[at(s)] -= top;
    return distance;
  }
};

template <class T>
struct WriteColour {
  const VariablePlace* places;
  const int* chosen;
  T* colours;

  KOKKOS_FUNCTION void operator()(Index variable) const {
    colours[places[variable].beliefs.offset] = static_cast<T>(chosen[variable]);
  }
};

}  // namespace plait::ml::lbp
