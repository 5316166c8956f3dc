// A chain's layers run from its last step to its first: an input, and then for each earlier step a
// sum, an input and their product. A sum on top weighs the first state.
#include <plait/circuits/circuit.hpp>

#include <mutex>
#include <tuple>
#include <utility>

namespace plait::circuits {
namespace {

/// Layer `index` of a chain of so many steps, from the layers of any chain with its parameters.
Layer layer_of_chain(const std::vector<Layer>& like, int steps, int index) {
  const bool is_top = index == 3 * steps - 2;
  Layer layer = is_top ? like.back() : like[index == 0 ? 0 : (index - 1) % 3 + 1];
  if (layer.is_input()) {
    layer.variable = steps - 1 - (index + 1) / 3;
  } else {
    layer.inputs.front() = index - 1;
    if (layer.is_product()) layer.inputs.back() = index - 2;
  }
  return layer;
}

std::vector<Layer> layers_of_chain(const std::vector<Layer>& like, int steps) {
  std::vector<Layer> layers;
  layers.reserve(3 * Index{steps} - 1);
  for (int i = 0; i < 3 * steps - 1; ++i) layers.push_back(layer_of_chain(like, steps, i));
  return layers;
}

bool is_same_layer(const Layer& a, const Layer& b) {
  const auto fields = [](const Layer& own) {
    return std::tie(own.kind, own.inputs, own.parameters, own.variable, own.logarithmic,
                    own.density);
  };
  return fields(a) == fields(b) && !a.fixed && a.quantities.empty();
}

}  // namespace

struct Circuit::Chain {
  Circuit specimen{2};
  std::once_flag is_unrolled;
  std::vector<Layer> layers;
};

const Circuit& Circuit::specimen() const { return chain_ ? chain_->specimen : *this; }

const std::vector<Layer>& Circuit::unrolled() const {
  std::call_once(chain_->is_unrolled,
                 [this] { chain_->layers = layers_of_chain(specimen().layers_, variables_); });
  return chain_->layers;
}

void Circuit::forget_chain() {
  if (!chain_) return;
  layers_ = unrolled();
  chain_.reset();
}

Circuit Circuit::with_steps(Index steps) const {
  require(is_chain(), "the circuit has no steps; expected a homogeneous hidden Markov model");
  Circuit other(steps);
  if (other.variables_ == variables_) return *this;
  other.outputs_ = {3 * other.variables_ - 2};
  if (steps == 1) {
    other.layers_ = layers_of_chain(specimen().layers_, 1);
  } else {
    other.chain_ = std::make_shared<Chain>();
    other.chain_->specimen = specimen();
  }
  return other;
}

void Circuit::recognize_chain() {
  if (chain_ || variables_ < 2 || size() != 3 * variables_ - 1 || image || square_root) return;
  const auto is_sum = [](const Layer& own) {
    return own.kind == LayerKind::sum && own.inputs.size() == 1;
  };
  const bool has_its_kinds =
      layers_[0].is_input() && is_sum(layers_[1]) && layers_[2].is_input() &&
      layers_[0].parameters == layers_[2].parameters && layers_[0].type() == layers_[2].type() &&
      layers_[0].logarithmic == layers_[2].logarithmic && layers_[3].kind == LayerKind::hadamard &&
      layers_[3].inputs.size() == 2 && is_sum(layers_.back()) &&
      outputs_ == std::vector{size() - 1};
  if (!has_its_kinds) return;
  for (int i = 0; i < size(); ++i) {
    if (!is_same_layer(layers_[i], layer_of_chain(layers_, variables_, i))) return;
  }
  chain_ = std::make_shared<Chain>();
  chain_->specimen.layers_ = layers_of_chain(std::exchange(layers_, {}), 2);
  chain_->specimen.outputs_ = {4};
}

}  // namespace plait::circuits
