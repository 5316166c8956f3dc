#include "svm/kernel_rows.hpp"

#include <plait/core/memory.hpp>
#include <plait/core/simd_math.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <cmath>

#include "points.hpp"

namespace plait::ml::svm {
namespace {

constexpr int most_queries = 128;
constexpr int centred_together = 32;
constexpr int staged_features = 64;
constexpr int points_together = on_host<> ? 48 : 64;

/// Writes the norms and, given an origin, the rows less the origin.
template <class Points, class T = typename Points::Scalar>
struct PrepareVectors {
  Points points;
  const T* origin;
  T* centred;
  T* squared_norms;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * centred_together;
    for (Index i = first; i < first + rows_from(first, centred_together, points.rows); ++i) {
      Stored<T> entries = points.stored(i);
      if (origin != nullptr) {
        T* const row = centred + i * points.columns;
        points.expand(block, i, row);
        block.template for_each_slice<T>(
            points.columns, [&](auto at) { at.store(row, at.load(row) - at.load(origin)); });
        entries = {row, points.columns};
      }
      const T norm = block.template sum<T>(
          entries.count, [&](auto at) { return at.load(entries.data) * at.load(entries.data); });
      block.single([&] { squared_norms[i] = norm; });
    }
  }
};

/// Dense queries become columns a strip of features at a time.
template <class T>
struct StageDense {
  DensePoints<T> queries;
  RowList asked;
  StoreRows<T> staged;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int first = static_cast<int>(block.index()) * staged_features;
    const int features = rows_from(first, staged_features, queries.columns);
    T* const strip = block.template scratch<T>();
    block.template for_each_slice<T>(asked.count, features, [&](int m, auto at) PLAIT_INLINE {
      at.store(strip + m * staged_features, at.load(queries.row(asked.rows[m]) + first));
    });
    block.transpose(asked.count, features, Rows<T>{strip, staged_features},
                    StoreRows<T>{staged.data + first * staged.stride, staged.stride});
  }
};

/// Sparse queries are scattered, and afterwards wiped, so that the cost is that of their entries.
template <class T>
struct StageSparse {
  SparsePoints<T> queries;
  const int* rows;
  StoreRows<T> staged;
  bool wipe;

  KOKKOS_FUNCTION void operator()(Index m) const {
    for (Index e = queries.starts[rows[m]]; e < queries.starts[rows[m] + 1]; ++e) {
      staged.data[queries.features[e] * staged.stride + m] = wipe ? T{0} : queries.values[e];
    }
  }
};

template <class T>
struct Queries {
  Rows<T> staged;
  const T* squared_norms;
  RowList asked;
};

/// A tile of points against the staged queries: the kernel is the product's epilogue.
template <class Points, class T = typename Points::Scalar>
struct KernelTile {
  KernelFunction kernel;
  Points points;
  const T* squared_norms;
  RowList columns;
  Queries<T> queries;
  Slots<T> out;

  static constexpr int tile_size = points_together * most_queries;
  static constexpr Index scratch_bytes = (2 * tile_size + most_queries) * sizeof(T);

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L apply(L product, L norms) const {
    const auto gamma = static_cast<T>(kernel.gamma);
    if (kernel.kind == SvmKernel::linear) return product;
    if (kernel.kind == SvmKernel::rbf) {
      return simd::exp(-gamma * simd::max(norms - T{2} * product, L{}));
    }
    L base = gamma * product + static_cast<T>(kernel.coef0);
    L power = simd::broadcast<L>(1);
    for (int bits = kernel.degree; bits != 0; bits /= 2, base *= base) {
      if (bits % 2 != 0) power *= base;
    }
    return power;
  }

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const int first = static_cast<int>(block.index()) * points_together;
    const int count = rows_from(first, points_together, columns.count);
    const int* const list = columns.rows + first;
    const RowList asked = queries.asked;
    const int padded = round_up(asked.count, simd::width<L>);
    T* const tile = block.template scratch<T>();
    T* const turned = tile + tile_size;
    T* const query_norms = turned + tile_size;

    block.for_each(padded, [&](int m) {
      query_norms[m] = m < asked.count ? queries.squared_norms[asked.rows[m]] : T{0};
    });
    points.multiply(block, list, count, queries.staged, padded,
                    [&](int j, simd::Slice<L> at, L product) PLAIT_INLINE {
                      at.store(tile + j * most_queries,
                               apply<L>(product, at.load(query_norms) + squared_norms[list[j]]));
                    });
    block.transpose(count, asked.count, Rows<T>{tile, most_queries},
                    StoreRows<T>{turned, points_together});
    block.template for_each_slice<T>(asked.count, count, [&](int m, auto at) PLAIT_INLINE {
      at.store(out.row(m) + first, at.load(turned + m * points_together));
    });
  }
};

}  // namespace

template <class T>
Vectors<T> make_vectors(const Exec& exec, const Samples<T>& samples,
                        const Array<const T, 1>& origin) {
  const Index copied = origin.size() > 0 ? samples.rows : 0;
  const auto centred = allocate<T>(exec, "plait::ml::svm_centred", copied, samples.features);
  const auto norms = allocate<T>(exec, "plait::ml::svm_norms", samples.rows);
  with_points(samples, [&](auto points) {
    for_each_block("plait::ml::svm_prepare", exec,
                   {.blocks = ceil_div(samples.rows, centred_together)},
                   PrepareVectors<decltype(points)>{points, copied > 0 ? origin.data() : nullptr,
                                                    centred.data(), norms.data()});
  });
  return {copied > 0 ? Samples<T>(centred) : samples, norms};
}

double kernel_bound(const KernelFunction& kernel, double squared_norm) {
  if (kernel.kind == SvmKernel::rbf) return 1;
  if (kernel.kind == SvmKernel::linear) return squared_norm;
  return std::pow(kernel.gamma * squared_norm + std::abs(kernel.coef0), kernel.degree);
}

template <class T>
double kernel_bound(const Exec& exec, const KernelFunction& kernel, const Vectors<T>& vectors) {
  return kernel_bound(kernel, patterns::reduce("plait::ml::svm_largest_norm", exec,
                                               vectors.squared_norms, patterns::Max{}));
}

template <class T>
KernelRows<T>::KernelRows(const Exec& exec, const KernelFunction& kernel, const Vectors<T>& points)
    : kernel_(kernel), points_(points) {
  const Index features = points.samples.features;
  const Index batch = std::clamp<Index>((1 << 24) / features / 16 * 16, 16, most_queries);
  require_memory("the SVM's kernel rows", static_cast<double>(features * batch) * sizeof(T));
  staged_ = zeros<T>(exec, "plait::ml::svm_staged", features, batch);
}

template <class T>
void KernelRows<T>::compute(const Exec& exec, const Vectors<T>& queries, RowList asked,
                            RowList columns, Slots<T> out) const {
  const auto batch = static_cast<int>(extent(staged_, 1));
  for (int first = 0; first < asked.count; first += batch) {
    const RowList part{asked.rows + first, std::min(batch, asked.count - first)};
    const StoreRows<T> staged{staged_.data(), round_up(part.count, 16)};
    const auto scatter = [&](bool wipe) {
      patterns::for_each("plait::ml::svm_scatter", exec, part.count,
                         StageSparse<T>{sparse_points(queries.samples), part.rows, staged, wipe});
    };
    if (queries.samples.is_sparse()) {
      scatter(false);
    } else {
      for_each_block("plait::ml::svm_stage", exec,
                     {.blocks = ceil_div(queries.samples.features, staged_features),
                      .scratch_bytes = Index{part.count} * staged_features * Index{sizeof(T)}},
                     StageDense<T>{dense_points(queries.samples), part, staged});
    }
    with_points(points_.samples, [&](auto points) {
      using Tile = KernelTile<decltype(points)>;
      for_each_block("plait::ml::svm_kernel_rows", exec,
                     {.blocks = ceil_div(columns.count, points_together),
                      .scratch_bytes = Tile::scratch_bytes,
                      .flush_subnormals = true},
                     Tile{kernel_,
                          points,
                          points_.squared_norms.data(),
                          columns,
                          {{staged.data, staged.stride}, queries.squared_norms.data(), part},
                          {out.data, out.stride, out.slots + first}});
    });
    if (queries.samples.is_sparse()) scatter(true);
  }
}

template Vectors<float> make_vectors(const Exec&, const Samples<float>&,
                                     const Array<const float, 1>&);
template Vectors<double> make_vectors(const Exec&, const Samples<double>&,
                                      const Array<const double, 1>&);
template double kernel_bound(const Exec&, const KernelFunction&, const Vectors<float>&);
template double kernel_bound(const Exec&, const KernelFunction&, const Vectors<double>&);
template class KernelRows<float>;
template class KernelRows<double>;

}  // namespace plait::ml::svm
