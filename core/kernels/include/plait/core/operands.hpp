#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/core/multiply.hpp>

/// The operands of a block's product, out[m, n] = Σ_k left[m, k] · right[k, n].
///
/// The left operand is read in place, an entry at a time. It is any type with
///   `const T* row(int m) const` and `DepthLayout depth_layout() const`.
/// The right operand is read a lane at a time. It is `Rows`, or a *pack* functor
///   `lane operator()(int k, slice at) const` that makes the entries at.first... of row k.
/// If its columns are contiguous it may also have `const T* column(int n) const`, for a team.
/// Either operand may hold `Bf16`; the product is then in float, and rounds as `Multiply::bf16`.
namespace plait {

struct ProductShape {
  int rows;
  int columns;
  int depth;
};

/// The shape of a product that is most of its kernel's work, and more than 64 high or wide. A team
/// then keeps up to 128 × 128 sums in registers. That halves its reads, and leaves no room for a
/// second block on its multiprocessor.
struct LargeShape : ProductShape {};

/// For one of few rows and many columns. A team keeps 64 × 128 sums.
struct WideShape : ProductShape {};

/// Where entry k lies from the start of a left row: runs of `run` entries `step` apart, and the
/// runs `run_stride` apart. An image patch is one run per pixel row.
struct DepthLayout {
  Index step = 1;
  int run = endless;
  Index run_stride = 0;

  static constexpr int endless = 1 << 30;

  KOKKOS_FORCEINLINE_FUNCTION Index offset(int k) const {
    return k < run ? k * step : k / run * run_stride + k % run * step;
  }
};

/// A row-major matrix, for either side.
template <class T>
struct Rows {
  const T* data;
  Index stride;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int m) const { return data + m * stride; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return {}; }
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    return simd::load_widened(at, row(k));
  }
};

/// The transpose of a row-major matrix, for either side. On the right it is gathered entry by
/// entry, so there it should meet many left rows; else use the block's `transpose` first.
template <class T>
struct Transposed {
  const T* data;
  Index stride;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(Index m) const { return data + m; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return {.step = stride}; }
  KOKKOS_FORCEINLINE_FUNCTION const T* column(int n) const { return data + n * stride; }
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    return simd::generate<L>(
        [&](int i) { return widened(i < at.count ? data[(at.first + i) * stride + k] : T{}); });
  }
};

/// For the left side: rows that start `stride` apart, in any layout.
template <class T>
struct SteppedRows {
  const T* data;
  Index stride;
  DepthLayout layout;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int m) const { return data + m * stride; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return layout; }
};

/// The listed rows of a row-major matrix, for either side.
template <class T, class RowIndex = int>
struct ListedRows {
  const T* data;
  Index stride;
  const RowIndex* list;

  KOKKOS_FORCEINLINE_FUNCTION const T* row(int m) const { return data + list[m] * stride; }
  KOKKOS_FORCEINLINE_FUNCTION DepthLayout depth_layout() const { return {}; }
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    return simd::load_widened(at, row(k));
  }
};

/// Divides any int from 0 up by a multiplication.
class Divisor {
 public:
  KOKKOS_FUNCTION explicit Divisor(int divisor) {
    while ((Index{1} << (shift_ - 31)) < divisor) ++shift_;
    factor_ = static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) - 1) / divisor + 1);
  }
  KOKKOS_FORCEINLINE_FUNCTION int quotient(int number) const {
    return static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(number)} * factor_ >> shift_);
  }

 private:
  int shift_ = 31;
  std::uint32_t factor_;
};

/// For the right side: row k is row (first + k) / inner of `slow` times row (first + k) % inner of
/// `fast`, so that each column is the outer product of theirs.
template <class T>
struct OuterRows {
  Rows<T> slow;
  Rows<T> fast;
  int inner;
  int first = 0;
  Divisor divisor{inner};

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(int k, simd::Slice<L> at) const {
    const int i = divisor.quotient(first + k);
    return slow(i, at) * fast(first + k - i * inner, at);
  }
};

/// The plainest epilogue: writes the product to a row-major matrix.
template <class T>
struct StoreRows {
  T* data;
  Index stride;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int m, simd::Slice<L> at, L sum) const {
    at.store(data + m * stride, sum);
  }
};

/// Adds the product to a row-major matrix.
template <class T>
struct AddRows {
  T* data;
  Index stride;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int m, simd::Slice<L> at, L sum) const {
    at.store(data + m * stride, at.load(data + m * stride) + sum);
  }
};

/// Adds the product with each column multiplied by its own factor.
template <class T>
struct AddScaledRows {
  T* data;
  Index stride;
  const T* factors;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int m, simd::Slice<L> at, L sum) const {
    at.store(data + m * stride, at.load(data + m * stride) + sum * at.load(factors));
  }
};

template <class Right>
concept HasColumns = requires(const Right& right) {
  right.column(0);
};

/// Memory that is wanted soon. The host product fetches it evenly while it computes.
struct Upcoming {
  const void* data = nullptr;
  Index bytes = 0;
  /// More of it.
  const Upcoming* then = nullptr;
};

template <class Left>
using EntryOfOperand = plait::detail::Plain<decltype(*std::declval<const Left&>().row(0))>;
template <class Left>
using ScalarOfOperand = Widened<EntryOfOperand<Left>>;

template <class Operand>
inline constexpr bool holds_bf16 = false;
template <class Operand>
requires std::is_same_v<EntryOfOperand<Operand>, Bf16>
inline constexpr bool holds_bf16<Operand> = true;

}  // namespace plait
