#pragma once

#include <plait/neuro/coder.hpp>

#include "support/support.hpp"

/// Sparse coding as plain serial loops in double.
namespace plait::test {

using Doubles = std::vector<double>;

inline Index entries_of(neuro::BatchShape shape) {
  return shape.samples * shape.rows * shape.columns * shape.channels;
}

template <class T>
Array<T, 4> on_device(const Doubles& values, neuro::BatchShape shape) {
  return upload(Exec(), "values", std::vector<T>(values.begin(), values.end()), shape.samples,
                shape.rows, shape.columns, shape.channels);
}

/// Values that a float holds exactly.
inline Doubles random_doubles(Index count, std::uint64_t seed) {
  const auto values = uniform_values<float>(count, seed);
  return {values.begin(), values.end()};
}

struct PlainLayer {
  neuro::LayerSpec spec;
  neuro::BatchShape input;
  Doubles atoms;

  PlainLayer(const neuro::LayerSpec& layer, neuro::BatchShape shape, std::uint64_t seed = 1)
      : spec(layer), input(shape), atoms(random_doubles(entries_of(atom_shape()), seed)) {
    const double scale = std::sqrt(3.0 * spec.atoms / static_cast<double>(atoms.size()));
    for (double& weight : atoms) weight = static_cast<float>(weight * scale);
  }

  neuro::BatchShape atom_shape() const {
    return {spec.atoms, spec.patch.rows, spec.patch.columns, input.channels};
  }

  neuro::BatchShape code() const {
    return {input.samples, ceil_div(input.rows, spec.stride.rows),
            ceil_div(input.columns, spec.stride.columns), spec.atoms};
  }

  template <class T>
  neuro::Layer<T> layer() const {
    return neuro::Layer<T>::of(on_device<T>(atoms, atom_shape()), spec);
  }

  Index inside(Index at, Index size) const {
    const bool wraps = spec.border == Border::periodic;
    while (at < 0 || at >= size)
      at = at < 0 ? (wraps ? at + size : -1 - at) : (wraps ? at - size : 2 * size - 1 - at);
    return at;
  }

  /// Calls `visit(unit, weight, pixel)` for every weight of every unit that meets the image.
  template <class Visit>
  void for_each_term(const Visit& visit) const {
    const auto start = [](Index site, int patch, int stride) {
      return site * stride - static_cast<Index>(std::floor((patch - stride) / 2.0));
    };
    const neuro::BatchShape sites = code();
    for (Index unit = 0; unit < entries_of(sites); ++unit) {
      const Index site = unit / spec.atoms;
      const Index top = start(site / sites.columns % sites.rows, spec.patch.rows, spec.stride.rows);
      const Index left = start(site % sites.columns, spec.patch.columns, spec.stride.columns);
      const Index first_row = site / sites.columns / sites.rows * input.rows;
      Index weight = unit % spec.atoms * spec.patch.size() * input.channels;
      for (Index y = top; y < top + spec.patch.rows; ++y) {
        for (Index x = left; x < left + spec.patch.columns; ++x, weight += input.channels) {
          const bool is_outside = y < 0 || y >= input.rows || x < 0 || x >= input.columns;
          if (is_outside && spec.border == Border::zero) continue;
          const Index pixel =
              ((first_row + inside(y, input.rows)) * input.columns + inside(x, input.columns)) *
              input.channels;
          for (int c = 0; c < input.channels; ++c) visit(unit, weight + c, pixel + c);
        }
      }
    }
  }

  Doubles analyse(const Doubles& image) const {
    Doubles drive(entries_of(code()));
    for_each_term([&](Index u, Index w, Index p) { drive[u] += atoms[w] * image[p]; });
    return drive;
  }

  Doubles synthesise(const Doubles& activity) const {
    Doubles image(entries_of(input));
    for_each_term([&](Index u, Index w, Index p) { image[p] += atoms[w] * activity[u]; });
    return image;
  }

  /// weight · mask · (target − D a); an empty mask shows everything.
  Doubles residual(const Doubles& target, const Doubles& activity, const Doubles& mask = {}) const {
    Doubles rest = synthesise(activity);
    for (std::size_t p = 0; p < rest.size(); ++p) {
      rest[p] = mask.empty() || mask[p] != 0 ? spec.weight * (target[p] - rest[p]) : 0;
    }
    return rest;
  }

  /// Σ a^power · image over the active units, per weight.
  Doubles correlate(const Doubles& activity, const Doubles& image, int power) const {
    Doubles sums(atoms.size());
    for_each_term([&](Index u, Index w, Index p) {
      if (activity[u] != 0) sums[w] += std::pow(activity[u], power) * image[p];
    });
    return sums;
  }

  /// The soft threshold.
  double shrink(double u, double level) const {
    return u > level ? u - level : spec.sparsity.signed_codes && u < -level ? u + level : 0;
  }
};

/// The layers of a network, each on the code beneath it.
inline std::vector<PlainLayer> plain_layers(const neuro::Network& network,
                                            neuro::BatchShape batch) {
  std::vector<PlainLayer> layers;
  for (const neuro::LayerSpec& spec : network) {
    layers.emplace_back(spec, layers.empty() ? batch : layers.back().code(), layers.size() + 1);
  }
  return layers;
}

template <class T>
std::vector<neuro::Layer<T>> device_layers(const std::vector<PlainLayer>& plain) {
  std::vector<neuro::Layer<T>> layers;
  layers.reserve(plain.size());
  for (const PlainLayer& layer : plain) layers.push_back(layer.layer<T>());
  return layers;
}

/// The residuals, the negative gradients of the squared errors, and the soft energy.
struct PlainState {
  std::vector<Doubles> residuals, drives;
  double energy = 0;

  PlainState(const std::vector<PlainLayer>& layers, const Doubles& image,
             const std::vector<Doubles>& codes, const Doubles& mask = {}) {
    for (std::size_t l = 0; l < layers.size(); ++l) {
      residuals.push_back(l == 0 ? layers[l].residual(image, codes[l], mask)
                                 : layers[l].residual(codes[l - 1], codes[l]));
      drives.push_back(layers[l].analyse(residuals[l]));
      for (std::size_t p = 0; p < residuals[l].size(); ++p) {
        energy += residuals[l][p] * residuals[l][p] / (2 * layers[l].spec.weight);
        if (l > 0) drives[l - 1][p] -= residuals[l][p];
      }
      for (const double a : codes[l]) energy += layers[l].spec.sparsity.lambda * std::abs(a);
    }
  }
};

inline std::vector<Doubles> empty_codes(const std::vector<PlainLayer>& layers) {
  std::vector<Doubles> codes;
  codes.reserve(layers.size());
  for (const PlainLayer& layer : layers) codes.emplace_back(entries_of(layer.code()));
  return codes;
}

inline std::vector<Doubles> plain_lca(const std::vector<PlainLayer>& layers, const Doubles& image,
                                      double tau, int steps, const Doubles& mask = {}) {
  std::vector<Doubles> codes = empty_codes(layers);
  std::vector<Doubles> potentials = codes;
  const double keep = std::exp(-1 / tau);
  for (int step = 0; step < steps; ++step) {
    const PlainState state(layers, image, codes, mask);
    for (std::size_t l = 0; l < layers.size(); ++l) {
      for (std::size_t i = 0; i < codes[l].size(); ++i) {
        double& u = potentials[l][i];
        u = keep * u + (1 - keep) * (state.drives[l][i] + codes[l][i]);
        codes[l][i] = layers[l].shrink(u, layers[l].spec.sparsity.lambda);
      }
    }
  }
  return codes;
}

}  // namespace plait::test
