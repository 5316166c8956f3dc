#include <plait/ml/divided_factor_graph.hpp>

#include "lbp/ranks/dealing.hpp"
#include "lbp/ranks/sharing.hpp"
#include "lbp/tables.hpp"

namespace plait::ml {

DividedFactorGraph::DividedFactorGraph(const FactorGraph& own, std::vector<int> numbers,
                                       const Communicator& ranks)
    : own_(own) {
  ranks.fail_together([&] {
    sharing_ = std::make_shared<lbp::Sharing>(own_, std::move(numbers), ranks);
    factor_count_ = ranks.reduced(Index{own_.factor_count()});
    for (int variable = 0; variable < own_.variable_count(); ++variable)
      shared_count_ += sharing_->is_shared(variable) && sharing_->speaks_for(variable) ? 1 : 0;
    shared_count_ = ranks.reduced(shared_count_);
  });
}

const Communicator& DividedFactorGraph::ranks() const { return sharing_->ranks(); }
std::span<const int> DividedFactorGraph::numbers() const { return sharing_->numbers(); }
Index DividedFactorGraph::variable_count() const { return sharing_->rows().total(); }
Interval DividedFactorGraph::rows() const { return sharing_->rows().own(); }

DividedFactorGraph DividedFactorGraph::partitioned() const {
  return ranks().fail_together([&] {
    lbp::Outline outline;
    std::vector<int> scope;
    for (int factor = 0; factor < own_.factor_count(); ++factor) {
      scope.clear();
      for (const int variable : own_.scope(factor)) scope.push_back(numbers()[variable]);
      outline.add(scope, std::ssize(own_.table(own_.table_of(factor))));
    }
    return lbp::deal_factors(outline, sharing_->rows(), sharing_->row_states(), [&](Index factor) {
      return own_.table(own_.table_of(static_cast<int>(factor)));
    });
  });
}

void DividedFactorGraph::observe(std::span<const Observation> evidence) {
  ranks().fail_together([&] {
    lbp::Mail<Observation> to_rows(ranks().size());
    for (const Observation seen : evidence) {
      lbp::check_observed_variable(seen.variable, variable_count());
      to_rows[sharing_->rows().owner(seen.variable)].push_back(seen);
    }
    lbp::Mail<Observation> to_speakers(ranks().size());
    for (const auto& list : ranks().all_to_all(to_rows)) {
      for (const auto [variable, state] : list) {
        const Index row = variable - rows().begin;
        lbp::check_observed_state(variable, state, sharing_->row_states()[row]);
        const lbp::Holder speaker = sharing_->speaker(row);
        to_speakers[speaker.rank].push_back({speaker.variable, state});
      }
    }
    for (const auto& list : ranks().all_to_all(to_speakers)) {
      for (const auto [variable, state] : list) own_.observe(variable, state);
    }
    factor_count_ = ranks().reduced(Index{own_.factor_count()});
  });
}

double DividedFactorGraph::log_score(std::span<const int> states) const {
  return ranks().fail_together([&] {
    require_shape("this rank's list of states", {std::ssize(states)}, {rows().size()});
    for (Index row = 0; row < rows().size(); ++row)
      lbp::check_state(rows().begin + row, states[row], sharing_->row_states()[row]);
    return ranks().reduced(own_.log_score(sharing_->from_rows({states.begin(), states.end()})));
  });
}

}  // namespace plait::ml
