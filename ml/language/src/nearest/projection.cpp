#include "nearest/projection.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/fused_product.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/random.hpp>
#include <plait/ml/building.hpp>
#include <plait/ml/factorisations.hpp>

#include <algorithm>

#include "nearest/distances.hpp"
#include "row_sets.hpp"

namespace plait::ml::nearest {
namespace {

constexpr int projected_together = 96;
constexpr int depth_step = 8;

/// Projected rows have more roundings behind them than a plain product.
template <class T>
T projected_margin(const CentreTable<T>& centres, int depth) {
  return centres.margin * static_cast<T>(2 + std::sqrt(depth));
}

template <class T>
struct ProjectRows {
  DensePoints<T> points;
  const T* origin;
  Rows<T> axes;
  int depth;
  T margin;
  /// [rows, depth + 1].
  T* out;
  /// If not null: |x − origin|², and `out` as columns.
  T* squared_norms = nullptr;
  StoreRows<T> transposed{};

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * projected_together;
    const int rows = rows_from(first, projected_together, points.rows);
    const Index n = points.columns;
    const Index width = depth + 1;
    T* const centred = block.template scratch<T>();
    T* const own = out + first * width;
    block.template for_each_slice<T>(rows, points.columns, [&](int m, auto at) PLAIT_INLINE {
      at.store(centred + m * n, at.load(points.row(first + m)) - at.load(origin));
    });
    block.multiply({rows, depth, points.columns}, Rows<T>{centred, n}, axes,
                   StoreRows<T>{own, width});
    block.for_each(rows, [&](int m) {
      L kept{};
      simd::for_each_slice<L>(depth, [&](auto at) PLAIT_INLINE {
        kept += at.load(own + m * width) * at.load(own + m * width);
      });
      const T all = points.template squared_distance<L>(first + m, origin, 0);
      // Too long a rest only weakens the bound.
      own[m * width + depth] =
          simd::sqrt(simd::max(all - simd::sum_of(kept), T{0}) + 2 * margin * all);
      if (squared_norms != nullptr) squared_norms[first + m] = all;
    });
    if (transposed.data == nullptr) return;
    block.transpose(rows, depth + 1, Rows<T>{own, width},
                    StoreRows<T>{transposed.data + first, transposed.stride});
  }
};

template <class T>
void project(const Exec& exec, const ProjectRows<T>& kernel) {
  for_each_block(
      "plait::ml::nearest_project", exec,
      {.blocks = ceil_div(kernel.points.rows, projected_together),
       .scratch_bytes = Index{projected_together} * kernel.points.columns * Index{sizeof(T)}},
      kernel);
}

template <class T>
DensePoints<T> positions_of(const CentreTable<T>& centres) {
  return {centres.positions, centres.clusters, centres.features};
}

template <class T>
Samples<T> spread_rows(const Exec& exec, const Samples<T>& samples, Index most) {
  std::vector<int> rows(std::min(most, samples.rows));
  for (Index i = 0; i < std::ssize(rows); ++i)
    rows[i] = static_cast<int>((2 * i + 1) * samples.rows / (2 * std::ssize(rows)));
  return chosen_rows(exec, samples, rows);
}

/// [features, count], roughly in order, by subspace iteration on some of the points.
template <class T>
Array<T, 2> principal_axes(const Exec& exec, const Samples<T>& samples, const T* origin,
                           int count) {
  const Samples<T> spread = spread_rows(exec, samples, 16 * count);
  const Vector<const T> centre(exec, Array<const T, 1>(origin, samples.features));
  const Matrix<T> x = Matrix<const T>(exec, spread.dense) - transpose(centre);
  Matrix<T> axes = random_uniform<T>(exec, {}, samples.features, count) - T{0.5};
  for (int round = 0; round < 3; ++round) {
    const Matrix<double> images = cast<double>(transpose(x) * (x * axes));
    // Products that overflow say nothing of the axes, and any orthonormal ones are right.
    axes = cast<T>(qr(where(isfinite(images), images, 0)).q);
  }
  return axes.view();
}

/// Each row's coordinates along all the axes, the rest, and |x − origin|².
template <class T>
struct ProjectedOnHost {
  Index width;
  std::vector<T> coordinates;
  std::vector<T> squared_norms;

  ProjectedOnHost(const Exec& exec, DensePoints<T> points, const T* origin, const Array<T, 2>& axes)
      : width(extent(axes, 1) + 1) {
    const auto out = allocate<T>(exec, "plait::ml::nearest_trial", points.rows, width);
    const auto norms = allocate<T>(exec, "plait::ml::nearest_trial", points.rows);
    project<T>(exec, {points,
                      origin,
                      {axes.data(), width - 1},
                      static_cast<int>(width - 1),
                      0,
                      out.data(),
                      norms.data()});
    coordinates = download(exec, out);
    squared_norms = download(exec, norms);
  }
};

/// For each multiple of `depth_step`, the mean number of centres that a point would have to
/// measure.
template <class T>
std::vector<double> mean_candidates(const Exec& exec, const Samples<T>& samples,
                                    const CentreTable<T>& centres, const Array<T, 2>& axes) {
  const Samples<T> trial = spread_rows(exec, samples, 32);
  const Index k = centres.clusters;
  const auto squares = allocate<T>(exec, "plait::ml::nearest_trial", k, trial.rows);
  const auto sums = allocate<double>(exec, "plait::ml::nearest_trial", k);
  measure_distances<T>(exec, trial, {centres.positions, centres.squared_norms, centres.clusters},
                       squares.data(), sums.data());
  const std::vector<T> exact = download(exec, squares);
  const ProjectedOnHost<T> x(exec, dense_points(trial), centres.origin, axes);
  const ProjectedOnHost<T> c(exec, positions_of(centres), centres.origin, axes);

  std::vector<double> candidates(extent(axes, 1) / depth_step);
  for (Index i = 0; i < trial.rows; ++i) {
    T nearest = simd::infinity<T>;
    for (Index j = 0; j < k; ++j) nearest = std::min(nearest, exact[j * trial.rows + i]);
    for (Index j = 0; j < k; ++j) {
      double apart = 0;
      double x_rest = x.squared_norms[i];
      double c_rest = c.squared_norms[j];
      for (Index step = 0; step < std::ssize(candidates); ++step) {
        for (Index f = step * depth_step; f < (step + 1) * depth_step; ++f) {
          const double a = x.coordinates[i * x.width + f];
          const double b = c.coordinates[j * c.width + f];
          apart += (a - b) * (a - b);
          x_rest -= a * a;
          c_rest -= b * b;
        }
        const double gap = std::sqrt(std::max(x_rest, 0.0)) - std::sqrt(std::max(c_rest, 0.0));
        // The bound only grows with the depth.
        if (apart + gap * gap > nearest) break;
        candidates[step] += 1.0 / static_cast<double>(trial.rows);
      }
    }
  }
  return candidates;
}

}  // namespace

template <class T>
std::optional<Projection<T>> Projection<T>::if_it_pays(const Exec& exec, const Samples<T>& samples,
                                                       const CentreTable<T>& centres) {
  constexpr int most_features = 8192;
  const int n = centres.features;
  const double k = centres.clusters;
  const int most = std::min(128, n / 2 / depth_step * depth_step);
  // Finding the axes must cost a small part of one search.
  if (samples.is_sparse() || n > most_features ||
      static_cast<double>(samples.rows) * k < 1000.0 * most * most)
    return {};
  const Array<T, 2> axes = principal_axes(exec, samples, centres.origin, most);
  const std::vector<double> candidates = mean_candidates(exec, samples, centres, axes);

  // In multiply-adds of the product. A team measures directly on single threads.
  const double direct = (team_form ? 24.0 : 6.0) * n + 256;
  int best = 0;
  double least = 0.75 * k * n;
  for (int step = 0; step < std::ssize(candidates); ++step) {
    const int depth = (step + 1) * depth_step;
    const double cost = k * (depth + 1) + candidates[step] * direct;
    if (cost < least) best = depth;
    least = std::min(least, cost);
  }
  const double bytes = static_cast<double>(samples.rows) * (best + 1) * sizeof(T);
  if (best == 0 || 2 * bytes > available_memory()) return {};
  Projection projection(exec, samples, centres, axes, best);
  projection.gain_ = k * n / least;
  return projection;
}

template <class T>
Projection<T>::Projection(const Exec& exec, const Samples<T>& samples,
                          const CentreTable<T>& centres, const Array<T, 2>& axes, int depth)
    : axes_(axes),
      depth_(depth),
      points_(allocate<T>(exec, "plait::ml::nearest_projected", samples.rows, depth + 1)),
      centres_(
          allocate<T>(exec, "plait::ml::nearest_projected_centres", centres.clusters, depth + 1)),
      transposed_(
          zeros<T>(exec, "plait::ml::nearest_projected_transposed", depth + 1, centres.stride)),
      terms_(allocate<T>(exec, "plait::ml::nearest_projected_terms", centres.stride)) {
  fill(exec, terms_, simd::infinity<T>);
  project<T>(exec, {dense_points(samples),
                    centres.origin,
                    {axes.data(), extent(axes, 1)},
                    depth,
                    projected_margin(centres, depth),
                    points_.data()});
}

template <class T>
CentreTable<T> Projection<T>::project_centres(const Exec& exec, CentreTable<T> centres) const {
  centres.margin = projected_margin(centres, depth_);
  project<T>(exec, {positions_of(centres),
                    centres.origin,
                    {axes_.data(), extent(axes_, 1)},
                    depth_,
                    centres.margin,
                    centres_.data(),
                    terms_.data(),
                    {transposed_.data(), centres.stride}});
  centres.origin_norm = 0;
  centres.transposed = transposed_.data();
  centres.terms = terms_.data();
  return centres;
}

PLAIT_INSTANTIATE_CLASS(Projection);

}  // namespace plait::ml::nearest
