#include "lbp/decoding.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <limits>

#include "lbp/sweeps.hpp"

namespace plait::ml::lbp {
namespace {

template <class T>
class Decoder {
 public:
  Decoder(const Wiring& wiring, const MaxProductState<T>& state)
      : wiring_(wiring), state_(state), graph_(wiring) {
    for (int batch = 0; batch < std::ssize(wiring.factor_batches); ++batch) {
      for (int member = 0; member < wiring.factor_batches[batch].count; ++member)
        factors_.push_back({batch, member});
    }
  }

  /// Breadth first, so that the fixed variables of a tree are always connected.
  std::vector<int> decode(const Sharing& sharing) {
    std::vector<Index> turns;
    for (const Origin origin : find_origins(graph_, sharing))
      turns.push_back((Index{origin.depth} << 32U) + sharing.numbers()[turns.size()]);
    const auto score = [&](int variable, const std::vector<int>& states, std::span<double> scores) {
      for (int s = 0; s < std::ssize(scores); ++s) scores[s] = state_.priors[at(variable, s)];
      for (const int factor : graph_.factors_of(variable))
        add_message(factor, variable, states, scores);
    };
    return choose_in_turn(graph_, sharing, turns,
                          {[&](int variable) { return wiring_.places[variable].states; }, score,
                           [&](int variable, std::span<const double> scores) {
                             return best_state(variable, scores);
                           }});
  }

 private:
  static constexpr double ruled_out = -std::numeric_limits<double>::infinity();

  struct Factor {
    int batch;
    int member;
  };

  Index at(int variable, int state) const {
    const Plane plane = wiring_.places[variable].beliefs;
    return plane.offset + state * plane.stride;
  }

  /// What the variable at this port hears from all its other factors.
  double cavity(const Port& port, int member, int variable, int state) const {
    const double belief = state_.beliefs[at(variable, state)];
    if (belief == ruled_out) return belief;
    return belief - state_.messages[port.messages.offset + member + state * port.messages.stride];
  }

  /// Adds the factor's message to `variable`, with the fixed variables at their states.
  void add_message(int factor, int variable, const std::vector<int>& states,
                   std::span<double> scores) {
    const FactorBatch& batch = wiring_.factor_batches[factors_[factor].batch];
    const int member = factors_[factor].member;
    const Port* const ports = &wiring_.ports[batch.first_port];
    best_.assign(scores.size(), ruled_out);
    for (int entry = 0; entry < batch.table_size; ++entry) {
      double score =
          state_.log_tables[batch.table +
                            (batch.shared ? entry : Index{entry} * batch.count + member)];
      int own_state = 0;
      for (int p = batch.arity - 1, rest = entry; p >= 0 && score > ruled_out;
           rest /= ports[p--].states) {
        const int state = rest % ports[p].states;
        const int other = graph_.scope(factor)[p];
        if (other == variable) {
          own_state = state;
        } else if (states[other] == unchosen) {
          score += cavity(ports[p], member, other, state);
        } else if (states[other] != state) {
          score = ruled_out;
        }
      }
      best_[own_state] = std::max(best_[own_state], score);
    }
    for (std::size_t s = 0; s < scores.size(); ++s) scores[s] += best_[s];
  }

  /// If the fixed variables rule out every state, as they may on a cycle, that of highest belief.
  int best_state(int variable, std::span<const double> scores) const {
    const auto top = std::ranges::max_element(scores);
    if (*top > ruled_out) return static_cast<int>(top - scores.begin());
    int best = 0;
    for (int s = 1; s < std::ssize(scores); ++s) {
      if (state_.beliefs[at(variable, s)] > state_.beliefs[at(variable, best)]) best = s;
    }
    return best;
  }

  const Wiring& wiring_;
  const MaxProductState<T>& state_;
  Incidence graph_;
  std::vector<Factor> factors_;
  std::vector<double> best_;
};

}  // namespace

template <class T>
std::vector<int> decode_jointly(const Wiring& wiring, const Sharing& sharing,
                                const MaxProductState<T>& state) {
  return Decoder<T>(wiring, state).decode(sharing);
}

PLAIT_INSTANTIATE(decode_jointly);

}  // namespace plait::ml::lbp
