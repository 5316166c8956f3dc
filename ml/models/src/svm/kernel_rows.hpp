#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/svm.hpp>

namespace plait::ml::svm {

/// Samples as kernels take them: less the origin, and with their squared norms.
template <class T>
struct Vectors {
  Samples<T> samples;
  Vector<T> squared_norms;
};

/// A copy, if they are sparse.
template <class T>
Matrix<const T> dense_rows(const Exec& exec, const Samples<T>& samples);

/// With an origin this makes a dense copy; with an empty one it shares the samples.
template <class T>
Vectors<T> make_vectors(const Exec& exec, const Samples<T>& samples,
                        const Array<const T, 1>& origin);

/// A bound on the magnitude of the kernel between vectors of at most this squared norm.
double kernel_bound(const KernelFunction& kernel, double squared_norm);

/// The same between any two of the vectors.
template <class T>
double kernel_bound(const KernelFunction& kernel, const Vectors<T>& vectors);

using RowList = Vector<const int>;

/// Computes rows of the kernel matrix many at a time, as one fused product. The queries of one
/// object are all dense or all sparse.
template <class T>
class KernelRows {
 public:
  KernelRows(const KernelFunction& kernel, const Vectors<T>& points);

  const KernelFunction& kernel() const { return kernel_; }
  const Vectors<T>& points() const { return points_; }

  /// out(slots(m), j) = K(queries(asked(m)), points(columns(j))).
  void compute(const Vectors<T>& queries, const RowList& asked, const RowList& columns,
               const Matrix<T>& out, const RowList& slots) const;

 private:
  KernelFunction kernel_;
  Vectors<T> points_;
  /// The points, without the features that sparse ones never have. If any is left out: those that
  /// are kept, and each feature's place among them or −1.
  Samples<T> narrow_;
  Array<int, 1> kept_;
  Array<int, 1> places_;
  /// [kept features, batch]: the queries in hand, as columns. For sparse ones, zero between uses.
  Matrix<T> staged_;
  Vector<T> query_norms_;
};

}  // namespace plait::ml::svm
