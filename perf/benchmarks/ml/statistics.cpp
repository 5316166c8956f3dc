#include <plait/ml/gda.hpp>
#include <plait/ml/gradient.hpp>
#include <plait/ml/naive_bayes.hpp>

#include <benchmark/benchmark.h>

// Arguments are rows, features and classes: Fashion-MNIST's, and those of the Delite paper.
namespace plait::ml {
namespace {

TrainingSet<float> patterned_counts(const benchmark::State& state) {
  const Exec exec;
  const Index classes = state.range(2);
  const auto count = KOKKOS_LAMBDA(Index i, Index j) {
    return static_cast<float>((i * i + 7) % 8191 * (j * j + 3) % 8191 % 8);
  };
  const auto label = KOKKOS_LAMBDA(Index i) { return static_cast<int>(i % classes); };
  return {make_matrix(exec, state.range(0), state.range(1), count),
          make_vector(exec, 0, state.range(0), label)};
}

template <class Work>
void time_each(benchmark::State& state, const Work& work) {
  for ([[maybe_unused]] const auto round : state) {
    work();
    Exec().fence();
  }
}

void gda_fit(benchmark::State& state) {
  const auto data = patterned_counts(state);
  const Targets targets = data.targets();
  time_each(state, [&] { Gda<float>::fit(Exec(), data, targets); });
}

/// The covariance as OptiML's slides write it.
void gda_slides(benchmark::State& state) {
  const auto x = patterned_counts(state);
  const Vector<float> mu0 = x.features().row(0).clone();
  const Vector<float> mu1 = x.features().row(1).clone();
  const auto term = KOKKOS_LAMBDA(Index i) {
    if (x.label(i) == 0) {
      return outer(x(i) - mu0, x(i) - mu0);
    } else {
      return outer(x(i) - mu1, x(i) - mu1);
    }
  };
  Matrix<float> sigma;
  time_each(state, [&] { sigma = sum(x.exec(), 0, x.size(), term); });
  state.counters["result"] = sum(cast<double>(sigma));
}

void naive_bayes_fit(benchmark::State& state, Likelihood likelihood) {
  const auto data = patterned_counts(state);
  const Targets targets = data.targets();
  time_each(state, [&] { NaiveBayes<float>::fit(Exec(), data, targets, {likelihood}); });
}

void gradient_passes(benchmark::State& state, Descent descent) {
  const auto data = patterned_counts(state);
  const GradientOptions ten{.descent = descent, .rate = 1e-9, .tolerance = 0, .max_iterations = 10};
  Vector<float> theta;
  time_each(state, [&] { theta = gradient(data, LinearHypothesis{}, ten).value; });
  state.counters["result"] = norm(theta);
}

void at_size_of_fashion_mnist(benchmark::internal::Benchmark* timed) {
  timed->Args({60000, 784, 10})->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(gda_fit)->Apply(at_size_of_fashion_mnist)->Args({1200, 1024, 2});
BENCHMARK(gda_slides)->Apply(at_size_of_fashion_mnist)->Args({1200, 1024, 2});
BENCHMARK_CAPTURE(naive_bayes_fit, multinomial, Likelihood::multinomial)
    ->Apply(at_size_of_fashion_mnist)
    ->Args({25000, 1448, 2});
BENCHMARK_CAPTURE(naive_bayes_fit, gaussian, Likelihood::gaussian)->Apply(at_size_of_fashion_mnist);
BENCHMARK_CAPTURE(gradient_passes, batch, Descent::batch)->Apply(at_size_of_fashion_mnist);
BENCHMARK_CAPTURE(gradient_passes, stochastic, Descent::stochastic)
    ->Apply(at_size_of_fashion_mnist);

}  // namespace
}  // namespace plait::ml
