#include <plait/core/memory.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/progress.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "kmeans/seeding.hpp"
#include "nearest/centres.hpp"
#include "nearest/distances.hpp"
#include "points.hpp"
#include "row_sets.hpp"

namespace plait::ml::kmeans {
namespace {

constexpr int sampled_per_seed = 16;
constexpr int trials_per_seed = 4;
constexpr int candidates_per_batch = 128;
constexpr int tried_rows = team_form ? 64 : 192;

/// Writes the squared distances of a block's rows from the candidates, and what each would save.
template <class Points, class T = typename Points::Scalar>
struct TryCandidates {
  Points points;
  nearest::CentreTable<T> candidates;
  const int* counting;
  const T* squared_norms;
  const T* closest;
  const T* weights;
  T* squares;
  double* gains;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    using Wide = typename Block::template Lane<double>;
    const Index first = block.index() * tried_rows;
    const int rows = rows_from(first, tried_rows, points.rows);
    T* const own = squares + first * candidates_per_batch;
    points.from(first).multiply(
        block, counting, rows, Rows<T>{candidates.transposed, candidates.stride},
        candidates_per_batch, [&](int m, simd::Slice<L> at, L product) PLAIT_INLINE {
          const L square = squared_norms[first + m] + (at.load(candidates.terms) - T{2} * product);
          at.store(own + m * candidates_per_batch, simd::max(square, L{}));
        });
    block.template for_each_slice<double>(candidates_per_batch, [&](auto at) {
      Wide gain{};
      for (int m = 0; m < rows; ++m) {
        const Wide square = simd::convert<Wide>(at.load(own + m * candidates_per_batch));
        gain += simd::max(double{closest[first + m]} - square, Wide{}) * double{weights[first + m]};
      }
      at.store(gains + block.index() * candidates_per_batch, gain);
    });
  }
};

template <class T>
struct KeepClosest {
  const T* squares;
  /// By candidate: 0 if it was chosen, else infinity.
  const T* penalties;
  Index rows;
  T* closest;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * tried_rows;
    block.for_each(rows_from(first, tried_rows, rows), [&](int m) {
      const T* const own = squares + (first + m) * candidates_per_batch;
      L least = simd::broadcast<L>(closest[first + m]);
      for (int c = 0; c < candidates_per_batch; c += simd::width<L>)
        least = simd::min(least, simd::load<L>(own + c) + simd::load<L>(penalties + c));
      closest[first + m] = simd::min_of(least);
    });
  }
};

/// A batch's candidates are all drawn before any is chosen. Each then stands with the share of its
/// squared distance that earlier choices have left it, which is the chance of a fresh draw.
template <class T>
class BatchedSeeding {
 public:
  BatchedSeeding(const Exec& exec, const Samples<T>& samples, RowSplit split, int clusters,
                 const Random& random, const Communicator& ranks)
      : exec_(exec),
        ranks_(ranks),
        random_(random),
        clusters_(clusters),
        features_(samples.features),
        chosen_(nearest::fetch_rows(exec, samples, split, {random.below(split.total, 0)}, ranks)) {
    take_sample(samples, split);
    const std::string label = "plait::ml::kmeans_seeding";
    require_memory("seeding", static_cast<double>(sample_.rows) * candidates_per_batch * sizeof(T));
    device_weights_ = upload(exec, label, weights_);
    device_closest_ = upload(exec, label, closest_);
    squared_norms_ = allocate<T>(exec, label, sample_.rows);
    squares_ = allocate<T>(exec, label, sample_.rows, candidates_per_batch);
    gains_ =
        allocate<double>(exec, label, ceil_div(sample_.rows, tried_rows), candidates_per_batch);
    candidates_ = allocate<T>(exec, label, candidates_per_batch, features_);
    penalties_ = allocate<T>(exec, label, candidates_per_batch);
    counting_ = counting(exec, tried_rows);
  }

  Array<T, 2> choose() {
    for (int batch = 1; missing() > 0; ++batch) {
      Progress("k-means", "centres seeded").update(std::ssize(chosen_) / features_);
      const std::vector<Index> rows = draw(random_.at_step(batch));
      if (rows.empty()) break;
      const std::vector<T> points = nearest::fetch_rows(exec_, sample_, split_, rows, ranks_);
      keep_best(rows, points, try_candidates(points), random_.stream(1).at_step(batch));
    }
    // With too few distinct points in the sample, Lloyd's rounds relocate the repeats.
    for (Index i = 0; missing() > 0 || std::ssize(chosen_) % features_ != 0; ++i)
      chosen_.push_back(T{chosen_[i]});
    return upload(exec_, "plait::ml::kmeans_seeds", chosen_, clusters_, features_);
  }

 private:
  Index missing() const { return clusters_ - std::ssize(chosen_) / features_; }

  /// Half of the sample is drawn evenly, and half by the squared distance from the first seed, so
  /// that small, far groups are in it.
  void take_sample(const Samples<T>& samples, RowSplit split) {
    const std::string label = "plait::ml::kmeans_seeding";
    const auto seed = upload(exec_, label, chosen_);
    const auto norm =
        upload(exec_, label,
               std::array{std::inner_product(chosen_.begin(), chosen_.end(), chosen_.begin(), 0.0,
                                             std::plus(), std::multiplies<double>())});
    const auto measured = allocate<T>(exec_, label, samples.rows);
    nearest::row_distances<T>(exec_, samples, {seed.data(), norm.data()}, measured.data());
    const std::vector<T> squares = download(exec_, measured);
    const auto all = static_cast<double>(split.total);
    const double mean = ranks_.reduced(std::accumulate(squares.begin(), squares.end(), 0.0)) / all;
    const double share = sampled_per_seed * (clusters_ / all);
    std::vector<int> rows;
    for (int i = 0; i < samples.rows; ++i) {
      const double chance = share > 0.5 ? 1 : share * (1 + (mean > 0 ? squares[i] / mean : 1)) / 2;
      if (random_.stream(2).template uniform<double>(split.first + i) > chance) continue;
      rows.push_back(i);
      weights_.push_back(static_cast<T>(std::max(1.0, 1 / chance)));
      closest_.push_back(squares[i]);
    }
    sample_ = std::ssize(rows) == samples.rows ? samples : chosen_rows(exec_, samples, rows);
    split_ = split_of(sample_.rows, ranks_);
  }

  /// Rows of the sample of all ranks; none if each coincides with a seed.
  std::vector<Index> draw(const Random& random) const {
    std::vector<double> masses(closest_.size());
    double own = 0;
    for (std::size_t i = 0; i < masses.size(); ++i)
      masses[i] = own += double{weights_[i]} * closest_[i];
    std::vector<double> ends(ranks_.size() + 1);
    ends[ranks_.rank() + 1] = own;
    ranks_.all_reduce(std::span(ends));
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    if (!(ends.back() > 0)) return {};
    std::vector<Index> rows(candidates_per_batch);
    for (int c = 0; c < candidates_per_batch; ++c) {
      const double mass = random.uniform<double>(c) * ends.back();
      if (mass <= ends[ranks_.rank()] || mass > ends[ranks_.rank() + 1]) continue;
      const double within = std::min(own, mass - ends[ranks_.rank()]);
      rows[c] =
          split_.first + (std::lower_bound(masses.begin(), masses.end(), within) - masses.begin());
    }
    ranks_.all_reduce(std::span(rows));
    return rows;
  }

  /// Returns what each would take off the weighted sum of squares.
  std::vector<double> try_candidates(const std::vector<T>& points) {
    plait::copy(exec_, candidates_, points);
    if (table_) {
      table_->move_to(exec_, candidates_.data());
    } else {
      table_.emplace(exec_, candidates_,
                     typename nearest::Centres<T>::Layout{!sample_.is_sparse(), 0, false});
      table_->measure_from_origin(exec_, sample_, squared_norms_.data());
    }
    with_points(sample_, [&](auto rows) {
      for_each_block(
          "plait::ml::kmeans_try_seeds", exec_, {.blocks = extent(gains_, 0)},
          TryCandidates<decltype(rows)>{rows, table_->table(), counting_.data(),
                                        squared_norms_.data(), device_closest_.data(),
                                        device_weights_.data(), squares_.data(), gains_.data()});
    });
    const std::vector<double> of_blocks = download(exec_, gains_);
    std::vector<double> gains(candidates_per_batch);
    for (std::size_t i = 0; i < of_blocks.size(); ++i)
      gains[i % candidates_per_batch] += of_blocks[i];
    ranks_.all_reduce(std::span(gains));
    return gains;
  }

  void keep_best(const std::vector<Index>& rows, const std::vector<T>& points,
                 const std::vector<double>& gains, const Random& random) {
    const std::vector<T> apart = nearest::fetch_rows<T>(exec_, squares_, split_, rows, ranks_);
    const auto is_own = [&](Index row) {
      return row >= split_.first && row < split_.first + sample_.rows;
    };
    std::vector<T> drawn_at(rows.size());
    for (std::size_t c = 0; c < rows.size(); ++c)
      drawn_at[c] = is_own(rows[c]) ? closest_[rows[c] - split_.first] : 0;
    ranks_.all_reduce(std::span(drawn_at));

    std::vector<double> left(rows.size(), 1);
    std::vector<T> penalties(rows.size(), simd::infinity<T>);
    int best = -1;
    for (int c = 0, trials = 0; c < candidates_per_batch && missing() > 0; ++c) {
      if (random.uniform<double>(c) > left[c]) continue;
      // Two candidates that serve only each other tie; rounding must not pick between them.
      if (best < 0 || gains[c] * left[c] > gains[best] * left[best] * (1 + 1e-4)) best = c;
      if (++trials % trials_per_seed != 0) continue;
      chosen_.insert(chosen_.end(), points.begin() + best * features_,
                     points.begin() + (best + 1) * features_);
      penalties[best] = 0;
      for (int later = c + 1; later < candidates_per_batch; ++later) {
        const double square =
            rows[later] == rows[best] ? 0 : apart[later * candidates_per_batch + best];
        left[later] = std::min(left[later], square / drawn_at[later]);
      }
      best = -1;
    }

    plait::copy(exec_, penalties_, penalties);
    for_each_block(
        "plait::ml::kmeans_keep_seeds", exec_, {.blocks = extent(gains_, 0)},
        KeepClosest<T>{squares_.data(), penalties_.data(), sample_.rows, device_closest_.data()});
    closest_ = download(exec_, device_closest_);
    // The product leaves a seed a rounding away from itself.
    for (std::size_t c = 0; c < rows.size(); ++c) {
      if (penalties[c] == 0 && is_own(rows[c])) closest_[rows[c] - split_.first] = 0;
    }
    plait::copy(exec_, device_closest_, closest_);
    exec_.fence();
  }

  Exec exec_;
  Communicator ranks_;
  Random random_;
  int clusters_;
  Index features_;
  std::vector<T> chosen_;

  Samples<T> sample_;
  RowSplit split_{};
  /// By row of the sample: how many it stands for, and its squared distance from the seeds.
  std::vector<T> weights_;
  std::vector<T> closest_;
  Array<T, 1> device_weights_;
  Array<T, 1> device_closest_;
  Array<T, 1> squared_norms_;

  Array<T, 2> candidates_;
  std::optional<nearest::Centres<T>> table_;
  Array<T, 2> squares_;
  Array<double, 2> gains_;
  Array<T, 1> penalties_;
  Array<int, 1> counting_;
};

}  // namespace

template <class T>
Array<T, 2> seeds_in_batches(const Exec& exec, const Samples<T>& samples, RowSplit split,
                             int clusters, const Random& random, const Communicator& ranks) {
  return BatchedSeeding<T>(exec, samples, split, clusters, random, ranks).choose();
}

PLAIT_INSTANTIATE(seeds_in_batches);

}  // namespace plait::ml::kmeans
