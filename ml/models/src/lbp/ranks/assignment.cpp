#include "lbp/ranks/assignment.hpp"

#include <array>
#include <numeric>

#include "lbp/ranks/partition.hpp"

namespace plait::ml::lbp {
namespace {

/// If the order of the numbers cuts no more of the links, no search could gain much.
constexpr double short_cut = 0.01;
/// A rank with more than this multiple of the mean work gives up factors, whatever that cuts.
constexpr double overloaded = 1.1;

/// A factor goes where its *anchor* does: its variable with the fewest factors, so that the factors
/// of a hub spread. The variables are partitioned, each weighing as much as what it anchors.
class FactorAssigner {
 public:
  FactorAssigner(const Outline& outline, const Blocks& rows)
      : outline_(outline),
        rows_(rows),
        ranks_(rows.ranks()),
        slots_(outline.scopes),
        lookup_(rows, slots_),
        degrees_(lookup_.slots()) {
    for (const int slot : slots_) ++degrees_[slot];
    degrees_ = lookup_.fetch(lookup_.sum(degrees_));
    for (Index factor = 0; factor < outline.factor_count(); ++factor) {
      const auto scope = slots_of(factor);
      const auto anchor = std::ranges::min_element(
          scope, {}, [&](int slot) { return std::pair(degrees_[slot], lookup_.number(slot)); });
      anchors_.push_back(scope.empty() ? -1 : *anchor);
    }
    hub_degree_ = std::max<Index>(1000, ranks_.reduced(outline.factor_count()) / ranks_.size() / 8);
  }

  FactorRanks assign() const {
    const std::vector<Index> weights = anchored_work();
    std::vector<int> parts = lookup_.fetch(in_order(weights));
    if (const double cut = share_cut(parts); cut > short_cut) {
      if (auto found = partition_nodes(rows_, weights, arcs())) {
        std::vector<int> by_slot = lookup_.fetch(std::move(*found));
        if (share_cut(by_slot) < cut) parts = std::move(by_slot);
      }
    }
    FactorRanks result;
    for (const int anchor : anchors_)
      result.of_factor.push_back(anchor < 0 ? ranks_.rank() : parts[anchor]);
    level(result.of_factor);
    for (Index row = 0; row < rows_.own().size(); ++row) {
      if (degrees_[row] == 0) result.unused.push_back(lookup_.number(row));
    }
    return result;
  }

 private:
  std::span<const int> slots_of(Index factor) const {
    return std::span(slots_).subspan(outline_.starts[factor], outline_.scope(factor).size());
  }

  /// In passes over a table's entry. A message has a fixed cost too.
  Index work(Index factor) const {
    const Index arity = std::ssize(outline_.scope(factor));
    return arity > 1 ? arity * (outline_.sizes[factor] + 16) : outline_.sizes[factor];
  }

  std::vector<Index> anchored_work() const {
    std::vector<Index> sums(lookup_.slots());
    std::fill_n(sums.begin(), rows_.own().size(), 1);
    for (Index factor = 0; factor < outline_.factor_count(); ++factor) {
      if (anchors_[factor] >= 0) sums[anchors_[factor]] += work(factor);
    }
    return lookup_.sum(sums);
  }

  std::vector<int> in_order(const std::vector<Index>& weights) const {
    EvenCut cut(ranks_, std::accumulate(weights.begin(), weights.end(), Index{0}));
    std::vector<int> parts;
    parts.reserve(weights.size());
    for (const Index weight : weights) parts.push_back(cut.rank_of_next(weight));
    return parts;
  }

  /// A hub is shared in any case, and its links would all lie on one rank.
  template <class Visit>
  void for_each_link(const Visit& visit) const {
    for (Index factor = 0; factor < outline_.factor_count(); ++factor) {
      for (const int slot : slots_of(factor)) {
        if (slot != anchors_[factor] && degrees_[slot] <= hub_degree_)
          visit(anchors_[factor], slot);
      }
    }
  }

  double share_cut(const std::vector<int>& parts) const {
    std::array<double, 2> cut_and_all{};
    for_each_link([&](int a, int b) {
      cut_and_all[0] += parts[a] != parts[b] ? 1 : 0;
      ++cut_and_all[1];
    });
    ranks_.all_reduce<double>(cut_and_all);
    return cut_and_all[0] / std::max(1.0, cut_and_all[1]);
  }

  Mail<Arc> arcs() const {
    Mail<Arc> arcs(ranks_.size());
    for_each_link([&](int first, int second) {
      const int a = lookup_.number(first);
      const int b = lookup_.number(second);
      arcs[rows_.owner(a)].push_back({a, b});
      arcs[rows_.owner(b)].push_back({b, a});
    });
    return arcs;
  }

  /// Where few variables anchor all the work, no partition of them is even.
  void level(std::vector<int>& destinations) const {
    const int count = ranks_.size();
    std::vector<Index> own(count);
    for (Index factor = 0; factor < std::ssize(destinations); ++factor)
      own[destinations[factor]] += work(factor);
    std::vector<Index> loads = own;
    ranks_.all_reduce(std::span(loads));
    const double mean = std::accumulate(loads.begin(), loads.end(), 0.0) / count;

    std::vector<double> excess(count);
    std::vector<double> room_up_to(count);
    for (int rank = 0; rank < count; ++rank) {
      const auto load = static_cast<double>(loads[rank]);
      if (load > overloaded * mean) excess[rank] = (1 - mean / load) * own[rank];
      room_up_to[rank] = (rank > 0 ? room_up_to[rank - 1] : 0) + std::max(0.0, mean - load);
    }
    std::vector<Index> shed;
    Index shed_work = 0;
    for (Index factor = 0; factor < std::ssize(destinations); ++factor) {
      double& left = excess[destinations[factor]];
      if (2 * left <= static_cast<double>(work(factor))) continue;
      left -= static_cast<double>(work(factor));
      shed.push_back(factor);
      shed_work += work(factor);
    }
    EvenCut cut(ranks_, shed_work);
    for (const Index factor : shed) {
      const double place = cut.place_of_next(work(factor)) * room_up_to.back();
      destinations[factor] =
          static_cast<int>(std::ranges::lower_bound(room_up_to, place) - room_up_to.begin());
    }
  }

  const Outline& outline_;
  const Blocks& rows_;
  const Communicator& ranks_;
  /// The scopes, in `lookup_`.
  std::vector<int> slots_;
  Lookup lookup_;
  std::vector<int> degrees_;
  /// Slots, or −1 for a constant.
  std::vector<int> anchors_;
  Index hub_degree_;
};

}  // namespace

FactorRanks assign_factors(const Outline& outline, const Blocks& rows) {
  return FactorAssigner(outline, rows).assign();
}

}  // namespace plait::ml::lbp
