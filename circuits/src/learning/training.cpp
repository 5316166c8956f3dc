#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numbers>

#include "learning/batch_schedule.hpp"
#include "learning/data_survey.hpp"
#include "learning/objective.hpp"
#include "learning/tensor_shares.hpp"

namespace plait::circuits {
namespace {

constexpr double no_loss = std::numeric_limits<double>::quiet_NaN();

void check_train_options(const TrainOptions& options) {
  for (const auto& rate : {options.learning_rate, options.final_learning_rate}) {
    require(options.optimizer != Optimizer::em || rate.value_or(0) <= 1,
            "the learning rate of EM is ", rate.value_or(0), "; expected at most 1");
  }
  require_non_negative("the number of validation rows",
                       static_cast<double>(options.validation_rows));
  require(options.optimizer != Optimizer::em || options.loss == Loss::generative,
          "EM has no discriminative loss; expected adam or sgd");
}

/// Of all holders' rows; empty without labels.
template <class T>
std::vector<Index> count_classes(const detail::HeldRows<T>& rows, int classes, Loss loss) {
  require(loss == Loss::generative || (rows.has_labels() && classes > 1),
          "a discriminative loss needs labels, and a circuit with several classes");
  if (!rows.has_labels()) return {};
  std::vector<Index> counts(classes);
  for (const Interval& segment : rows.own_segments()) {
    Index row = segment.begin;
    for (const int label : rows.labels_of(segment.begin, segment.size())) {
      require(label >= 0 && label < classes, "the label of row ", row + 1,
              " is not one of the model's ", classes, " classes");
      ++counts[label];
      ++row;
    }
  }
  rows.holders().all_reduce(std::span(counts));
  return counts;
}

bool keeps_first_moments(const TrainOptions& options) {
  return options.optimizer != Optimizer::sgd || options.momentum > 0;
}

/// Of the arrays that training adds to the store's, at most.
template <class T>
double training_bytes(const detail::StoreState<T>& state, const TrainOptions& options) {
  const std::array wanted{state.values.size() == 0, state.gradient.size() == 0,
                          keeps_first_moments(options), options.optimizer == Optimizer::adam,
                          options.validation > 0 || options.validation_rows > 0};
  return state.array_bytes() * static_cast<double>(std::count(wanted.begin(), wanted.end(), true));
}

template <class T>
class Trainer {
 public:
  Trainer(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
          detail::HeldRows<T>& rows, const TrainOptions& options, const Communicator& world)
      : exec_(exec),
        options_(options),
        world_(world),
        state_(store.state()),
        circuit_(circuit),
        schedule_(rows.total(), rows.total_validation(), options),
        survey_(detail::survey(exec, circuit, rows, !options.checkpoint.path.empty())),
        objective_(exec, circuit, store, rows, survey_.has_missing, schedule_.batch,
                   options.multiply, copies(), world),
        shares_(exec, state_, detail::places_in_data_units(circuit, state_.layout, survey_.spreads),
                copies(), world, maximizes_densities()),
        spreads_(upload_as<T>(exec, "plait::circuits::spreads", survey_.spreads)) {
    shares_.plan_early_sums(exec, objective_.chunks().finished_by);
    if (keeps_first_moments(options))
      first_ = zeros<T>(exec, "plait::circuits::first_moments", shares_.state_size());
    if (options.optimizer == Optimizer::adam)
      second_ = zeros<T>(exec, "plait::circuits::second_moments", shares_.state_size());
    if (validates()) best_ = zeros<T>(exec, "plait::circuits::best_parameters", state_.layout.size);
    if (schedule_.steps > 0) detail::start_from_data(exec, circuit, store, survey_);
    if (options.checkpoint.path.empty()) return;
    checksums_ = {{data_checksum, survey_.checksum},
                  {start_checksum, shares_.checksum_of(exec, state_.raw)}};
  }

  TrainResult run() {
    const double first_loss = loss_of_sample();
    const RunIdentity of_run = identity();
    const RunRecord record = run_training(
        {exec_, world_, options_.progress, options_.checkpoint},
        {.task = "train",
         .steps = schedule_.steps,
         .step = [this](Index step) { take_step(step); },
         .state = [this](const Fields& fields) { list_state(fields); },
         .identity = of_run,
         .stops_early = [this] { return out_of_patience(); },
         .unit = "rows",
         .work_before = [this](Index step) { return schedule_.rows_before(step); },
         .note =
             [this] {
               return note_of(epoch_rows_ == 0 ? epochs_.back() : EpochLoss{mean_loss(), no_loss});
             },
         .steps_per_line = schedule_.steps_per_epoch});
    const Index step = record.steps.end;
    TrainResult done = result(step, record.seconds);
    done.settings = settings_of(options_);
    done.settings["steps"] = step;
    if (!options_.fingerprint.empty()) done.settings["data"] = options_.fingerprint;
    done.first_loss = first_loss;
    done.last_loss = loss_of_sample();
    if (options_.score && step > 0) require_finite(done.last_loss - done.log_likelihood, step);
    if (done.last_loss > done.first_loss)
      io::warn_of_worsening("loss", done.first_loss, done.last_loss);
    return done;
  }

 private:
  const Communicator& copies() const {
    return state_.division.is_split() ? state_.division.copies : world_;
  }
  /// A density's step reads several tensors, so every copy of its part takes all steps.
  bool maximizes_densities() const {
    return options_.optimizer == Optimizer::em &&
           !objective_.engine().program().density_groups.empty();
  }
  bool discriminative() const { return options_.loss == Loss::discriminative; }
  double mean_loss() const { return epoch_loss_ / static_cast<double>(epoch_rows_); }

  double first_rate() const {
    const double of_em = schedule_.steps_per_epoch == 1 ? 1 : 0.2;
    const std::array defaults{0.01, 0.1, of_em};
    return options_.learning_rate.value_or(defaults[static_cast<int>(options_.optimizer)]);
  }

  double rate_at(Index step) const {
    const double last = options_.final_learning_rate.value_or(first_rate());
    const double done = static_cast<double>(step) / std::max<double>(1, schedule_.steps - 1);
    return last + (first_rate() - last) * (1 + std::cos(std::numbers::pi * done)) / 2;
  }

  void take_step(Index step) {
    if (const Index epoch = step / schedule_.steps_per_epoch; epoch != ordered_epoch_) {
      objective_.set_order(exec_, schedule_.order_of(epoch), schedule_.batch);
      ordered_epoch_ = epoch;
    }
    update(step);
    if ((step + 1) % schedule_.steps_per_epoch == 0) end_epoch();
  }

  void update(Index step) {
    const ProfileRegion region("plait::circuits::train_step");
    const Index first = step % schedule_.steps_per_epoch * schedule_.batch;
    const Index count = std::min(schedule_.batch, schedule_.rows() - first);
    epoch_loss_ += objective_.loss_and_gradient(exec_, {first, first + count}, discriminative(),
                                                T{1} / static_cast<T>(count), shares_);
    require_finite(epoch_loss_, step);
    epoch_rows_ += count;
    shares_.finish_sums(exec_);
    if (options_.optimizer == Optimizer::em) {
      // A short last batch says less, and so counts for less.
      maximize(rate_at(step) * static_cast<double>(count) / static_cast<double>(schedule_.batch),
               step == 0);
    } else {
      ascend(rate_at(step), static_cast<double>(step + 1));
    }
    state_.touch_all(true);
  }

  void maximize(double rate, bool first) {
    const detail::EmStep<T> step{first_.data(),
                                 static_cast<T>(1 - rate),
                                 static_cast<T>(rate * static_cast<double>(schedule_.rows())),
                                 static_cast<T>(options_.pseudocount),
                                 first,
                                 spreads_.data()};
    if (maximizes_densities()) {
      shares_.gather(exec_, state_.gradient);
      objective_.engine().run_densities(exec_, detail::DensityTask::maximize, {}, step);
    }
    detail::maximize_tensors(exec_, shares_.updated(), step);
    if (!maximizes_densities()) shares_.gather(exec_, state_.values);
  }

  void ascend(double rate, double updates) {
    const bool adam = options_.optimizer == Optimizer::adam;
    const double first_decay = adam ? 0.9 : options_.momentum;
    constexpr double second_decay = 0.999;
    const double spread = std::sqrt(1 - std::pow(second_decay, updates));
    rate *= adam ? spread / (1 - std::pow(first_decay, updates)) : 1 / (1 - first_decay);
    detail::ascend<T>(
        exec_, shares_.updated(),
        {static_cast<T>(rate), first_.data(), second_.data(), static_cast<T>(first_decay),
         static_cast<T>(second_decay), static_cast<T>(1e-8 * spread)});
    shares_.gather(exec_, state_.values);
  }

  double mean_over(const detail::RowOrder& rows, bool discriminative) {
    return objective_.loss(exec_, rows, discriminative) / static_cast<double>(rows.size);
  }

  /// Of training rows that are spread evenly, and the same at every call.
  double loss_of_sample() {
    constexpr Index most_rows = 1024;
    if (!options_.score) return no_loss;
    return mean_over(schedule_.spread_rows(std::min(most_rows, schedule_.rows())),
                     discriminative());
  }

  void require_finite(double loss, Index updates) const {
    require(std::isfinite(loss) || updates > 0, "the loss is ", loss,
            " before the first update; expected a model under which every row is possible");
    require(std::isfinite(loss), "training diverged: after ", updates, " updates the loss is ",
            loss, "; lower the learning rate from ", first_rate(),
            ", unless the model rules out some row");
  }

  /// The first epoch with the least validation loss.
  Index best_epoch() const {
    const auto best = std::min_element(
        epochs_.begin(), epochs_.end(),
        [](const EpochLoss& a, const EpochLoss& b) { return a.validation < b.validation; });
    return best - epochs_.begin();
  }

  bool validates() const { return schedule_.validates(); }
  bool out_of_patience() const {
    return validates() && std::ssize(epochs_) - best_epoch() > options_.patience;
  }

  void end_epoch() {
    epochs_.push_back(
        {mean_loss(), validates() ? mean_over(schedule_.held_out(), discriminative()) : no_loss});
    epoch_loss_ = 0;
    epoch_rows_ = 0;
    if (validates() && best_epoch() + 1 == std::ssize(epochs_))
      plait::copy(exec_, best_, state_.raw);
  }

  std::string note_of(const EpochLoss& loss) const {
    const auto shown = [this](double nats) {
      return text(std::fixed, std::setprecision(4),
                  discriminative() ? nats : bits_per_dimension(-nats, circuit_.variables()));
    };
    return text(discriminative() ? "loss " : "bits per dimension ", shown(loss.training),
                std::isnan(loss.validation) ? "" : ", on validation " + shown(loss.validation));
  }

  TrainResult result(Index steps, double seconds) {
    if (epoch_rows_ > 0) end_epoch();
    const bool has_best = validates() && !epochs_.empty();
    if (has_best) {
      plait::copy(exec_, state_.raw, best_);
      state_.touch_all(false);
    }
    shares_.gather(exec_, state_.raw);
    return {epochs_, steps,
            options_.score ? -mean_over(schedule_.spread_rows(schedule_.rows()), false) : no_loss,
            has_best ? epochs_[best_epoch()].validation : no_loss, seconds};
  }

  RunIdentity identity() {
    TrainOptions settled = options_;
    settled.batch = schedule_.batch;
    settled.learning_rate = first_rate();
    settled.final_learning_rate = options_.final_learning_rate.value_or(first_rate());
    io::Settings all = identity_of(settled);
    all.insert({{"scheduled_steps", options_.final_learning_rate ? schedule_.steps : 0},
                {"precision", name_of(precision_of<T>)},
                {"rows", schedule_.rows()},
                {"data", options_.fingerprint},
                {"layers", compiled_layers()},
                {"parameters", stored_size()}});
    all.insert(checksums_.begin(), checksums_.end());
    const auto started_from_result = [this] {
      const auto& given = std::get<std::string>(checksums_.at(start_checksum));
      return given == shares_.checksum_of(exec_, state_.raw) ||
             (validates() && given == shares_.checksum_of(exec_, best_));
    };
    return {io::FileKind{"circuit-checkpoint", 1}, all, identity_of(TrainOptions()),
            StateLayout::distributed, started_from_result};
  }

  /// A checkpoint does not depend on whether a chain is unrolled.
  Index compiled_layers() const {
    const detail::Engine<T>& engine = objective_.engine();
    if (!engine.recurs() || options_.checkpoint.path.empty())
      return engine.program().compiled.circuit.size();
    return compile(circuit_.square_root ? *circuit_.square_root : circuit_,
                   engine.program().options.compile)
        .circuit.size();
  }

  Index stored_size() const { return state_.layout.whole_offsets.back(); }

  void list_state(const Fields& fields) {
    const auto share = [&](const char* name, const Array<T, 1>& array, bool of_optimizer) {
      fields.in_place(name, array,
                      {{stored_size()}, {}, shares_.segments(!fields.is_reading(), of_optimizer)});
    };
    share("raw", state_.raw, false);
    if (keeps_first_moments(options_)) share("first", first_, true);
    if (options_.optimizer == Optimizer::adam) share("second", second_, true);
    if (validates()) share("best", best_, false);

    std::vector<double> losses{epoch_loss_, static_cast<double>(epoch_rows_)};
    for (const EpochLoss& epoch : epochs_)
      losses.insert(losses.end(), {epoch.training, epoch.validation});
    fields.array("losses", losses, {fields.is_reading() ? any_length : std::ssize(losses) / 2, 2});
    if (!fields.is_reading()) return;
    state_.touch_all(false);
    epoch_loss_ = losses[0];
    epoch_rows_ = static_cast<Index>(losses[1]);
    for (std::size_t i = 2; i < losses.size(); i += 2)
      epochs_.push_back({losses[i], losses[i + 1]});
  }

  Exec exec_;
  const TrainOptions& options_;
  Communicator world_;
  detail::StoreState<T>& state_;
  const Circuit& circuit_;
  detail::BatchSchedule schedule_;
  detail::DataSurvey survey_;
  detail::Objective<T> objective_;

  /// Between updates, only the values are up to date on every copy of a part.
  detail::TensorShares<T> shares_;
  Array<T, 1> spreads_;

  /// Of the data and the starting parameters, if there are checkpoints.
  io::Settings checksums_;

  /// Adam's moments; the first is also the momentum of SGD and the counts of EM.
  Array<T, 1> first_;
  Array<T, 1> second_;
  Array<T, 1> best_;
  std::vector<EpochLoss> epochs_;
  double epoch_loss_ = 0;
  Index epoch_rows_ = 0;
  Index ordered_epoch_ = -1;
};

/// What the ranks must share, so that none waits for another or sums what does not belong together.
template <class T>
void require_same_job(const Exec& exec, const Circuit& circuit, const detail::StoreState<T>& state,
                      const TrainOptions& options, const Communicator& world) {
  agreed_settings(world, options);
  if (world.size() == 1) return;
  require_same(world, {{"precision", name_of(precision_of<T>)},
                       {"the number of layers", circuit.size()},
                       {"the number of parameters", circuit.parameter_count()},
                       {"the checksum of the parameters",
                        state.division.is_split() ? Index{0} : hash_of(exec, state.raw)}});
}

/// Puts a store back as it was when this was made.
template <class T>
class StoreBackup {
 public:
  StoreBackup(const Exec& exec, const detail::StoreState<T>& state)
      : changed_(state.changed), class_counts_(state.class_counts) {
    require_host_memory("a copy of a circuit's parameters", state.array_bytes());
    raw_ = download(exec, state.raw);
  }

  void restore(const Exec& exec, detail::StoreState<T>& state) const {
    plait::copy(exec, state.raw, raw_);
    fill(exec, state.gradient, T{0});
    exec.fence();
    state.touch_all(false);
    state.changed = changed_;
    state.class_counts = class_counts_;
  }

 private:
  std::vector<T> raw_;
  std::vector<bool> changed_;
  std::vector<double> class_counts_;
};

/// `hold(world)` gives this rank's rows.
template <class T, class Hold>
TrainResult train_on(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                     const TrainOptions& options, std::span<const int> own_labels,
                     const Communicator& ranks, const Hold& hold) {
  detail::StoreState<T>& state = store.state();
  const Communicator& world = state.division.is_split() ? state.division.world : ranks;
  std::optional<StoreBackup<T>> backup;
  const auto run = [&] {
    require(ranks.size() == 1 || ranks.size() == world.size(), "training has ", ranks.size(),
            " ranks; expected the ", world.size(), " that the store is split over");
    state.require_raw();
    require_same_job(exec, circuit, state, options, world);
    check_train_options(options);
    require_supported(circuit, options.optimizer == Optimizer::em ? Query::em : Query::marginal);
    require(options.optimizer != Optimizer::em ||
                state.layout.tensors.size() == circuit.tensors().size(),
            "the store holds tensors of other circuits, which EM would reset; expected none");
    require_memory(text("training a circuit of ", circuit.parameter_count(), " parameters"),
                   training_bytes(state, options));
    detail::HeldRows<T> rows = hold(world);
    rows.set_labels(own_labels);
    const std::vector<Index> counts = count_classes(rows, circuit.output_units(), options.loss);
    if (options.restores) backup.emplace(exec, state);
    fill(exec, state.gradient, T{0});
    if (counts.size() > 1 && options.epochs > 0) {
      if (std::ssize(state.class_counts) != circuit.output_units())
        state.class_counts.assign(circuit.output_units(), 0);
      for (std::size_t c = 0; c < counts.size(); ++c)
        state.class_counts[c] += static_cast<double>(counts[c]);
    }
    TrainResult result = Trainer<T>(exec, circuit, store, rows, options, world).run();
    result.streamed = world.reduced(rows.streams() ? 1 : 0) > 0;
    return result;
  };
  try {
    return world.fail_together(run);
  } catch (const Error&) {
    if (backup) backup->restore(exec, state);
    throw;
  }
}

}  // namespace

Names names_of(Optimizer) { return {"adam", "sgd", "em"}; }

Names names_of(Loss) { return {"generative", "discriminative"}; }

template <class T>
TrainResult train(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                  const std::type_identity_t<AnyView<const T, 2>>& data,
                  const TrainOptions& options, std::span<const int> labels,
                  const Communicator& ranks) {
  if (circuit.takes_any_length() && data.extent(1) > 1 && data.extent(1) <= most_variables &&
      data.extent(1) != circuit.variables())
    return train(exec, circuit.with_steps(data.extent(1)), store, data, options, labels, ranks);
  return train_on(exec, circuit, store, options, labels, ranks, [&](const Communicator& world) {
    require(data.extent(1) == circuit.variables(), "the data have ", data.extent(1),
            " columns; expected ", circuit.variables(), ", one for each variable");
    const Array<const T, 2> rows = data.packed(exec);
    const bool shares =
        options.own_rows ||
        (world.size() > 1 && !is_same(world, hash_of(exec, rows) ^ hash_of(labels)));
    return detail::HeldRows<T>(rows, options.validation_rows, shares ? world : Communicator());
  });
}

template <class T>
TrainResult train(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                  const RowSource<T>& data, const TrainOptions& options,
                  std::span<const int> labels, const Communicator& ranks) {
  return train_on(exec, circuit, store, options, labels, ranks, [&](const Communicator& world) {
    require_non_negative("the memory for rows", data.memory);
    const double left = world.memory_per_rank() - training_bytes(store.state(), options);
    return detail::HeldRows<T>(exec, data, circuit.variables(), options.validation_rows, world,
                               data.memory > 0 ? data.memory : left / 2);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(T)                                                                  \
  template TrainResult train(const Exec&, const Circuit&, const ParameterStore<T>&,          \
                             const AnyView<const T, 2>&, const TrainOptions&,                \
                             std::span<const int>, const Communicator&);                     \
  template TrainResult train(const Exec&, const Circuit&, const ParameterStore<T>&,          \
                             const RowSource<T>&, const TrainOptions&, std::span<const int>, \
                             const Communicator&);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_SIGNATURES(float)
PLAIT_SIGNATURES(double)
#undef PLAIT_SIGNATURES

}  // namespace plait::circuits
