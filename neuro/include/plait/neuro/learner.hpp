#pragma once

#include <plait/core/fields.hpp>
#include <plait/core/names.hpp>
#include <plait/core/options.hpp>
#include <plait/neuro/coder.hpp>

#include <cstdint>

namespace plait::neuro {
namespace detail {
template <class T>
class Plasticity;
}

/// What the Hebbian sum Σ a·r of a weight is divided by, over the same terms.
enum class UpdateScale {
  /// Σ a². A rate of 1 is then a weight's own best step, whatever the scale of the data.
  activity,
  /// The number of terms, as in PetaVision.
  count,
  none,
};

Names names_of(UpdateScale);

/// G = rate · Σ a·r / divisor;  v ← (1 − momentum)·G + momentum·v − decay·D;  D ← D + v;
/// then each atom is scaled to unit norm.
struct LearningOptions {
  double rate = 0.4;
  /// After this many updates the rate has halved; 0 keeps it.
  double rate_half_life = 0;
  double momentum = 0.5;
  double decay = 0;
  UpdateScale scale = UpdateScale::activity;
  /// An atom that was silent for this many updates becomes a patch of the residual; 0 never.
  int renew_after = 10;
  /// Pairs the code with the residual of the step before, as PetaVision does.
  bool lagged_residual = false;
  std::uint64_t seed = 0;
};
OptionList options_of(LearningOptions& all);

/// Layers of random unit atoms, for images of `channels`.
template <class T>
std::vector<Layer<T>> random_layers(const Exec& exec, const Network& network, int channels,
                                    std::uint64_t seed = 0);

/// Learns dictionaries, starting from copies of the given ones:
///
///     learner.coder().set_images(exec, batch);
///     learner.coder().settle(exec);
///     learner.update(exec);
///
/// Every call is collective, and all ranks hold the same dictionaries.
template <class T>
class Learner {
 public:
  Learner(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
          const SolverOptions& solver = {}, const LearningOptions& learning = {},
          const Distribution& distribution = {});
  /// For the classes that build on a learner.
  explicit Learner(std::shared_ptr<detail::Plasticity<T>> plasticity);

  Coder<T>& coder() { return coder_; }

  /// Starts to sum the update of the present code over the ranks, and returns at once.
  void start_update(const Exec& exec);
  void finish_update(const Exec& exec);
  void update(const Exec& exec) {
    start_update(exec);
    finish_update(exec);
  }

  /// The dictionaries change in place with each update.
  const std::vector<Layer<T>>& layers() const;
  Index updates() const;

  /// All that the next batch depends on, in a form that any grid can restore.
  void list_state(const Fields& fields);

 private:
  std::shared_ptr<detail::Plasticity<T>> plasticity_;
  Coder<T> coder_;
};

}  // namespace plait::neuro
