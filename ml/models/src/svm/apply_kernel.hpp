#pragma once

#include <plait/ml/fused.hpp>
#include <plait/ml/svm.hpp>

namespace plait::ml::svm {

template <class L>
KOKKOS_FORCEINLINE_FUNCTION L whole_power(L base, int exponent) {
  L power = simd::broadcast<L>(1);
  for (int bits = exponent; bits != 0; bits /= 2, base *= base) {
    if (bits % 2 != 0) power *= base;
  }
  return power;
}

/// The kernel, from x·y and |x|² + |y|².
struct ApplyKernel : OnLanes {
  KernelFunction kernel;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L product, L norms) const {
    using T = simd::Scalar<L>;
    const auto gamma = static_cast<T>(kernel.gamma);
    if (kernel.kind == SvmKernel::linear) return product;
    if (kernel.kind == SvmKernel::polynomial) {
      return whole_power(gamma * product + static_cast<T>(kernel.coef0), kernel.degree);
    }
    // The cap keeps the result clear of slow subnormal numbers.
    const L cap = simd::broadcast<L>(sizeof(T) == 4 ? 87 : 708);
    return simd::exp(-simd::min(gamma * simd::max(norms - T{2} * product, L{}), cap));
  }
};

}  // namespace plait::ml::svm
