#include <plait/circuits/operators.hpp>
#include <plait/circuits/queries.hpp>

#include "circuits/reference.hpp"

namespace plait::circuits {
namespace {

using test::all_close;
using test::error_of;
using ::testing::HasSubstr;

constexpr int tiny_states = 3;

/// A distribution over 4 variables of 3 states, with every answer by enumeration.
struct Enumerated {
  Circuit circuit;
  ParameterStore<double> store;
  std::function<double(const Row&)> mass;

  explicit Enumerated(const Circuit& root, bool squared = false, bool maximize = false)
      : circuit(squared ? square(root) : root), store(Exec(), root, 4) {
    mass = [reference = Reference(root, store, maximize), squared](const Row& x) {
      double sum = 0;
      for (const Complex unit : reference(x)) sum += squared ? std::norm(unit) : unit.real();
      return sum;
    };
  }

  double total(const Row& partial) const {
    double sum = 0;
    for (const Row& x : completions_of(partial, tiny_states)) sum += mass(x);
    return sum;
  }

  Row posteriors(const Row& partial) const {
    Row shares(partial.size() * tiny_states);
    const double evidence = total(partial);
    for (const Row& x : completions_of(partial, tiny_states)) {
      for (std::size_t v = 0; v < x.size(); ++v)
        shares[v * tiny_states + static_cast<int>(x[v])] += mass(x) / evidence;
    }
    return shares;
  }
};

Circuit tiny_circuit(SumProduct layer, int classes = 1, const Parameterization& weights = {}) {
  return image_circuit(
      {1, 2, 2}, ImageGraph::quad_graph,
      {.layer = layer,
       .units = 3,
       .classes = classes,
       .inputs = {categorical(3), binomial(2), categorical_logits(3), categorical(3)},
       .weights = weights,
       .mixing = classes == 1});
}

std::vector<Enumerated> monotonic_models() {
  const Circuit tree =
      build_circuit(quad_tree({1, 2, 2}, 4),
                    {.layer = SumProduct::tucker, .units = 2, .inputs = {categorical(3)}});
  return {
      Enumerated(tiny_circuit(SumProduct::cp)), Enumerated(tiny_circuit(SumProduct::tucker)),
      Enumerated(tiny_circuit(SumProduct::cp_transposed, 2, {.activation = Activation::softplus})),
      Enumerated(tree), Enumerated(tree, true)};
}

const Table& partial_rows() {
  static const Table rows{
      Row(4, missing), {missing, 2, missing, 0}, {1, 0, 2, missing}, {0, 1, 2, 2}};
  return rows;
}

TEST(Queries, PosteriorsAndExpectationsMatchEnumeration) {
  std::vector<Enumerated> models = monotonic_models();
  models.emplace_back(build_circuit(linear_tree(4), {.units = 2,
                                                     .inputs = {embedding(3, complex_weights)},
                                                     .weights = complex_weights}),
                      true);
  for (const Enumerated& model : models) {
    Row posteriors;
    Row means;
    for (const Row& row : partial_rows()) {
      const Row shares = model.posteriors(row);
      posteriors.insert(posteriors.end(), shares.begin(), shares.end());
      for (int v = 0; v < 4; ++v) means.push_back(shares[3 * v + 1] + 2 * shares[3 * v + 2]);
    }
    Queries<double> queries(model.circuit, model.store, {.batch = 3});
    EXPECT_TRUE(
        all_close(on_cpu(queries.posterior(Exec(), on_device(partial_rows()))), posteriors, 1e-11));
    EXPECT_TRUE(
        all_close(on_cpu(queries.expectation(Exec(), on_device(partial_rows()))), means, 1e-11));
  }
}

TEST(Queries, MarginalsAndConditionalsMatchEnumeration) {
  const Enumerated model(tiny_circuit(SumProduct::tucker, 1, {.activation = Activation::exp}));
  Row marginals;
  Row conditionals;
  for (const Row& row : partial_rows()) {
    marginals.push_back(std::log(model.total(row) / model.total(Row(4, missing))));
    conditionals.push_back(
        std::log(model.total(row) / model.total({row[0], missing, missing, row[3]})));
  }
  Queries<double> queries(model.circuit, model.store, {.batch = 3});
  const auto data = on_device(partial_rows());
  EXPECT_TRUE(all_close(on_cpu(queries.log_marginal(Exec(), data)), marginals, 1e-12));
  EXPECT_TRUE(
      all_close(on_cpu(queries.log_conditional(Exec(), data, {0, 3})), conditionals, 1e-12));
}

/// Pearson's test, at about five standard deviations.
void expect_drawn_from(const Enumerated& model, const Row& partial, const Row& samples) {
  std::map<Row, double> counts;
  for (auto row = samples.begin(); row != samples.end(); row += 4) ++counts[Row(row, row + 4)];
  const Table cells = completions_of(partial, tiny_states);
  const double scale = static_cast<double>(samples.size()) / 4 / model.total(partial);
  double statistic = 0;
  for (const Row& cell : cells) {
    statistic += std::pow(counts[cell] - scale * model.mass(cell), 2) / (scale * model.mass(cell));
  }
  EXPECT_EQ(counts.size(), cells.size());
  const auto freedom = static_cast<double>(cells.size() - 1);
  EXPECT_LT(statistic, freedom + 5 * std::sqrt(2 * freedom));
}

TEST(Queries, SamplesFollowTheDistribution) {
  for (const Enumerated& model : monotonic_models()) {
    for (const bool optimize : {false, true}) {
      Queries<double> queries(model.circuit, model.store, {.batch = 3000, .optimize = optimize});
      expect_drawn_from(model, Row(4, missing), on_cpu(queries.sample(Exec(), 20000)));
      const Row& partial = partial_rows()[1];
      expect_drawn_from(model, partial,
                        on_cpu(queries.sample(Exec(), on_device(Table(4000, partial)))));
    }
  }
}

std::vector<Enumerated> signed_squares() {
  std::vector<Enumerated> models;
  for (const Parameterization& weights : {signed_weights, complex_weights}) {
    const std::vector inputs{embedding(3, weights), binomial(2), categorical_logits(3),
                             categorical(3)};
    for (const SumProduct layer : all_blocks) {
      const int classes = layer == SumProduct::cp ? 2 : 1;
      models.emplace_back(build_circuit(quad_tree({1, 2, 2}, 2), {.layer = layer,
                                                                  .units = 2,
                                                                  .classes = classes,
                                                                  .inputs = inputs,
                                                                  .weights = weights}),
                          true);
    }
  }
  models.emplace_back(factorized_tensor(Factorization::tensor_train, {3, 3, 3, 3}, 2), true);
  return models;
}

TEST(Queries, SamplesOfSquaresWithAnySignsFollowTheDistribution) {
  for (const Enumerated& model : signed_squares()) {
    Queries<double> queries(model.circuit, model.store, {.batch = 1500});
    for (const Row& partial : {Row(4, missing), partial_rows()[1]}) {
      // Pearson's test needs no rare cell, so this compares each cell within five deviations.
      constexpr int count = 6000;
      const Row samples = on_cpu(queries.sample(Exec(), on_device(Table(count, partial))));
      std::map<Row, double> counts;
      for (auto row = samples.begin(); row != samples.end(); row += 4) ++counts[Row(row, row + 4)];
      double found = 0;
      for (const Row& cell : completions_of(partial, tiny_states)) {
        const double expected = count * model.mass(cell) / model.total(partial);
        EXPECT_NEAR(counts[cell], expected, 5 * std::sqrt(expected) + 2);
        found += counts[cell];
      }
      EXPECT_EQ(found, count);
    }
    const Row whole = on_cpu(queries.sample(Exec(), 50));
    EXPECT_EQ(
        on_cpu(Queries<double>(model.circuit, model.store, {.batch = 7}).sample(Exec(), 30, 20)),
        Row(whole.begin() + 80, whole.end()));
  }
}

TEST(Queries, SamplesOfASquaredMixtureOfGaussiansFillEachBoxByItsProbability) {
  const Circuit circuit =
      square(mixture_model(2, {.units = 3, .inputs = {gaussian(0, 1)}, .weights = signed_weights}));
  Queries<double> queries(circuit, ParameterStore<double>(Exec(), circuit, 3), {.batch = 2000});
  constexpr int count = 8000;
  const Row samples = on_cpu(queries.sample(Exec(), count));
  const Table corners = random_rows(20, 2, 0);
  const Row logs = on_cpu(
      queries.log_probability(Exec(), on_device(Table(20, Row(2, missing))), on_device(corners)));
  for (std::size_t c = 0; c < corners.size(); ++c) {
    double below = 0;
    for (std::size_t i = 0; i < samples.size(); i += 2)
      below += samples[i] <= corners[c][0] && samples[i + 1] <= corners[c][1] ? 1 : 0;
    EXPECT_NEAR(below / count, std::exp(logs[c]), 0.02);
  }
}

std::vector<Enumerated> models_of_one_output() {
  std::vector<Enumerated> models = monotonic_models();
  for (const Enumerated& model : signed_squares()) models.push_back(model);
  std::erase_if(models, [](const Enumerated& model) { return model.circuit.output_units() > 1; });
  return models;
}

TEST(Queries, SoftEvidenceWeighsTheStatesOfMissingValues) {
  Table rows;
  for (int i = 0; i < 10; ++i)
    rows.insert(rows.end(), partial_rows().begin(), partial_rows().end());
  Row weights = test::uniform_values<double>(std::ssize(rows) * 4 * tiny_states, 2, -0.3, 3);
  for (double& weight : weights) weight = std::max(weight, 0.0);
  const auto soft = upload(Exec(), "soft", weights, rows.size(), 4, tiny_states);
  for (const Enumerated& model : models_of_one_output()) {
    Row expected;
    for (const Row& row : rows) {
      const double* const own = weights.data() + expected.size() * 4 * tiny_states;
      double sum = 0;
      for (const Row& x : completions_of(row, tiny_states)) {
        double term = model.mass(x);
        for (int v = 0; v < 4; ++v)
          term *= std::isnan(row[v]) ? own[v * tiny_states + static_cast<int>(x[v])] : 1;
        sum += term;
      }
      expected.push_back(sum / model.total(Row(4, missing)));
    }
    Row found = on_cpu(Queries<double>(model.circuit, model.store, {.batch = 35})
                           .log_marginal(Exec(), on_device(rows), soft));
    for (double& value : found) value = std::exp(value);
    EXPECT_TRUE(all_close(found, expected, 1e-10));
  }
}

TEST(Queries, RefuseAWeightOnlyWhereItCounts) {
  const Enumerated model(tiny_circuit(SumProduct::cp));
  Queries<double> queries(model.circuit, model.store);
  Row weights(4 * tiny_states, 1.0);
  weights[5] = -1;
  const auto soft = upload(Exec(), "soft", weights, 1, 4, tiny_states);
  const auto row = on_device({{missing, 2, missing, 0}});
  EXPECT_TRUE(all_close(on_cpu(queries.log_marginal(Exec(), row, soft)),
                        on_cpu(queries.log_marginal(Exec(), row)), 1e-12));
  EXPECT_THAT(error_of([&] { queries.log_weighted_count(Exec(), soft); }),
              HasSubstr("row 1, column 2 has a weight for the state 2 that is negative"));
}

TEST(Queries, ABoxHoldsTheStatesBetweenItsEnds) {
  constexpr double far = std::numeric_limits<double>::infinity();
  const Table lower{{-far, 0.5, 1, missing}, {0, 0, 0, 0}, {2, -7, 1, 1}, {0, 1.2, 0, 0}};
  const Table upper{{1, far, 1, missing}, {2, 2, 2, 2}, {1e30, 0.9, 2, 1.5}, {2, 1.8, 2, 2}};
  for (const Enumerated& model : models_of_one_output()) {
    Row expected(lower.size());
    for (std::size_t i = 0; i < lower.size(); ++i) {
      for (const Row& x : completions_of(Row(4, missing), tiny_states)) {
        bool inside = true;
        for (int v = 0; v < 4; ++v)
          inside = inside && !(x[v] < lower[i][v]) && !(x[v] > upper[i][v]);
        expected[i] += inside ? model.mass(x) / model.total(Row(4, missing)) : 0;
      }
    }
    Row found = on_cpu(Queries<double>(model.circuit, model.store, {.batch = 3})
                           .log_probability(Exec(), on_device(lower), on_device(upper)));
    for (double& value : found) value = std::exp(value);
    EXPECT_TRUE(all_close(found, expected, 1e-10));
  }
}

TEST(Queries, SamplesDependOnTheSeedAndRowButNotOnTheBatch) {
  const Enumerated model(tiny_circuit(SumProduct::cp));
  const auto draw = [&](const QueryOptions& options, Index count, Index first) {
    return on_cpu(
        Queries<double>(model.circuit, model.store, options).sample(Exec(), count, first));
  };
  const Row whole = draw({}, 50, 0);
  EXPECT_EQ(draw({.batch = 7}, 30, 20), Row(whole.begin() + 80, whole.end()));
  EXPECT_NE(draw({.seed = 1}, 50, 0), whole);
}

TEST(Queries, CompletionReachesTheMaxProductValue) {
  for (const SumProduct layer : all_blocks) {
    const Enumerated model(tiny_circuit(layer), false, true);
    Row expected;
    for (const Row& row : partial_rows()) {
      const Table candidates = completions_of(row, tiny_states);
      const Row& best = *std::max_element(
          candidates.begin(), candidates.end(),
          [&](const Row& a, const Row& b) { return model.mass(a) < model.mass(b); });
      expected.insert(expected.end(), best.begin(), best.end());
    }
    EXPECT_EQ(on_cpu(Queries<double>(model.circuit, model.store)
                         .complete(Exec(), on_device(partial_rows()))),
              expected);
  }
}

TEST(Queries, GaussiansHaveTheirMomentsAndModes) {
  // Class 0 mixes N(−2, 0.5²) and N(3, 1) as 1 : 3, and a second variable shows the component.
  Circuit circuit(2);
  const int x = circuit.add({.kind = LayerKind::density,
                             .parameters = {constant(2, 1, {-2, 3}), constant(2, 1, {0.5, 1})},
                             .variable = 0,
                             .density = gaussian_density()});
  const int z = circuit.add({.kind = LayerKind::categorical,
                             .parameters = {constant(2, 3, {1, 0, 0, 0, 1, 0})},
                             .variable = 1});
  circuit.add_output(circuit.add({.inputs = {circuit.add_hadamard({x, z})},
                                  .parameters = {constant(2, 2, {0.25, 0.75, 1, 0})}}));
  Queries<float> queries(circuit, ParameterStore<float>(Exec(), circuit),
                         {.batch = 1000, .output = 0});
  const auto data = on_device<float>({{missing, missing}, {missing, 0}});
  EXPECT_TRUE(all_close(on_cpu(queries.expectation(Exec(), data)), Row{1.75, 0.75, -2, 0}, 1e-6));
  EXPECT_TRUE(all_close(on_cpu(queries.complete(Exec(), data)), Row{3, 1, -2, 0}, 0));
  const auto posterior = on_cpu(queries.posterior(Exec(), data));
  EXPECT_TRUE(std::isnan(posterior[0]));
  EXPECT_NEAR(posterior[4], 0.75, 1e-6);
  EXPECT_TRUE(std::isnan(on_cpu(queries.sample(Exec(), on_device<float>({{missing, 2}})))[0]));

  const auto samples = on_cpu(queries.sample(Exec(), 40000));
  Row moments(2);
  for (std::size_t i = 0; i < samples.size(); i += 2) {
    moments[0] += samples[i] / 40000.0;
    moments[1] += samples[i] * samples[i] / 40000.0;
  }
  EXPECT_TRUE(all_close(moments, Row{1.75, 0.25 * 4.25 + 0.75 * 10}, 0.025));
}

TEST(Queries, NameTheLayerThatRulesThemOut) {
  const Circuit circuit = mixture_model(2, {.inputs = {gaussian()}, .weights = signed_weights});
  Queries<float> queries(circuit, ParameterStore<float>(Exec(), circuit));
  EXPECT_EQ(error_of([&] { queries.sample(Exec(), 1); }),
            "this circuit does not support 'sample': layer 3 (sum) may have negative or complex "
            "parameters");
  EXPECT_THAT(error_of([&] {
                queries.posterior(Exec(), on_device<float>({{0, 0}}));
              }),
              HasSubstr("no variable is discrete"));
}

}  // namespace
}  // namespace plait::circuits
