// A layer of rectified units as one fused product: bias and rectifier are applied to each piece
// of x · w while it is still in cache. The same functor runs on SIMD lanes and on a GPU.

#include <plait/core/array.hpp>
#include <plait/core/fused_product.hpp>
#include <plait/core/runtime.hpp>

#include <iostream>

struct BiasAndRectify {
  const float* bias;
  plait::StoreRows<float> store;

  template <class Lane>
  KOKKOS_FUNCTION void operator()(int row, plait::simd::Slice<Lane> at, Lane sum) const {
    store(row, at, plait::simd::max(sum + at.load(bias), Lane{}));
  }
};

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const auto x = plait::upload(exec, "x", std::vector<float>{1, 2, 3, 4, 5, 6}, 2, 3);
  const auto w = plait::upload(exec, "w", std::vector<float>{1, -1, 0, 1, 2, -1}, 3, 2);
  const auto bias = plait::upload(exec, "bias", std::vector<float>{0.5, 3});
  const auto y = plait::allocate<float>(exec, "y", 2, 2);

  plait::fused_product("layer", exec, {.rows = 2, .columns = 2, .depth = 3},
                       plait::Rows<float>{x.data(), 3}, plait::Rows<float>{w.data(), 2},
                       BiasAndRectify{bias.data(), {y.data(), 2}});

  const std::vector<float> result = plait::download(exec, y);
  for (const float value : result) std::cout << value << '\n';
  return result == std::vector<float>{7.5, 1, 16.5, 0} ? 0 : 1;
}
