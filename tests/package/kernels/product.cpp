// Every column of a product is right, whatever lanes this file's flags would allow.
#include <plait/core/array.hpp>
#include <plait/core/fused_product.hpp>

#include <numeric>

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  constexpr int side = 64;
  std::vector<float> values(side * side);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<float> identity(side * side);
  for (int i = 0; i < side; ++i) identity[i * side + i] = 1;

  const plait::Exec exec;
  const auto left = plait::upload(exec, "left", identity);
  const auto right = plait::upload(exec, "right", values);
  const auto product = plait::zeros<float>(exec, "product", side * side);
  plait::fused_product("product", exec, {side, side, side}, plait::Rows<float>{left.data(), side},
                       plait::Rows<float>{right.data(), side},
                       plait::StoreRows<float>{product.data(), side});
  return plait::download(exec, product) == values ? 0 : 1;
}
