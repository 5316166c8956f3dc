#include "rbm/train.hpp"

#include <plait/core/fused_product.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/shuffle.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <numeric>

#include "points.hpp"
#include "rank_sum.hpp"
#include "rbm/layer.hpp"

namespace plait::ml {
namespace rbm {
namespace {

/// The random streams. Gibbs step g, from 0, draws from `first_gibbs_stream` + 2g for its hidden
/// units and from the next for its visible ones.
enum Stream { weight_stream, order_stream, first_gibbs_stream };

/// One step of gradient ascent with momentum, given a sum over the batch.
template <class T>
struct Ascend {
  T* parameters;
  T* velocities;
  T momentum;
  T rate_per_row;
  T decay;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void step(Index offset, simd::Slice<L> at, L sum) const {
    const L parameter = at.load(parameters + offset);
    const L velocity =
        momentum * at.load(velocities + offset) + rate_per_row * sum - decay * parameter;
    at.store(velocities + offset, velocity);
    at.store(parameters + offset, parameter + velocity);
  }
};

/// The epilogue of the weights' gradient: one rank updates at once, several must add up first.
template <class T>
struct UseGradient {
  Ascend<T> ascend;
  T* stored;
  Index hidden;

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int m, simd::Slice<L> at, L sum) const {
    if (stored != nullptr) return at.store(stored + m * hidden, sum);
    ascend.step(m * hidden, at, sum);
  }
};

template <class T>
struct AscendEntry {
  Ascend<T> ascend;
  const T* sums;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i) const {
    ascend.step(i, simd::Slice<T>{0, 1}, sums[i]);
  }
};

/// The sum of the first `added` rows less that of the others.
template <class T>
struct SumColumns {
  static constexpr int strip = 128;

  Rows<T> values;
  int added;
  int rows;
  T* sums;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * strip;
    block.template for_each_slice<T>(rows_from(first, strip, values.stride),
                                     [&](auto at) PLAIT_INLINE {
                                       simd::LaneOf<decltype(at)> sum{};
                                       for (int m = 0; m < added; ++m)
                                         sum += at.load(values.row(m) + first);
                                       for (int m = added; m < rows; ++m)
                                         sum -= at.load(values.row(m) + first);
                                       at.store(sums + first, sum);
                                     });
  }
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
struct IsNotFinite {
  KOKKOS_FUNCTION Index operator()(T value) const {
    return simd::abs(value) <= simd::largest<T> ? 0 : 1;
  }
};

void check_options(const RbmOptions& options) {
  require_positive("hidden", options.hidden);
  require_positive("batch", options.batch);
  require_positive("epochs", options.epochs);
  require_positive("gibbs_steps", options.gibbs_steps);
  require_positive("learning_rate", options.learning_rate);
  require_non_negative("weight_decay", options.weight_decay);
  require_non_negative("initial_scale", options.initial_scale);
  for (const double momentum : {options.momentum, options.final_momentum.value_or(0)}) {
    require(momentum >= 0 && momentum < 1, "the momentum is ", momentum,
            "; expected at least 0 and below 1");
  }
}

io::Settings settings_of(const RbmOptions& options) {
  return {{"hidden", options.hidden},
          {"batch", options.batch},
          {"gibbs_steps", options.gibbs_steps},
          {"persistent", options.persistent},
          {"sample_visible", *options.sample_visible},
          {"learning_rate", options.learning_rate},
          {"weight_decay", options.weight_decay},
          {"momentum", options.momentum},
          {"final_momentum", *options.final_momentum},
          {"early_epochs", options.early_epochs},
          {"initial_scale", options.initial_scale},
          {"shuffle", options.shuffle},
          {"seed", static_cast<Index>(options.seed)}};
}

/// Which of this rank's rows each batch of an epoch has, and at which positions. Batches and draws
/// refer to the rows of all ranks, so the split does not change them.
class Schedule {
 public:
  struct Batch {
    const int* rows;
    const int* positions;
    int count;
  };

  Schedule(const Exec& exec, RowSplit split, Index own_rows, const RbmOptions& options)
      : split_(split),
        batch_(options.batch),
        shuffle_(options.shuffle),
        random_(Random{options.seed}.stream(order_stream)),
        lists_(allocate<int>(exec, "plait::ml::rbm_schedule", 2, own_rows)) {}

  Index batches() const { return split_.total / batch_; }

  Batch at(const Exec& exec, Index step) {
    if (step / batches() != epoch_) plan(exec, step / batches());
    const Index first = starts_[step % batches()];
    return {lists_.data() + first, lists_.data() + extent(lists_, 1) + first,
            static_cast<int>(starts_[step % batches() + 1] - first)};
  }

 private:
  void plan(const Exec& exec, Index epoch) {
    const Index own_rows = extent(lists_, 1);
    const auto order =
        shuffle_ ? shuffled_indices(split_.total, random_.at_step(epoch)) : std::vector<Index>();
    std::vector<int> lists(lists_.size());
    starts_.assign(batches() + 1, 0);
    for (Index i = 0, used = 0; i < batches() * batch_; ++i) {
      const Index row = (shuffle_ ? order[i] : i) - split_.first;
      if (row >= 0 && row < own_rows) {
        lists[used] = static_cast<int>(row);
        lists[own_rows + used++] = static_cast<int>(i % batch_);
      }
      starts_[i / batch_ + 1] = used;
    }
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
        visible_(static_cast<int>(samples.features)),
        hidden_(options.hidden),
        schedule_(exec, split, samples.rows, options),
        chains_(options.persistent ? ranks.share_of(options.batch) : Interval{}),
        parameters_(
            zeros<T>(exec, "plait::ml::rbm_parameters", weight_count() + visible_ + hidden_)),
        velocities_(zeros<T>(exec, "plait::ml::rbm_velocities", parameters_.size())),
        sums_(allocate<T>(exec, "plait::ml::rbm_sums", size_of(parameters_) - first_summed())),
        sum_over_ranks_(sums_, ranks),
        transposed_(allocate<T>(exec, "plait::ml::rbm_transposed", hidden_, visible_)),
        visibles_(allocate<T>(exec, "plait::ml::rbm_visibles", Index{2} * options.batch, visible_)),
        means_(allocate<T>(exec, "plait::ml::rbm_means", Index{2} * options.batch, hidden_)),
        states_(zeros<T>(exec, "plait::ml::rbm_states",
                         options.persistent ? chains_.size() : options.batch, hidden_)) {
    std::vector<int> positions(chains_.size());
    std::iota(positions.begin(), positions.end(), static_cast<int>(chains_.begin));
    chain_positions_ = upload(exec, "plait::ml::rbm_chain_positions", positions);
    const FirstWeight<T> first{Random{options.seed}.stream(weight_stream), options.initial_scale};
    patterns::store("plait::ml::rbm_initialise", exec, weights(),
                    patterns::generate(weight_count(), first));
  }

  Index steps_per_epoch() const { return schedule_.batches(); }

  void update(Index step) {
    const Schedule::Batch batch = schedule_.at(exec_, step);
    gather_rows(exec_, samples_, batch.rows, batch.count, {visibles_.data(), visible_});
    activate<T>(exec_, visibles_.data(), batch.count, weights(), hidden_bias(),
                {.means = means_.data(),
                 .states = options_.persistent ? nullptr : states_.data(),
                 .random = draws(step, 0),
                 .positions = batch.positions});
    const int chains = options_.persistent ? static_cast<int>(chains_.size()) : batch.count;
    run_chains(step, batch.count, chains,
               options_.persistent ? chain_positions_.data() : batch.positions);
    const bool early = step / steps_per_epoch() < options_.early_epochs;
    ascend(batch.count, batch.count + chains, early ? options_.momentum : *options_.final_momentum);
  }

  void require_finite(Index epoch) const {
    const Index bad =
        patterns::map_reduce("plait::ml::rbm_check", exec_, parameters_, IsNotFinite<T>{});
    require(bad == 0, "the RBM's weights overflowed in epoch ", epoch,
            "; lower the learning rate, or scale the samples to between 0 and 1");
  }

  void save(const io::Group& file) const {
    write_parameter(exec_, file, "parameters", parameters_);
    write_parameter(exec_, file, "velocities", velocities_);
    if (!options_.persistent) return;
    file.write("chains", ranks_.all_gather<T>(download(exec_, states_)), {options_.batch, hidden_});
  }

  void load(const io::Group& file) const {
    const Shape flat = shape_of(parameters_);
    const auto parameters = read_parameter<T, 1>(exec_, file, "parameters", flat);
    const auto velocities = read_parameter<T, 1>(exec_, file, "velocities", flat);
    plait::copy(exec_, parameters_, parameters);
    plait::copy(exec_, velocities_, velocities);
    exec_.fence();
    if (!options_.persistent) return;
    const auto all = read_parameter<T, 2>(exec_, file, "chains", {options_.batch, hidden_});
    plait::copy(exec_, states_, std::span(all.data() + chains_.begin * hidden_, states_.size()));
    exec_.fence();
  }

  Rbm<T> model() const {
    Rbm<T> model{allocate<T>(exec_, "plait::ml::rbm_weights", visible_, hidden_),
                 allocate<T>(exec_, "plait::ml::rbm_visible_bias", visible_),
                 allocate<T>(exec_, "plait::ml::rbm_hidden_bias", hidden_),
                 {}};
    plait::copy(exec_, model.weights, weights());
    plait::copy(exec_, model.visible_bias, std::span(visible_bias(), visible_));
    plait::copy(exec_, model.hidden_bias, std::span(hidden_bias(), hidden_));
    exec_.fence();
    return model;
  }

 private:
  Index weight_count() const { return Index{visible_} * hidden_; }
  /// One rank updates the weights inside their product, and keeps sums for the biases only.
  Index first_summed() const { return ranks_.size() == 1 ? weight_count() : 0; }
  Array<T, 2> weights() const { return Array<T, 2>(parameters_.data(), visible_, hidden_); }
  T* visible_bias() const { return parameters_.data() + weight_count(); }
  T* hidden_bias() const { return visible_bias() + visible_; }

  Random draws(Index step, int half_step) const {
    return Random{options_.seed}.stream(first_gibbs_stream + half_step).at_step(step);
  }

  /// Leaves the chains' visible units and negated hidden means below the batch's own.
  void run_chains(Index step, Index first_row, int chains, const int* positions) {
    T* const visibles = visibles_.data() + first_row * visible_;
    const bool sampled = *options_.sample_visible;
    transpose<T>(exec_, weights(), transposed_);
    for (int gibbs = 1; gibbs <= options_.gibbs_steps; ++gibbs) {
      activate<T>(exec_, states_.data(), chains, transposed_, visible_bias(),
                  {.means = sampled ? nullptr : visibles,
                   .states = sampled ? visibles : nullptr,
                   .random = draws(step, 2 * gibbs - 1),
                   .positions = positions});
      const bool goes_on = options_.persistent || gibbs < options_.gibbs_steps;
      activate<T>(exec_, visibles, chains, weights(), hidden_bias(),
                  {.means = means_.data() + first_row * hidden_,
                   .sign = -1,
                   .states = goes_on ? states_.data() : nullptr,
                   .random = draws(step, 2 * gibbs),
                   .positions = positions});
    }
  }

  /// Both phases are one product: [V; V']ᵀ [P; −P'].
  void ascend(int positives, int rows, double momentum) {
    const auto rule = [&](Index first, double decay) {
      return Ascend<T>{parameters_.data() + first, velocities_.data() + first,
                       static_cast<T>(momentum),
                       static_cast<T>(options_.learning_rate / options_.batch),
                       static_cast<T>(options_.learning_rate * decay)};
    };
    const auto sum_columns = [&](const Array<T, 2>& values, int added, T* sums) {
      for_each_block("plait::ml::rbm_bias_sums", exec_,
                     {.blocks = ceil_div(extent(values, 1), SumColumns<T>::strip)},
                     SumColumns<T>{{values.data(), extent(values, 1)}, added, rows, sums});
    };
    const bool shared = ranks_.size() > 1;
    const Ascend<T> weight_rule = rule(0, options_.weight_decay);
    T* const bias_sums = sums_.data() + weight_count() - first_summed();
    sum_columns(visibles_, positives, bias_sums);
    sum_columns(means_, rows, bias_sums + visible_);
    fused_product("plait::ml::rbm_gradient", exec_, {visible_, hidden_, rows},
                  Transposed<T>{visibles_.data(), visible_}, Rows<T>{means_.data(), hidden_},
                  UseGradient<T>{weight_rule, shared ? sums_.data() : nullptr, hidden_});
    sum_over_ranks_(exec_);
    if (shared) {
      patterns::for_each("plait::ml::rbm_update_weights", exec_, weight_count(),
                         AscendEntry<T>{weight_rule, sums_.data()});
    }
    patterns::for_each("plait::ml::rbm_update_biases", exec_, visible_ + hidden_,
                       AscendEntry<T>{rule(weight_count(), 0), bias_sums});
  }

  Exec exec_;
  Samples<T> samples_;
  RbmOptions options_;
  Communicator ranks_;
  int visible_;
  int hidden_;
  Schedule schedule_;
  /// The persistent chains that this rank runs.
  Interval chains_;
  Array<int, 1> chain_positions_;
  /// The weights, the visible biases and the hidden biases.
  Array<T, 1> parameters_;
  Array<T, 1> velocities_;
  Array<T, 1> sums_;
  RankSum<T> sum_over_ranks_;
  Array<T, 2> transposed_;
  Array<T, 2> visibles_;
  Array<T, 2> means_;
  Array<T, 2> states_;
};

template <class T>
void train(Trainer<T>& trainer, const RbmOptions& options, const io::Settings& settings,
           const Communicator& ranks) {
  const bool split_state = options.persistent && ranks.size() > 1;
  Checkpointer checkpoints(options.checkpoint, {"rbm-checkpoint", 1}, settings, ranks,
                           split_state ? StateLayout::distributed : StateLayout::replicated);
  const auto save = [&](const io::Group& file) { trainer.save(file); };
  const Index per_epoch = trainer.steps_per_epoch();
  const Index steps = options.epochs * per_epoch;
  const Index done = checkpoints.resume([&](const io::Group& file) { trainer.load(file); });
  require(done <= steps, options.checkpoint.path, ": the checkpoint is at update ", done,
          "; expected at most the ", steps, " of this run");

  Progress progress(options.progress, "rbm", steps * options.batch, "rows", done * options.batch);
  for (Index step = done + 1; step <= steps; ++step) {
    trainer.update(step - 1);
    if (step % per_epoch == 0) trainer.require_finite(step / per_epoch);
    progress.update(step * options.batch);
    checkpoints.after_step(step, save);
  }
  checkpoints.finish(steps, save);
}

}  // namespace
}  // namespace rbm

template <class T>
Rbm<T> fit_rbm(const Exec& exec, const Samples<T>& samples, const RbmOptions& options,
               const Communicator& ranks) {
  const ProfileRegion region("plait::ml::rbm_fit");
  rbm::check_options(options);
  const RowSplit split = check_training_samples(exec, samples, ranks);
  RbmOptions settled = options;
  settled.batch = static_cast<int>(std::min<Index>({options.batch, split.total, 1 << 29}));
  settled.final_momentum =
      options.final_momentum.value_or(options.persistent ? options.momentum : 0.9);
  settled.sample_visible = options.sample_visible.value_or(options.persistent);
  const auto visible = static_cast<double>(samples.features);
  const double entries =
      5 * visible * options.hidden + 3 * (visible + options.hidden) * settled.batch;
  ranks.fail_together([&] { require_memory("training the RBM", entries * sizeof(T)); });

  io::Settings settings = rbm::settings_of(settled);
  io::Settings identity = settings;
  identity.insert({{"samples", Shape{split.total, samples.features}},
                   {"fingerprint", options.fingerprint},
                   {"precision", sizeof(T) == 4 ? "float" : "double"}});
  rbm::Trainer<T> trainer(exec, samples, split, settled, ranks);
  rbm::train(trainer, settled, identity, ranks);

  Rbm<T> model = trainer.model();
  settings["epochs"] = options.epochs;
  model.info.columns.count = samples.features;
  model.info.settings = settings;
  return model;
}

template Rbm<float> fit_rbm(const Exec&, const Samples<float>&, const RbmOptions&,
                            const Communicator&);
template Rbm<double> fit_rbm(const Exec&, const Samples<double>&, const RbmOptions&,
                             const Communicator&);

}  // namespace plait::ml
