#pragma once

#include <plait/ml/svm.hpp>

namespace plait::ml::svm {

/// Samples as kernels take them: less the origin, and with their squared norms.
template <class T>
struct Vectors {
  Samples<T> samples;
  Array<const T, 1> squared_norms;
};

/// With an origin this makes a dense copy; with an empty one it shares the samples.
template <class T>
Vectors<T> make_vectors(const Exec& exec, const Samples<T>& samples,
                        const Array<const T, 1>& origin);

/// A bound on the magnitude of the kernel between vectors of at most this squared norm.
double kernel_bound(const KernelFunction& kernel, double squared_norm);

/// The same between any two of the vectors.
template <class T>
double kernel_bound(const Exec& exec, const KernelFunction& kernel, const Vectors<T>& vectors);

/// Row numbers in the memory of `Exec`.
struct RowList {
  const int* rows;
  int count;
};

/// Row m of a result is `data + slots[m] * stride`.
template <class T>
struct Slots {
  T* data;
  Index stride;
  const int* slots;

  KOKKOS_FORCEINLINE_FUNCTION T* row(int m) const { return data + slots[m] * stride; }
};

/// Computes rows of the kernel matrix many at a time, as one fused product. The queries of one
/// object are all dense or all sparse.
template <class T>
class KernelRows {
 public:
  KernelRows(const Exec& exec, const KernelFunction& kernel, const Vectors<T>& points);

  /// out.row(m)[j] = K(queries[asked.rows[m]], points[columns.rows[j]]).
  void compute(const Exec& exec, const Vectors<T>& queries, RowList asked, RowList columns,
               Slots<T> out) const;

 private:
  KernelFunction kernel_;
  Vectors<T> points_;
  /// [features, batch]: the queries in hand, as columns. For sparse ones, zero between uses.
  Array<T, 2> staged_;
};

}  // namespace plait::ml::svm
