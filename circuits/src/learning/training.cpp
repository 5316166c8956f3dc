#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/checksum.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numbers>
#include <numeric>

#include "learning/data_units.hpp"
#include "learning/objective.hpp"
#include "learning/tensor_shares.hpp"

namespace plait::circuits {
namespace {

constexpr double no_loss = std::numeric_limits<double>::quiet_NaN();

void check_train_options(const TrainOptions& options) {
  require(options.epochs >= 0 && options.steps.value_or(0) >= 0, "training has ", options.epochs,
          " epochs and ", options.steps.value_or(0), " steps; expected neither below 0");
  require(options.batch >= 0, "the batch has ", options.batch, " rows; expected at least 0");
  for (const auto& rate : {options.learning_rate, options.final_learning_rate}) {
    if (!rate) continue;
    require_positive("the learning rate", *rate);
    require(options.optimizer != Optimizer::em || *rate <= 1, "the learning rate of EM is ", *rate,
            "; expected at most 1");
  }
  require(options.momentum >= 0 && options.momentum < 1, "the momentum is ", options.momentum,
          "; expected at least 0 and below 1");
  require_non_negative("the pseudocount", options.pseudocount);
  require(options.validation >= 0 && options.validation < 1, "the validation share is ",
          options.validation, "; expected at least 0 and below 1");
  require(options.validation_rows >= 0 && (options.validation_rows == 0 || options.validation == 0),
          "there are ", options.validation_rows, " validation rows and a share of ",
          options.validation, "; expected one of the two");
  require(options.patience >= 1, "the patience is ", options.patience, "; expected at least 1");
  require(options.optimizer != Optimizer::em || options.loss == Loss::generative,
          "EM has no discriminative loss; expected adam or sgd");
}

void check_labels(std::span<const int> labels, Index rows, int classes, Loss loss) {
  require(loss == Loss::generative || (!labels.empty() && classes > 1),
          "a discriminative loss needs labels, and a circuit with several classes");
  if (!labels.empty()) require_shape("the labels", {std::ssize(labels)}, {rows});
  for (std::size_t i = 0; i < labels.size(); ++i) {
    require(labels[i] >= 0 && labels[i] < classes, "the label of row ", i + 1,
            " is not one of the model's ", classes, " classes");
  }
}

/// Which rows are held out, and how the others fall into updates.
struct BatchSchedule {
  std::vector<Index> training;
  std::vector<Index> held_out;
  Index batch;
  Index steps_per_epoch;
  Index steps;

  BatchSchedule(Index rows, const TrainOptions& options) {
    const Index held =
        options.validation_rows +
        static_cast<Index>(std::ceil(options.validation * static_cast<double>(rows)));
    require(rows > held, "the data have ", rows, " rows, of which ", held,
            " are held out; expected at least 1 to train on");
    training = shuffled_indices(rows, Random{options.seed}.stream(2));
    if (options.validation_rows > 0) std::iota(training.begin(), training.end(), Index{0});
    held_out.assign(training.end() - held, training.end());
    training.resize(rows - held);
    std::sort(training.begin(), training.end());
    batch = options.batch == 0 ? rows - held : std::min(options.batch, rows - held);
    steps_per_epoch = ceil_div(rows - held, batch);
    steps =
        std::min(steps_per_epoch * options.epochs, options.steps.value_or(simd::largest<Index>));
  }

  Index rows() const { return std::ssize(training); }
  Index rows_before(Index step) const {
    return step / steps_per_epoch * rows() + step % steps_per_epoch * batch;
  }
};

/// The arrays, each of the store's size, that training adds.
struct TrainingArrays {
  bool first;
  bool second;
  bool best;

  explicit TrainingArrays(const TrainOptions& options)
      : first(options.optimizer != Optimizer::sgd || options.momentum > 0),
        second(options.optimizer == Optimizer::adam),
        best(options.validation > 0 || options.validation_rows > 0) {}
};

template <class T>
class Trainer {
 public:
  Trainer(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
          const Array<const T, 2>& data, const TrainOptions& options, std::span<const int> labels,
          const Communicator& ranks)
      : exec_(exec),
        options_(options),
        ranks_(ranks),
        state_(store.state()),
        variables_(circuit.variables()),
        schedule_(extent(data, 0), options),
        objective_(exec, circuit, store, data, labels, schedule_.batch, ranks),
        units_(exec, circuit, state_.layout, data),
        shares_(exec, state_, units_.places, ranks),
        order_(allocate<Index>(exec, "plait::circuits::row_order", schedule_.rows())),
        held_out_(upload(exec, "plait::circuits::held_out_rows", schedule_.held_out)) {
    const TrainingArrays wanted(options);
    const auto array = [&](bool needed, const char* label) {
      return needed ? zeros<T>(exec, label, state_.layout.size) : Array<T, 1>{};
    };
    first_ = array(wanted.first, "plait::circuits::first_moments");
    second_ = array(wanted.second, "plait::circuits::second_moments");
    best_ = array(wanted.best, "plait::circuits::best_parameters");
    if (options.checkpoint.path.empty()) return;
    const auto rows = to_host(exec, data);
    Checksum sum;
    sum.add_all<T>(0, {rows.data(), rows.size()});
    sum.add_all(size_of(rows), labels);
    checksums_ = {{data_checksum, sum.total()}, {start_checksum, checksum_of(state_.raw)}};
  }

  TrainResult run() {
    const auto checkpoints = open_checkpoints(
        options_.checkpoint,
        {.kind = {"circuit-checkpoint", 1},
         .settings = settings(),
         .save = [this](const Snapshot& snapshot) { save_state(snapshot); },
         .load = [this](const Snapshot& snapshot) { load_state(snapshot); },
         .gather =
             [this] {
               for (const auto& [name, array] : arrays()) shares_.gather(exec_, array);
             },
         .started_from_result =
             [this] {
               const auto& given = std::get<std::string>(checksums_.at(start_checksum));
               return given == checksum_of(state_.raw) ||
                      (validates() && given == checksum_of(best_));
             }},
        ranks_);
    const double first_loss = loss_of_sample();
    const Index start = checkpoints->resume();
    Progress progress(options_.progress, "train", schedule_.rows_before(schedule_.steps), "rows",
                      schedule_.rows_before(start));
    const Stopwatch watch;
    Index step = start;
    for (; step < schedule_.steps && !out_of_patience(); ++step) {
      if (step == start || step % schedule_.steps_per_epoch == 0) order_rows(step);
      update(step);
      if ((step + 1) % schedule_.steps_per_epoch == 0) {
        end_epoch();
        progress.print(schedule_.rows_before(step + 1), note_of(epochs_.back()));
      } else if (progress.due()) {
        progress.update(schedule_.rows_before(step + 1), note_of({mean_loss(), no_loss}));
      }
      checkpoints->after_step(step + 1);
    }
    exec_.fence();
    const double seconds = watch.seconds();
    checkpoints->finish(step);
    TrainResult done = result(step, seconds);
    done.first_loss = first_loss;
    done.last_loss = loss_of_sample();
    if (options_.score && step > 0) require_finite(done.last_loss - done.log_likelihood, step);
    return done;
  }

 private:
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

  void order_rows(Index step) {
    std::vector<Index> rows = schedule_.training;
    if (options_.shuffle && schedule_.steps_per_epoch > 1) {
      rows = shuffled_indices(schedule_.rows(), Random{options_.seed}.stream(3).at_step(
                                                    step / schedule_.steps_per_epoch));
      for (Index& row : rows) row = schedule_.training[row];
    }
    plait::copy(exec_, order_, rows);
    exec_.fence();
  }

  void update(Index step) {
    const ProfileRegion region("plait::circuits::train_step");
    const Index first = step % schedule_.steps_per_epoch * schedule_.batch;
    const Index count = std::min(schedule_.batch, schedule_.rows() - first);
    epoch_loss_ += objective_.loss_and_gradient(
        exec_, {order_.data() + first, static_cast<std::size_t>(count)}, discriminative(),
        T{1} / static_cast<T>(count));
    require_finite(epoch_loss_, step);
    epoch_rows_ += count;
    shares_.sum_gradient(exec_);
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
                                 units_.of_variables.data()};
    if (objective_.engine().program().density_groups.empty()) {
      detail::maximize_tensors(exec_, shares_.own(), step);
      return shares_.gather(exec_, state_.values);
    }
    // A density's step reads several tensors, so every rank takes all steps.
    shares_.gather(exec_, state_.gradient);
    objective_.engine().run_densities(exec_, detail::DensityTask::maximize, {}, step);
    detail::maximize_tensors(exec_, state_.all(), step);
  }

  void ascend(double rate, double updates) {
    const bool adam = options_.optimizer == Optimizer::adam;
    const double first_decay = adam ? 0.9 : options_.momentum;
    constexpr double second_decay = 0.999;
    const double spread = std::sqrt(1 - std::pow(second_decay, updates));
    rate *= adam ? spread / (1 - std::pow(first_decay, updates)) : 1 / (1 - first_decay);
    detail::ascend<T>(
        exec_, shares_.own(),
        {static_cast<T>(rate), first_.data(), second_.data(), static_cast<T>(first_decay),
         static_cast<T>(second_decay), static_cast<T>(1e-8 * spread)});
    shares_.gather(exec_, state_.values);
  }

  double mean_over(const Array<Index, 1>& rows, bool discriminative) {
    return objective_.loss(exec_, {rows.data(), rows.size()}, discriminative) /
           static_cast<double>(rows.size());
  }

  /// Of training rows that are spread evenly, and the same at every call.
  double loss_of_sample() {
    constexpr Index most_rows = 1024;
    if (!options_.score) return no_loss;
    std::vector<Index> rows(std::min(most_rows, schedule_.rows()));
    for (Index i = 0; i < std::ssize(rows); ++i)
      rows[i] = schedule_.training[i * schedule_.rows() / std::ssize(rows)];
    return mean_over(upload(exec_, "plait::circuits::sample_rows", rows), discriminative());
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

  bool validates() const { return held_out_.size() > 0; }
  bool out_of_patience() const {
    return validates() && std::ssize(epochs_) - best_epoch() > options_.patience;
  }

  void end_epoch() {
    epochs_.push_back(
        {mean_loss(), validates() ? mean_over(held_out_, discriminative()) : no_loss});
    epoch_loss_ = 0;
    epoch_rows_ = 0;
    if (validates() && best_epoch() + 1 == std::ssize(epochs_))
      plait::copy(exec_, best_, state_.raw);
  }

  std::string note_of(const EpochLoss& loss) const {
    const auto shown = [this](double nats) {
      return text(std::fixed, std::setprecision(4),
                  discriminative() ? nats : bits_per_dimension(-nats, variables_));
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
    plait::copy(exec_, order_, schedule_.training);
    exec_.fence();
    return {epochs_, steps, options_.score ? -mean_over(order_, false) : no_loss,
            has_best ? epochs_[best_epoch()].validation : no_loss, seconds};
  }

  io::Settings settings() const {
    io::Settings all{{"optimizer", name_of(options_.optimizer)},
                     {"loss", name_of(options_.loss)},
                     {"batch", schedule_.batch},
                     {"learning_rate", first_rate()},
                     {"final_learning_rate", options_.final_learning_rate.value_or(first_rate())},
                     {"scheduled_steps", options_.final_learning_rate ? schedule_.steps : 0},
                     {"momentum", options_.momentum},
                     {"pseudocount", options_.pseudocount},
                     {"validation", options_.validation},
                     {"shuffle", options_.shuffle},
                     {"seed", static_cast<Index>(options_.seed)},
                     {"precision", std::string(sizeof(T) == 4 ? "float" : "double")},
                     {"rows", schedule_.rows()},
                     {"data", options_.fingerprint},
                     {"layers", Index{objective_.engine().program().compiled.circuit.size()}},
                     {"parameters", state_.layout.size}};
    all.insert(checksums_.begin(), checksums_.end());
    return all;
  }

  std::string checksum_of(const Array<T, 1>& parameters) const {
    const auto values = to_host(exec_, parameters);
    Checksum sum;
    for (const detail::TensorPlace& place : state_.layout.places) {
      sum.add_all<T>(place.offset, {values.data() + place.offset,
                                    static_cast<std::size_t>(place.rows) * place.columns});
    }
    return sum.total();
  }

  std::vector<std::pair<const char*, Array<T, 1>>> arrays() const {
    return {{"raw", state_.raw}, {"first", first_}, {"second", second_}, {"best", best_}};
  }

  void save_state(const Snapshot& snapshot) const {
    for (const auto& [name, array] : arrays()) {
      if (array.size() > 0) snapshot.write(exec_, name, array);
    }
    std::vector<double> losses{epoch_loss_, static_cast<double>(epoch_rows_)};
    for (const EpochLoss& epoch : epochs_) {
      losses.insert(losses.end(), {epoch.training, epoch.validation});
    }
    snapshot.write(exec_, "losses", HostArray<double, 2>(losses.data(), losses.size() / 2, 2));
  }

  void load_state(const Snapshot& snapshot) {
    for (const auto& [name, array] : arrays()) {
      if (array.size() > 0) snapshot.read(exec_, name, array);
    }
    state_.touch_all(false);
    const Shape stored = snapshot.shape("losses");
    require(!stored.empty() && stored[0] >= 1, snapshot.location(),
            " has no losses; expected at least 1 pair");
    require_host_memory(snapshot.location(), 2.0 * sizeof(double) * static_cast<double>(stored[0]));
    std::vector<double> losses(2 * stored[0]);
    snapshot.read(exec_, "losses", HostArray<double, 2>(losses.data(), stored[0], 2));
    epoch_loss_ = losses[0];
    epoch_rows_ = static_cast<Index>(losses[1]);
    for (std::size_t i = 2; i + 1 < losses.size(); i += 2)
      epochs_.push_back({losses[i], losses[i + 1]});
  }

  Exec exec_;
  const TrainOptions& options_;
  Communicator ranks_;
  detail::StoreState<T>& state_;
  int variables_;
  BatchSchedule schedule_;
  detail::Objective<T> objective_;
  detail::DataUnits<T> units_;
  /// Between updates, only the values are whole on every rank.
  detail::TensorShares<T> shares_;

  /// Of the data and the starting parameters, if there are checkpoints.
  io::Settings checksums_;
  Array<Index, 1> order_;
  Array<Index, 1> held_out_;
  /// Adam's moments; the first is also the momentum of SGD and the counts of EM.
  Array<T, 1> first_;
  Array<T, 1> second_;
  Array<T, 1> best_;
  std::vector<EpochLoss> epochs_;
  double epoch_loss_ = 0;
  Index epoch_rows_ = 0;
};

}  // namespace

Names names_of(Optimizer) { return {"adam", "sgd", "em"}; }

Names names_of(Loss) { return {"generative", "discriminative"}; }

template <class T>
TrainResult train(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                  const std::type_identity_t<AnyView<const T, 2>>& data,
                  const TrainOptions& options, std::span<const int> labels,
                  const Communicator& ranks) {
  return ranks.fail_together([&] {
    check_train_options(options);
    check_labels(labels, data.extent(0), circuit.output_units(), options.loss);
    const detail::StoreState<T>& state = store.state();
    state.require_raw();
    require_supported(circuit, options.optimizer == Optimizer::em ? Query::em : Query::marginal);
    require(options.optimizer != Optimizer::em ||
                state.layout.tensors.size() == circuit.tensors().size(),
            "the store holds tensors of other circuits, which EM would reset; expected none");
    const TrainingArrays extra(options);
    const std::array wanted{state.values.size() == 0, state.gradient.size() == 0, extra.first,
                            extra.second, extra.best};
    require_memory(text("training a circuit of ", circuit.parameter_count(), " parameters"),
                   state.array_bytes() * std::count(wanted.begin(), wanted.end(), true));
    const Array<const T, 2> rows = data.packed(exec);
    return Trainer<T>(exec, circuit, store, rows, options, labels, ranks).run();
  });
}

template TrainResult train(const Exec&, const Circuit&, const ParameterStore<float>&,
                           const AnyView<const float, 2>&, const TrainOptions&,
                           std::span<const int>, const Communicator&);
template TrainResult train(const Exec&, const Circuit&, const ParameterStore<double>&,
                           const AnyView<const double, 2>&, const TrainOptions&,
                           std::span<const int>, const Communicator&);

}  // namespace plait::circuits
