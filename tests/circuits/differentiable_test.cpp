#include <plait/circuits/differentiable.hpp>
#include <plait/circuits/operators.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::all_close;

/// Groups of rows with raw numbers of their own.
struct Groups {
  Circuit circuit;
  Index count;
  Table rows;
  Index size = circuit.parameter_count();
  Row raw = test::uniform_values<double>(count * size, 1);
  Row weights = test::uniform_values<double>(std::ssize(rows) * circuit.output_units(), 2);

  Row results(Differentiable<double>& function, const Row& numbers, Index* ticket = nullptr) const {
    const auto out = allocate<double>(Exec(), "results", rows.size(), circuit.output_units());
    const Index given =
        function.forward(Exec(), upload(Exec(), "raw", numbers, count, size), on_device(rows), out);
    if (ticket != nullptr) *ticket = given;
    return on_cpu(out);
  }

  Row gradients(Differentiable<double>& function, Index ticket) const {
    const auto out = allocate<double>(Exec(), "gradients", count, size);
    function.backward(Exec(), upload(Exec(), "raw", raw, count, size), on_device(rows),
                      upload(Exec(), "weights", weights, rows.size(), circuit.output_units()), out,
                      ticket);
    return on_cpu(out);
  }

  /// By a plan for each group alone.
  Row plain_results(const Row& numbers, Semiring semiring) const {
    const ParameterStore<double> store(Exec(), circuit);
    const Index each = std::ssize(rows) / count;
    Row all;
    for (Index g = 0; g < count; ++g) {
      store.set_all_raw(Exec(), upload(Exec(), "raw", std::span(numbers).subspan(g * size, size)));
      const Table own(rows.begin() + g * each, rows.begin() + (g + 1) * each);
      for (const double value : log_values(circuit, store, own, {.semiring = semiring}))
        all.push_back(value);
    }
    return all;
  }

  /// The gradient along a random direction, against a central difference.
  void check(const DifferentiableOptions& options) const {
    const Semiring plain =
        options.semiring == Semiring::sum_product ? options.semiring : Semiring::complex_lse_sum;
    Differentiable<double> function(circuit, options);
    Index ticket = 0;
    EXPECT_TRUE(all_close(results(function, raw, &ticket), plain_results(raw, plain), 1e-10));
    const Row found = gradients(function, ticket);
    EXPECT_TRUE(all_close(gradients(function, 0), found, 1e-12));

    const Row direction = test::uniform_values<double>(count * size, 3);
    const auto sum_at = [&](double step) {
      Row moved = raw;
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
      return std::inner_product(weights.begin(), weights.end(), plain_results(moved, plain).begin(),
                                0.0);
    };
    const double expected = (sum_at(1e-7) - sum_at(-1e-7)) / 2e-7;
    EXPECT_NEAR(std::inner_product(found.begin(), found.end(), direction.begin(), 0.0), expected,
                1e-5 * (1 + std::abs(expected)));
  }
};

Table rows_with_gaps(int count) {
  Table rows = random_rows(count, 4, 3);
  for (int i = 0; i < count; i += 3) rows[i][i % 4] = missing;
  return rows;
}

TEST(Differentiable, GroupsOfAnySizeHaveTheirOwnParameters) {
  const std::vector inputs{categorical(3), gaussian(), categorical_logits(3), binomial(2)};
  std::vector<Circuit> circuits{
      hidden_markov_model(4, {.units = 3, .inputs = {categorical(3)}}, true)};
  for (const SumProduct layer : all_blocks) {
    circuits.push_back(image_circuit({1, 2, 2}, ImageGraph::quad_graph,
                                     {.layer = layer, .units = 2, .classes = 2, .inputs = inputs}));
  }
  for (const Parameterization& weights : {signed_weights, complex_weights}) {
    circuits.push_back(square(build_circuit(quad_tree({1, 2, 2}, 2),
                                            {.units = 2, .inputs = inputs, .weights = weights})));
  }
  for (const Circuit& circuit : circuits) {
    for (const auto& [groups, each] : {std::pair(1, 40), {3, 5}, {19, 1}, {37, 2}})
      Groups{circuit, groups, rows_with_gaps(groups * each)}.check({.batch = 24});
  }
}

TEST(Differentiable, ValuesKeepTheirSignsAndHaveAGradientAtZero) {
  for (const Factorization kind :
       {Factorization::cp, Factorization::tucker, Factorization::tensor_train}) {
    const Circuit circuit = factorized_tensor(kind, {3, 3, 3, 3}, 2);
    for (const Index count : {1, 20}) {
      Groups groups{circuit, count, rows_with_gaps(20)};
      groups.check({.semiring = Semiring::sum_product});
      for (Index g = 0; g < count; ++g) std::fill_n(groups.raw.begin() + g * groups.size, 6, 0.0);
      groups.check({.semiring = Semiring::sum_product});
    }
  }
}

}  // namespace
}  // namespace plait::circuits
