#include "kmeans/merging.hpp"

#include <plait/core/arg_max.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/fused.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>
#include <numeric>

namespace plait::ml::kmeans {
namespace {

/// One block finds the cheapest partner of one listed centre, from its products with all.
template <class T>
struct FindPartners {
  Reference<T, 2> products;
  const Index* listed;
  const T* squares;
  /// NaN for a centre that is gone, which is then passed over.
  const T* inverse_weights;
  Largest<T>* partners;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index own = listed[block.index()];
    const T* const row = &products(block.index(), 0);
    block.single([&] { products(block.index(), own) = simd::not_a_number<T>; });
    const Largest<T> best =
        arg_max(block, block.template scratch<ArgMaxScratch<T>>(),
                static_cast<int>(products.columns), [&](simd::Slice<L> at) PLAIT_INLINE {
                  return (T{2} * at.load(row) - at.load(squares) - squares[own]) /
                         (at.load(inverse_weights) + inverse_weights[own]);
                });
    block.single([&] { partners[block.index()] = best; });
  }
};

template <class T>
class Merger {
 public:
  /// The centres are taken about their mean, so that products give their distances.
  Merger(const Matrix<T>& centres, std::vector<double> weights)
      : exec_(centres.exec()),
        mean_(cast<T>(column_sums(cast<double>(centres)) / centres.rows())),
        points_(centres - transpose(mean_)),
        weights_(std::move(weights)),
        partners_(weights_.size()) {
    for (double& weight : weights_) weight = std::max(weight, 1e-6);
  }

  Matrix<T> run(Index count) {
    std::vector<Index> alive(weights_.size());
    std::iota(alive.begin(), alive.end(), 0);
    for (std::vector<Index> stale = alive; std::ssize(alive) > count;) {
      find_partners(stale);
      const std::vector<bool> changed = merge_cheapest(alive, std::ssize(alive) - count);
      std::erase_if(alive, [&](Index i) { return std::isnan(weights_[i]); });
      // A merge brings no centre nearer to a third than the nearer of the two was.
      stale.clear();
      std::copy_if(alive.begin(), alive.end(), std::back_inserter(stale),
                   [&](Index i) { return changed[i] || changed[partners_[i].column]; });
    }
    return points_[list_of(alive)] + transpose(mean_);
  }

 private:
  template <class V>
  Vector<V> list_of(const std::vector<V>& values) const {
    return {exec_, upload(exec_, "plait::ml::kmeans_merges", values)};
  }

  void find_partners(const std::vector<Index>& centres) {
    const Vector<T> squares = row_sums(square(points_));
    const Vector<T> inverse_weights = cast<T>(1 / list_of(weights_));
    const IndexVector listed = list_of(centres);
    const auto found = allocate<Largest<T>>(exec_, "plait::ml::kmeans_partners", centres.size());
    const Index step =
        std::min(listed.size(), std::max<Index>(256, work_sizes<>.buffer_entries / points_.rows()));
    const auto buffer = Matrix<T>::uninitialized(exec_, step, points_.rows());
    const Matrix<T> columns = transpose(points_);
    for (Index first = 0; first < listed.size(); first += step) {
      const IndexVector part = listed.slice(first, std::min(first + step, listed.size()));
      const Matrix<T> products = buffer.slice(0, part.size());
      fuse(set(products, product(unchecked_rows(points_, part), columns)));
      for_each_block(
          "plait::ml::kmeans_partners", exec_,
          {.blocks = part.size(), .scratch_bytes = sizeof(ArgMaxScratch<T>), .multiplies = false},
          FindPartners<T>{products.local(), part.data(), squares.data(), inverse_weights.data(),
                          found.data() + first});
    }
    const std::vector<Largest<T>> partners = download(exec_, found);
    for (std::size_t i = 0; i < centres.size(); ++i) partners_[centres[i]] = partners[i];
  }

  /// Each spare centre has a cheap partner, so the `spare` cheapest are all worth merging, as far
  /// as they do not overlap. Returns the centres that took part.
  std::vector<bool> merge_cheapest(std::vector<Index> order, Index spare) {
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return partners_[a].value > partners_[b].value; });
    std::vector<bool> changed(weights_.size());
    std::vector<Index> kept;
    std::vector<Index> gone;
    std::vector<T> shares;
    for (const Index own : std::span(order).first(spare)) {
      const Index other = partners_[own].column;
      require(other >= 0, "the distances between the centres overflow; scale the samples");
      if (changed[own] || changed[other]) continue;
      changed[own] = changed[other] = true;
      kept.push_back(own);
      gone.push_back(other);
      weights_[own] += weights_[other];
      shares.push_back(static_cast<T>(weights_[other] / weights_[own]));
      weights_[other] = simd::not_a_number<double>;
    }
    const IndexVector targets = list_of(kept);
    points_.put(targets, points_[targets] +
                             times(list_of(shares), points_[list_of(gone)] - points_[targets]));
    return changed;
  }

  Exec exec_;
  Vector<T> mean_;
  Matrix<T> points_;
  /// NaN for a centre that is gone.
  std::vector<double> weights_;
  /// Each centre's cheapest partner, and minus the inertia that merging with it adds.
  std::vector<Largest<T>> partners_;
};

}  // namespace

template <class T>
Matrix<T> merged_centres(const Matrix<T>& centres, std::vector<double> weights, Index count) {
  return Merger<T>(centres, std::move(weights)).run(count);
}

PLAIT_INSTANTIATE(merged_centres);

}  // namespace plait::ml::kmeans
