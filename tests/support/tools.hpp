#pragma once

#include <plait/core/execution.hpp>

#include <functional>

/// Tests that watch the library through the callbacks of Kokkos Tools.
namespace plait::test {

/// Kokkos names its own scratch memory, and under SYCL its copies of large functors.
bool is_kokkos_scratch(const std::string& label);

/// Expects `work` to launch kernels, all on the instance that it is given, and to label every
/// kernel, allocation and region "plait::...". Where Kokkos has one instance only, as version 3 has
/// on the host, just the labels can fail.
void expect_own_labels_and_instance(const std::function<void(const Exec&)>& work);

/// In bytes, among those of Kokkos.
Index largest_allocation(const std::function<void()>& work);

/// Runs collective `work` again and again. Each time one rank runs out of memory, at another of its
/// allocations and launches. Expects std::bad_alloc on all ranks, and afterwards the result that
/// `work` gave at first.
void expect_all_ranks_to_fail_together(const std::function<double()>& work);

}  // namespace plait::test
