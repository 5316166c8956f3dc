#include <plait/circuits/fit.hpp>

#include <plait/circuits/plan.hpp>
#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "learning/candidate_circuits.hpp"
#include "learning/ensemble.hpp"
#include "learning/search.hpp"
#include "runtime/unseen_rules.hpp"

namespace plait::circuits {
namespace {

constexpr Index fit_batch = 256;
constexpr Index most_held_out = 5000;
/// A covariance needs many rows for each unit.
constexpr Index joint_batch = 8192;
constexpr std::size_t most_members = 12;

/// In multiply-adds of a sum layer, of which a core trains about 10¹⁰ a second.
double budget_for(Index entries, double effort) {
  return effort * 4e11 * std::pow(std::max(1.0, static_cast<double>(entries) / 1.5e6), 2.0 / 3);
}

/// In the same units. The weights of the terms are fitted to timings.
double work_of_step(const Circuit& circuit, double rows) {
  double per_row = 0;
  for (const Layer& layer : circuit.layers()) {
    const auto joint = static_cast<double>(layer.quantities.size());
    if (layer.density) per_row += (150 + 3 * joint * joint) * layer.units;
    if (traits_of(layer.kind).is_weighted)
      per_row += 35.0 * layer.units + static_cast<double>(layer.parameters[0]->size());
  }
  return rows * (per_row + 35.0 * circuit.variables() * circuit[0].units / 4) +
         125.0 * static_cast<double>(circuit.parameter_count());
}

bool is_joint(const Candidate& candidate) { return candidate.inputs != NumericInputs::separate; }

std::string line_about(const Candidate& candidate) {
  return text(
      name_of(candidate.structure), ", ", candidate.units, " units, ",
      is_joint(candidate) ? name_of(candidate.inputs) + " inputs, " : "",
      name_of(candidate.optimizer),
      candidate.optimizer == Optimizer::em ? text(", pseudocount ", candidate.pseudocount) : "",
      candidate.continued ? ", continued: " : ": ", std::fixed, std::setprecision(3),
      candidate.log_likelihood, " on validation\n");
}

template <class T>
class CircuitFitter {
 public:
  CircuitFitter(const Exec& exec, const AnyView<const T, 2>& data,
                const AnyView<const T, 2>& validation, const FitOptions& options,
                const Communicator& ranks)
      : exec_(exec),
        options_(options),
        ranks_(ranks),
        holds_out_own_rows_(validation.size() == 0),
        held_out_(holds_out_own_rows_ ? share_of_rows(data.extent(0)) : validation.extent(0)),
        rows_(arranged(data.packed(exec), validation.packed(exec))),
        training_rows_(rows_.rows() - held_out_),
        circuits_(rows_.slice(0, training_rows_),
                  detail::choose_inputs(rows_.slice(0, data.extent(0)), options), options),
        budget_(budget_for(training_rows_ * rows_.columns(), options.effort)) {
    hide_unseen_values();
  }

  Fit<T> run() {
    const Index epoch = ceil_div(training_rows_, joint_batch);
    detail::search({rows_.columns(), circuits_.structures(), ceil_div(training_rows_, fit_batch),
                    circuits_.joint_inputs(), circuits_.has_joint_trees(),
                    epoch == 1 ? 45 : std::max<Index>(90, 2 * epoch), budget_,
                    [&](const Candidate& candidate) {
                      return work_per_step(circuits_.circuit_of(candidate), candidate);
                    },
                    [&](Candidate& candidate) { try_out(candidate); }});
    if (members_.empty()) fail("no candidate could be trained: ", last_failure_);
    const double log_likelihood = weigh_members();
    for (const Member& member : members_) take_in_held_out_rows(member);
    Candidate best = candidates_[members_[0].index];
    if (members_.size() == 1) return {members_[0].model, best, candidates_, unseen_};
    best = {.structure = Structure::ensemble,
            .units = 0,
            .log_likelihood = log_likelihood,
            .weight = 1};
    for (const Member& member : members_) {
      best.units += candidates_[member.index].units;
      best.steps += candidates_[member.index].steps;
    }
    return {ensemble(), best, candidates_, unseen_};
  }

 private:
  /// A candidate that may be part of the model.
  struct Member {
    std::size_t index;
    Model<T> model;
    /// Of the validation rows, if there can be several members.
    ml::Vector<T> logs;
  };

  Index share_of_rows(Index rows) const {
    return std::min(static_cast<Index>(std::ceil(options_.validation * static_cast<double>(rows))),
                    most_held_out);
  }

  /// The training rows in random order, then the validation rows.
  ml::Matrix<T> arranged(const Array<const T, 2>& given,
                         const Array<const T, 2>& validation) const {
    const Index rows = extent(given, 0);
    require(!holds_out_own_rows_ || rows > held_out_, "the data have ", rows, " rows, of which ",
            held_out_, " are held out; expected at least 1 to train on");
    require_memory("a copy of the data",
                   sizeof(T) * static_cast<double>(given.size() + validation.size()));
    auto all = ml::Matrix<T>::uninitialized(exec_, rows + (holds_out_own_rows_ ? 0 : held_out_),
                                            Circuit(extent(given, 1)).variables());
    const ml::IndexVector order(exec_,
                                upload(exec_, "plait::circuits::order",
                                       shuffled_indices(rows, Random{options_.seed}.stream(2))));
    all.slice(0, rows) = unchecked_rows(ml::Matrix<const T>(exec_, given), order);
    if (!holds_out_own_rows_) all.slice(rows, all.rows()) = ml::Matrix<const T>(exec_, validation);
    return all;
  }

  Array<T, 2> validation_rows() const { return rows_.slice(training_rows_, rows_.rows()).view(); }

  void hide_unseen_values() {
    const Circuit circuit = circuits_.circuit_of({.structure = Structure::mixture, .units = 1});
    const Model<T> inputs_alone = model_of(circuit, ParameterStore<T>(exec_, circuit));
    const UnseenValues unseen =
        detail::UnseenRules(exec_, inputs_alone, Unseen::refuse).hide<T>(validation_rows());
    unseen_ = std::ssize(unseen.positions);
    unseen_term_ = mean(detail::unseen_terms<T>(exec_, inputs_alone, validation_rows(), unseen));
    check_data<T>(exec_, circuit, rows_.view());
  }

  Model<T> model_of(const Circuit& circuit, const ParameterStore<T>& store) const {
    return {circuit, store, circuits_.chosen().columns, {}, circuits_.chosen().unseen};
  }

  Index steps_per_epoch(const Candidate& candidate) const {
    return ceil_div(training_rows_, is_joint(candidate) ? joint_batch : fit_batch);
  }

  /// With its share of an epoch's validation, which is a third of the work a row.
  double work_per_step(const Circuit& circuit, const Candidate& candidate) const {
    return work_of_step(circuit,
                        (static_cast<double>(training_rows_) + static_cast<double>(held_out_) / 3) /
                            static_cast<double>(steps_per_epoch(candidate)));
  }

  TrainOptions training_of(const Candidate& candidate) const {
    const bool em = candidate.optimizer == Optimizer::em;
    const auto epochs = static_cast<int>(ceil_div(candidate.steps, steps_per_epoch(candidate)));
    TrainOptions options{.optimizer = candidate.optimizer,
                         .epochs = epochs,
                         .steps = candidate.steps,
                         .batch = fit_batch,
                         .learning_rate = (em ? 0.5 : 0.1) * (candidate.continued ? 0.6 : 1),
                         .final_learning_rate = em ? 0.02 : 0.002,
                         .pseudocount = candidate.pseudocount,
                         .patience = std::max(3, epochs / 3),
                         .seed = options_.seed,
                         .score = false,
                         .validation_rows = held_out_};
    if (!is_joint(candidate)) return options;
    // Its prior does the work of stopping early, which few validation rows would do by chance.
    const bool whole = steps_per_epoch(candidate) == 1;
    options.batch = whole ? 0 : joint_batch;
    options.learning_rate = 1;
    options.final_learning_rate = whole ? 1 : 0.1;
    options.validation_rows = 0;
    return options;
  }

  /// Small data gain more from the rows that were held out than they risk without validation.
  void take_in_held_out_rows(const Member& member) const {
    const Candidate& candidate = candidates_[member.index];
    TrainOptions last = training_of(candidate);
    last.epochs = 5;
    last.steps.reset();
    last.learning_rate = (is_joint(candidate) ? 1 : 5) * last.final_learning_rate.value_or(0);
    last.validation_rows = 0;
    const double work = last.epochs * static_cast<double>(steps_per_epoch(candidate)) *
                        work_per_step(member.model.circuit, candidate);
    if (!holds_out_own_rows_ || work * static_cast<double>(members_.size()) > budget_ / 5) return;
    train<T>(exec_, member.model.circuit, member.model.store, rows_.view(), last, {}, ranks_);
  }

  Model<T> start_of(Candidate& candidate) {
    if (!candidate.continued || !best_separate_) {
      const Circuit circuit = circuits_.circuit_of(candidate);
      return model_of(circuit, circuits_.start_of(circuit, candidate.draw));
    }
    const Index steps = candidate.steps;
    candidate = candidates_[best_separate_->index];
    candidate.continued = true;
    candidate.steps = steps;
    const Circuit& circuit = best_separate_->model.circuit;
    const ParameterStore<T> store(exec_, circuit);
    store.copy_shared(exec_, best_separate_->model.store);
    return model_of(circuit, store);
  }

  void try_out(Candidate& candidate) {
    Member member{candidates_.size(), start_of(candidate), {}};
    const Model<T>& model = member.model;
    const ml::Matrix<T> rows = is_joint(candidate) ? rows_.slice(0, training_rows_) : rows_;
    try {
      const TrainResult result = train<T>(exec_, model.circuit, model.store, rows.view(),
                                          training_of(candidate), {}, ranks_);
      if (may_mix()) {
        Queries<T> queries(model.circuit, model.store);
        member.logs =
            ml::Matrix<T>(exec_, queries.log_marginal(exec_, validation_rows())).flattened();
      }
      candidate.steps = result.steps;
      candidate.log_likelihood = unseen_term_ + (may_mix() ? mean(ml::cast<double>(member.logs))
                                                           : -result.validation_loss);
    } catch (const Error& error) {
      // One that diverges or does not fit in memory has lost, and no more.
      last_failure_ = error.what();
      candidate.log_likelihood = -simd::infinity<double>;
    }
    candidates_.push_back(candidate);
    spent_ += work_per_step(model.circuit, candidate) * static_cast<double>(candidate.steps);
    if (std::isfinite(candidate.log_likelihood)) keep(member);
    if (options_.progress.stream == nullptr) return;
    *options_.progress.stream << text("fit: ", std::lround(100 * spent_ / budget_),
                                      "% of the budget; ", line_about(candidate))
                              << std::flush;
  }

  bool may_mix() const { return !circuits_.joint_inputs().empty(); }
  double score_of(const Member& member) const { return candidates_[member.index].log_likelihood; }

  void keep(const Member& member) {
    if (!is_joint(candidates_[member.index]) &&
        (!best_separate_ || score_of(member) > score_of(*best_separate_)))
      best_separate_ = member;
    const auto is_worse = [&](const Member& other) { return score_of(other) < score_of(member); };
    members_.insert(std::ranges::find_if(members_, is_worse), member);
    if (members_.size() > (may_mix() ? most_members : 1)) members_.pop_back();
  }

  /// Keeps those that have a weight, and returns the score of their mixture.
  double weigh_members() {
    if (members_.size() == 1) {
      candidates_[members_[0].index].weight = 1;
      return score_of(members_[0]);
    }
    const auto logs = ml::Matrix<double>::uninitialized(exec_, held_out_, members_.size());
    for (Index m = 0; m < logs.columns(); ++m) logs.column(m) = members_[m].logs;
    const detail::Stacking stacking = detail::stack(logs);
    for (std::size_t m = 0; m < members_.size(); ++m)
      candidates_[members_[m].index].weight = stacking.weights[m];
    std::erase_if(members_,
                  [&](const Member& member) { return candidates_[member.index].weight == 0; });
    return unseen_term_ + stacking.log_likelihood;
  }

  Model<T> ensemble() const {
    std::vector<Circuit> circuits;
    std::vector<double> weights;
    for (const Member& member : members_) {
      circuits.push_back(member.model.circuit);
      weights.push_back(candidates_[member.index].weight);
    }
    const Circuit circuit = detail::mixture_of(circuits, weights);
    const ParameterStore<T> store(exec_, circuit);
    for (const Member& member : members_) store.copy_shared(exec_, member.model.store);
    return model_of(circuit, store);
  }

  Exec exec_;
  const FitOptions& options_;
  Communicator ranks_;

  bool holds_out_own_rows_;
  Index held_out_;
  ml::Matrix<T> rows_;
  Index training_rows_;
  detail::CandidateCircuits<T> circuits_;
  Index unseen_ = 0;
  /// What `Model::unseen` adds to the mean over the validation rows.
  double unseen_term_ = 0;

  double budget_;
  double spent_ = 0;
  std::vector<Candidate> candidates_;
  /// The best first.
  std::vector<Member> members_;
  std::optional<Member> best_separate_;
  std::string last_failure_ = "the validation rows have probability 0";
};

}  // namespace

Names names_of(NumericInputs /*any*/) { return {"separate", "joint", "joint-log"}; }

Names names_of(Structure /*any*/) {
  return {"chow-liu", "quad-graph", "random-binary-tree", "hmm", "mixture", "ensemble"};
}

template <class T>
Fit<T> fit(const Exec& exec, const std::type_identity_t<AnyView<const T, 2>>& data,
           const FitOptions& options, const std::type_identity_t<AnyView<const T, 2>>& validation,
           const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::circuits::fit");
    const Index variables = data.extent(1);
    require(data.size() > 0, "the data have shape ", shape_text(data.shape()),
            "; expected some rows and columns");
    io::Settings settings = agreed_settings(ranks, options);
    if (validation.size() > 0)
      require_shape("the validation data", validation.shape(), {validation.extent(0), variables});
    if (const auto& image = options.image) {
      require_shape("a row of the data", {variables},
                    {Index{image->channels} * image->height * image->width});
    }
    if (!options.columns.categories.empty())
      require_shape("the list of categories", {std::ssize(options.columns.categories)},
                    {variables});
    if (!options.columns.kinds.empty())
      require_shape("the list of kinds", {std::ssize(options.columns.kinds)}, {variables});
    if (ranks.size() > 1) {
      require_same_columns(ranks, options.columns);
      require_same(ranks,
                   {{"the checksum of the data", hash_of(exec, data.packed(exec))},
                    {"the checksum of the validation data", hash_of(exec, validation.packed(exec))},
                    {"the image's height", options.image ? options.image->height : 0}});
    }
    Fit<T> found = CircuitFitter<T>(exec, data, validation, options, ranks).run();
    const Candidate& best = found.best;
    settings.insert({{"region_graph", name_of(best.structure)},
                     {"units", best.units},
                     {"optimizer", name_of(best.optimizer)},
                     {"pseudocount", best.pseudocount},
                     {"steps", best.steps}});
    found.model.settings = settings;
    return found;
  });
}

PLAIT_INSTANTIATE_AS(fit, Fit<T>(const Exec&, const AnyView<const T, 2>&, const FitOptions&,
                                 const AnyView<const T, 2>&, const Communicator&));

}  // namespace plait::circuits
