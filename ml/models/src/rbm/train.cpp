#include "rbm/train.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/checksum.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/names.hpp>
#include <plait/core/shuffle.hpp>
#include <plait/ml/fused.hpp>

#include <algorithm>
#include <numeric>

#include "points.hpp"
#include "rbm/layer.hpp"
#include "row_sets.hpp"

namespace plait::ml {
namespace rbm {
namespace {

/// The random streams. Gibbs step g, from 0, draws from `first_gibbs_stream` + 2g for its hidden
/// units and from the next for its visible ones.
enum Stream { weight_stream, order_stream, first_gibbs_stream };

/// The weights and both biases as matrices over one flat array.
template <class T>
struct Parameters {
  Array<T, 1> flat;
  Matrix<T> weights;
  Matrix<T> visible_bias;
  Matrix<T> hidden_bias;

  Parameters(const Exec& exec, const std::string& label, Index visible, Index hidden)
      : flat(zeros<T>(exec, label, visible * hidden + visible + hidden)),
        weights(exec, Array<T, 2>(flat.data(), visible, hidden)),
        visible_bias(exec, Array<T, 2>(weights.data() + weights.size(), 1, visible)),
        hidden_bias(exec, Array<T, 2>(visible_bias.data() + visible, 1, hidden)) {}
};

template <class T>
struct FirstWeight {
  Random random;
  double scale;

  KOKKOS_FUNCTION T operator()(Index i) const {
    return static_cast<T>(scale * random.normal<double>(i));
  }
};

template <class T>
std::string checksum_of(const Exec& exec, const Samples<T>& samples, Index first_row,
                        const Communicator& ranks) {
  Checksum sum;
  if (!samples.is_sparse()) {
    const auto values = to_host(exec, samples.dense);
    sum.add_all<T>(first_row * samples.features, {values.data(), values.size()});
    return sum.total(ranks);
  }
  const auto offsets = to_host(exec, samples.offsets);
  const auto columns = to_host(exec, samples.columns);
  const auto values = to_host(exec, samples.values);
  for (Index row = 0; row < samples.rows; ++row) {
    for (Index e = offsets[row]; e < offsets[row + 1]; ++e)
      sum.add((first_row + row) * samples.features + columns[e], values[e]);
  }
  return sum.total(ranks);
}

/// Which of this rank's rows each batch of an epoch has, and at which positions. Batches and draws
/// refer to the rows of all ranks, so the split does not change them.
class BatchOrder {
 public:
  struct Batch {
    const int* rows;
    Vector<const int> positions;
  };

  BatchOrder(const Exec& exec, RowSplit split, Index own_rows, const RbmOptions& options)
      : split_(split),
        batch_(options.batch),
        shuffle_(options.shuffle),
        random_(Random{options.seed}.stream(order_stream)),
        lists_(allocate<int>(exec, "plait::ml::rbm_schedule", 2, own_rows)) {}

  Index batches() const { return split_.total / batch_; }

  Batch at(const Exec& exec, Index step) {
    if (step / batches() != epoch_) plan(exec, step / batches());
    const Index first = starts_[step % batches()];
    return {lists_.data() + first,
            Matrix<int>(exec, lists_).row(1).slice(first, starts_[step % batches() + 1])};
  }

 private:
  void plan(const Exec& exec, Index epoch) {
    const Index own_rows = extent(lists_, 1);
    const Shuffle order(shuffle_ ? split_.total : 0, random_.at_step(epoch));
    // Without a shuffle, an epoch begins with the rows that the last one left over.
    const Index turn = split_.total - epoch * batches() * batch_ % split_.total;
    const auto position_of = [&](Index row) {
      return shuffle_ ? order.position_of(split_.first + row)
                      : (split_.first + row + turn) % split_.total;
    };
    std::vector<std::pair<Index, int>> places;
    places.reserve(own_rows);
    for (int row = 0; row < own_rows; ++row) {
      const Index position = position_of(row);
      if (position < batches() * batch_) places.emplace_back(position, row);
    }
    std::ranges::sort(places);
    std::vector<int> lists(lists_.size());
    starts_.assign(batches() + 1, 0);
    for (Index used = 0; const auto& [position, row] : places) {
      lists[used] = row;
      lists[own_rows + used++] = static_cast<int>(position % batch_);
      ++starts_[position / batch_ + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    plait::copy(exec, lists_, lists);
    exec.fence();
    epoch_ = epoch;
  }

  RowSplit split_;
  Index batch_;
  bool shuffle_;
  Random random_;
  Array<int, 2> lists_;
  std::vector<Index> starts_;
  Index epoch_ = -1;
};

template <class T>
class Trainer {
 public:
  Trainer(const Exec& exec, const Samples<T>& samples, RowSplit split, const RbmOptions& options,
          const Communicator& ranks)
      : exec_(exec),
        samples_(samples),
        options_(options),
        ranks_(ranks),
        visible_(samples.features),
        hidden_(options.hidden),
        order_(exec, split, samples.rows, options),
        chains_(options.persistent ? ranks.share_of(options.batch) : Interval{}),
        most_rows_(std::max(std::min<Index>(options.batch, samples.rows), chains_.size())),
        chain_positions_(cast<int>(range(exec, chains_.begin, chains_.end))),
        parameters_(exec, "plait::ml::rbm_parameters", visible_, hidden_),
        velocities_(exec, "plait::ml::rbm_velocities", visible_, hidden_),
        gradients_(exec, "plait::ml::rbm_gradients", ranks.size() > 1 ? visible_ : 0, hidden_),
        transposed_(Matrix<T>::uninitialized(exec, hidden_, visible_)),
        visibles_(Matrix<T>::uninitialized(exec, 2 * most_rows_, visible_)),
        means_(Matrix<T>::uninitialized(exec, 2 * most_rows_, hidden_)),
        states_(exec, options.persistent ? chains_.size() : most_rows_, hidden_),
        signs_(exec, 3 * most_rows_, 1) {
    signs_.assign(1);
    signs_.slice(2 * most_rows_, signs_.rows()).assign(-1);
    const FirstWeight<T> first{Random{options.seed}.stream(weight_stream), options.initial_scale};
    patterns::store("plait::ml::rbm_initialise", exec, parameters_.weights.view(),
                    patterns::generate(visible_ * hidden_, first));
  }

  void start_from(const Rbm<T>& model) {
    require_shape("the weights of the RBM to go on from", shape_of(model.weights),
                  {visible_, hidden_});
    parameters_.weights.assign(Matrix<T>(exec_, model.weights));
    parameters_.visible_bias.row(0) = Vector<T>(exec_, model.visible_bias);
    parameters_.hidden_bias.row(0) = Vector<T>(exec_, model.hidden_bias);
  }

  Index steps_per_epoch() const { return order_.batches(); }

  void update(Index step) {
    const BatchOrder::Batch batch = order_.at(exec_, step);
    const Index count = batch.positions.size();
    const Matrix<T> v = visibles_.slice(0, count);
    gather_rows(exec_, samples_, batch.rows, count, {v.data(), visible_});
    if (options_.persistent) {
      up().activate(v, means_.slice(0, count));
    } else {
      up().sample(v, means_.slice(0, count), 1, states_.slice(0, count), draws(step, 0),
                  batch.positions);
    }
    const Vector<const int> chains =
        options_.persistent ? Vector<const int>(chain_positions_) : batch.positions;
    run_chains(step, count, chains);
    const bool early = step / steps_per_epoch() < options_.early_epochs;
    ascend(count, count + chains.size(), early ? options_.momentum : *options_.final_momentum);
  }

  void require_finite(Index epoch) const {
    require(is_finite(parameters_.flat), "the RBM's weights overflowed in epoch ", epoch,
            "; lower the learning rate, or scale the samples to between 0 and 1");
  }

  void list_state(const Fields& fields) const {
    fields.in_place("parameters", parameters_.flat);
    fields.in_place("velocities", velocities_.flat);
    if (options_.persistent)
      fields.in_place("chains", states_.view(), {{options_.batch, hidden_}, {chains_.begin, 0}});
    require(!fields.is_reading() || (is_finite(parameters_.flat) && is_finite(velocities_.flat) &&
                                     is_finite(reshape(states_.view(), states_.size()))),
            fields.location(), ": holds NaN or an infinity; expected finite numbers");
  }

  Rbm<T> model() const {
    Rbm<T> model{parameters_.weights.clone().view(),
                 parameters_.visible_bias.row(0).clone().view(),
                 parameters_.hidden_bias.row(0).clone().view(),
                 {}};
    exec_.fence();
    return model;
  }

 private:
  bool is_finite(const Array<T, 1>& values) const {
    return sum(abs(Vector<T>(exec_, values)) <= simd::largest<T>) == size_of(values);
  }

  Conditional<T> up() const {
    return {parameters_.weights, parameters_.hidden_bias.row(0), options_.multiply};
  }

  Random draws(Index step, int half_step) const {
    return Random{options_.seed}.stream(first_gibbs_stream + half_step).at_step(step);
  }

  /// Leaves the chains' visible units and negated hidden means below the batch's own.
  void run_chains(Index step, Index first_row, const Vector<const int>& positions) {
    const Matrix<T> v = visibles_.slice(first_row, first_row + positions.size());
    const Matrix<T> p = means_.slice(first_row, first_row + positions.size());
    const Matrix<T> h = states_.slice(0, positions.size());
    const Conditional<T> down = up().reversed(transposed_, parameters_.visible_bias.row(0));
    for (int gibbs = 1; gibbs <= options_.gibbs_steps; ++gibbs) {
      if (*options_.sample_visible) {
        down.sample(h, v, 1, v, draws(step, 2 * gibbs - 1), positions);
      } else {
        down.activate(h, v);
      }
      if (options_.persistent || gibbs < options_.gibbs_steps) {
        up().sample(v, p, -1, h, draws(step, 2 * gibbs), positions);
      } else {
        up().activate(v, p, -1);
      }
    }
  }

  /// Both phases are one product: [V; V']ᵀ [P; −P'].
  void ascend(Index positives, Index rows, double momentum) {
    const Matrix<T> v = visibles_.slice(0, rows);
    const Matrix<T> p = means_.slice(0, rows);
    const Index first_sign = 2 * most_rows_ - positives;
    const auto for_each_gradient = [&](const auto& use) {
      use(&Parameters<T>::weights, product(transpose(v), p), options_.weight_decay);
      use(&Parameters<T>::visible_bias,
          product(transpose(signs_.slice(first_sign, first_sign + rows)), v), 0);
      use(&Parameters<T>::hidden_bias, product(transpose(signs_.slice(0, rows)), p), 0);
    };
    const auto climb = [&](auto part, const auto& gradient, double decay) {
      const Matrix<T>& value = parameters_.*part;
      const Matrix<T>& velocity = velocities_.*part;
      const double rate = options_.learning_rate;
      fuse(options_.multiply,
           set(velocity,
               momentum * velocity + rate / options_.batch * gradient - rate * decay * value),
           set(value, value + velocity));
    };
    if (ranks_.size() == 1) return for_each_gradient(climb);
    for_each_gradient([&](auto part, const auto& own, double) {
      fuse(options_.multiply, set(gradients_.*part, own));
    });
    all_reduce(exec_, ranks_, gradients_.flat);
    for_each_gradient(
        [&](auto part, const auto&, double decay) { climb(part, gradients_.*part, decay); });
  }

  Exec exec_;
  Samples<T> samples_;
  RbmOptions options_;
  Communicator ranks_;
  Index visible_;
  Index hidden_;
  BatchOrder order_;
  /// The persistent chains that this rank runs.
  Interval chains_;
  /// Of a batch on this rank, and of its chains.
  Index most_rows_;
  Vector<int> chain_positions_;
  Parameters<T> parameters_;
  Parameters<T> velocities_;
  /// One rank updates inside the products, and needs none.
  Parameters<T> gradients_;

  Matrix<T> transposed_;
  Matrix<T> visibles_;
  Matrix<T> means_;
  Matrix<T> states_;
  /// Two batches of 1 and one of −1: a window on it sums rows, or subtracts the later ones.
  Matrix<T> signs_;
};

template <class T>
void train(const Run& run, Trainer<T>& trainer, const RbmOptions& options,
           const io::Settings& identity) {
  const Index per_epoch = trainer.steps_per_epoch();
  const Index steps = options.epochs * per_epoch;
  const auto step = [&](Index number) {
    trainer.update(number);
    if ((number + 1) % per_epoch == 0) trainer.require_finite((number + 1) / per_epoch);
  };
  const auto begin = [&](Index first) {
    require(first <= steps, run.checkpoint.path, ": the checkpoint is at update ", first,
            "; expected at most the ", steps, " of this run");
  };
  const RunIdentity of_run{{"rbm-checkpoint", 1},
                           identity,
                           identity_of(RbmOptions()),
                           options.persistent ? StateLayout::distributed : StateLayout::replicated};
  run_training(run, {.task = "rbm",
                     .steps = steps,
                     .step = step,
                     .state = [&](const Fields& fields) { trainer.list_state(fields); },
                     .identity = of_run,
                     .begin = begin,
                     .unit = "rows",
                     .work_before = [&](Index number) { return number * options.batch; }});
}

/// Judged by some of the prepared rows, which the model must take as they are.
template <class T>
void warn_of_poor_fit(const Exec& exec, const Rbm<T>& model, const Samples<T>& samples,
                      const Communicator& ranks) {
  std::vector<int> rows(std::min<Index>(samples.rows, 256));
  for (Index i = 0; i < std::ssize(rows); ++i)
    rows[i] = static_cast<int>(i * samples.rows / std::ssize(rows));
  const Samples<T> some = chosen_rows(exec, samples, rows);
  const double error = model.reconstruction_error(exec, some, ranks);
  if (error > 1)
    io::warn("an RBM's samples should lie between 0 and 1; divide them by their largest");
  // Training starts from weights near zero, which reconstruct every unit as a half.
  const char* const label = "plait::ml::rbm_parameters";
  const Rbm<T> blank{zeros<T>(exec, label, samples.features, 1),
                     zeros<T>(exec, label, samples.features), zeros<T>(exec, label, 1), model.info};
  const double first_error = blank.reconstruction_error(exec, some, ranks);
  if (error > first_error) io::warn_of_worsening("reconstruction error", first_error, error);
}

}  // namespace
}  // namespace rbm

template <class T>
Rbm<T> fit_rbm(const Exec& exec, const Rbm<T>& start, const Samples<T>& samples,
               const RbmOptions& options, const Communicator& ranks) {
  require(samples.preparation.standardization.empty(),
          "the samples are standardised; an RBM's lie between 0 and 1");
  const ProfileRegion region("plait::ml::rbm_fit");
  agreed_settings(ranks, options);
  const RowSplit split = check_training_samples(exec, samples, ranks);
  RbmOptions settled = options;
  settled.batch = static_cast<int>(std::min<Index>({options.batch, split.total, 1 << 29}));
  settled.final_momentum =
      options.final_momentum.value_or(options.persistent ? options.momentum : 0.9);
  settled.sample_visible = options.sample_visible.value_or(options.persistent);
  const auto visible = static_cast<double>(samples.features);
  const double entries =
      5 * visible * options.hidden + 3 * (visible + options.hidden) * settled.batch;
  require_memory("training the RBM", entries * sizeof(T));

  io::Settings identity = identity_of(settled);
  identity.insert({{"samples", Shape{split.total, samples.features}},
                   {"fingerprint", options.fingerprint},
                   {"precision", name_of(precision_of<T>)}});
  if (!options.checkpoint.path.empty())
    identity[data_checksum] = rbm::checksum_of(exec, samples, split.first, ranks);
  rbm::Trainer<T> trainer(exec, samples, split, settled, ranks);
  if (start.weights.size() > 0) trainer.start_from(start);
  rbm::train({exec, ranks, options.progress, options.checkpoint}, trainer, settled, identity);

  Rbm<T> model = trainer.model();
  model.info.columns.count = samples.features;
  model.info.settings = settings_of(settled);
  if (options.epochs > 1 || start.weights.size() == 0)
    rbm::warn_of_poor_fit(exec, model, samples, ranks);
  model.info.set_preparation(samples.preparation);
  return model;
}

PLAIT_INSTANTIATE(fit_rbm);

}  // namespace plait::ml
