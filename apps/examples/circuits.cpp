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

double held_out_log_likelihood(const char* name, const pc::Circuit& circuit) {
  const plait::Exec exec;
  const pc::ParameterStore<float> store(exec, circuit);
  pc::train(exec, circuit, store, ring(exec, 2000, {.seed = 1}),
            {.epochs = 300, .batch = 1000, .learning_rate = 0.05, .final_learning_rate = 0.005});
  const auto logs =
      pc::Queries<float>(circuit, store).log_marginal(exec, ring(exec, 2000, {.seed = 2}));
  const double mean = pc::score_of<float>(plait::download(exec, logs), 1).log_likelihood / 2000;
  std::cout << name << ": " << circuit.parameter_count() << " parameters, log-likelihood " << mean
            << '\n';
  return mean;
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  pc::CircuitOptions options{.units = 3, .inputs = {pc::gaussian(0, 0.7)}};
  const double monotonic = held_out_log_likelihood("monotonic", pc::mixture_model(2, options));
  options.weights.activation = pc::Activation::none;
  const double squared =
      held_out_log_likelihood("squared", pc::square(pc::mixture_model(2, options)));
  return squared > monotonic ? 0 : 1;
}
