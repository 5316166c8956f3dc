#include <plait/core/shuffle.hpp>
#include <plait/ml/rbm.hpp>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

/// Contrastive divergence one row at a time, fed the uniforms that docs/ml.md specifies.
struct PlainRbm {
  using Units = std::vector<double>;

  ml::RbmOptions options;
  Index visible;
  Index hidden = options.hidden;
  Random random{options.seed};
  /// The weights, then the visible and the hidden biases.
  Units parameters = Units(visible * hidden + visible + hidden);
  Units velocities = parameters;
  std::vector<Units> chains = std::vector<Units>(options.batch, Units(hidden));

  Units means(const Units& input, bool up) const {
    Units out(up ? hidden : visible);
    for (Index j = 0; j < std::ssize(out); ++j) {
      double sum = parameters[visible * hidden + (up ? visible : 0) + j];
      for (Index i = 0; i < std::ssize(input); ++i)
        sum += input[i] * parameters[up ? i * hidden + j : j * hidden + i];
      out[j] = 1 / (1 + std::exp(-sum));
    }
    return out;
  }

  Units sample(Units units, Index step, int half_step, Index position) const {
    const Random draws = random.stream(2 + half_step).at_step(step);
    for (Index j = 0; j < std::ssize(units); ++j) {
      units[j] = units[j] > draws.uniform<double>(position * std::ssize(units) + j) ? 1 : 0;
    }
    return units;
  }

  void add_statistics(Units& gradient, const Units& v, const Units& p, double sign) const {
    for (Index i = 0; i < visible; ++i) {
      for (Index j = 0; j < hidden; ++j) gradient[i * hidden + j] += sign * v[i] * p[j];
      gradient[visible * hidden + i] += sign * v[i];
    }
    for (Index j = 0; j < hidden; ++j) gradient[visible * hidden + visible + j] += sign * p[j];
  }

  void update(const HostRows& data, const Index* rows, Index step, double momentum) {
    Units gradient(parameters.size());
    for (Index m = 0; m < options.batch; ++m) {
      Units v(data.row(rows[m]), data.row(rows[m] + 1));
      Units p = means(v, true);
      add_statistics(gradient, v, p, 1);
      if (!options.persistent) chains[m] = sample(p, step, 0, m);
      for (int gibbs = 1; gibbs <= options.gibbs_steps; ++gibbs) {
        v = means(chains[m], false);
        if (options.persistent) v = sample(v, step, 2 * gibbs - 1, m);
        p = means(v, true);
        chains[m] = sample(p, step, 2 * gibbs, m);
      }
      add_statistics(gradient, v, p, -1);
    }
    for (Index i = 0; i < std::ssize(parameters); ++i) {
      const double decay = i < visible * hidden ? options.weight_decay * parameters[i] : 0;
      velocities[i] =
          momentum * velocities[i] + options.learning_rate * (gradient[i] / options.batch - decay);
      parameters[i] += velocities[i];
    }
  }

  Units train(const HostRows& data) {
    for (Index i = 0; i < visible * hidden; ++i)
      parameters[i] = options.initial_scale * random.stream(0).normal<double>(i);
    for (int epoch = 0, step = 0; epoch < options.epochs; ++epoch) {
      const auto order = shuffled_indices(data.rows(), random.stream(1).at_step(epoch));
      for (Index first = 0; first + options.batch <= data.rows(); first += options.batch) {
        update(
            data, &order[first], step++,
            epoch < options.early_epochs ? options.momentum : options.final_momentum.value_or(0));
      }
    }
    return parameters;
  }
};

template <class T>
void expect_plain_training(double tolerance) {
  struct Sizes {
    Index visible;
    int hidden, batch;
  };
  for (const Sizes sizes : {Sizes{1, 1, 1}, {3, 17, 3}, {17, 3, 100}, {100, 130, 17}}) {
    HostRows data = overlapping_groups(2 * sizes.batch + sizes.batch / 2, sizes.visible, 2, 3);
    for (double& value : data.values) value = std::min(1.0, std::abs(value));
    for (const bool persistent : {false, true}) {
      for (const int gibbs_steps : {1, 2}) {
        SCOPED_TRACE(text(sizes.visible, " x ", sizes.hidden, ", k = ", gibbs_steps,
                          persistent ? ", persistent" : ""));
        const ml::RbmOptions options{.hidden = sizes.hidden,
                                     .batch = sizes.batch,
                                     .epochs = 2,
                                     .gibbs_steps = gibbs_steps,
                                     .persistent = persistent,
                                     .weight_decay = 0.01,
                                     .final_momentum = 0.9,
                                     .early_epochs = 1,
                                     .seed = 4};
        const auto model =
            ml::Rbm<T>::fit(Exec(), gibbs_steps == 1 ? data.dense<T>() : data.sparse<T>(), options);
        auto parameters = download(Exec(), model.weights);
        for (const T bias : download(Exec(), model.visible_bias)) parameters.push_back(bias);
        for (const T bias : download(Exec(), model.hidden_bias)) parameters.push_back(bias);
        EXPECT_TRUE(all_close(parameters, PlainRbm{options, sizes.visible}.train(data), tolerance));
      }
    }
  }
}

TEST(RbmKernels, MatchPlainTrainingInDouble) { expect_plain_training<double>(1e-13); }

TEST(RbmKernels, MatchPlainTrainingInFloat) { expect_plain_training<float>(1e-5); }

TEST(RbmKernels, StayNearPlainTrainingWithRoundedProducts) {
  HostRows data = overlapping_groups(64, 40, 2, 3);
  for (double& value : data.values) value = std::min(1.0, std::abs(value));
  const ml::RbmOptions options{.hidden = 20, .batch = 64, .epochs = 1, .multiply = Multiply::bf16};
  const auto weights =
      download(Exec(), ml::Rbm<float>::fit(Exec(), data.dense<float>(), options).weights);
  auto expected = PlainRbm{options, 40}.train(data);
  expected.resize(weights.size());
  EXPECT_TRUE(all_close(weights, expected, 1e-3));
  EXPECT_FALSE(all_close(weights, expected, 1e-6));
}

}  // namespace
}  // namespace plait::test
