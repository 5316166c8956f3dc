#include "rbm/layer.hpp"

#include <plait/core/fused_product.hpp>

#include "points.hpp"

namespace plait::ml::rbm {
namespace {

template <class T>
struct Activate {
  Outputs<T> outputs;
  const T* bias;
  Index units;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int m, simd::Slice<L> at, L sum) const {
    const L activation = sum + at.load(bias);
    if (outputs.softplus != nullptr) {
      return at.store(outputs.softplus + m * units, simd::softplus(activation));
    }
    // The cap keeps probabilities, and their products, clear of slow subnormal numbers.
    const L mean = simd::sigmoid(simd::max(simd::broadcast<L>(-40), activation));
    if (outputs.means != nullptr) at.store(outputs.means + m * units, outputs.sign * mean);
    if (outputs.states == nullptr) return;
    const L draw = outputs.random.template uniform<L>(outputs.positions[m] * units + at.first);
    at.store(outputs.states + m * units, mean > draw ? simd::broadcast<L>(1) : L{});
  }
};

template <class T>
struct TransposeTiles {
  static constexpr int side = 64;

  Rows<T> source;
  StoreRows<T> target;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index across = ceil_div(source.stride, side);
    const Index top = block.index() / across * side;
    const Index first = block.index() % across * side;
    block.transpose(rows_from(top, side, target.stride), rows_from(first, side, source.stride),
                    Rows<T>{source.data + top * source.stride + first, source.stride},
                    StoreRows<T>{target.data + first * target.stride + top, target.stride});
  }
};

}  // namespace

template <class T>
void activate(const Exec& exec, const T* inputs, int rows, const Array<const T, 2>& weights,
              const T* bias, const Outputs<T>& outputs) {
  const auto depth = static_cast<int>(extent(weights, 0));
  const auto units = static_cast<int>(extent(weights, 1));
  fused_product("plait::ml::rbm_activate", exec, {rows, units, depth}, Rows<T>{inputs, depth},
                Rows<T>{weights.data(), units}, Activate<T>{outputs, bias, units});
}

template <class T>
void transpose(const Exec& exec, const Array<const T, 2>& source, const Array<T, 2>& target) {
  constexpr int side = TransposeTiles<T>::side;
  const Index rows = extent(source, 0);
  const Index columns = extent(source, 1);
  for_each_block("plait::ml::rbm_transpose", exec,
                 {.blocks = ceil_div(rows, side) * ceil_div(columns, side)},
                 TransposeTiles<T>{{source.data(), columns}, {target.data(), rows}});
}

template void activate(const Exec&, const float*, int, const Array<const float, 2>&, const float*,
                       const Outputs<float>&);
template void activate(const Exec&, const double*, int, const Array<const double, 2>&,
                       const double*, const Outputs<double>&);
template void transpose<float>(const Exec&, const Array<const float, 2>&, const Array<float, 2>&);
template void transpose<double>(const Exec&, const Array<const double, 2>&,
                                const Array<double, 2>&);

}  // namespace plait::ml::rbm
