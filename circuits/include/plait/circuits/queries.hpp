#pragma once

#include <plait/circuits/compiler.hpp>
#include <plait/circuits/parameter_store.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/options.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace plait::circuits {

struct QueryOptions {
  int batch = 128;
  /// The output unit, or class, that is asked. Without one, it is the mixture of all by the
  /// store's class shares or, if training has seen no labels, their sum.
  std::optional<int> output{};
  std::uint64_t seed = 0;
  bool fold = true;
  bool optimize = true;
  /// Of the sum and Tucker layers in marginals and conditionals. The other queries multiply in full
  /// precision.
  Multiply multiply = Multiply::full;
};
OptionList options_of(QueryOptions& all);

/// Exact inference in the distribution that a circuit is proportional to. Data are
/// [rows, variables], with NaN for what is not observed. Memory beyond the result is in proportion
/// to the batch. A query that the circuit does not support is refused, naming the layer.
///
/// `first_row` is the position of the data among all rows. Messages count from it, and draws depend
/// on it, so pieces of a job give the same result as the whole.
template <class T>
class Queries {
 public:
  using Data = Array<const T, 2>;
  using AnyData = AnyView<const T, 2>;

  Queries(const Circuit& circuit, const ParameterStore<T>& store, const QueryOptions& options = {});
  Queries(Queries&&) noexcept;
  Queries& operator=(Queries&&) noexcept;
  ~Queries();

  /// For later draws. What has been compiled stays.
  void reseed(std::uint64_t seed);

  /// ln Z of each output unit, which is kept until the store changes.
  std::vector<T> log_partition(const Exec& exec);

  /// ln p(observed values), as [rows, output units].
  Array<T, 2> log_marginal(const Exec& exec, const AnyData& data, Index first_row = 0);

  /// The same with soft evidence. Where a discrete variable is missing, each of its states counts
  /// with its weight in `soft`, which is [rows, variables, the most states of any variable].
  Array<T, 2> log_marginal(const Exec& exec, const AnyData& data, const AnyView<const T, 3>& soft,
                           Index first_row = 0);

  /// ln Σ c(x) · Π weights[row, variable, its state in x], not normalised: for a logic circuit, the
  /// weighted model count.
  Array<T, 2> log_weighted_count(const Exec& exec, const AnyView<const T, 3>& weights,
                                 Index first_row = 0);

  /// ln p(lower ≤ x ≤ upper), as [rows, output units]. An infinite or NaN end is no bound.
  Array<T, 2> log_probability(const Exec& exec, const AnyData& lower, const AnyData& upper);

  /// ln p(the other observed values | those of the `given` variables), as [rows, output units].
  Array<T, 2> log_conditional(const Exec& exec, const AnyData& data, const std::vector<int>& given,
                              Index first_row = 0);

  /// p(variable = state | observed values), as [rows, variables, the most states of any variable].
  /// Continuous variables get NaN.
  Array<T, 3> posterior(const Exec& exec, const AnyData& data, Index first_row = 0);

  /// The following fill in the missing values, and leave them NaN in a row of probability 0.
  /// E[variable | observed values]:
  Array<T, 2> expectation(const Exec& exec, const AnyData& data, Index first_row = 0);

  /// A draw from p(missing values | observed values), of a monotonic or a squared circuit.
  Array<T, 2> sample(const Exec& exec, const AnyData& data, Index first_row = 0);
  Array<T, 2> sample(const Exec& exec, Index count, Index first_row = 0);

  /// Max-product: the exact maximum over the missing values and the choice of every sum together.
  /// It is the most probable completion only if the circuit is deterministic: no two inputs of a
  /// sum are ever above zero at once.
  Array<T, 2> complete(const Exec& exec, const AnyData& data, Index first_row = 0);

 private:
  /// Fits a chain to sequences of this length, by default its own.
  void take_steps(std::optional<Index> steps);

  struct State;
  std::unique_ptr<State> state_;
};

/// What [rows, classes] log-likelihoods say of a model. Sums, so that shares of the rows add up.
struct Score {
  Index rows = 0;
  /// Of each row's own class, or without labels of the mean over its classes.
  double log_likelihood = 0;
  /// Of the mixture of the classes.
  double mixture_log_likelihood = 0;
  Index correct = 0;
};

/// ln p(x, class) from [rows, classes] ln p(x | class) and `ParameterStore::class_shares`. A row's
/// largest is its likeliest class.
template <class T>
std::vector<T> log_joint(std::span<const T> log_likelihoods, std::span<const double> class_shares);

template <class T>
Score score_of(std::span<const T> log_likelihoods, std::span<const double> class_shares,
               std::span<const int> labels = {});

/// Without labels, and with even shares.
template <class T>
Score score_of(std::span<const T> log_likelihoods, int classes) {
  return score_of(log_likelihoods, std::vector<double>(classes, 1.0 / classes));
}

double bits_per_dimension(double mean_log_likelihood, Index variables);

}  // namespace plait::circuits
