#pragma once

#include <plait/core/communicator.hpp>

#include <cmath>
#include <vector>

/// Sums whose bits do not depend on how the terms are divided among ranks. Terms that are rounded
/// to one grid add up without error, in any order (Demmel and Nguyen, ARITH 2013).
namespace plait::ml {

/// (x + shift) − shift puts x on the grid of a sum whose terms' magnitudes add up to this much.
inline double grid_shift(double magnitude) {
  // The factor keeps round magnitudes, which ranks may round differently, off the powers of two.
  int exponent = 0;
  std::frexp(1.37 * magnitude, &exponent);
  const double shift = std::ldexp(3, exponent);
  return std::isfinite(shift) ? shift : 0;
}

/// Of the terms of all ranks, fewer than 2^32. Collective.
inline double sum_of_all_ranks(const std::vector<double>& terms, const Communicator& ranks) {
  double magnitude = 0;
  for (const double term : terms) magnitude += std::abs(term);
  const double coarse = grid_shift(ranks.reduced(magnitude));
  const double fine = std::ldexp(coarse, -20);
  double sums[2] = {};
  for (const double term : terms) {
    const double rounded = (term + coarse) - coarse;
    sums[0] += rounded;
    sums[1] += (term - rounded + fine) - fine;
  }
  ranks.all_reduce(std::span<double>(sums));
  return sums[0] + sums[1];
}

}  // namespace plait::ml
