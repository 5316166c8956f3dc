#pragma once

#include <plait/core/array.hpp>
#include <plait/core/random.hpp>
#include <plait/neuro/network.hpp>

#include <cmath>
#include <numeric>

namespace plait::benchmarks {

/// Unit-variance noise, correlated along each row like a photograph.
inline Array<float, 4> textured_images(neuro::BatchShape batch) {
  std::vector<float> values(batch.samples * batch.rows * batch.columns * batch.channels);
  float value = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    value = 0.96F * value + 0.28F * Random{1}.normal<float>(i);
    values[i] = value;
  }
  return upload(Exec(), "images", values, batch.samples, batch.rows, batch.columns, batch.channels);
}

inline Array<float, 4> random_unit_atoms(const neuro::LayerSpec& spec, int channels) {
  const Index length = spec.patch.size() * channels;
  std::vector<float> values(spec.atoms * length);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = Random{2}.normal<float>(i);
  for (auto atom = values.begin(); atom != values.end(); atom += length) {
    const float norm = std::sqrt(std::inner_product(atom, atom + length, atom, 0.0F));
    for (Index i = 0; i < length; ++i) atom[i] /= norm;
  }
  return upload(Exec(), "atoms", values, spec.atoms, spec.patch.rows, spec.patch.columns, channels);
}

}  // namespace plait::benchmarks
