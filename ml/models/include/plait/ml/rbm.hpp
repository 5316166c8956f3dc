#pragma once

#include <plait/core/multiply.hpp>
#include <plait/core/progress.hpp>
#include <plait/core/run.hpp>
#include <plait/ml/model.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace plait::ml {

struct RbmOptions {
  int hidden = 256;
  /// Over all ranks, and at most the number of samples. Leftover rows sit an epoch out.
  int batch = 256;
  int epochs = 10;
  /// The k of CD-k.
  int gibbs_steps = 1;
  /// Keeps one chain per row of the batch running from update to update.
  bool persistent = false;
  /// Whether a chain samples its visible units or takes their means. By default, if persistent.
  std::optional<bool> sample_visible{};
  double learning_rate = 0.1;
  double weight_decay = 2e-4;
  /// `momentum` for the first `early_epochs`, then `final_momentum`. That is by default 0.9, or
  /// `momentum` if persistent: those chains cannot follow weights that move so fast.
  double momentum = 0.5;
  std::optional<double> final_momentum{};
  int early_epochs = 6;
  /// The standard deviation of the first weights.
  double initial_scale = 0.1;
  /// Without it a batch is consecutive rows, which keeps only one rank busy.
  bool shuffle = true;
  std::uint64_t seed = 0;
  CheckpointOptions checkpoint{};
  /// A name for the data, such as io::Data::fingerprint, which a checkpoint must share. The values
  /// themselves are compared in any case.
  std::string fingerprint{};
  ProgressOptions progress{};
  /// For the products of training. A checkpoint may resume with another.
  Multiply multiply = Multiply::full;
};
OptionList options_of(RbmOptions& all);

/// A restricted Boltzmann machine with binary units and the energy −vᵀWh − b·v − c·h. Samples are
/// the visible units' states or probabilities.
template <class T>
struct Rbm {
  using value_type = T;
  using Options = RbmOptions;
  static constexpr const char* description = "A restricted Boltzmann machine";

  /// [visible, hidden].
  Array<T, 2> weights;
  Array<T, 1> visible_bias;
  Array<T, 1> hidden_bias;
  ModelInfo info;

  static io::FileKind kind() { return {"rbm", 1}; }

  /// Contrastive divergence. The result does not depend on how the rows are split among ranks,
  /// except by rounding.
  static Rbm fit(const Exec& exec, const Samples<T>& samples, const RbmOptions& options = {},
                 const Communicator& ranks = {});
  /// The same from this model's parameters, if it has any. Chains and momentum start afresh.
  [[nodiscard]] Rbm updated(const Exec& exec, const Samples<T>& samples,
                            const RbmOptions& options = {}, const Communicator& ranks = {}) const;

  /// [rows, hidden]: each hidden unit's probability of being on.
  Array<T, 2> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, visible]: the visible probabilities, given those hidden ones.
  Array<T, 2> reconstruct(const Exec& exec, const Samples<T>& samples) const;
  /// The mean of (sample − reconstruction)² over all entries and ranks.
  double reconstruction_error(const Exec& exec, const Samples<T>& samples,
                              const Communicator& ranks = {}) const;
  /// By row: −log Σ_h exp(−energy).
  Array<T, 1> free_energy(const Exec& exec, const Samples<T>& samples) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static Rbm load(const Exec& exec, const std::string& path);
};

}  // namespace plait::ml
