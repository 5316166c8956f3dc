#pragma once

#include <plait/circuits/operators.hpp>
#include <plait/circuits/training.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {

/// Every number of parts that these ranks allow.
inline std::vector<int> part_counts() {
  std::vector<int> counts;
  for (int parts = 1; parts <= test::world().size(); ++parts) {
    if (test::world().size() % parts == 0) counts.push_back(parts);
  }
  return counts;
}

/// Uneven, and empty on the second of three or more ranks.
inline Interval uneven_share(Index rows) {
  const auto start = [&](Index rank) {
    const Index size = test::world().size();
    if (rank == 2 && size > 2) rank = 1;
    return rows * rank * rank / (size * size);
  };
  return {start(test::world().rank()), start(test::world().rank() + 1)};
}

inline Array<double, 2> rows_in(const Table& rows, Interval share) {
  const auto all = on_device(rows);
  auto own = allocate<double>(Exec(), "own", share.size(), extent(all, 1));
  plait::copy(Exec(), own, std::span(all.data() + share.begin * extent(all, 1), own.size()));
  Exec().fence();
  return own;
}

/// The raw numbers and the values of all tensors.
template <class T>
std::vector<T> numbers_of(const Circuit& circuit, const ParameterStore<T>& store) {
  const ParameterStore<T> whole = store.whole(Exec(), circuit);
  std::vector<T> numbers;
  for (const Parameter& tensor : circuit.tensors()) {
    for (const T value : whole.values(Exec(), tensor)) numbers.push_back(value);
    for (const T value : whole.raw(Exec(), tensor)) numbers.push_back(value);
  }
  return numbers;
}

inline Circuit mixed_image() {
  return image_circuit(
      {1, 2, 2}, ImageGraph::quad_graph,
      {.units = 3, .inputs = {categorical(3), categorical(3), gaussian(1, 1), binomial(2)}});
}

inline Circuit categorical_image(int side, int units, SumProduct layer = SumProduct::cp) {
  return image_circuit({1, side, side}, ImageGraph::quad_graph,
                       {.layer = layer, .units = units, .inputs = {categorical(3)}});
}

/// One of each way in which a cut can fall. All take rows of three states.
inline std::vector<Circuit> circuits_to_cut() {
  const CircuitOptions plain{.units = 3, .inputs = {categorical(3)}};
  return {
      mixed_image(),
      categorical_image(5, 3),
      categorical_image(3, 2, SumProduct::tucker),
      categorical_image(3, 2, SumProduct::cp_transposed),
      hidden_markov_model(7, plain),
      hidden_markov_model(7, plain, true),
      mixture_model(9, {.units = 4, .inputs = {categorical_logits(3)}}),
      square(image_circuit(
          {1, 2, 3}, ImageGraph::quad_tree_2,
          {.units = 2, .inputs = {embedding(3, complex_weights)}, .weights = complex_weights}))};
}

}  // namespace plait::circuits
