#pragma once

#include <plait/core/array.hpp>
#include <plait/core/random.hpp>

namespace plait::ml::rbm {

/// What to keep of a layer's activations. Each target is [rows, units], or null.
template <class T>
struct Outputs {
  /// sign · σ(activation).
  T* means = nullptr;
  T sign = 1;
  /// 0 or 1. Row m draws the elements from positions[m] · units on.
  T* states = nullptr;
  Random random{};
  const int* positions = nullptr;
  T* softplus = nullptr;
};

/// activation = inputs · weights + bias, with the outputs as the product's epilogue.
template <class T>
void activate(const Exec& exec, const T* inputs, int rows, const Array<const T, 2>& weights,
              const T* bias, const Outputs<T>& outputs);

template <class T>
void transpose(const Exec& exec, const Array<const T, 2>& source, const Array<T, 2>& target);

}  // namespace plait::ml::rbm
