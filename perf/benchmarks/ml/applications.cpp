#include <plait/ml/belief_propagation.hpp>
#include <plait/ml/graph.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace plait {
namespace {

/// Ten overlapping groups with entries from 0 to 1; row i is in group i % 10.
struct GroupedEntry {
  Index features;

  KOKKOS_FUNCTION float operator()(Index i) const {
    return 0.2F * Random{1}.uniform<float>(i % (10 * features)) +
           0.8F * Random{2}.uniform<float>(i);
  }
};

Array<float, 2> grouped_samples(const Exec& exec, Index rows, Index features) {
  auto samples = allocate<float>(exec, "plait::perf::samples", rows, features);
  patterns::store("plait::perf::fill", exec, samples,
                  patterns::generate(rows * features, GroupedEntry{features}));
  return samples;
}

/// Rows, features and whether bounds are used.
void kmeans_rounds(benchmark::State& state) {
  const Exec exec;
  const auto samples = grouped_samples(exec, state.range(0), state.range(1));
  const ml::KMeansOptions<float> options{
      .clusters = 64,
      .initial_centres = Array<float, 2>(samples.data(), 64, state.range(1)),
      .max_iterations = 50,
      .bounds = state.range(2) != 0};
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["result"] = ml::KMeans<float>::fit(exec, samples, options).inertia;
  }
}

void svm_fit(benchmark::State& state) {
  const Exec exec;
  const auto samples = grouped_samples(exec, state.range(0), state.range(1));
  io::Labels labels;
  for (Index i = 0; i < state.range(0); ++i) labels.values.push_back(static_cast<double>(i % 10));
  const ml::Targets targets = ml::encode_labels(exec, labels);
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["result"] = ml::Svm<float>::fit(exec, samples, targets, {.c = 10}).objective;
  }
}

/// Visible units, hidden units and the batch.
void rbm_epoch(benchmark::State& state) {
  const Exec exec;
  constexpr Index rows = 10240;
  const auto samples = grouped_samples(exec, rows, state.range(0));
  const ml::RbmOptions options{.hidden = static_cast<int>(state.range(1)),
                               .batch = static_cast<int>(state.range(2)),
                               .epochs = 1};
  for ([[maybe_unused]] auto iteration : state) ml::Rbm<float>::fit(exec, samples, options);
  state.counters["flops"] = {10.0 * rows * static_cast<double>(state.range(0) * state.range(1)),
                             benchmark::Counter::kIsIterationInvariantRate};
}

/// Denoising a picture of 5 grey levels, as perf/cases/ml.py also defines it.
struct Denoising {
  static constexpr Index side = 512;
  static constexpr int states = 5;
  static constexpr int rounds = 50;

  std::vector<double> unary;
  std::vector<double> table;

  Denoising() {
    for (Index v = 0; v < side * side; ++v) {
      const double noise =
          4 * (std::ldexp(v * v % 1000003 * 2654435761 % (Index{1} << 32), -32) - 0.5);
      const double seen = static_cast<double>((v / side / 64 + v % side / 96) % states) + noise;
      for (int s = 0; s < states; ++s) unary.push_back(std::exp(-(seen - s) * (seen - s) / 4));
    }
    for (int e = 0; e < states * states; ++e)
      table.push_back(std::exp(-std::abs(e / states - e % states)));
  }

  /// The mean of the squared marginals.
  static double sharpness(const std::vector<float>& marginals) {
    double sum = 0;
    for (const double p : marginals) sum += p * p;
    return sum / (side * side);
  }
};

void lbp_grid(benchmark::State& state) {
  const Exec exec;
  const Denoising problem;
  const auto grid = ml::Graph::grid(exec, Denoising::side, Denoising::side);
  ml::BeliefPropagation<float> beliefs(
      exec, ml::pairwise_model(grid, Denoising::states, problem.unary, problem.table));
  for ([[maybe_unused]] auto iteration : state) {
    beliefs.reset(exec);
    const auto outcome = beliefs.run(exec, {.tolerance = 0, .max_iterations = Denoising::rounds});
    if (outcome.iterations != Denoising::rounds) state.SkipWithError("it converged early");
  }
  state.counters["result"] = Denoising::sharpness(download(exec, beliefs.marginals(exec)));
}

/// The peer where PGMax is absent: a plain parallel loop over the vertices of any graph, on
/// probabilities. Message 2e goes along edge e and 2e + 1 against it.
struct PlainRound {
  ml::Graph::Adjacency adjacency;
  int states;
  const float* unary;
  const float* table;
  const float* messages;
  float* next;
  float* beliefs;

  KOKKOS_FUNCTION void operator()(Index vertex) const {
    float* const belief = beliefs + vertex * states;
    for (int s = 0; s < states; ++s) belief[s] = unary[vertex * states + s];
    for (const ml::Graph::Link& link : adjacency(vertex)) {
      const float* const heard = messages + (2 * link.edge + (link.outgoing ? 1 : 0)) * states;
      for (int s = 0; s < states; ++s) belief[s] *= heard[s];
    }
    normalise(belief);
    for (const ml::Graph::Link& link : adjacency(vertex)) {
      const float* const heard = messages + (2 * link.edge + (link.outgoing ? 1 : 0)) * states;
      float* const told = next + (2 * link.edge + (link.outgoing ? 0 : 1)) * states;
      for (int t = 0; t < states; ++t) told[t] = 0;
      for (int s = 0; s < states; ++s) {
        const float cavity = belief[s] / heard[s];
        for (int t = 0; t < states; ++t) told[t] += cavity * table[s * states + t];
      }
      normalise(told);
    }
  }

  KOKKOS_FUNCTION void normalise(float* values) const {
    float total = 0;
    for (int s = 0; s < states; ++s) total += values[s];
    for (int s = 0; s < states; ++s) values[s] /= total;
  }
};

void lbp_grid_plain_loop(benchmark::State& state) {
  const Exec exec;
  const Denoising problem;
  const auto grid = ml::Graph::grid(exec, Denoising::side, Denoising::side);
  const auto floats = [&](const std::vector<double>& values) {
    return upload_as<float>(exec, "plait::perf::potentials", values);
  };
  const auto unary = floats(problem.unary);
  const auto table = floats(problem.table);
  const auto beliefs = floats(problem.unary);
  auto messages =
      zeros<float>(exec, "plait::perf::messages", 2 * grid.edge_count() * Denoising::states);
  auto next = zeros<float>(exec, "plait::perf::messages", messages.size());
  for ([[maybe_unused]] auto iteration : state) {
    fill(exec, messages, 1.0F);
    // The beliefs of a round are written by the next.
    for (int round = 0; round <= Denoising::rounds; ++round, std::swap(messages, next)) {
      Kokkos::parallel_for("plait::perf::plain_round", Range<>(exec, 0, grid.vertex_count()),
                           PlainRound{grid.adjacency(), Denoising::states, unary.data(),
                                      table.data(), messages.data(), next.data(), beliefs.data()});
    }
    exec.fence();
  }
  state.counters["result"] = Denoising::sharpness(download(exec, beliefs));
}

void in_milliseconds(benchmark::internal::Benchmark* cases) {
  cases->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(kmeans_rounds)
    ->ArgsProduct({{262144}, {3}, {0, 1}})
    ->ArgsProduct({{25000}, {100}, {0, 1}})
    ->Apply(in_milliseconds);
BENCHMARK(svm_fit)->Args({5000, 784})->Args({5000, 16})->Apply(in_milliseconds);
BENCHMARK(rbm_epoch)->Args({784, 512, 256})->Args({784, 100, 16})->Apply(in_milliseconds);
BENCHMARK(lbp_grid)->Apply(in_milliseconds);
BENCHMARK(lbp_grid_plain_loop)->Apply(in_milliseconds);

}  // namespace
}  // namespace plait
