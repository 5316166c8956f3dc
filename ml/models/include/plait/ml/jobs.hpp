#pragma once

#include <plait/ml/cross_validation.hpp>
#include <plait/ml/files.hpp>

#include <utility>

/// What the command and Python need to fit any model of `AnyModel`, and to tell how it went.
namespace plait::ml {

/// Calls `visit(std::integral_constant<std::size_t, I>)` for each position I in `AnyModel`.
template <class Visit>
void for_each_kind(const Visit& visit) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (visit(std::integral_constant<std::size_t, I>()), ...);
  }
  (std::make_index_sequence<std::variant_size_v<AnyModel<float>>>());
}

template <std::size_t I, class T>
using ModelAt = std::variant_alternative_t<I, AnyModel<T>>;

template <class M>
concept Supervised = requires(const Exec& exec, const Samples<typename M::value_type>& samples,
                              const Targets& targets) {
  M::fit(exec, samples, targets, typename M::Options());
};

template <class M>
concept Streams = requires(const StreamedSet<typename M::value_type, int>& data) {
  M::fit(data);
};

template <class M>
concept TakesWeights = M::takes_weights;

/// Whether these options ask for real-valued labels.
template <class Options>
bool wants_responses(const Options& /*options*/) {
  return false;
}
inline bool wants_responses(const LinearOptions& options) { return is_regression(options.loss); }

/// `labels` gives `targets()` or `responses()`, and is asked only for what the model takes.
template <FittedModel Model, class Labels>
auto fit_model(const Exec& exec, const Samples<typename Model::value_type>& samples,
               const Labels& labels, const typename Model::Options& options,
               const Communicator& ranks) {
  if constexpr (requires { Model::regress(exec, samples, Responses()); }) {
    if (wants_responses(options))
      return Model::regress(exec, samples, labels.responses(), options, ranks);
  }
  if constexpr (Supervised<Model>) {
    return Model::fit(exec, samples, labels.targets(), options, ranks);
  } else {
    return Model::fit(exec, samples, options, ranks);
  }
}

/// How a fit went.
struct Outcome {
  std::vector<std::pair<std::string, io::Setting>> figures{};
  /// What the user should be warned of.
  Names shortcomings{};
};

template <class Fit>
Outcome outcome_of(const Fit& /*fit*/) {
  return {};
}
template <class T>
Outcome outcome_of(const KMeansFit<T>& fit);
template <class T>
Outcome outcome_of(const Gda<T>& model);
template <class T>
Outcome outcome_of(const SvmFit<T>& fit);
template <class T>
Outcome outcome_of(const LinearFit<T>& fit);

}  // namespace plait::ml
