#pragma once

#include <plait/patterns/context.hpp>

#include "support/support.hpp"

/// Functors that the tests of the context share, so that each op is compiled once per file.
namespace plait::patterns::ops {

struct Scale {
  float factor;
  KOKKOS_FUNCTION float operator()(float x) const { return factor * x; }
};

struct Blend {
  KOKKOS_FUNCTION float operator()(float a, float b) const { return 0.7F * a - 0.3F * b + 0.01F; }
};

struct Above {
  float threshold;
  KOKKOS_FUNCTION bool operator()(float x) const { return x > threshold; }
};

struct Bucket {
  KOKKOS_FUNCTION int operator()(float x) const { return x < -0.1F ? 0 : x < 0.1F ? 1 : 2; }
};

/// Entry 2i gains one; the others keep their values.
struct BumpEven {
  KOKKOS_FUNCTION void operator()(Index i, Span<float> all) const { all[2 * i] += 1; }
};

}  // namespace plait::patterns::ops
