// A chain of patterns is one loop with no temporary, on any back end.

#include <plait/core/runtime.hpp>
#include <plait/patterns/patterns.hpp>

#include <iostream>

namespace patterns = plait::patterns;

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const auto x = plait::upload(exec, "x", std::vector<float>{1, 2, 3, 4});
  const auto y = plait::upload(exec, "y", std::vector<float>{1, 0, 6, 4});

  const auto gaps = patterns::zip(
      x, y, KOKKOS_LAMBDA(float a, float b) { return a - b; });
  const auto squares = patterns::map(
      gaps, KOKKOS_LAMBDA(float gap) { return gap * gap; });
  const float error = patterns::reduce("error", exec, squares);

  const auto parity = patterns::generate(
      4, KOKKOS_LAMBDA(plait::Index i) { return i % 2; });
  const auto by_parity = plait::allocate<float>(exec, "by parity", 2);
  patterns::group_by_reduce("error by parity", exec, by_parity, parity, squares);

  const std::vector<float> parts = plait::download(exec, by_parity);
  std::cout << error << " = " << parts[0] << " + " << parts[1] << '\n';
  return error == 13 && parts == std::vector<float>{9, 4} ? 0 : 1;
}
