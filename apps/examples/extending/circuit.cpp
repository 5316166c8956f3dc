// A circuit input of your own, the Rayleigh distribution, and two layers composed of the built-in
// ones. docs/extending.md explains them.

#include <plait/circuits/custom_density.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/runtime.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

namespace pc = plait::circuits;
namespace simd = plait::simd;

/// p(x) = x / σ² · exp(−x² / 2σ²) for x ≥ 0.
struct Rayleigh {
  static constexpr int parameter_count = 1;

  template <class L>
  KOKKOS_FUNCTION L log_density(L x, const L* sigma) const {
    const L z = x / sigma[0];
    return -z * z / 2 - 2 * simd::log(sigma[0]);
  }
  KOKKOS_FUNCTION double log_base(double x) const { return simd::log(x); }

  template <class L>
  KOKKOS_FUNCTION void gradient(L x, const L* sigma, L* slopes) const {
    const L z = x / sigma[0];
    slopes[0] = (z * z - 2) / sigma[0];
  }

  template <class T>
  KOKKOS_FUNCTION T sample(const T* sigma, const plait::Random& random) const {
    return sigma[0] * simd::sqrt(-2 * simd::log(random.uniform<T>(0)));
  }
  template <class T>
  KOKKOS_FUNCTION T mean(const T* sigma) const {
    return sigma[0] * T(1.2533141373155003);  // √(π/2)
  }
  template <class T>
  KOKKOS_FUNCTION void maximize(T* sigma, const T* slopes) const {
    sigma[0] *= simd::sqrt(simd::max(1 + sigma[0] * slopes[0] / 2, T(1e-6)));
  }
};

pc::Input rayleigh() {
  return pc::input_of(
      pc::make_density({.name = "rayleigh",
                        .parameters = {{"sigma", {.activation = pc::Activation::softplus}}},
                        .lowest = 0},
                       Rayleigh{}));
}

/// y = g ⊙ x + (1 − g) ⊙ U V x, where V has `rank` rows.
int add_residual(pc::Circuit& circuit, int input, int rank) {
  const pc::Parameterization softmax{.activation = pc::Activation::softmax};
  const int narrow = circuit.add_sum({input}, rank, softmax);
  const int wide = circuit.add_sum({narrow}, circuit[input].units, softmax);
  return circuit.add_mixing({input, wide}, softmax);
}

/// y = (A ⊗ B) x, for an input of side² units.
int add_factored_sum(pc::Circuit& circuit, int input, int side) {
  const pc::Parameter weights =
      pc::derive(pc::Operation::kronecker, {pc::tensor(side, side), pc::tensor(side, side)});
  return circuit.add({.kind = pc::LayerKind::sum, .inputs = {input}, .parameters = {weights}});
}

constexpr int side = 3, units = side * side, rank = 2;

pc::Circuit two_variable_circuit() {
  pc::Circuit circuit(2);
  const pc::Input input = rayleigh();
  const int first = circuit.add_input(0, units, input);
  const int second = circuit.add_input(1, units, input);
  int layer = circuit.add_hadamard({first, second});
  layer = add_residual(circuit, layer, rank);
  layer = add_factored_sum(circuit, layer, side);
  circuit.add_output(circuit.add_sum({layer}, 1, {.activation = pc::Activation::softmax}));
  return circuit;
}

using Numbers = std::vector<double>;
using Store = pc::ParameterStore<double>;

Numbers times(const Numbers& matrix, const Numbers& x) {
  Numbers y(matrix.size() / x.size());
  for (std::size_t i = 0; i < matrix.size(); ++i) y[i / x.size()] += matrix[i] * x[i % x.size()];
  return y;
}

/// The same circuit as plain loops.
double expected_log_density(const pc::Circuit& circuit, const Store& store, const Numbers& point) {
  // In order of first use.
  enum { first_sigmas, second_sigmas, v, u, gates, a, b, root };
  std::vector<Numbers> p;
  for (const pc::Parameter& tensor : circuit.tensors()) p.push_back(store.values({}, tensor));
  const auto density = [](double x, double sigma) {
    return x / (sigma * sigma) * std::exp(-x * x / (2 * sigma * sigma));
  };
  Numbers x(units), y(units);
  for (int k = 0; k < units; ++k)
    x[k] = density(point[0], p[first_sigmas][k]) * density(point[1], p[second_sigmas][k]);
  const Numbers wide = times(p[u], times(p[v], x));
  for (int k = 0; k < units; ++k) x[k] = p[gates][2 * k] * x[k] + p[gates][2 * k + 1] * wide[k];
  for (int k = 0; k < units; ++k) {
    for (int j = 0; j < units; ++j)
      y[k] += p[a][k / side * side + j / side] * p[b][k % side * side + j % side] * x[j];
  }
  return std::log(times(p[root], y)[0]);
}

void require_near(const char* what, double value, double expected, double tolerance) {
  plait::require(std::abs(value - expected) <= tolerance, what, " is ", value, "; expected ",
                 expected);
}

void check_value_and_gradient(const plait::Exec& exec) {
  const pc::Circuit circuit = two_variable_circuit();
  const Store store(exec, circuit);
  const Numbers point{0.7, 1.9};
  pc::Plan<double> plan(exec, circuit, store, {.purpose = pc::Purpose::gradient});
  const auto result = plan.evaluate(exec, plait::upload(exec, "point", point, 1, 2));
  require_near("ln p", plait::download(exec, result)[0],
               expected_log_density(circuit, store, point), 1e-12);

  plan.backward(exec, plait::upload(exec, "weight", Numbers{1}, 1, 1));
  for (const pc::Parameter& tensor : circuit.tensors()) {
    const Numbers gradient = store.gradient(exec, tensor);
    const Numbers raw = store.raw(exec, tensor);
    const auto moved_by = [&](std::size_t i, double step) {
      Numbers moved = raw;
      moved[i] += step;
      store.set_raw(exec, tensor, moved);
      return expected_log_density(circuit, store, point);
    };
    for (std::size_t i = 0; i < raw.size(); ++i)
      require_near("a slope", gradient[i], (moved_by(i, 1e-5) - moved_by(i, -1e-5)) / 2e-5, 1e-7);
    store.set_raw(exec, tensor, raw);
  }
}

/// The optional members: one unit must find its own σ again from its samples.
void check_sampling_and_em(const plait::Exec& exec) {
  const pc::Circuit circuit = pc::mixture_model(1, {.units = 1, .inputs = {rayleigh()}});
  const pc::Parameter sigma = circuit.tensors().front();
  const Store truth(exec, circuit, 1), learned(exec, circuit, 2);
  pc::Queries<double> queries(circuit, truth);
  const auto samples = queries.sample(exec, 20000);
  const Numbers x = plait::download(exec, samples);
  const auto count = static_cast<double>(x.size());

  const auto missing = plait::upload(exec, "missing", Numbers{std::nan("")}, 1, 1);
  const double mean = plait::download(exec, queries.expectation(exec, missing))[0];
  require_near("the samples' mean", std::reduce(x.begin(), x.end()) / count, mean, 0.02 * mean);

  pc::train(exec, circuit, learned, samples,
            {.optimizer = pc::Optimizer::em, .epochs = 1, .batch = 0, .pseudocount = 0});
  const double best = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count / 2);
  require_near("σ after one step of EM", learned.values(exec, sigma)[0], best, 1e-9);
  require_near("σ of the samples", best, truth.values(exec, sigma)[0], 0.02 * best);
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  check_value_and_gradient({});
  check_sampling_and_em({});
  std::cout << "values, gradients, samples, means and EM agree with plain loops\n";
}
