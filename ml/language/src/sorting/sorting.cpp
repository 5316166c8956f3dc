#include <plait/ml/sorting.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_fma.hpp>
#include <plait/core/top_k.hpp>
#include <plait/ml/building.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include "row_sets.hpp"

namespace plait::ml::detail {
namespace {

constexpr const char* sort_label = "plait::ml::sort";

/// Beyond this a block's selection, whose work grows with k², is slower than a sort of the row.
constexpr Index most_selected_by_block = 512;

/// A block for each row. Its selection passes over NaN and −∞, so a row that has either is marked.
template <class T>
struct TopOfRows {
  Reference<const T, 2> matrix;
  Reference<T, 2> values;
  Reference<Index, 2> positions;
  int* is_unfinished;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index i = block.index();
    const T* const row = matrix(i).data;
    const auto k = static_cast<int>(values.columns);
    auto* const best = block.template scratch<Largest<T>>();
    const auto rank = [&](simd::Slice<L> at) PLAIT_INLINE {
      const L x = at.load(row);
      // NOLINTNEXTLINE(misc-redundant-expression)
      return x == x ? x : simd::broadcast<L>(simd::infinity<T>);
    };
    plait::top_k(block, best, k, static_cast<int>(matrix.columns), rank,
                 [](int column) { return column; });
    block.for_each(k, [&](int n) {
      values(i, n) = best[n].value;
      positions(i, n) = best[n].column;
    });
    block.single([&] {
      is_unfinished[i] = best[0].value == simd::infinity<T> || best[k - 1].column < 0 ? 1 : 0;
    });
  }
};

/// Bins of one width.
struct Bins {
  double count;
  double low;
  double high;
  double width = (high - low) / count;
  double per_unit = count / (high - low);

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L edge(L bin) const {
    const L below = simd::multiply_add(bin, simd::broadcast<L>(width), simd::broadcast<L>(low));
    return bin < count ? below : simd::broadcast<L>(high);
  }
};

struct EdgeOf : OnLanes {
  Bins bins;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L bin) const {
    return bins.edge(bin);
  }
};

/// −1 outside. A division may round either way, so the edges themselves decide.
struct BinOf : Costly<8> {
  Bins bins;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L operator()(L x) const {
    const L nearest = simd::floor((x - bins.low) * bins.per_unit + 0.5);
    const L bin = simd::min(x < bins.edge(nearest) ? nearest - 1 : nearest,
                            simd::broadcast<L>(bins.count - 1));
    return x >= bins.low && x <= bins.high ? bin : simd::broadcast<L>(-1);
  }
};

template <class T>
struct StartsRun {
  const T* sorted;
  Index count;

  /// The end counts as one more start.
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Index i) const {
    return i == 0 || i == count ||
           (sorted[i] != sorted[i - 1] && !patterns::detail::is_nan(sorted[i - 1]));
  }
};

/// `count_before` gives, for positions in `sorted`, how many entries come before them.
template <class T, class CountBefore>
ValueCounts<T> runs_of(const Vector<T>& sorted, const CountBefore& count_before) {
  const IndexVector starts =
      find(sorted.exec(), 0, sorted.size() + 1, StartsRun<T>{sorted.data(), sorted.size()});
  const IndexVector& before = count_before(starts);
  const Index runs = starts.size() - 1;
  return {unchecked_rows(sorted, starts.slice(0, runs)),
          before.slice(1, runs + 1) - before.slice(0, runs)};
}

/// The entry at `place` in the order of all ranks' entries. Each all-reduce settles a byte of it.
template <class T>
double entry_at(Index place, const std::vector<T>& own_sorted, const Communicator& ranks) {
  using Key = std::uint64_t;
  constexpr Key sign = Key{1} << 63U;
  const auto key_of = [](T x) {
    // Adding 0 turns −0 into 0.
    const auto bits = simd::bit_cast<Key>(static_cast<double>(x) + 0.0);
    return bits < sign ? bits | sign : ~bits;
  };
  Key key = 0;
  std::array<Index, 256> below{};
  for (Key unit = Key{1} << 56U; unit > 0; unit >>= 8U) {
    for (Key digit = 0; digit < below.size(); ++digit) {
      below[digit] =
          std::ranges::lower_bound(own_sorted, key + digit * unit, {}, key_of) - own_sorted.begin();
    }
    ranks.all_reduce(std::span<Index>(below));
    key += unit * (std::ranges::upper_bound(below, place) - below.begin() - 1);
  }
  return simd::bit_cast<double>(key < sign ? ~key : key - sign);
}

}  // namespace

template <class T>
Vector<T> Sorting<T>::sort(Given v, Order order) {
  return {v.exec(), patterns::sort(sort_label, v.exec(), v.gathered().view(), order)};
}

template <class T>
IndexVector Sorting<T>::argsort(Given v, Order order) {
  return {v.exec(), patterns::argsort(sort_label, v.exec(), v.gathered().view(), order)};
}

template <class T>
Top<T, 1> Sorting<T>::top_k(Given v, Index k) {
  const Communicator ranks = v.ranks();
  const RowSplit split = v.is_divided() ? split_of(v.size(), ranks) : RowSplit{0, v.size()};
  require(0 <= k && k <= split.total, "the k of top_k is ", k, "; expected 0 to ", split.total);
  if (v.is_divided()) {
    const Top<T, 1> own = top_k(v.own_rows(), std::min(k, v.size()));
    own.positions += split.first;
    const Top<T, 1> best = top_k(own.values.over_ranks(ranks).gathered(), k);
    return {best.values,
            unchecked_rows(own.positions.over_ranks(ranks).gathered(), best.positions)};
  }
  const IndexVector positions(
      v.exec(), patterns::select(sort_label, v.exec(), v.packed().view(), 0, k, Order::descending));
  return {unchecked_rows(v, positions), positions};
}

template <class T>
Top<T, 2> Sorting<T>::row_top_k(const Matrix<const T>& a, Index k) {
  require(0 <= k && k <= a.columns(), "the k of row_top_k is ", k, "; expected 0 to ", a.columns());
  const Exec& exec = a.exec();
  auto values = Matrix<T>::uninitialized(exec, a.rows(), k);
  auto positions = Matrix<Index>::uninitialized(exec, a.rows(), k);
  const auto unfinished = Vector<int>::uninitialized(exec, a.rows());
  unfinished.assign(k > 0 ? 1 : 0);
  if constexpr (std::is_floating_point_v<T>) {
    if (k > 0 && k <= most_selected_by_block && a.columns() <= simd::largest<int>) {
      for_each_block(sort_label, exec,
                     {.blocks = a.rows(),
                      .scratch_bytes = top_k_room(static_cast<int>(k)) * Index{sizeof(Largest<T>)},
                      .multiplies = false},
                     TopOfRows<T>{a.local(), values.local(), positions.local(), unfinished.data()});
    }
  }
  for (const Index i : find(unfinished).to_vector()) {
    const Top<T, 1> top = top_k(a.row(i), k);
    values.row(i) = top.values;
    positions.row(i) = top.positions;
  }
  const Inspection found = inspected(a);
  return {std::move(values).divided_like(found), std::move(positions).divided_like(found)};
}

template <class T>
double Sorting<T>::median(Given v) {
  const Index count = v.total_rows();
  if (count == 0 || std::isnan(static_cast<double>(max(v)))) return simd::not_a_number<double>;
  const auto mean_of = [](double low, double high) {
    return low == high ? low : low / 2 + high / 2;
  };
  if (v.is_divided()) {
    const std::vector<T> own = sort(v.own_rows(), Order::ascending).to_vector();
    const double high = entry_at(count / 2, own, v.ranks());
    return count % 2 == 1 ? high : mean_of(entry_at(count / 2 - 1, own, v.ranks()), high);
  }
  const std::vector<Index> middle = download(
      v.exec(), patterns::select(sort_label, v.exec(), v.view(), (count - 1) / 2, count / 2 + 1));
  return mean_of(static_cast<double>(v.get(middle.front())),
                 static_cast<double>(v.get(middle.back())));
}

template <class T>
Histogram Sorting<T>::histogram(Given v, Index bins,
                                std::optional<std::pair<double, double>> given) {
  require(bins >= 1 && bins < simd::largest<int>, "a histogram has ", bins,
          " bins; expected 1 to 2^31 − 2");
  auto [low, high] = given                 ? *given
                     : v.total_rows() == 0 ? std::pair(0.0, 1.0)
                                           : std::pair<double, double>(min(v), max(v));
  require(low <= high && std::isfinite(high - low), "a histogram runs from ", low, " to ", high,
          "; expected finite ends in ascending order");
  if (low == high) {
    const double half =
        std::max(0.5, 4 * std::abs(low) * simd::epsilon<double> * static_cast<double>(bins));
    low -= half;
    high += half;
  }
  const Exec& exec = v.exec();
  const Bins all_bins{static_cast<double>(bins), low, high};
  const Vector<double> edges = map(cast<double>(range(exec, 0, bins + 1)), EdgeOf{{}, all_bins});
  require(all_bins.width > 4 * simd::epsilon<double> * std::max(-low, high) &&
              std::isfinite(all_bins.per_unit),
          "a histogram runs from ", low, " to ", high, ", which is too narrow for ", bins, " bins");
  const IndexVector counts(exec, bins);
  const auto more = IndexVector::uninitialized(exec, bins);
  const Index batch =
      std::max(work_sizes<>.buffer_entries / 4, 16 * bins) * std::min(concurrent_blocks(exec), 64);
  const auto keys = Vector<int>::uninitialized(exec, std::min(batch, v.size()));
  const patterns::Workspace workspace;
  for (Index first = 0; first < v.size(); first += batch) {
    const Vector<int> part = keys.slice(0, std::min(batch, v.size() - first));
    part.assign(map(cast<double>(v.slice(first, first + part.size())), BinOf{{}, all_bins}));
    patterns::group_by_reduce("plait::ml::histogram", exec, more.view(), part.view(),
                              patterns::constant(Index{1}), patterns::Sum{}, workspace);
    counts += more;
  }
  if (v.is_divided()) all_reduce(exec, v.ranks(), counts.view());
  return {counts, edges};
}

template <class T>
ValueCounts<T> Sorting<T>::value_counts(Given v) {
  ValueCounts<T> own = runs_of(sort(v.own_rows(), Order::ascending), std::identity());
  if (!v.is_divided()) return own;
  const Vector<T> values = own.values.over_ranks(v.ranks()).gathered();
  const IndexVector order = argsort(values, Order::ascending);
  const IndexVector before(v.exec(), order.size() + 1);
  before.slice(1, before.size())
      .assign(cumulative_sum(unchecked_rows(own.counts.over_ranks(v.ranks()).gathered(), order)));
  return runs_of<T>(unchecked_rows(values, order), [&](const IndexVector& starts) {
    return IndexVector(unchecked_rows(before, starts));
  });
}

PLAIT_INSTANTIATE_STRUCT(Sorting);
template struct Sorting<int>;
template struct Sorting<Index>;

}  // namespace plait::ml::detail
