#include "lbp/decoding.hpp"

#include <algorithm>
#include <limits>

namespace plait::ml::lbp {
namespace {

template <class T>
class Decoder {
 public:
  Decoder(const Layout<T>& layout, const std::vector<T>& beliefs, const std::vector<T>& messages)
      : layout_(layout),
        beliefs_(beliefs),
        messages_(messages),
        variable_at_(beliefs.size()),
        factors_of_(layout.places.size()),
        states_(layout.places.size(), unfixed) {
    for (int v = 0; v < std::ssize(layout.places); ++v)
      variable_at_[layout.places[v].beliefs.offset] = v;
    for (const FactorBatch& batch : layout.factor_batches) {
      for (int member = 0; member < batch.count; ++member) {
        const Factor factor{&batch, member};
        for (int p = 0; p < batch.arity; ++p) factors_of_[variable_of(factor, p)].push_back(factor);
      }
    }
  }

  /// Breadth first, so that the fixed variables of a tree are always connected.
  std::vector<int> decode() {
    std::vector<int> queue;
    std::vector<bool> queued(states_.size());
    const auto enqueue = [&](int variable) {
      if (!queued[variable]) queue.push_back(variable);
      queued[variable] = true;
    };
    std::size_t next = 0;
    for (int root = 0; root < std::ssize(states_); ++root) {
      for (enqueue(root); next < queue.size(); ++next) {
        const int variable = queue[next];
        states_[variable] = best_state(variable);
        for (const Factor factor : factors_of_[variable]) {
          for (int p = 0; p < factor.batch->arity; ++p) enqueue(variable_of(factor, p));
        }
      }
    }
    return states_;
  }

 private:
  static constexpr int unfixed = -1;
  static constexpr double ruled_out = -std::numeric_limits<double>::infinity();

  struct Factor {
    const FactorBatch* batch;
    int member;
  };

  const Port& port(Factor factor, int p) const {
    return layout_.ports[factor.batch->first_port + p];
  }

  int variable_of(Factor factor, int p) const {
    const Port& own = port(factor, p);
    return variable_at_[own.beliefs.offset + layout_.links[own.links + factor.member]];
  }

  /// What the variable at position p hears from all its other factors.
  double cavity(Factor factor, int p, int state) const {
    const Plane beliefs = layout_.places[variable_of(factor, p)].beliefs;
    const Plane messages = port(factor, p).messages;
    const double belief = beliefs_[beliefs.offset + state * beliefs.stride];
    if (belief == ruled_out) return belief;
    return belief - messages_[messages.offset + factor.member + state * messages.stride];
  }

  /// Adds the factor's message to `variable`, with the fixed variables at their states.
  void add_message(Factor factor, int variable, std::vector<double>& scores) const {
    const FactorBatch& batch = *factor.batch;
    std::vector<double> best(scores.size(), ruled_out);
    for (int entry = 0; entry < batch.table_size; ++entry) {
      double score =
          layout_.log_tables[batch.table +
                             (batch.shared ? entry : Index{entry} * batch.count + factor.member)];
      int own_state = 0;
      for (int p = batch.arity - 1, rest = entry; p >= 0 && score > ruled_out;
           rest /= port(factor, p--).states) {
        const int state = rest % port(factor, p).states;
        const int other = variable_of(factor, p);
        if (other == variable) {
          own_state = state;
        } else if (states_[other] == unfixed) {
          score += cavity(factor, p, state);
        } else if (states_[other] != state) {
          score = ruled_out;
        }
      }
      best[own_state] = std::max(best[own_state], score);
    }
    for (std::size_t s = 0; s < scores.size(); ++s) scores[s] += best[s];
  }

  /// If the fixed variables rule out every state, as they may on a cycle, that of highest belief.
  int best_state(int variable) const {
    const VariablePlace place = layout_.places[variable];
    const auto row_of = [&](const std::vector<T>& plane) {
      std::vector<double> row(place.states);
      for (int s = 0; s < place.states; ++s)
        row[s] = plane[place.beliefs.offset + s * place.beliefs.stride];
      return row;
    };
    std::vector<double> scores = row_of(layout_.priors);
    for (const Factor factor : factors_of_[variable]) add_message(factor, variable, scores);
    if (*std::max_element(scores.begin(), scores.end()) == ruled_out) scores = row_of(beliefs_);
    return static_cast<int>(std::max_element(scores.begin(), scores.end()) - scores.begin());
  }

  const Layout<T>& layout_;
  const std::vector<T>& beliefs_;
  const std::vector<T>& messages_;
  /// By the place of its first belief.
  std::vector<int> variable_at_;
  std::vector<std::vector<Factor>> factors_of_;
  std::vector<int> states_;
};

}  // namespace

template <class T>
std::vector<int> decode_jointly(const Layout<T>& layout, const std::vector<T>& beliefs,
                                const std::vector<T>& messages) {
  return Decoder<T>(layout, beliefs, messages).decode();
}

template std::vector<int> decode_jointly(const Layout<float>&, const std::vector<float>&,
                                         const std::vector<float>&);
template std::vector<int> decode_jointly(const Layout<double>&, const std::vector<double>&,
                                         const std::vector<double>&);

}  // namespace plait::ml::lbp
