#include "planning/norm_probe.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/random.hpp>

#include <array>
#include <cmath>

#include "planning/step_control.hpp"

namespace plait::neuro::detail {
namespace {

LayerPlace probe_place(const LayerSpec& layer, BatchShape input) {
  // Across a border, sites lie closer together where the stride does not divide the size.
  const auto side = [&](int size, int patch, int stride) {
    return std::min(
        size, 4 * round_up(patch, stride) + (layer.border == Border::zero ? 0 : size % stride));
  };
  const BatchShape probe{1, side(input.rows, layer.patch.rows, layer.stride.rows),
                         side(input.columns, layer.patch.columns, layer.stride.columns),
                         input.channels};
  return {.tile = tiling_of(probe, {layer}, {1, 1, 1}, 0).layers.front()};
}

}  // namespace

template <class T>
NormProbe<T>::NormProbe(const Exec& exec, const LayerSpec& layer, BatchShape input)
    : state_(exec,
             {.atoms = layer.atoms,
              .patch = layer.patch,
              .stride = layer.stride,
              .border = layer.border},
             probe_place(layer, input), true) {
  std::vector<T> noise(state_.potentials.size());
  for (std::size_t i = 0; i < noise.size(); ++i) noise[i] = Random{}.uniform<float>(i) - T{0.5};
  start_ = upload(exec, "plait::neuro::norm_probe", noise);
}

template <class T>
double NormProbe<T>::squared_norm(const Exec& exec, const T* dictionary) {
  constexpr std::size_t most_steps = 10;
  constexpr double margin = 1.15;
  state_.load_atoms(exec, dictionary);
  plait::copy(exec, state_.potentials, start_);
  fill(exec, state_.memory, T{0});
  state_.list_code(exec);

  std::array<double, most_steps> diagonal{};
  std::array<double, most_steps> norms{};
  std::size_t steps = 0;
  while (steps < most_steps) {
    // With no target and no threshold, the residual is −Du and the drive −DᵀDu.
    state_.start_residual(exec, nullptr);
    const Measures sums = state_.measure(exec).front();
    if (!std::isfinite(sums.residual_squares)) return sums.residual_squares;
    const double norm = std::sqrt(sums.code_squares);
    if (norm <= (steps == 0 ? 0 : 1e-4 * diagonal[0])) break;
    norms[steps] = norm;
    diagonal[steps] = sums.residual_squares / sums.code_squares;
    const Recurrence<T> rule{.keep = static_cast<T>(-diagonal[steps] / norm),
                             .drive = static_cast<T>(-1 / norm),
                             .recall = static_cast<T>(steps == 0 ? 0 : -norm / norms[steps - 1]),
                             .store_activity = 1};
    for (const SiteSet set : {SiteSet::interior, SiteSet::boundary}) state_.step(exec, set, rule);
    ++steps;
  }
  return margin * largest_eigenvalue(std::span(diagonal).first(steps), norms);
}

PLAIT_INSTANTIATE_CLASS(NormProbe);

}  // namespace plait::neuro::detail
