#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>

#include "kernels/tensors.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct MarkSparseTensors {
  /// Beside a weight above this, what one exponent lets underflow is lost in rounding anyway.
  static constexpr T negligible = simd::smallest_normal<T> / simd::epsilon<T> * 8;
  PackedTensors<T> tensors;
  int* marks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const TensorPlace& place = tensors.places[block.index()];
    const auto count_in = [&](const auto* entries) {
      return block.template sum<T>(place.rows * place.columns, [&](simd::Slice<L> at) PLAIT_INLINE {
        const L value = simd::load_widened(at, entries + place.offset);
        return simd::abs(value) < +negligible ? simd::broadcast<L>(1) : L{};
      });
    };
    T count = 0;
    if constexpr (std::is_same_v<T, float>) {
      if (place.packed) count = count_in(tensors.packed);
    }
    if (!place.packed) count = count_in(tensors.values);
    block.single([&] { marks[block.index()] = count > 0 ? 1 : 0; });
  }
};

}  // namespace

template <class T>
void mark_sparse_tensors(const Exec& exec, const PackedTensors<T>& tensors, std::span<int> marks) {
  for_each_block("plait::circuits::find_zeros", exec,
                 {.blocks = std::ssize(marks), .multiplies = false},
                 MarkSparseTensors<T>{tensors, marks.data()});
}

PLAIT_INSTANTIATE(mark_sparse_tensors);

}  // namespace plait::circuits::detail
