#pragma once

#include <plait/core/multiply.hpp>
#include <plait/core/random.hpp>
#include <plait/ml/algebra.hpp>

namespace plait::ml::rbm {

/// The cap keeps probabilities, and their products, clear of slow subnormal numbers.
template <class Inputs>
auto probability_at(const Inputs& inputs) {
  return sigmoid(maximum(inputs, -40));
}

/// One direction of the machine.
template <class T>
struct Conditional {
  /// [inputs, units].
  Matrix<const T> weights;
  Vector<const T> bias;
  Multiply multiply = Multiply::full;

  /// means = sign · σ(inputs · weights + bias).
  void activate(const Matrix<T>& inputs, const Matrix<T>& means, T sign = 1) const;

  /// The same, and states of 0 or 1, which may replace the means. Row m draws the elements from
  /// places(m) · units on.
  void sample(const Matrix<T>& inputs, const Matrix<T>& means, T sign, const Matrix<T>& states,
              const Random& random, const Vector<const int>& places) const;

  /// The way back, through a transposed copy of the weights in `buffer`.
  Conditional reversed(const Matrix<T>& buffer, const Vector<const T>& other_bias) const;
};

}  // namespace plait::ml::rbm
