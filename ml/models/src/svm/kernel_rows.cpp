#include "svm/kernel_rows.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/fused.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>
#include <cmath>

#include "points.hpp"
#include "svm/apply_kernel.hpp"
#include "used_features.hpp"

namespace plait::ml::svm {
namespace {

/// The SIMD engine reads up to 512 bytes of a row in place, and packs longer ones into panels that
/// round differently. Within that, no kernel value depends on which others are computed with it.
template <class T>
constexpr Index most_queries = team_form ? 512 : 512 / sizeof(T);

/// Sparse queries are scattered, and afterwards wiped, so that the cost is that of their entries.
template <class T>
void scatter_columns(const Samples<T>& samples, const RowList& asked, const int* places,
                     const Matrix<T>& staged, T factor) {
  const SparsePoints<T> x = sparse_points(samples);
  patterns::for_each(
      "plait::ml::svm_scatter", staged.exec(), asked.size(), KOKKOS_LAMBDA(Index m) {
        for (Index e = x.starts[asked(m)]; e < x.starts[asked(m) + 1]; ++e) {
          const int place = places == nullptr ? x.features[e] : places[x.features[e]];
          if (place >= 0) staged(place, m) = factor * x.values[e];
        }
      });
}

template <class T>
void gather_columns(const Samples<T>& samples, const RowList& asked, const int* kept,
                    const Matrix<T>& staged) {
  const Matrix<const T> x(staged.exec(), samples.dense);
  const Index count = asked.size();
  patterns::for_each(
      "plait::ml::svm_gather", staged.exec(), staged.rows() * count, KOKKOS_LAMBDA(Index i) {
        staged(i / count, i % count) = x(asked(i % count), kept[i / count]);
      });
}

template <class T>
Vector<T> sparse_squared_norms(const Exec& exec, const Samples<T>& samples) {
  const Vector<const T> values(exec, samples.values);
  const Index* const offsets = samples.offsets.data();
  return make_vector(
      exec, 0, samples.rows, KOKKOS_LAMBDA(Index i) {
        return sum(square(values.local().slice(offsets[i], offsets[i + 1])));
      });
}

}  // namespace

template <class T>
Matrix<const T> dense_rows(const Exec& exec, const Samples<T>& samples) {
  if (!samples.is_sparse()) return {exec, samples.dense};
  const auto dense = Matrix<T>::uninitialized(exec, samples.rows, samples.features);
  const auto all = counting(exec, samples.rows);
  gather_rows(exec, samples, all.data(), samples.rows, {dense.data(), samples.features});
  exec.fence();
  return dense;
}

template <class T>
Vectors<T> make_vectors(const Exec& exec, const Samples<T>& samples,
                        const Array<const T, 1>& origin) {
  if (origin.size() == 0) {
    if (samples.is_sparse()) return {samples, sparse_squared_norms(exec, samples)};
    return {samples, row_sums(square(Matrix<const T>(exec, samples.dense)))};
  }
  const Matrix<T> centred = dense_rows(exec, samples) - transpose(Vector<const T>(exec, origin));
  return {centred, row_sums(square(centred))};
}

double kernel_bound(const KernelFunction& kernel, double squared_norm) {
  if (kernel.kind == SvmKernel::rbf) return 1;
  if (kernel.kind == SvmKernel::linear) return squared_norm;
  return std::pow(kernel.gamma * squared_norm + std::abs(kernel.coef0), kernel.degree);
}

template <class T>
double kernel_bound(const KernelFunction& kernel, const Vectors<T>& vectors) {
  return kernel_bound(kernel, vectors.samples.rows > 0 ? max(vectors.squared_norms) : 0);
}

template <class T>
KernelRows<T>::KernelRows(const KernelFunction& kernel, const Vectors<T>& points)
    : kernel_(kernel), points_(points), narrow_(points.samples) {
  const Exec& exec = points.squared_norms.exec();
  if (const auto used = UsedFeatures<T>::if_few(exec, narrow_, {})) {
    narrow_ = used->narrowed(narrow_);
    kept_ = upload(exec, "plait::ml::svm_features", used->list());
    places_ = upload(exec, "plait::ml::svm_features", used->places());
  }
  const Index features = narrow_.features;
  const Index batch = std::clamp<Index>((1 << 24) / features / 16 * 16, 16, most_queries<T>);
  require_memory("the SVM's kernel rows", static_cast<double>(features * batch) * sizeof(T));
  staged_ = Matrix<T>(exec, features, batch);
  query_norms_ = Vector<T>(staged_.exec(), batch);
}

template <class T>
void KernelRows<T>::compute(const Vectors<T>& queries, const RowList& asked, const RowList& columns,
                            const Matrix<T>& out, const RowList& slots) const {
  const Exec& exec = staged_.exec();
  const Index features = staged_.rows();
  if (columns.size() == 0) return;
  for (Index first = 0; first < asked.size(); first += staged_.columns()) {
    const Index count = std::min(staged_.columns(), asked.size() - first);
    const RowList part = asked.slice(first, first + count);
    const Matrix<T> y = Matrix<T>(exec, Array<T, 2>(staged_.data(), features, round_up(count, 16)))
                            .slice({0, features}, {0, count});
    if (queries.samples.is_sparse()) {
      scatter_columns<T>(queries.samples, part, places_.data(), y, 1);
    } else if (kept_.size() > 0) {
      gather_columns<T>(queries.samples, part, kept_.data(), y);
    } else {
      fuse(set(transpose(y), unchecked_rows(Matrix<const T>(exec, queries.samples.dense), part)));
    }
    const Vector<T> y_norms = query_norms_.slice(0, count);
    y_norms.assign(unchecked_rows(queries.squared_norms, part));

    const auto against = [&](const auto& x) {
      const auto norms = unchecked_rows(points_.squared_norms, columns) + transpose(y_norms);
      fuse(set(transpose(unchecked_rows(out, slots.slice(first, first + count))),
               zip(product(unchecked_rows(x, columns), y), norms, ApplyKernel{{}, kernel_})));
    };
    if (points_.samples.is_sparse()) {
      against(compressed_rows(narrow_));
    } else {
      against(Matrix<const T>(exec, points_.samples.dense));
    }
    if (queries.samples.is_sparse())
      scatter_columns<T>(queries.samples, part, places_.data(), y, 0);
  }
}

PLAIT_INSTANTIATE(dense_rows);
PLAIT_INSTANTIATE(make_vectors);
PLAIT_INSTANTIATE(kernel_bound);
PLAIT_INSTANTIATE_CLASS(KernelRows);

}  // namespace plait::ml::svm
