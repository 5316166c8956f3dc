// Fits a ring with two circuits of Gaussian inputs and as many parameters. A monotonic one can only
// add bumps. A squared one can subtract a narrow bump from a wide one, and so cut out the hole.

#include <plait/circuits/operators.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/random.hpp>
#include <plait/core/runtime.hpp>

#include <iostream>
#include <numbers>

namespace pc = plait::circuits;

plait::Array<float, 2> ring(const plait::Exec& exec, int count, const plait::Random& random) {
  std::vector<float> points;
  for (int i = 0; i < count; ++i) {
    const float angle = 2 * std::numbers::pi_v<float> * random.at_step(0).uniform<float>(i);
    const float radius = 1 + 0.25F * random.at_step(1).normal<float>(i);
    points.insert(points.end(), {radius * std::cos(angle), radius * std::sin(angle)});
  }
  return plait::upload(exec, "ring", points, count, 2);
}

/// So small a model has poor local optima, so the best of several starts counts.
double held_out_log_likelihood(bool squared) {
  const plait::Exec exec;
  const auto training = ring(exec, 2000, {.seed = 1});
  const auto held_out = ring(exec, 2000, {.seed = 2});
  double best_fit = -HUGE_VAL;
  double result = -HUGE_VAL;
  for (const double spread_of_means : {0.1, 0.7}) {
    pc::CircuitOptions options{.units = 3, .inputs = {pc::gaussian(0, 0.7)}};
    options.inputs[0].parameterizations[0].scale = spread_of_means;
    if (squared) options.weights.activation = pc::Activation::none;
    const pc::Circuit mixture = pc::mixture_model(2, options);
    const pc::Circuit circuit = squared ? pc::square(mixture) : mixture;
    for (int seed = 0; seed < 6; ++seed) {
      const pc::ParameterStore<float> store(exec, circuit, seed);
      const pc::TrainResult fit = pc::train(
          exec, circuit, store, training,
          {.epochs = 50, .batch = 250, .learning_rate = 0.05, .final_learning_rate = 0.005});
      if (fit.log_likelihood <= best_fit) continue;
      best_fit = fit.log_likelihood;
      const auto logs = pc::Queries<float>(circuit, store).log_marginal(exec, held_out);
      result = pc::score_of<float>(plait::download(exec, logs), 1).log_likelihood / 2000;
    }
  }
  return result;
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const double monotonic = held_out_log_likelihood(false);
  const double squared = held_out_log_likelihood(true);
  std::cout << "log-likelihood: monotonic " << monotonic << ", squared " << squared << '\n';
  return squared > monotonic ? 0 : 1;
}
