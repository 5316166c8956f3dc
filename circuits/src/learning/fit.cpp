#include <plait/circuits/fit.hpp>

#include <plait/circuits/from_data.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "learning/chosen_inputs.hpp"
#include "learning/search.hpp"
#include "runtime/unseen_rules.hpp"

namespace plait::circuits {
namespace {

constexpr Index fit_batch = 256;
constexpr Index most_held_out = 5000;
/// A Chow-Liu tree compares all pairs of variables, on as many rows as this many comparisons allow.
constexpr int most_chow_liu_variables = 4096;
constexpr double most_comparisons = 2e9;

/// In multiply-adds of a sum layer, of which a core trains about 10¹⁰ a second.
double budget_for(Index entries, double effort) {
  return effort * 4e11 * std::pow(std::max(1.0, static_cast<double>(entries) / 1.5e6), 2.0 / 3);
}

/// In the same units. The weights of the terms are fitted to timings.
double work_of_step(const Circuit& circuit, double rows) {
  double per_row = 0;
  for (const Layer& layer : circuit.layers()) {
    if (layer.density) per_row += 150.0 * layer.units;
    if (traits_of(layer.kind).is_weighted)
      per_row += 35.0 * layer.units + static_cast<double>(layer.parameters[0]->size());
  }
  return rows * (per_row + 35.0 * circuit.variables() * circuit[0].units / 4) +
         125.0 * static_cast<double>(circuit.parameter_count());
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
        variables_(Circuit(data.extent(1)).variables()) {
    const Array<const T, 2> given = data.packed(exec);
    chosen_ = detail::choose_inputs<T>(exec, given, options);
    arrange_rows(given, validation.packed(exec));
  }

  Fit<T> run() {
    budget_ = budget_for(training_rows_ * variables_, options_.effort);
    detail::search(
        {structures(), steps_per_epoch(), budget_,
         [&](const Candidate& candidate) { return work_per_step(circuit_of(candidate)); },
         [&](Candidate& candidate) { try_out(candidate); }});
    if (!best_) fail("no candidate could be trained: ", last_failure_);
    if (holds_out_own_rows_) take_in_held_out_rows(*best_);
    best_->candidates = candidates_;
    best_->unseen = unseen_;
    return std::move(*best_);
  }

 private:
  /// The training rows in random order, then the validation rows.
  void arrange_rows(const Array<const T, 2>& given, const Array<const T, 2>& validation) {
    const Index rows = extent(given, 0);
    const auto share =
        static_cast<Index>(std::ceil(options_.validation * static_cast<double>(rows)));
    holds_out_own_rows_ = validation.size() == 0;
    held_out_ = holds_out_own_rows_ ? std::min(share, most_held_out) : extent(validation, 0);
    training_rows_ = holds_out_own_rows_ ? rows - held_out_ : rows;
    require(training_rows_ > 0, "the data have ", rows, " rows, of which ", held_out_,
            " are held out; expected at least 1 to train on");
    require_memory("a copy of the data",
                   sizeof(T) * static_cast<double>(given.size() + validation.size()));
    rows_ = allocate<T>(exec_, "plait::circuits::rows", training_rows_ + held_out_, variables_);
    const ml::Matrix<T> all(exec_, rows_);
    const ml::IndexVector order(exec_,
                                upload(exec_, "plait::circuits::order",
                                       shuffled_indices(rows, Random{options_.seed}.stream(2))));
    all.slice(0, rows) = unchecked_rows(ml::Matrix<const T>(exec_, given), order);
    if (!holds_out_own_rows_) all.slice(rows, all.rows()) = ml::Matrix<const T>(exec_, validation);

    const Array<T, 2> held = all.slice(training_rows_, all.rows()).view();
    const Model<T> inputs_alone =
        model_of(circuit_of({.structure = Structure::mixture, .units = 1}));
    const UnseenValues unseen =
        detail::UnseenRules(exec_, inputs_alone, Unseen::refuse).hide<T>(held);
    unseen_ = std::ssize(unseen.positions);
    unseen_term_ = mean(detail::unseen_terms<T>(exec_, inputs_alone, held, unseen));
    check_data<T>(exec_, inputs_alone.circuit, rows_);
  }

  std::vector<Structure> structures() const {
    const bool learnable = variables_ <= most_chow_liu_variables;
    if (variables_ == 1) return {Structure::mixture};
    if (options_.image)
      return learnable ? std::vector{Structure::quad_graph, Structure::chow_liu}
                       : std::vector{Structure::quad_graph};
    return {learnable ? Structure::chow_liu : Structure::random_binary_tree, Structure::mixture,
            Structure::hmm};
  }

  const RegionGraph& learned_tree() {
    if (tree_) return *tree_;
    const double pairs = 0.5 * variables_ * variables_;
    const Index rows =
        std::min(training_rows_, static_cast<Index>(std::max(most_comparisons / pairs, 500.0)));
    std::vector<int> states;
    for (const Input& input : chosen_.inputs) states.push_back(input.states());
    const Array<const T, 2> leading(rows_.data(), rows, variables_);
    return tree_.emplace(chow_liu_tree(variables_, mutual_information<T>(exec_, leading, states)));
  }

  Circuit circuit_of(const Candidate& candidate) {
    const CircuitOptions options{
        .units = candidate.units, .inputs = chosen_.inputs, .weights = {.scale = 2}};
    switch (candidate.structure) {
      case Structure::chow_liu:
        return build_circuit(learned_tree(), options);
      case Structure::quad_graph:
        return build_circuit(quad_graph(options_.image.value_or(ImageShape{})), options);
      case Structure::random_binary_tree:
        return tabular_circuit(options, {.seed = options_.seed});
      case Structure::hmm:
        return hidden_markov_model(variables_, options);
      case Structure::mixture:
        break;
    }
    return mixture_model(variables_, options);
  }

  Model<T> model_of(Circuit circuit) const {
    circuit.image = options_.image;
    return {circuit,
            ParameterStore<T>(exec_, circuit, options_.seed),
            options_.columns,
            {},
            chosen_.unseen};
  }

  Index steps_per_epoch() const { return ceil_div(training_rows_, fit_batch); }

  /// With its share of an epoch's validation, which is a third of the work a row.
  double work_per_step(const Circuit& circuit) const {
    return work_of_step(circuit,
                        (static_cast<double>(training_rows_) + static_cast<double>(held_out_) / 3) /
                            static_cast<double>(steps_per_epoch()));
  }

  TrainOptions training_of(const Candidate& candidate) const {
    const bool em = candidate.optimizer == Optimizer::em;
    const auto epochs = static_cast<int>(ceil_div(candidate.steps, steps_per_epoch()));
    return {.optimizer = candidate.optimizer,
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
  }

  /// Small data gain more from the rows that were held out than they risk without validation.
  void take_in_held_out_rows(const Fit<T>& fit) const {
    TrainOptions last = training_of(fit.best);
    last.epochs = 5;
    last.steps.reset();
    last.learning_rate = 5 * last.final_learning_rate.value_or(0);
    last.validation_rows = 0;
    if (last.epochs * static_cast<double>(steps_per_epoch()) * work_per_step(fit.model.circuit) >
        budget_ / 5)
      return;
    train<T>(exec_, fit.model.circuit, fit.model.store, rows_, last, {}, ranks_);
  }

  void try_out(Candidate& candidate) {
    if (candidate.continued && best_) {
      const Index steps = candidate.steps;
      candidate = best_->best;
      candidate.continued = true;
      candidate.steps = steps;
    }
    const Model<T> model =
        model_of(candidate.continued && best_ ? best_->model.circuit : circuit_of(candidate));
    if (candidate.continued && best_) model.store.copy_shared(exec_, best_->model.store);
    try {
      const TrainResult result =
          train<T>(exec_, model.circuit, model.store, rows_, training_of(candidate), {}, ranks_);
      candidate.steps = result.steps;
      candidate.log_likelihood = unseen_term_ - result.validation_loss;
    } catch (const Error& error) {
      // One that diverges or does not fit in memory has lost, and no more.
      last_failure_ = error.what();
      candidate.log_likelihood = -simd::infinity<double>;
    }
    candidates_.push_back(candidate);
    if (candidate.log_likelihood > (best_ ? best_->best.log_likelihood : -simd::infinity<double>))
      best_.emplace(Fit<T>{model, candidate});
    spent_ += work_per_step(model.circuit) * static_cast<double>(candidate.steps);
    if (options_.progress.stream == nullptr) return;
    *options_.progress.stream << text("fit: ", std::lround(100 * spent_ / budget_),
                                      "% of the budget; ", name_of(candidate.structure), ", ",
                                      candidate.units, " units, ", name_of(candidate.optimizer),
                                      candidate.optimizer == Optimizer::em
                                          ? text(", pseudocount ", candidate.pseudocount)
                                          : "",
                                      candidate.continued ? ", continued: " : ": ", std::fixed,
                                      std::setprecision(3), candidate.log_likelihood,
                                      " on validation\n")
                              << std::flush;
  }

  Exec exec_;
  const FitOptions& options_;
  Communicator ranks_;
  int variables_;

  detail::ChosenInputs chosen_;
  Array<T, 2> rows_;
  Index training_rows_ = 0;
  Index held_out_ = 0;
  bool holds_out_own_rows_ = false;
  Index unseen_ = 0;
  /// What `Model::unseen` adds to the mean over the validation rows.
  double unseen_term_ = 0;
  std::optional<RegionGraph> tree_;

  double budget_ = 0;
  double spent_ = 0;
  std::vector<Candidate> candidates_;
  std::optional<Fit<T>> best_;
  std::string last_failure_ = "the validation rows have probability 0";
};

template <class T>
void warn_of_names(const Model<T>& model) {
  for (Index v = 0; v < std::ssize(model.unseen); ++v) {
    if (model.unseen[v] < 0.5) continue;
    io::warn(text("most texts of column ",
                  model.columns.names.empty() ? text(v + 1) : "'" + model.columns.names[v] + "'",
                  " occur once; if they are names, leave it out"));
  }
}

}  // namespace

Names names_of(Structure /*any*/) {
  return {"chow-liu", "quad-graph", "random-binary-tree", "hmm", "mixture"};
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
    warn_of_names(found.model);
    return found;
  });
}

template Fit<float> fit(const Exec&, const AnyView<const float, 2>&, const FitOptions&,
                        const AnyView<const float, 2>&, const Communicator&);
template Fit<double> fit(const Exec&, const AnyView<const double, 2>&, const FitOptions&,
                         const AnyView<const double, 2>&, const Communicator&);

}  // namespace plait::circuits
