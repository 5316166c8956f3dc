#include "planning/backward_chunks.hpp"

#include <algorithm>

namespace plait::circuits::detail {
namespace {

double cost_of(const Program& program, std::span<const int> ops) {
  double cost = 0;
  for (const int op : ops) cost += program.cost_of(op);
  return cost;
}

/// The tensor whose gradient holds this location.
Index tensor_at(const TensorLayout& layout, Location location) {
  const auto after = std::upper_bound(
      layout.places.begin(), layout.places.end(), location.offset,
      [](Index offset, const TensorPlace& place) { return offset < place.offset; });
  return after - layout.places.begin() - 1;
}

}  // namespace

BackwardChunks::BackwardChunks(const Program& program, const TensorLayout& layout)
    : finished_by(layout.places.size(), count - 1) {
  const auto finish = [&](std::span<const int> ops, int chunk) {
    for (const int op : ops) {
      const Location gradient = program.ops[op].gradient;
      if (gradient.pool == Pool::gradient) finished_by[tensor_at(layout, gradient)] = chunk;
    }
  };
  finish(program.order, 0);

  const int stages = program.rounds.front().end_stage;
  const double total = cost_of(program, program.ops_of(0, program.stage_starts[stages]));
  // A launch of fewer tasks would leave threads idle, and the BLAS takes whole stages.
  const Index fewest =
      program.uses_blas() ? std::ssize(program.task_starts) : 4 * program.options.concurrency;
  double done = 0;
  for (int stage = stages - 1; stage >= 0; --stage) {
    const int end = program.stage_starts[stage + 1];
    for (int first = program.stage_starts[stage], last = first; first < end; first = last) {
      const auto chunk_now = [&] {
        return std::min(count - 1, static_cast<int>(done / (total + 1) * count));
      };
      const int chunk = chunk_now();
      while (last < end && (chunk_now() == chunk || last - first < fewest || end - last < fewest)) {
        done += cost_of(program, program.ops_of(last, last + 1));
        ++last;
      }
      launches[chunk].push_back({stage, first, last - first});
      finish(program.ops_of(first, last), chunk);
    }
  }
  for (const ParameterStep& step : program.parameters.backward.steps) {
    if (step.target.pool == Pool::gradient) finished_by[tensor_at(layout, step.target)] = count - 1;
  }
  for (const DensityLeaf& leaf : program.density_leaves) {
    for (const Location& gradient : leaf.gradients) {
      if (gradient.pool == Pool::gradient) finished_by[tensor_at(layout, gradient)] = count - 1;
    }
    const Location& gradient = leaf.log_partition_gradient;
    if (gradient.pool == Pool::gradient) finished_by[tensor_at(layout, gradient)] = count - 1;
  }
}

}  // namespace plait::circuits::detail
