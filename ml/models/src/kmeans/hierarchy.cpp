#include "kmeans/hierarchy.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <cmath>
#include <queue>

#include "kmeans/lloyd.hpp"
#include "kmeans/merging.hpp"
#include "kmeans/seeding.hpp"
#include "row_sets.hpp"

namespace plait::ml::kmeans {
namespace {

constexpr int rounds_per_level = 5;
constexpr double rows_per_cell_centre = 128;

/// No cell knows how many groups it holds, and its borders cut through some. So all get more
/// centres than their share, and those that are least missed are merged.
constexpr double surplus = 1.4;

/// Adds the numbers of the centres' rows to `weights`.
template <class T>
Array<T, 2> fit_level(const Exec& exec, const Samples<T>& samples, int clusters,
                      const Random& random, const Communicator& ranks,
                      std::vector<double>& weights) {
  const RowSplit split = split_of(samples.rows, ranks);
  const Matrix<const T> start(exec,
                              seeds_in_batches(exec, samples, split, clusters, random, ranks));
  const KMeansOptions<T> options{.clusters = clusters, .max_iterations = rounds_per_level};
  Lloyd<T> lloyd({samples, split, start, options, ranks}, start, options);
  Array<T, 2> centres = lloyd.train();
  const std::vector<double> counts = lloyd.counts();
  weights.insert(weights.end(), counts.begin(), counts.end());
  return centres;
}

/// Each cell with rows gets a centre, and the others go where there is most inertia for each, but
/// never more than a cell has rows.
std::vector<int> allot(int clusters, const std::vector<Index>& sizes,
                       const std::vector<double>& inertias) {
  std::vector<int> counts(sizes.size());
  std::priority_queue<std::pair<double, int>> claims;
  const auto give = [&](int cell) {
    --clusters;
    if (++counts[cell] < sizes[cell]) claims.emplace(inertias[cell] / (counts[cell] + 0.5), cell);
  };
  for (int cell = 0; cell < std::ssize(sizes); ++cell) {
    if (sizes[cell] > 0) give(cell);
  }
  while (clusters > 0) {
    const int cell = claims.top().second;
    claims.pop();
    give(cell);
  }
  return counts;
}

}  // namespace

template <class T>
Array<T, 2> centres_in_two_levels(const Exec& exec, const Samples<T>& samples, RowSplit split,
                                  int clusters, const Random& random, const Communicator& ranks) {
  const auto cells = static_cast<int>(std::lround(std::sqrt(clusters)));
  std::vector<int> sampled;
  for (int i = 0; i < samples.rows; ++i) {
    const double draw = random.stream(3).template uniform<double>(split.first + i);
    if (draw * static_cast<double>(split.total) < rows_per_cell_centre * cells)
      sampled.push_back(i);
  }
  std::vector<double> weights;
  const Matrix<const T> coarse(
      exec, fit_level(exec, chosen_rows(exec, samples, sampled), cells, random, ranks, weights));
  weights.clear();
  Nearest<T> nearest(samples, coarse, false);
  nearest.update(coarse);
  const std::vector<int> labels = nearest.labels().to_vector();
  const std::vector<T> squares = nearest.squared_distances().to_vector();

  std::vector<std::vector<int>> members(cells);
  std::vector<Index> sizes(cells);
  std::vector<double> inertias(cells);
  for (int i = 0; i < samples.rows; ++i) {
    members[labels[i]].push_back(i);
    ++sizes[labels[i]];
    inertias[labels[i]] += squares[i];
  }
  ranks.all_reduce(std::span(sizes));
  ranks.all_reduce(std::span(inertias));
  const auto many =
      static_cast<int>(std::min(surplus * clusters, static_cast<double>(split.total)));
  const std::vector<int> counts = allot(many, sizes, inertias);

  const auto centres = allocate<T>(exec, "plait::ml::kmeans_seeds", many, samples.features);
  T* next = centres.data();
  for (int cell = 0; cell < cells; ++cell) {
    if (counts[cell] == 0) continue;
    const Array<T, 2> own = fit_level(exec, chosen_rows(exec, samples, members[cell]), counts[cell],
                                      random.stream(4 + cell), ranks, weights);
    plait::copy(exec, std::span(next, own.size()), own);
    exec.fence();
    next += own.size();
  }
  return merged_centres(Matrix<T>(exec, centres), std::move(weights), clusters).view();
}

PLAIT_INSTANTIATE(centres_in_two_levels);

}  // namespace plait::ml::kmeans
