#include "learning/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace plait::circuits::detail {
namespace {

constexpr int fewest_units = 2;
constexpr int most_fitted_units = 256;
/// Less would leave next to nothing for a category that a unit has not seen.
constexpr double least_pseudocount = 1.0 / 32;
/// What one of the first, small candidates may take of the budget.
constexpr double trial_share = 1.0 / 24;
/// In nats for each variable, of five at least: more than tuning gains.
constexpr double hopeless_gap = 0.1;

class Search {
 public:
  explicit Search(const SearchSpace& space)
      : space_(space),
        left_(space.budget),
        full_steps_(std::max(3 * space.steps_per_epoch,
                             std::min(100 * space.steps_per_epoch,
                                      std::clamp<Index>(30 * space.steps_per_epoch, 300, 1500)))) {}

  void run() {
    const double of_joint = search_joint();
    const double gap = hopeless_gap * static_cast<double>(std::max<Index>(space_.variables, 5));
    Candidate first{.structure = space_.structures.front()};
    first.steps = std::min(full_steps_, steps_within(trial_share * space_.budget, first));
    improves(first);
    // No other structure makes up for inputs that are so far behind.
    if (best_.log_likelihood + 2 * gap < of_joint) return;
    for (std::size_t i = 1; i < space_.structures.size(); ++i)
      improves(best_with(&Candidate::structure, space_.structures[i]));
    if (best_.log_likelihood + gap < of_joint) return;
    // Smoothing shows only once rows have been seen a few times.
    if (first.steps >= 3 * space_.steps_per_epoch) {
      tune_smoothing();
      // EM gains more from further units, so Adam must win clearly.
      improves(best_with(&Candidate::optimizer, Optimizer::adam), 2e-3);
    }
    const int first_units = best_.units;
    tune_size();

    if (best_.units != first_units && steps_within(left_, best_) >= 3 * full_steps_)
      tune_smoothing();
    Candidate longer = best_with(&Candidate::continued, true);
    longer.steps = std::min(2 * full_steps_, steps_within(left_, longer));
    if (longer.steps >= std::min<Index>(full_steps_ / 3, 300)) improves(longer);
  }

 private:
  /// Returns the best score. These may take half of the budget.
  double search_joint() {
    constexpr double none = -std::numeric_limits<double>::infinity();
    Candidate best{.log_likelihood = none};
    const auto score_of = [&](Candidate candidate, double may_spend) {
      const double work = space_.work_per_step(candidate) * static_cast<double>(candidate.steps);
      if (space_.budget - left_ + work > may_spend * space_.budget) return none;
      space_.train(candidate);
      left_ -= work;
      if (candidate.log_likelihood > best.log_likelihood) best = candidate;
      return candidate.log_likelihood;
    };
    double may_spend = 0;
    for (const NumericInputs inputs : space_.joint_inputs) {
      may_spend += 0.3 / static_cast<double>(space_.joint_inputs.size());
      double top = none;
      for (int units = 1; units <= most_fitted_units; units *= 2) {
        const double score = score_of({.structure = Structure::mixture,
                                       .units = units,
                                       .pseudocount = 2,
                                       .steps = space_.joint_steps / (units == 1 ? 3 : 1),
                                       .inputs = inputs},
                                      may_spend);
        if (score == none || (units >= 4 && score < top)) break;
        top = std::max(top, score);
      }
    }
    if (best.log_likelihood == none) return none;
    // Other starts end at other optima, and their ensemble is better than any of them.
    Candidate other = best;
    other.steps = space_.joint_steps;
    for (const int units : {std::max(best.units, 2), std::min(2 * best.units, most_fitted_units)}) {
      other.units = units;
      for (int repeat = 0; repeat < 2; ++repeat) {
        ++other.draw;
        score_of(other, 0.45);
      }
    }
    other.structure = Structure::chow_liu;
    other.units = std::clamp(best.units, 4, 32);
    if (space_.joint_trees) score_of(other, 0.5);
    return best.log_likelihood;
  }

  template <class Value>
  Candidate best_with(Value Candidate::*setting, Value value) const {
    Candidate changed = best_;
    changed.*setting = value;
    return changed;
  }

  Index steps_within(double work, const Candidate& candidate) const {
    return static_cast<Index>(std::clamp(work / space_.work_per_step(candidate), 1.0, 1e15));
  }

  /// Trains a candidate, if it is the first or the budget allows. It must beat the best score by
  /// the share `margin` of it.
  bool improves(const Candidate& planned, double margin = 0) {
    const double work = space_.work_per_step(planned);
    if (started_ && work * static_cast<double>(planned.steps) > left_) return false;
    Candidate trained = planned;
    space_.train(trained);
    left_ -= work * static_cast<double>(trained.steps);
    const double score = best_.log_likelihood;
    const double to_beat = std::isfinite(score) ? score + margin * std::abs(score) : score;
    if (std::exchange(started_, true) && !(trained.log_likelihood > to_beat)) return false;
    best_ = planned;
    best_.log_likelihood = trained.log_likelihood;
    return true;
  }

  void tune_smoothing() {
    if (best_.optimizer != Optimizer::em) return;
    for (const double factor : {4.0, 0.25}) {
      int moves = 0;
      while (moves < 2 && factor * best_.pseudocount >= least_pseudocount &&
             improves(best_with(&Candidate::pseudocount, factor * best_.pseudocount)))
        ++moves;
      if (moves > 0) return;
    }
  }

  /// Doubles the units while that helps and can be trained in full, or else halves them.
  void tune_size() {
    const int first_units = best_.units;
    for (;;) {
      Candidate larger = best_with(&Candidate::units, 2 * best_.units);
      larger.steps = full_steps_;
      if (larger.units > most_fitted_units) return;
      if (steps_within(left_, larger) < full_steps_) {
        if (best_.steps < std::min(full_steps_, 10 * space_.steps_per_epoch)) spend_the_rest();
        return;
      }
      const double before = best_.log_likelihood;
      if (!improves(larger) || best_.log_likelihood - before < 2e-4 * std::abs(before)) break;
    }
    if (best_.units > first_units) return;
    while (best_.units > fewest_units && improves(best_with(&Candidate::units, best_.units / 2))) {
    }
  }

  /// For data so large that no candidate has converged: on the largest circuit that can still take
  /// some hundreds of steps.
  void spend_the_rest() {
    const Index least_steps = std::min<Index>(full_steps_, 400);
    Candidate last = best_;
    for (Candidate larger = best_; (larger.units += 16) <= most_fitted_units; last = larger) {
      if (steps_within(left_, larger) < least_steps) break;
    }
    last.steps = std::min(full_steps_, steps_within(left_, last));
    if (last.units > best_.units || last.steps > best_.steps) improves(last);
  }

  const SearchSpace& space_;
  double left_;
  /// Of a candidate that the budget does not cut short.
  Index full_steps_;
  bool started_ = false;
  /// As it was planned, with its score.
  Candidate best_;
};

}  // namespace

void search(const SearchSpace& space) { Search(space).run(); }

}  // namespace plait::circuits::detail
