#pragma once

#include <plait/core/blas.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/sparse_product.hpp>

#include <numeric>

#include "linear/row_steps.hpp"
#include "preparation.hpp"

namespace plait::ml::linear {

/// The rows of all ranks, with a feature of ones after their last. Its products take several
/// vectors at once, one to a row.
template <class T>
class DesignMatrix {
 public:
  /// If it `may_centre`, dense features that lie far from zero are taken from an `origin`.
  DesignMatrix(const Exec& exec, const Samples<T>& samples, int most_vectors, bool may_centre,
               const Communicator& ranks)
      : exec_(exec), samples_(samples), ranks_(ranks) {
    require_host_memory("a linear model", 64.0 * static_cast<double>(width()));
    std::vector<Moments> moments = column_moments(exec, samples);
    join_moments(moments, ranks);
    if (may_centre && ranks.reduced(samples.is_sparse() ? 1 : 0) == 0 &&
        std::any_of(moments.begin(), moments.end(), is_far)) {
      for (const Moments& feature : moments) origin_.push_back(feature.mean);
      samples_.preparation = {};
      samples_ = prepare(exec, samples_, {1, {origin_, std::vector<double>(origin_.size(), 1)}});
    }
    std::vector<T> means(width());
    std::vector<T> squares(width(), static_cast<T>(ranks.reduced(rows())));
    for (Index f = 0; f < samples.features; ++f) {
      means[f] = origin_.empty() ? static_cast<T>(moments[f].mean) : 0;
      squares[f] = static_cast<T>(moments[f].squares);
    }
    means_ = upload(exec, label, means);
    squares_ = upload(exec, label, squares);
    if (samples.is_sparse()) {
      transpose();
    } else {
      packed_ = allocate<T>(exec, label, most_vectors * samples.features);
    }
  }

  /// Empty, or what was taken off each feature.
  const std::vector<double>& origin() const { return origin_; }
  Index rows() const { return samples_.rows; }
  Index width() const { return samples_.features + 1; }
  /// Dense rows are read once for many vectors; a sparse product would gain nothing by it.
  int outputs_together() const { return samples_.is_sparse() ? 1 : most_outputs; }
  /// Each feature's mean and Σ (x − mean)². That of the ones counts as 0.
  const Array<T, 1>& means() const { return means_; }
  const Array<T, 1>& squares() const { return squares_; }

  /// scores[c] = X · weights[c], for this rank's rows.
  void times(const Array<T, 2>& weights, const Array<T, 2>& scores) const {
    const Index n = samples_.features;
    if (samples_.is_sparse()) {
      for (Index c = 0; c < extent(scores, 0); ++c) {
        spmv<T>(exec_, {n, samples_.offsets, samples_.columns, samples_.values},
                Array<const T, 1>(weights.data() + c * width(), n),
                Array<T, 1>(scores.data() + c * rows(), rows()));
      }
    } else {
      const Array<T, 2> packed(packed_.data(), weights.extent(0), n);
      copy_rows(weights, packed);
      gemm(exec_, packed, samples_.dense, scores, {.transpose_b = true});
    }
    patterns::for_each_run(label, exec_, extent(scores, 0), rows(),
                           AddToRows<T>{{scores.data(), rows()}, {weights.data() + n, width()}});
  }

  /// sums[c] = Xᵀ · factors[c]. Collective.
  void transposed_times(const Array<T, 2>& factors, const Array<T, 2>& sums) const {
    const Index n = samples_.features;
    if (samples_.is_sparse()) {
      for (Index c = 0; c < extent(sums, 0); ++c) {
        spmv<T>(exec_, transposed_, Array<T, 1>(factors.data() + c * rows(), rows()),
                Array<T, 1>(sums.data() + c * width(), n));
      }
    } else {
      const Array<T, 2> packed(packed_.data(), sums.extent(0), n);
      gemm(exec_, factors, samples_.dense, packed);
      copy_rows(packed, sums);
    }
    for (Index c = 0; c < extent(sums, 0); ++c) {
      patterns::reduce_into(label, exec_, sums.data() + c * width() + n,
                            Array<const T, 1>(factors.data() + c * rows(), rows()), patterns::Sum{},
                            workspace_);
    }
    all_reduce(exec_, ranks_, sums);
  }

 private:
  static constexpr const char* label = "plait::ml::linear_design";

  /// Whether the products would lose over a digit to a feature's mean.
  static bool is_far(const Moments& feature) {
    return feature.mean * feature.mean > 100 * feature.variance();
  }

  /// The entries of the features, without the intercept's.
  void copy_rows(const Array<T, 2>& source, const Array<T, 2>& target) const {
    patterns::for_each_run(
        label, exec_, extent(source, 0), samples_.features,
        CopyRows<T>{{source.data(), extent(source, 1)}, {target.data(), extent(target, 1)}});
  }

  void transpose() {
    const auto offsets = to_host(exec_, samples_.offsets);
    const auto columns = to_host(exec_, samples_.columns);
    const auto values = to_host(exec_, samples_.values);
    const Index entries = offsets(rows()) - offsets(0);
    require_host_memory("the transposed samples",
                        2.0 * (sizeof(T) + sizeof(int)) * static_cast<double>(entries));
    io::SparseRows<T> result{std::vector<Index>(width()), std::vector<int>(entries),
                             std::vector<T>(entries)};
    for (Index e = offsets(0); e < offsets(rows()); ++e) ++result.offsets[columns(e) + 1];
    std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
    std::vector<Index> next = result.offsets;
    for (int row = 0; row < rows(); ++row) {
      for (Index e = offsets(row); e < offsets(row + 1); ++e) {
        result.columns[next[columns(e)]] = row;
        result.values[next[columns(e)]++] = values(e);
      }
    }
    const Samples<T> on_device = to_samples(exec_, rows(), result);
    transposed_ = {rows(), on_device.offsets, on_device.columns, on_device.values};
  }

  Exec exec_;
  Samples<T> samples_;
  Communicator ranks_;
  std::vector<double> origin_;
  Array<T, 1> means_, squares_;
  CompressedRows<T> transposed_;
  Array<T, 1> packed_;
  patterns::Workspace workspace_;
};

}  // namespace plait::ml::linear
