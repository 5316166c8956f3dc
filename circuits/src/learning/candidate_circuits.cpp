#include "learning/candidate_circuits.hpp"

#include <plait/circuits/from_data.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <numeric>

#include "kernels/coordinates.hpp"

namespace plait::circuits::detail {
namespace {

/// A Chow-Liu tree compares all pairs of variables, on as many rows as this many comparisons allow.
constexpr int most_chow_liu_variables = 4096;
constexpr double most_comparisons = 2e9;

}  // namespace

template <class T>
CandidateCircuits<T>::CandidateCircuits(const ml::Matrix<T>& rows, ChosenInputs chosen,
                                        const FitOptions& options)
    : rows_(rows), chosen_(std::move(chosen)), options_(options) {}

template <class T>
bool CandidateCircuits<T>::is_learnable() const {
  return rows_.columns() <= most_chow_liu_variables;
}

template <class T>
std::vector<Structure> CandidateCircuits<T>::structures() const {
  if (chosen_.variables.size() == 1) return {Structure::mixture};
  if (options_.image)
    return is_learnable() ? std::vector{Structure::quad_graph, Structure::chow_liu}
                          : std::vector{Structure::quad_graph};
  return {is_learnable() ? Structure::chow_liu : Structure::random_binary_tree, Structure::mixture,
          Structure::hmm};
}

template <class T>
std::vector<NumericInputs> CandidateCircuits<T>::joint_inputs() const {
  const auto is_real = [](const Quantity& quantity) { return !quantity.whole; };
  if (chosen_.linear.size() < 2 && std::ranges::none_of(chosen_.linear, is_real)) return {};
  if (std::ranges::equal(chosen_.linear, chosen_.logarithmic, {}, &Quantity::knee, &Quantity::knee))
    return {NumericInputs::joint};
  return {NumericInputs::joint_log, NumericInputs::joint};
}

template <class T>
bool CandidateCircuits<T>::has_joint_trees() {
  return is_learnable() && chosen_.linear.size() > 1 && groups_of(true).size() > 1;
}

template <class T>
const std::vector<double>& CandidateCircuits<T>::information() {
  if (!information_.empty()) return information_;
  const double pairs = 0.5 * static_cast<double>(rows_.columns() * rows_.columns());
  const Index rows =
      std::min(rows_.rows(), static_cast<Index>(std::max(most_comparisons / pairs, 500.0)));
  std::vector<int> states(rows_.columns());
  for (std::size_t i = 0; i < chosen_.variables.size(); ++i)
    states[chosen_.variables[i]] = chosen_.inputs[i].states();
  return information_ = mutual_information<T>(rows_.exec(), rows_.slice(0, rows).view(), states);
}

/// As Kruskal would join them into a tree, but for the limit on an input's variables.
template <class T>
typename CandidateCircuits<T>::Groups CandidateCircuits<T>::joined_quantities() {
  const std::vector<Quantity>& all = chosen_.linear;
  const auto count = static_cast<int>(all.size());
  std::vector<std::tuple<double, int, int>> pairs;
  for (int b = 1; b < count; ++b) {
    const bool compares = count > most_joint_variables && is_learnable();
    for (int a = compares ? 0 : b - 1; a < b; ++a) {
      pairs.emplace_back(
          compares ? -information()[all[a].variable * rows_.columns() + all[b].variable] : 0, a, b);
    }
  }
  std::ranges::sort(pairs);
  Groups members(count);
  std::vector<int> group_of(count);
  for (int i = 0; i < count; ++i) members[group_of[i] = i] = {i};
  for (const auto& [strength, a, b] : pairs) {
    std::vector<int>& kept = members[group_of[a]];
    std::vector<int>& joined = members[group_of[b]];
    if (&kept == &joined || kept.size() + joined.size() > most_joint_variables) continue;
    for (const int i : std::exchange(joined, {})) group_of[kept.emplace_back(i)] = group_of[a];
  }
  std::erase(members, std::vector<int>());
  for (std::vector<int>& group : members) {
    std::ranges::sort(group);
    for (int& i : group) i = all[i].variable;
  }
  return members;
}

template <class T>
const typename CandidateCircuits<T>::Groups& CandidateCircuits<T>::groups_of(bool joint) {
  if (groups_.contains(joint)) return groups_[joint];
  Groups groups = joint ? joined_quantities() : Groups();
  for (const int v : chosen_.variables) {
    if (!joint || !std::ranges::binary_search(chosen_.linear, v, {}, &Quantity::variable))
      groups.push_back({v});
  }
  return groups_[joint] = std::move(groups);
}

/// Two groups are as close as their closest variables.
template <class T>
const RegionGraph& CandidateCircuits<T>::tree_over(bool joint) {
  if (trees_.contains(joint)) return trees_[joint];
  const Groups& groups = groups_of(joint);
  const std::vector<double>& of_variables = information();
  std::vector<double> of_groups;
  for (const std::vector<int>& first : groups) {
    for (const std::vector<int>& second : groups) {
      double& closest = of_groups.emplace_back(-simd::infinity<double>);
      for (const int a : first) {
        for (const int b : second)
          closest = std::max(closest, of_variables[a * rows_.columns() + b]);
      }
    }
  }
  return trees_[joint] = chow_liu_tree(static_cast<int>(groups.size()), of_groups);
}

template <class T>
Input CandidateCircuits<T>::input_for(const std::vector<int>& group, NumericInputs inputs) const {
  const auto& all = inputs == NumericInputs::joint_log ? chosen_.logarithmic : chosen_.linear;
  std::vector<Quantity> quantities;
  for (const int v : group) {
    const auto found = std::ranges::lower_bound(all, v, {}, &Quantity::variable);
    if (inputs != NumericInputs::separate && found != all.end() && found->variable == v)
      quantities.push_back(*found);
  }
  if (!quantities.empty()) return student(quantities);
  return chosen_
      .inputs[std::ranges::lower_bound(chosen_.variables, group[0]) - chosen_.variables.begin()];
}

template <class T>
Circuit CandidateCircuits<T>::circuit_of(const Candidate& candidate) {
  const bool joint = candidate.inputs != NumericInputs::separate;
  const Groups& groups = groups_of(joint);
  const auto count = static_cast<int>(groups.size());
  // The templates take one variable for each group.
  const CircuitOptions options{.units = candidate.units,
                               .inputs = std::vector(count, categorical(1)),
                               .weights = {.scale = joint ? 0.5 : 2}};
  const Structure structure = candidate.structure;
  const Circuit over_groups =
      structure == Structure::chow_liu ? build_circuit(tree_over(joint), options)
      : structure == Structure::quad_graph
          ? build_circuit(quad_graph(options_.image.value_or(ImageShape{})), options)
      : structure == Structure::random_binary_tree
          ? tabular_circuit(options, {.seed = options_.seed})
      : structure == Structure::hmm ? hidden_markov_model(count, options)
                                    : mixture_model(count, options);
  Circuit circuit(rows_.columns());
  circuit.image = options_.image;
  for (const Layer& layer : over_groups.layers()) {
    if (layer.is_input()) {
      const std::vector<int>& group = groups[layer.variable];
      circuit.add_input(group[0], layer.units, input_for(group, candidate.inputs));
    } else {
      circuit.add(layer);
    }
  }
  circuit.add_output(over_groups.outputs()[0]);
  return circuit;
}

template <class T>
ParameterStore<T> CandidateCircuits<T>::start_of(const Circuit& circuit, int draw) const {
  const Exec& exec = rows_.exec();
  ParameterStore<T> store(exec, circuit, options_.seed + draw);
  std::vector<T> rows;
  for (const Layer& layer : circuit.layers()) {
    if (layer.quantities.empty()) continue;
    if (rows.empty()) {
      std::vector<Index> listed(layer.units);
      for (int unit = 0; unit < layer.units; ++unit)
        listed[unit] = (Index{draw + 1} * layer.units + unit) % rows_.rows();
      const ml::IndexVector list(exec, upload(exec, "plait::circuits::starts", listed));
      rows = ml::Matrix<T>(unchecked_rows(rows_, list)).to_vector();
    }
    std::vector<T> locations = store.raw(exec, layer.parameters[0]);
    std::vector<T> masses = store.raw(exec, layer.parameters[2]);
    const std::size_t size = layer.quantities.size();
    for (std::size_t i = 0; i < locations.size(); ++i) {
      const Quantity& quantity = layer.quantities[i % size];
      const T value = rows[i / size * rows_.columns() + quantity.variable];
      const double coordinate = coordinate_of<double>(quantity, value).value;
      if (std::isfinite(coordinate)) locations[i] = static_cast<T>(coordinate);
      if (!std::isnan(coordinate)) masses[i] = std::isfinite(coordinate) ? -2 : 2;
    }
    store.set_raw(exec, layer.parameters[0], locations);
    store.set_raw(exec, layer.parameters[2], masses);
  }
  return store;
}

PLAIT_INSTANTIATE_CLASS(CandidateCircuits);

}  // namespace plait::circuits::detail
