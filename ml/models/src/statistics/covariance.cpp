#include "statistics/covariance.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/sum.hpp>

#include "points.hpp"

namespace plait::ml::statistics {
namespace {

constexpr Index scattered_together = 4096;

template <class T>
void dense_scatter(const Matrix<const T>& x, const int* labels, const Matrix<T>& centres,
                   const Matrix<double>& scatter, const SumWorkspace& workspace) {
  sum_into(
      scatter, 0, x.rows(),
      KOKKOS_LAMBDA(Index i) {
        return outer(x(i) - centres(labels[i]), x(i) - centres(labels[i]));
      },
      workspace);
}

template <class T>
void expand_rows(const Samples<T>& samples, Index first, const Matrix<T>& dense) {
  const Index* const offsets = samples.offsets.data() + first;
  const int* const columns = samples.columns.data();
  const T* const values = samples.values.data();
  dense.assign(0);
  patterns::for_each(
      "plait::ml::expand_rows", dense.exec(), dense.rows(), KOKKOS_LAMBDA(Index i) {
        for (Index e = offsets[i]; e < offsets[i + 1]; ++e) dense(i, columns[e]) = values[e];
      });
}

/// Centred rows have no zeros, so sparse ones are expanded, a few thousand at a time.
template <class T>
void sparse_scatter(const Batch<T>& batch, const Matrix<T>& centres, const Matrix<double>& scatter,
                    const SumWorkspace& workspace) {
  const Index rows = batch.samples.rows;
  const Index step = std::min(rows, scattered_together);
  const auto panel = Matrix<T>::uninitialized(scatter.exec(), step, scatter.columns());
  const auto part = Matrix<double>::uninitialized(scatter.exec(), scatter.extents());
  scatter.assign(0);
  for (Index first = 0; first < rows; first += step) {
    Progress("gda", "rows").update(first);
    const Matrix<T> dense = panel.slice(0, std::min(step, rows - first));
    expand_rows(batch.samples, first, dense);
    dense_scatter<T>(dense, batch.labels + first, centres, part, workspace);
    scatter += part;
  }
}

/// visit(some of one class's rows less its mean), for all of them.
template <class T, class Visit>
void for_each_panel_of(const Batch<T>& batch, int label, const Vector<double>& mean,
                       const Visit& visit) {
  const Exec& exec = mean.exec();
  const Vector<const int> labels(exec, Array<const int, 1>(batch.labels, batch.samples.rows));
  const Vector<int> rows = cast<int>(find(equal(labels, label)));
  const Index step = std::min(rows.size(), scattered_together);
  const auto panel = Matrix<T>::uninitialized(exec, step, mean.size());
  for (Index first = 0; first < rows.size(); first += step) {
    Progress("gda", "rows").update(first);
    const Matrix<T> own = panel.slice(0, std::min(step, rows.size() - first));
    gather_rows(exec, batch.samples, rows.data() + first, own.rows(), {own.data(), own.columns()});
    visit(Matrix<double>(own - transpose(mean)));
  }
}

/// For rows in units of each feature's deviation: `fourths` is Σ |row|⁴.
double ledoit_wolf_shrinkage(const Matrix<double>& correlations, double fourths, double rows) {
  const double squares = sum(square(correlations));
  const double trace = sum(correlations.diagonal());
  const double distance = squares - trace * trace / static_cast<double>(correlations.rows());
  return distance > 0 ? std::clamp((fourths / rows - squares) / rows / distance, 0.0, 1.0) : 0;
}

}  // namespace

template <class T>
Matrix<double> pooled_covariance(const LabelledRows<T>& data, const Matrix<double>& means) {
  const Matrix<T> centres = cast<T>(means);
  const SumWorkspace workspace;
  Matrix<double> scatter = data.add_up(data.features(), [&](const Batch<T>& batch,
                                                            const Matrix<double>& part) {
    if (batch.samples.is_sparse()) return sparse_scatter(batch, centres, part, workspace);
    dense_scatter<T>({data.exec(), batch.samples.dense}, batch.labels, centres, part, workspace);
  });
  if constexpr (sizeof(T) < sizeof(double)) {
    // Takes out what rounding the means added, which matters where they dwarf the spread.
    const Matrix<double> errors = times(means - centres, sqrt(data.counts()));
    gemm(data.exec(), errors.view(), errors.view(), scatter.view(),
         {.transpose_a = true, .alpha = -1, .beta = 1});
  }
  scatter /= data.total();
  return scatter;
}

template <class T>
Matrix<double> mixed_covariance(const LabelledRows<T>& data, const Matrix<double>& means,
                                const Vector<double>& shares, bool shrinks) {
  const Index n = data.features();
  const Matrix<double> variances = divide(data.squared_deviations(means), data.counts());
  Matrix<double> total(data.exec(), n, n);
  for (int c = 0; c < data.classes(); ++c) {
    // A feature that is constant in the class, but for the rounding of its mean, keeps its unit.
    const Vector<double> units =
        where(variances.row(c) > 1e-22 * square(means.row(c)), variances.row(c), 1);
    double fourths = 0;
    const Matrix<double> own =
        data.add_up(n, [&](const Batch<T>& batch, const Matrix<double>& part) {
          part.assign(0);
          for_each_panel_of(batch, c, means.row(c), [&](const Matrix<double>& gaps) {
            part += transpose(gaps) * gaps;
            fourths += sum(square(row_sums(divide(square(gaps), transpose(units)))));
          });
        });
    const double rows = data.counts().get(c);
    own /= rows;
    if (shrinks) {
      const Matrix<double> correlations = divide(own, outer(sqrt(units), sqrt(units)));
      const double shrinkage =
          ledoit_wolf_shrinkage(correlations, data.ranks().reduced(fourths), rows);
      own *= 1 - shrinkage;
      own.diagonal() += shrinkage * mean(correlations.diagonal()) * units;
    }
    total += shares.get(c) * own;
  }
  return total;
}

template <class T>
Matrix<double> centred_rows(const Batch<T>& batch, const Matrix<double>& means) {
  const Exec& exec = means.exec();
  const Index rows = batch.samples.rows;
  const IndexVector labels =
      cast<Index>(Vector<const int>(exec, Array<const int, 1>(batch.labels, rows)));
  if (!batch.samples.is_sparse()) return Matrix<const T>(exec, batch.samples.dense) - means[labels];
  const auto dense = Matrix<T>::uninitialized(exec, rows, means.columns());
  expand_rows(batch.samples, 0, dense);
  return dense - means[labels];
}

PLAIT_INSTANTIATE(pooled_covariance);
PLAIT_INSTANTIATE(mixed_covariance);
PLAIT_INSTANTIATE(centred_rows);

}  // namespace plait::ml::statistics
