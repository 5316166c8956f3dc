#include "rbm/layer.hpp"

#include <plait/ml/fused.hpp>

namespace plait::ml::rbm {
namespace {

template <class T>
auto probabilities(const Conditional<T>& layer, const Matrix<T>& inputs) {
  // The cap keeps probabilities, and their products, clear of slow subnormal numbers.
  return sigmoid(maximum(product(inputs, layer.weights) + transpose(layer.bias), -40));
}

}  // namespace

template <class T>
void Conditional<T>::activate(const Matrix<T>& inputs, const Matrix<T>& means, T sign) const {
  fuse(multiply, set(means, sign * probabilities(*this, inputs)));
}

template <class T>
void Conditional<T>::sample(const Matrix<T>& inputs, const Matrix<T>& means, T sign,
                            const Matrix<T>& states, const Random& random,
                            const Vector<const int>& places) const {
  fuse(multiply, set(means, sign * probabilities(*this, inputs)),
       set(states, sign * means > uniform<T>(random, places, means.columns())));
}

template <class T>
Conditional<T> Conditional<T>::reversed(const Matrix<T>& buffer,
                                        const Vector<const T>& other_bias) const {
  fuse(set(transpose(buffer), weights));
  return {buffer, other_bias, multiply};
}

template struct Conditional<float>;
template struct Conditional<double>;

}  // namespace plait::ml::rbm
