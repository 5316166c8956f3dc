// Any input must be refused with an Error, or give a circuit whose layers are in order.
#include "files/layer_list.hpp"

#include <plait/core/error.hpp>

#include <cstdint>
#include <cstdlib>

// The built-in densities without their kernels, which would need Kokkos and which no parser calls.
namespace plait::circuits {

class detail::DensityKernels {};

static std::shared_ptr<const Density> described(Density density) {
  density.kernels = std::make_shared<detail::DensityKernels>();
  return std::make_shared<Density>(std::move(density));
}

std::shared_ptr<const Density> gaussian_density() {
  return described({"gaussian", {{"mean"}, {"stddev"}}});
}

std::shared_ptr<const Density> binomial_density(int total_count) {
  require(total_count >= 1 && total_count < most_states, "the total count is out of range");
  return described({"binomial", {{"probs"}}, total_count + 1});
}

std::shared_ptr<const Density> count_density() {
  return described({"count", {{"location"}, {"scale"}}});
}

std::shared_ptr<const Density> integer_density() {
  return described({"integer", {{"location"}, {"scale"}}});
}

std::shared_ptr<const Density> student_density() {
  return described({"student", {{"location"}, {"whitening"}, {"masses"}}});
}

}  // namespace plait::circuits

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const auto list = plait::circuits::detail::read_layer_list({data, data + size}, {});
    for (int layer = 0; layer < list.circuit.size(); ++layer) {
      for (const int input : list.circuit[layer].inputs) {
        if (input < 0 || input >= layer) std::abort();
      }
    }
  } catch (const plait::Error&) {
    return 0;
  }
  return 0;
}
