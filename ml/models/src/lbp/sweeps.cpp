#include "lbp/sweeps.hpp"

#include <limits>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace plait::ml::lbp {
namespace {

struct OriginOffer {
  Origin origin;
  int variable;
};

/// Breadth first from all offers at once, the best first. Returns the variables that it improved.
std::vector<int> spread_origins(const Incidence& graph, std::vector<OriginOffer> offers,
                                std::vector<Origin>& origins) {
  std::ranges::stable_sort(offers, std::less<>(), &OriginOffer::origin);
  std::vector<int> improved;
  const auto offer = [&](Origin origin, int variable) {
    if (!(origin < origins[variable])) return;
    origins[variable] = origin;
    improved.push_back(variable);
  };
  auto waiting = offers.begin();
  for (std::size_t next = 0; next < improved.size() || waiting != offers.end();) {
    Origin beyond{};
    if (next < improved.size())
      beyond = {origins[improved[next]].root, origins[improved[next]].depth + 1};
    if (waiting != offers.end() && (next == improved.size() || waiting->origin < beyond)) {
      offer(waiting->origin, waiting->variable);
      ++waiting;
    } else {
      graph.for_each_neighbour(improved[next++], [&](int other) { offer(beyond, other); });
    }
  }
  return improved;
}

/// A rank scores a variable once its earlier neighbours there have chosen, and sends the scores to
/// the other holders. Each sums them in rank order, so all choose alike.
class Chooser {
 public:
  Chooser(const Incidence& graph, const Sharing& sharing, const std::vector<Index>& turns,
          const Choice& choice)
      : graph_(graph),
        sharing_(sharing),
        turns_(turns),
        choice_(choice),
        chosen_(graph.variable_count(), unchosen),
        awaited_(graph.variable_count()),
        left_(graph.variable_count()) {
    for (int variable = 0; variable < graph.variable_count(); ++variable) {
      graph.for_each_neighbour(variable, [&](int other) {
        awaited_[variable] += turns[other] < turns[variable] ? 1 : 0;
      });
      if (awaited_[variable] == 0) ready_.push_back(variable);
    }
  }

  std::vector<int> choose_all() {
    const Communicator& ranks = sharing_.ranks();
    while (ranks.reduced(static_cast<double>(left_)) > 0) {
      Mail<double> mail(ranks.size());
      while (!ready_.empty()) {
        const int variable = ready_.back();
        ready_.pop_back();
        score(variable, mail);
      }
      mail = ranks.all_to_all(mail);
      for (int rank = 0; rank < ranks.size(); ++rank) {
        for (std::span<const double> rest = mail[rank]; !rest.empty();) {
          const auto variable = static_cast<int>(rest[0]);
          const int options = choice_.options(variable);
          collect(variable, rank, rest.subspan(1, options));
          rest = rest.subspan(1 + options);
        }
      }
    }
    return std::move(chosen_);
  }

 private:
  void score(int variable, Mail<double>& mail) {
    scores_.assign(choice_.options(variable), 0);
    choice_.score(variable, chosen_, scores_);
    if (!sharing_.is_shared(variable)) return choose(variable, scores_);
    for (const Holder other : sharing_.others(variable)) {
      mail[other.rank].push_back(other.variable);
      mail[other.rank].insert(mail[other.rank].end(), scores_.begin(), scores_.end());
    }
    collect(variable, sharing_.ranks().rank(), scores_);
  }

  void collect(int variable, int rank, std::span<const double> scores) {
    auto& terms = collected_[variable];
    terms.emplace_back(rank, std::vector(scores.begin(), scores.end()));
    if (terms.size() <= sharing_.others(variable).size()) return;
    std::ranges::sort(terms);
    std::vector<double> sums(scores.size());
    for (const auto& term : terms)
      std::ranges::transform(sums, term.second, sums.begin(), std::plus<>());
    collected_.erase(variable);
    choose(variable, sums);
  }

  void choose(int variable, std::span<const double> scores) {
    chosen_[variable] = choice_.choose(variable, scores);
    --left_;
    graph_.for_each_neighbour(variable, [&](int other) {
      if (turns_[other] > turns_[variable] && --awaited_[other] == 0) ready_.push_back(other);
    });
  }

  const Incidence& graph_;
  const Sharing& sharing_;
  const std::vector<Index>& turns_;
  const Choice& choice_;
  std::vector<int> chosen_;
  /// The earlier neighbours that have yet to choose.
  std::vector<Index> awaited_;
  Index left_;
  std::vector<int> ready_;
  std::vector<double> scores_;
  /// The scores of a shared variable so far, with their ranks.
  std::unordered_map<int, std::vector<std::pair<int, std::vector<double>>>> collected_;
};

}  // namespace

Incidence::Incidence(const Wiring& wiring) : starts_(wiring.places.size() + 1) {
  Index columns = 0;
  for (const VariablePlace& place : wiring.places)
    columns = std::max(columns, place.beliefs.offset + 1);
  std::vector<int> variable_at(columns);
  for (int variable = 0; variable < variable_count(); ++variable)
    variable_at[wiring.places[variable].beliefs.offset] = variable;
  scopes_.reserve(wiring.links.size() / 2);
  for (const FactorBatch& batch : wiring.factor_batches) {
    for (int member = 0; member < batch.count; ++member) {
      for (const Port& port : std::span(wiring.ports).subspan(batch.first_port, batch.arity)) {
        scopes_.push_back(variable_at[port.beliefs.offset + wiring.links[port.links + member]]);
        ++starts_[scopes_.back()];
      }
      scope_starts_.push_back(std::ssize(scopes_));
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  factors_.resize(scopes_.size());
  for (int factor = static_cast<int>(scope_starts_.size()) - 2; factor >= 0; --factor) {
    for (const int variable : scope(factor)) factors_[--starts_[variable]] = factor;
  }
}

std::vector<Origin> find_origins(const Incidence& graph, const Sharing& sharing) {
  std::vector<Origin> origins(graph.variable_count(), {std::numeric_limits<int>::max(), 1});
  std::vector<OriginOffer> offers;
  offers.reserve(origins.size());
  for (int variable = 0; variable < graph.variable_count(); ++variable)
    offers.push_back({{sharing.numbers()[variable], 0}, variable});
  while (sharing.ranks().reduced(static_cast<double>(offers.size())) > 0) {
    Mail<OriginOffer> mail(sharing.ranks().size());
    for (const int variable : spread_origins(graph, std::exchange(offers, {}), origins)) {
      for (const Holder other : sharing.others(variable))
        mail[other.rank].push_back({origins[variable], other.variable});
    }
    for (const auto& list : sharing.ranks().all_to_all(mail))
      offers.insert(offers.end(), list.begin(), list.end());
  }
  return origins;
}

bool has_cycles(const Wiring& wiring, const Sharing& sharing) {
  // In a forest, each variable of a factor but the first joins two trees.
  Index joins = 0;
  for (const FactorBatch& batch : wiring.factor_batches) joins += batch.count * (batch.arity - 1);
  const Index trees_of_a_forest = sharing.rows().total() - sharing.ranks().reduced(joins);
  if (trees_of_a_forest <= 0) return true;
  const std::vector<Origin> origins = find_origins(Incidence(wiring), sharing);
  Index roots = 0;
  for (int variable = 0; variable < std::ssize(origins); ++variable)
    roots += origins[variable].depth == 0 && sharing.speaks_for(variable) ? 1 : 0;
  return sharing.ranks().reduced(roots) != trees_of_a_forest;
}

std::vector<int> choose_in_turn(const Incidence& graph, const Sharing& sharing,
                                const std::vector<Index>& turns, const Choice& choice) {
  return Chooser(graph, sharing, turns, choice).choose_all();
}

std::vector<int> colour_variables(const Wiring& wiring, const Sharing& sharing) {
  const Incidence graph(wiring);
  const auto count_clashes = [&](int variable, const std::vector<int>& colours,
                                 std::span<double> clashes) {
    graph.for_each_neighbour(variable, [&](int other) {
      if (colours[other] != unchosen) ++clashes[colours[other]];
    });
  };
  const auto rarest = [](int /*variable*/, std::span<const double> clashes) {
    return static_cast<int>(std::ranges::min_element(clashes) - clashes.begin());
  };
  std::vector<Index> turns;
  turns.reserve(sharing.numbers().size());
  for (const int number : sharing.numbers()) {
    const std::uint32_t turn_of_block = static_cast<std::uint32_t>(number >> 15) * 0x9E3779B9U;
    turns.push_back(Index{turn_of_block} << 31 | number);
  }
  return choose_in_turn(graph, sharing, turns,
                        {[](int /*variable*/) { return colour_count; }, count_clashes, rarest});
}

}  // namespace plait::ml::lbp
