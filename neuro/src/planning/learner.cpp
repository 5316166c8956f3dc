#include <plait/neuro/learner.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <cmath>
#include <numeric>

#include "planning/learner_state.hpp"
#include "planning/plasticity.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {

Names names_of(UpdateScale /*any*/) { return {"activity", "count", "none"}; }

template <class T>
std::vector<Layer<T>> random_layers(const Exec& exec, const Network& network, int channels,
                                    std::uint64_t seed) {
  validate(network);
  require(channels >= 1, "the number of channels is ", channels, "; expected at least 1");
  std::vector<Layer<T>> layers;
  for (const LayerSpec& spec : network) {
    const Random random = detail::random_for(seed, detail::Purpose::atoms).at_step(layers.size());
    const Index depth = spec.patch.size() * channels;
    require_host_memory("the dictionary",
                        2.0 * sizeof(T) * spec.atoms * static_cast<double>(depth));
    std::vector<T> weights(spec.atoms * depth);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = random.normal<float>(i);
    for (auto atom = weights.begin(); atom != weights.end(); atom += depth) {
      const T norm = std::sqrt(std::inner_product(atom, atom + depth, atom, T{0}));
      for (Index i = 0; i < depth; ++i) atom[i] /= norm;
    }
    layers.push_back(Layer<T>::of(upload(exec, "plait::neuro::dictionary", weights, spec.atoms,
                                         spec.patch.rows, spec.patch.columns, channels),
                                  spec));
    channels = spec.atoms;
  }
  return layers;
}

template <class T>
Learner<T>::Learner(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                    const SolverOptions& solver, const LearningOptions& learning,
                    const Distribution& distribution)
    : Learner(distribution.ranks.fail_together([&] {
        return std::make_shared<detail::Plasticity<T>>(exec, batch, layers, solver, learning,
                                                       distribution);
      })) {}

template <class T>
Learner<T>::Learner(std::shared_ptr<detail::Plasticity<T>> plasticity)
    : plasticity_(std::move(plasticity)), coder_(plasticity_->dynamics()) {}

template <class T>
void Learner<T>::start_update(const Exec& exec) {
  plasticity_->dynamics()->ranks().fail_together([&] { plasticity_->start_update(exec); });
}

template <class T>
void Learner<T>::finish_update(const Exec& exec) {
  plasticity_->dynamics()->ranks().fail_together([&] { plasticity_->finish_update(exec); });
}

template <class T>
const std::vector<Layer<T>>& Learner<T>::layers() const {
  return plasticity_->layers();
}

template <class T>
Index Learner<T>::updates() const {
  return plasticity_->updates();
}

template <class T>
void Learner<T>::list_state(const Fields& fields) {
  detail::list_plasticity(fields, *plasticity_);
}

PLAIT_INSTANTIATE(random_layers);
PLAIT_INSTANTIATE_CLASS(Learner);

}  // namespace plait::neuro
