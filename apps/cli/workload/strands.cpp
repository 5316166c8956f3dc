#include <plait/circuits/files.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/io/group_fields.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/random.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/neuro/learner.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <memory>

#include "workload.hpp"

namespace plait::cli {
namespace {

constexpr int workload_channels = 3;
constexpr neuro::LayerSpec workload_layer{.atoms = 128, .sparsity = {.lambda = 1.5}};
constexpr Index multiply_adds_per_unit =
    Index{workload_layer.patch.rows} * workload_layer.patch.columns * workload_channels;
constexpr int steps_per_update = 20;
constexpr int workload_clusters = 64;
constexpr int workload_units = 64;

struct NormalNoise {
  Random random;
  KOKKOS_FUNCTION float operator()(Index i) const { return random.normal<float>(i); }
};

struct ByteNoise {
  Random random;
  KOKKOS_FUNCTION float operator()(Index i) const {
    return static_cast<float>(random.below(256, i));
  }
};

template <class Noise, class... Extents>
Array<float, sizeof...(Extents)> noise_array(const Noise& noise, Extents... extents) {
  require_memory("the workload's data", (double{sizeof(float)} * ... * extents));
  auto array = allocate<float>(Exec{}, "plait::workload::data", extents...);
  patterns::store("plait::workload::noise", Exec{}, array,
                  patterns::generate(size_of(array), noise));
  return array;
}

Random random_of_rank(const Invocation& invocation) {
  return Random{invocation.seed}.stream(invocation.world.rank());
}

neuro::BatchShape images_of(const Problem& problem) {
  return {problem.batch, problem.height, problem.width, workload_channels};
}

double analysis_flops(const Problem& problem, Index multiply_adds) {
  return 2.0 * static_cast<double>(multiply_adds) * steps_per_update * problem.steps;
}

/// Each solver step reads and writes the potentials.
double potential_bytes(const Problem& problem, Index units) {
  return 2.0 * sizeof(float) * static_cast<double>(units) * steps_per_update * problem.steps;
}

circuits::Circuit circuit_of(const Problem& problem) {
  return circuits::image_circuit({1, problem.height, problem.width},
                                 circuits::ImageGraph::quad_graph, {.units = workload_units});
}

circuits::SplitOptions split_of(const Problem& problem) {
  return {.split = named<circuits::Split>(problem.split, "--split"), .batch = problem.batch};
}

}  // namespace

Workload neuro_workload(const Problem& problem, const Invocation& invocation) {
  const Exec exec;
  const Communicator world = invocation.world;
  const auto learner = std::make_shared<neuro::Learner<float>>(
      exec, images_of(problem),
      neuro::random_layers<float>(exec, {workload_layer}, workload_channels, invocation.seed),
      neuro::SolverOptions{.solver = neuro::Solver::lca, .steps = steps_per_update, .tolerance = 0},
      neuro::LearningOptions{.renew_after = 0},
      neuro::Distribution{.ranks = world, .grid = {.groups = problem.groups}});
  const neuro::Tiling& tiling = learner->coder().tiling();
  learner->coder().set_images(exec, noise_array(NormalNoise{random_of_rank(invocation)},
                                                tiling.samples.size(), tiling.pixels().rows.size(),
                                                tiling.pixels().columns.size(), workload_channels));

  const neuro::BatchShape code = tiling.layers.front().code;
  const Index units = code.samples * code.rows * code.columns * code.channels;
  const auto run = [=] {
    for (int update = 0; update < problem.steps; ++update) {
      learner->coder().settle(exec);
      learner->update(exec);
    }
  };
  const auto save = [=](const std::string& path) {
    auto file = io::StoredFile::create(path, {"scratch"}, {}, world);
    learner->list_state(io::GroupFields(exec, file, Fields::Direction::write));
    file.commit();
  };
  return {run, save, analysis_flops(problem, units * multiply_adds_per_unit),
          potential_bytes(problem, units)};
}

Traffic neuro_traffic(const Problem& problem, int ranks) {
  const neuro::TrafficForecast forecast = neuro::forecast_traffic(
      images_of(problem), {workload_layer}, ranks, sizeof(float), {.groups = problem.groups});
  neuro::StepCost most;
  for (const neuro::StepCost& cost : forecast.steps) {
    most = {std::max(most.halo_messages, cost.halo_messages),
            std::max(most.halo_bytes, cost.halo_bytes),
            std::max(most.multiply_adds, cost.multiply_adds)};
  }
  const Index exchanges = Index{steps_per_update} * problem.steps;
  const PhaseCost settling = neuro::forecast_all_reduces(steps_per_update);
  const PhaseCost sums{.messages = (settling.messages + 1) * problem.steps,
                       .bytes = (settling.bytes + forecast.update_bytes) * problem.steps};
  const PhaseCost halos{.messages = most.halo_messages * exchanges,
                        .bytes = most.halo_bytes * exchanges};
  return {grid_text(forecast.grid),
          analysis_flops(problem, most.multiply_adds),
          potential_bytes(problem, most.multiply_adds / multiply_adds_per_unit),
          {{.phase = Phase::halo_wait, .cost = halos, .overlaps = true},
           {.phase = Phase::all_reduce, .cost = sums, .reducing_ranks = ranks}},
          problem.steps};
}

Workload circuit_workload(const Problem& problem, const Invocation& invocation) {
  const Exec exec;
  const Communicator world = invocation.world;
  const auto circuit = std::make_shared<circuits::Circuit>(circuit_of(problem));
  const circuits::ParameterStore<float> store(exec, *circuit, invocation.seed, world,
                                              split_of(problem));
  const auto rows =
      noise_array(ByteNoise{Random{invocation.seed}}, problem.batch, circuit->variables());
  const circuits::TrainOptions options{
      .epochs = problem.steps, .batch = problem.batch, .score = false};

  double weights = 0;
  for (const circuits::Layer& layer : circuit->layers()) {
    if (layer.kind != circuits::LayerKind::sum) continue;
    for (const int input : layer.inputs) weights += layer.units * (*circuit)[input].units;
  }
  // A weight has one multiply-add forward and two backward. Adam reads four numbers per parameter
  // and writes three, on the one rank that updates it.
  return {[=] { circuits::train(exec, *circuit, store, rows, options, {}, world); },
          [=](const std::string& path) {
            circuits::save_model<float>(exec, path, {*circuit, store}, {}, world);
          },
          6 * weights * static_cast<double>(problem.batch) * problem.steps,
          7.0 * sizeof(float) * static_cast<double>(circuit->parameter_count()) * problem.steps,
          store.parts()};
}

Traffic circuit_traffic(const Problem& problem, int ranks) {
  const circuits::Traffic step =
      circuits::count_traffic(circuit_of(problem), ranks, split_of(problem));
  const int groups = ranks / step.parts;
  const Index steps = problem.steps;
  // Half of the collectives sum gradients, and half gather the new values. In each, a rank has a
  // message for every other copy of its part. One more gathering ends the training.
  const auto halves = [&](Index count) {
    return PhaseCost{.messages = step.gradient.messages / 2 * (groups - 1) * count,
                     .bytes = step.gradient.bytes / 2 * count};
  };
  const PhaseCost cut{.messages = step.cut.messages * steps, .bytes = step.cut.bytes * steps};
  // The work has the passes over memory in it already.
  return {.grid = text(step.parts, " parts x ", groups, " groups"),
          .flop_count = 2 * step.work * problem.steps,
          .transfers = {{.phase = Phase::halo_wait, .cost = cut},
                        {.phase = Phase::all_reduce, .cost = halves(steps), .overlaps = true},
                        {.phase = Phase::all_reduce, .cost = halves(steps + 1)}},
          .votes = step.meetings * steps,
          .exact_sums = false};
}

Workload kmeans_workload(const Problem& problem, const Invocation& invocation) {
  const Exec exec;
  const Communicator world = invocation.world;
  const Index features = Index{problem.height} * problem.width;
  const auto rows = noise_array(NormalNoise{random_of_rank(invocation)},
                                world.share_of(problem.batch).size(), features);
  // No bounds, so that the work does not depend on the data.
  const auto model = std::make_shared<ml::KMeans<float>>();
  model->centres = noise_array(NormalNoise{Random{invocation.seed}}, workload_clusters, features);
  const auto run = [=] {
    const auto fit = ml::KMeans<float>::fit(exec, rows,
                                            {.clusters = workload_clusters,
                                             .initial_centres = model->centres,
                                             .max_iterations = problem.steps,
                                             .bounds = false},
                                            world);
    require(fit.iterations == problem.steps, "k-means converged after ", fit.iterations, " of ",
            problem.steps, " steps; use fewer steps or a larger batch");
    *model = fit.model;
  };
  const Traffic whole = kmeans_traffic(problem, 1);
  return {run, [=](const std::string& path) { model->save(exec, path, world); }, whole.flop_count,
          whole.byte_count};
}

Traffic kmeans_traffic(const Problem& problem, int ranks) {
  const Index features = Index{problem.height} * problem.width;
  const Index rows = (problem.batch + ranks - 1) / ranks;
  const double entries = static_cast<double>(rows) * static_cast<double>(features) * problem.steps;
  // A round sums each cluster's rows and count, and the moves and searches; so does the final
  // assignment. Once in a fit the ranks compare their options and their samples' kind, gather their
  // shapes, and sum a count for each, whether rows are sparse, the inertia, and thrice whether rows
  // have weights.
  const Index rounds = Index{problem.steps} + 1;
  const Index per_round = workload_clusters * (features + 1) + 3;
  const PhaseCost sums{.messages = rounds + 9,
                       .bytes = Index{sizeof(double)} * (per_round * rounds + ranks + 11)};
  return {text(ranks, " shares of the rows"),
          2 * workload_clusters * entries,
          sizeof(float) * entries,
          {{.phase = Phase::all_reduce, .cost = sums, .reducing_ranks = ranks}},
          rounds};
}

}  // namespace plait::cli
