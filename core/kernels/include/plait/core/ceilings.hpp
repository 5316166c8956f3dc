#pragma once

#include <plait/core/execution.hpp>

/// The two limits of a roofline, measured on all of an execution space. Each takes about half a
/// second and gives the best of its rounds.
namespace plait {

/// Floating-point operations a second, from independent multiply-adds on floats in registers.
double measure_flops_ceiling(const Exec& exec);

/// Bytes a second, from summing an array; `bytes` should be far larger than the caches.
double measure_read_ceiling(const Exec& exec, Index bytes = Index{1} << 29);

/// The widest SIMD registers of an x86 processor, which may be wider than this build's lanes. For
/// any other it gives those lanes.
int processor_lane_bytes();

}  // namespace plait
