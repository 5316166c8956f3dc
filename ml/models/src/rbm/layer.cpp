#include "rbm/layer.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <plait/ml/fused.hpp>

namespace plait::ml::rbm {
namespace {

template <class T>
auto probabilities(const Conditional<T>& layer, const Matrix<T>& inputs) {
  return probability_at(product(inputs, layer.weights) + transpose(layer.bias));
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

PLAIT_INSTANTIATE_STRUCT(Conditional);

}  // namespace plait::ml::rbm
