#pragma once

#include <plait/circuits/queries.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/labels.hpp>
#include <plait/core/options.hpp>
#include <plait/core/table.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace plait::circuits {

/// So that such a row ranks last, and a mean over rows stays finite.
inline constexpr double impossible_probability = 1e-300;

template <class T>
struct Model {
  Circuit circuit;
  ParameterStore<T> store;
  /// Those of the training file, so that later files line up with it.
  io::Columns columns{};
  /// What each output unit stands for; empty if the model has seen no labels.
  io::Labels classes{};
  /// Empty, or for each variable the probability ε of a value that its input cannot take, such as
  /// a new category. Any other value has 1 − ε times the circuit's probability. A value that the
  /// kind of its column rules out, such as a count of −5, has `impossible_probability` instead.
  std::vector<double> unseen{};
  /// How it was made, which its file records.
  io::Settings settings{};
};

/// A chain does, unless the model tells its columns apart.
template <class T>
bool takes_any_length(const Model<T>& model) {
  return model.circuit.takes_any_length() && model.columns.names.empty() &&
         model.columns.categories.empty() && model.unseen.empty();
}

/// Such a model with so many steps, or any other as it is.
template <class T>
Model<T> for_sequences_of(Index steps, Model<T> model) {
  if (!takes_any_length(model) || steps == model.circuit.variables()) return model;
  model.circuit = model.circuit.with_steps(steps);
  model.columns = io::Columns();
  return model;
}

/// What to do with a value that a variable's input cannot take, if the model keeps no probability
/// for it.
enum class Unseen { refuse, missing };
Names names_of(Unseen);
Option unseen_option(Unseen& policy);

/// Such values, by their ascending positions in row-major data.
struct UnseenValues {
  std::vector<Index> positions;
  std::vector<double> values;
};

/// Replaces them by NaN in [rows, variables] data on the host. `columns` are those of the data, for
/// the message of a refusal, which counts rows from `first_row`.
template <class T>
UnseenValues hide_unseen(const Model<T>& model, std::span<T> rows, Unseen policy = Unseen::refuse,
                         const io::Columns& columns = {}, Index first_row = 0);

/// Warns if there are any. `data` names them.
template <class T>
void warn_of_unseen(const Model<T>& model, Index count, const std::string& data) {
  if (count == 0) return;
  io::warn(text(data, ": ", count, count == 1 ? " value is" : " values are",
                " of a kind that training never saw",
                model.unseen.empty() ? ", and treated as missing" : ""));
}

/// Gives them even weights in [rows, variables, states] soft evidence, which is for missing values.
template <class T>
void level_unseen(const UnseenValues& unseen, std::span<T> soft, Index states) {
  for (const Index position : unseen.positions)
    std::ranges::fill(soft.subspan(position * states, states), T{1});
}

/// What `Model::unseen` adds to the logarithm of the circuit's value for each of those rows. The
/// `given` variables of a conditional add nothing.
template <class T>
std::vector<double> unseen_terms(const Model<T>& model, std::span<const T> rows,
                                 const UnseenValues& unseen, const std::vector<int>& given = {});

/// Adds those terms to [rows, output units] logarithms of the circuit, which become the model's.
template <class T>
void add_unseen_terms(const Model<T>& model, std::span<const T> rows, const UnseenValues& unseen,
                      std::span<T> logs, const std::vector<int>& given = {});

/// A model with a probability for unseen values has observed them, so this puts them back into
/// filled-in rows. `filled` starts at the position `first` of the data.
template <class T>
void restore_unseen(const Model<T>& model, const UnseenValues& unseen, std::span<T> filled,
                    Index first = 0);

/// ln p(the observed values), as [rows, output units]: `hide_unseen`, a marginal query and
/// `add_unseen_terms`.
template <class T>
std::vector<T> log_likelihoods(const Exec& exec, const Model<T>& model,
                               const std::type_identity_t<AnyView<const T, 2>>& data,
                               Unseen policy = Unseen::refuse);

/// `Queries::expectation` on the host, except that a column of categories, which has no mean,
/// gets its most probable one.
template <class T>
std::vector<T> impute(const Exec& exec, Queries<T>& queries, const io::Columns& columns,
                      const std::type_identity_t<AnyView<const T, 2>>& data, Index first_row = 0);

}  // namespace plait::circuits
