#include "linear/design.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>
#include <numeric>

#include "points.hpp"
#include "sparse_rows.hpp"

namespace plait::ml::linear {
namespace {

constexpr const char* design_label = "plait::ml::linear_design";
/// From so many vectors on, one walk of the sparse rows repays transposing them.
constexpr Index least_walked_together = 4;

/// Whether the products would lose over a digit to a feature's mean.
bool is_far(const Moments& feature) {
  return feature.mean * feature.mean > 100 * feature.variance();
}

/// A panel of the matrix Z of `gram`.
template <class T>
struct WeighRows {
  DensePoints<T> points;
  T constant;
  Reference<T, 2> roots;
  const Index* rows;
  const Variable* variables;
  Reference<T, 2> panel;

  KOKKOS_FUNCTION void operator()(Index m, Index first, Index last) const {
    const T* __restrict const x = points.row(rows[m]);
    T* __restrict const z = &panel(m, 0);
    if (variables == nullptr) {
      const T root = roots(0, rows[m]);
      for (Index a = first; a < simd::min<Index>(last, points.columns); ++a) z[a] = root * x[a];
      if (last > points.columns) z[points.columns] = root * constant;
      return;
    }
    for (Index a = first; a < last; ++a) {
      const Variable own = variables[a];
      z[a] =
          roots(own.output, rows[m]) * (own.feature < points.columns ? x[own.feature] : constant);
    }
  }
};

/// A block makes one variable's row of ZᵀZ, from the rows that have its feature.
template <class T>
struct AddSparseGram {
  SparsePoints<T> points;
  SparsePoints<T> by_feature;
  T constant;
  Reference<T, 2> roots;
  const Variable* variables;
  /// [outputs, features + 1]: each variable's position, or −1.
  const int* places;
  Reference<double, 2> gram;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Variable own = variables[block.index()];
    const bool is_constant = own.feature == points.columns;
    const Index end = is_constant ? points.rows : by_feature.starts[own.feature + 1];
    for (Index e = is_constant ? 0 : by_feature.starts[own.feature]; e < end; ++e) {
      const Index row = is_constant ? e : by_feature.features[e];
      const double z =
          double{roots(own.output, row)} * (is_constant ? constant : by_feature.values[e]);
      for (Index output = 0; output < roots.rows && z != 0; ++output)
        add_row(block, row, z * roots(output, row), places + output * (points.columns + 1));
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_row(const Block& block, Index row, double factor, const int* at) const {
    const Stored<T> stored = points.stored(row);
    const int* const features = points.features + points.starts[row];
    block.for_each(stored.count + 1, [&](int e) {
      const int place = at[e < stored.count ? features[e] : points.columns];
      if (place >= 0)
        gram(block.index(), place) += factor * (e < stored.count ? stored.data[e] : constant);
    });
  }
};

}  // namespace

template <class T>
DesignMatrix<T>::DesignMatrix(const Exec& exec, const Samples<T>& samples,
                              const LinearOptions& options, const Communicator& ranks)
    : exec_(exec),
      samples_(samples),
      ranks_(ranks),
      constant_(static_cast<T>(!options.fit_intercept ? 0
                               : options.liblinear    ? options.intercept_scaling
                                                      : 1)),
      has_free_intercept_(options.fit_intercept && !options.liblinear),
      is_sparse_anywhere_(ranks.reduced(samples.is_sparse() ? 1 : 0) > 0),
      total_rows_(static_cast<double>(ranks.reduced(samples.rows))) {
  require_host_memory("a linear model", 8.0 * static_cast<double>(width()));
  used_ = UsedFeatures<T>::if_few(exec, samples, ranks);
  if (used_) samples_ = used_->narrowed(samples);
  require_host_memory("a linear model", 64.0 * static_cast<double>(width()));
  std::vector<Moments> moments = column_moments(exec, samples_);
  join_moments(moments, ranks);
  if (has_free_intercept_ && !is_sparse_anywhere_ && std::ranges::any_of(moments, is_far)) {
    for (Moments& feature : moments) origin_.push_back(std::exchange(feature.mean, 0));
    samples_.preparation = {};
    samples_ = prepare(exec, samples_, {1, {origin_, std::vector<double>(origin_.size(), 1)}});
  }
  suits_row_space_ = !is_sparse_anywhere_ && ranks.size() == 1 && options.l1_ratio == 0 &&
                     RowSpace<T>::suits(rows(), moments);
  describe(moments);
}

template <class T>
void DesignMatrix<T>::describe(std::span<const Moments> moments) {
  std::vector<T> means;
  std::vector<T> squares;
  for (const Moments& feature : moments) {
    const double of_mean = constant_ == 0 ? feature.count * feature.mean * feature.mean : 0;
    means.push_back(constant_ == 0 ? 0 : static_cast<T>(feature.mean / constant_));
    squares.push_back(static_cast<T>(feature.squares + of_mean));
  }
  means.push_back(0);
  squares.push_back(static_cast<T>(total_rows_ * constant_ * constant_));
  means_ = upload(exec_, design_label, means);
  squares_ = upload(exec_, design_label, squares);
  total_entries_ =
      static_cast<double>(ranks_.reduced(size_of(samples_.dense) + size_of(samples_.values)));
}

// A value from memory costs about 15 multiply-adds, and a gathered one 40.
template <class T>
double DesignMatrix<T>::step_cost(double vectors, double entries) const {
  return 2e6 + entries / ranks_.size() *
                   (is_sparse_anywhere_ ? 80 * std::sqrt(vectors) : std::max(30.0, 3 * vectors));
}

template <class T>
double DesignMatrix<T>::row_space_price(double vectors) const {
  if (!suits_row_space_ || row_space_) return simd::infinity<double>;
  return RowSpace<T>::cost(total_rows_, static_cast<double>(samples_.features)) /
         (step_cost(vectors) - step_cost(vectors, total_rows_ * total_rows_));
}

template <class T>
void DesignMatrix<T>::enter_row_space() {
  samples_ = row_space_.emplace(Matrix<const T>(exec_, samples_.dense)).coordinates();
  describe(column_moments(exec_, samples_));
}

template <class T>
std::vector<T> DesignMatrix<T>::in_row_space(const std::vector<T>& weights) const {
  if (weights.empty() || !row_space_) return weights;
  const Matrix<T> given(exec_, upload(exec_, design_label, weights, 1, weights.size()));
  std::vector<T> own =
      row_space_->from_features(given.slice({0, 1}, {0, given.columns() - 1})).to_vector();
  own.push_back(weights.back());
  return own;
}

// Samples may be some rows of larger arrays, and a SparseMatrix is not.
template <class T>
const Samples<T>& DesignMatrix<T>::transposed() const {
  if (transposed_.is_sparse()) return transposed_;
  const Vector<const Index> given(exec_, samples_.offsets);
  const Index first = given.get(0);
  const Index entries = given.get(rows()) - first;
  require_memory("the transposed samples", 32.0 * static_cast<double>(entries));
  const Vector<T> values =
      Vector<const T>(exec_, samples_.values).slice(first, first + entries).clone();
  const SparseMatrix<T> matrix(exec_, samples_.features, IndexVector(given - first).view(),
                               Array<const int, 1>(samples_.columns.data() + first, entries),
                               values.view());
  return transposed_ = matrix.transposed().samples();
}

template <class T>
Matrix<T> DesignMatrix<T>::buffer(int which, Index rows, Index columns) const {
  Vector<T>& held = buffers_[which];
  if (held.size() < rows * columns) held = Vector<T>::uninitialized(exec_, rows * columns);
  return {exec_, Array<T, 2>(held.data(), rows, columns)};
}

template <class T>
void DesignMatrix<T>::multiply_sparse(const Samples<T>& left, const Matrix<T>& vectors,
                                      const Matrix<T>& products) const {
  if (vectors.rows() < least_walked_together) {
    for (Index c = 0; c < vectors.rows(); ++c) {
      spmv<T>(exec_, {left.features, left.offsets, left.columns, left.values},
              vectors.row(c).view(), products.row(c).view());
    }
    return;
  }
  const Matrix<T> right = buffer(0, left.features, vectors.rows());
  const Matrix<T> product = buffer(1, left.rows, vectors.rows());
  right.assign(vectors.transposed());
  multiply_sparse_rows<T, T>(left, right, product);
  products.assign(product.transposed());
}

template <class T>
void DesignMatrix<T>::times(const Array<T, 2>& weights, const Array<T, 2>& scores) const {
  const Matrix<T> all(exec_, weights);
  const Matrix<T> own = all.slice({0, all.rows()}, {0, samples_.features});
  const Matrix<T> result(exec_, scores);
  if (samples_.is_sparse()) {
    multiply_sparse(samples_, own, result);
  } else {
    const Matrix<const T> packed = buffer(0, own.rows(), own.columns()).assign(own);
    ml::detail::multiply<T>(exec_, packed.local(),
                            Matrix<const T>(exec_, samples_.dense).transposed().local(),
                            result.data());
  }
  result += constant_ * all.column(samples_.features);
}

template <class T>
void DesignMatrix<T>::transposed_times(const Array<T, 2>& factors, const Array<T, 2>& sums) const {
  const Matrix<T> left(exec_, factors);
  const Matrix<T> all(exec_, sums);
  const Matrix<T> own = all.slice({0, all.rows()}, {0, samples_.features});
  if (samples_.is_sparse()) {
    multiply_sparse(transposed(), left, own);
  } else {
    const Matrix<T> packed = buffer(0, own.rows(), own.columns());
    ml::detail::multiply<T>(exec_, Matrix<const T>(left).local(),
                            Matrix<const T>(exec_, samples_.dense).local(), packed.data());
    own.assign(packed);
  }
  const Vector<T> of_constant = all.column(samples_.features);
  for (Index c = 0; c < all.rows(); ++c) {
    patterns::reduce_into(design_label, exec_, sums.data() + c * width() + samples_.features,
                          Array<const T, 1>(factors.data() + c * rows(), rows()), patterns::Sum{},
                          workspace_);
  }
  if (constant_ != 1) of_constant *= constant_;
  all_reduce(exec_, ranks_, sums);
}

template <class T>
void DesignMatrix<T>::add_dense_gram(const Matrix<T>& roots, const Variable* variables,
                                     const Matrix<double>& total) const {
  const IndexVector kept = find(Vector<T>(column_sums(roots)) > 0);
  const Index step =
      std::min(kept.size(), std::max<Index>(2048, work_sizes<>.buffer_entries / total.rows()));
  const auto panel = Matrix<T>::uninitialized(exec_, step, total.rows());
  for (Index first = 0; first < kept.size(); first += step) {
    const Matrix<T> z = panel.slice(0, std::min(step, kept.size() - first));
    patterns::for_each_run(design_label, exec_, z.rows(), z.columns(),
                           WeighRows<T>{dense_points(samples_), constant_, roots.local(),
                                        kept.data() + first, variables, z.local()});
    total += transpose(z) * z;
  }
}

template <class T>
Matrix<double> DesignMatrix<T>::gram(const Matrix<T>& roots,
                                     std::span<const Variable> variables) const {
  std::vector<Variable> listed(variables.begin(), variables.end());
  for (int f = 0; variables.empty() && f < width(); ++f) listed.push_back({0, f});
  const auto on_device = upload(exec_, design_label, listed);
  Matrix<double> total(exec_, std::ssize(listed), std::ssize(listed));
  if (samples_.is_sparse()) {
    std::vector<int> places(roots.rows() * width(), -1);
    for (int a = 0; a < std::ssize(listed); ++a)
      places[listed[a].output * width() + listed[a].feature] = a;
    const auto table = upload(exec_, design_label, places);
    for_each_block("plait::ml::linear_gram", exec_, {.blocks = total.rows(), .multiplies = false},
                   AddSparseGram<T>{sparse_points(samples_), sparse_points(transposed()), constant_,
                                    roots.local(), on_device.data(), table.data(), total.local()});
    exec_.fence();
  } else {
    add_dense_gram(roots, variables.empty() ? nullptr : on_device.data(), total);
    exec_.fence();
  }
  all_reduce(exec_, ranks_, total.view());
  return total;
}

template <class T>
void DesignMatrix<T>::to_model(const Matrix<T>& weights, Linear<T>& model) const {
  Matrix<T> own = weights.slice({0, weights.rows()}, {0, samples_.features}).clone();
  if (row_space_) own = row_space_->to_features(own);
  const Vector<double> intercepts = constant_ * cast<double>(weights.column(samples_.features));
  if (!origin_.empty())
    intercepts -= cast<double>(own) * Vector<double>(exec_, upload(exec_, design_label, origin_));
  model.weights = used_ ? used_->widened(own.view()) : Array<T, 2>(own.view());
  model.intercepts = intercepts.view();
}

template <class T>
std::vector<T> DesignMatrix<T>::from_model(std::span<const double> weights,
                                           double intercept) const {
  std::vector<T> own(used_ ? samples_.features : std::ssize(weights));
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = static_cast<T>(weights[used_ ? used_->list()[i] : i]);
  intercept = std::inner_product(origin_.begin(), origin_.end(), weights.begin(), intercept);
  own.push_back(constant_ == 0 ? 0 : static_cast<T>(intercept / constant_));
  return in_row_space(own);
}

PLAIT_INSTANTIATE_CLASS(DesignMatrix);

}  // namespace plait::ml::linear
