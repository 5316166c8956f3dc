#pragma once

#include <plait/core/detail/simd_engine.hpp>
#include <plait/core/execution.hpp>

namespace plait::detail {

/// A block that one host thread runs, with SIMD lanes. `block.hpp` describes the interface.
class HostBlock {
 public:
  template <class T>
  using Lane = simd::Lane<T>;

  KOKKOS_FUNCTION HostBlock(Index index, void* scratch, Multiply multiply)
      : index_(index), scratch_(scratch), multiply_(multiply) {}

  KOKKOS_FUNCTION Index index() const { return index_; }

  template <class T>
  KOKKOS_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void single(const Body& body) const {
    body();
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class T, class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_slice(int columns, const Body& body) const {
    simd::for_each_slice<Lane<T>>(columns, body);
  }

  template <class T, class Body>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_slice(int rows, int columns, const Body& body) const {
    for (int m = 0; m < rows; ++m) {
      simd::for_each_slice<Lane<T>>(columns, [&](auto at) PLAIT_INLINE { body(m, at); });
    }
  }

  template <class T, class Term>
  KOKKOS_FORCEINLINE_FUNCTION T sum(int columns, const Term& term) const {
    Lane<T> total{};
    simd::for_each_slice<Lane<T>>(
        columns, [&](auto at) PLAIT_INLINE { total += at.inside_or(term(at), T{}); });
    return simd::sum_of(total);
  }

  template <class Keep>
  KOKKOS_FORCEINLINE_FUNCTION int select(int count, int* list, const Keep& keep) const {
    int kept = 0;
    for (int i = 0; i < count; ++i) {
      list[kept] = i;
      kept += keep(i) ? 1 : 0;
    }
    return kept;
  }

  template <class T>
  KOKKOS_FUNCTION void transpose([[maybe_unused]] int rows, [[maybe_unused]] int columns,
                                 [[maybe_unused]] Rows<T> source,
                                 [[maybe_unused]] StoreRows<T> target) const {
#ifndef PLAIT_DEVICE_PASS
    transpose_on_host(rows, columns, source, target);
#endif
  }

  template <class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION void multiply([[maybe_unused]] ProductShape shape,
                                [[maybe_unused]] const Left& left,
                                [[maybe_unused]] const Right& right,
                                [[maybe_unused]] const Epilogue& epilogue,
                                [[maybe_unused]] Upcoming upcoming = {}) const {
#ifndef PLAIT_DEVICE_PASS
    SimdEngine<ScalarOfOperand<Left>>::multiply(
        shape, left, right, epilogue, upcoming,
        holds_bf16<Left> || holds_bf16<Right> ? Multiply::bf16 : multiply_);
#endif
  }

 private:
  Index index_;
  void* scratch_;
  Multiply multiply_;
};

}  // namespace plait::detail
