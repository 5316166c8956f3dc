#pragma once

#include <plait/core/collectives.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/sum.hpp>
#include <plait/ml/until_converged.hpp>

#include <functional>

namespace plait::ml {

enum class Descent {
  /// θ += rate · Σ_i (y_i − h(θ, x_i)) x_i: a sum, not a mean.
  batch,
  /// θ += rate · (y_i − h(θ, x_i)) x_i for each i in turn, over the ranks in their order.
  stochastic
};

struct GradientOptions {
  Descent descent = Descent::batch;
  double rate = 1e-3;
  /// On the Euclidean distance that θ moves in one pass over the data.
  double tolerance = 1e-4;
  Index max_iterations = 10000;
};

/// Least squares.
struct LinearHypothesis {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static T of_product(T product) {
    return product;
  }
  template <class Theta, class Sample>
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(const Theta& theta, const Sample& x) const {
    return ml::dot(theta, x);
  }
};

/// Logistic regression, for labels 0 and 1.
struct LogisticHypothesis {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static T of_product(T product) {
    return simd::sigmoid(product);
  }
  template <class Theta, class Sample>
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(const Theta& theta, const Sample& x) const {
    return of_product(ml::dot(theta, x));
  }
};

/// A function that replaces a contiguous vector by its sum over the ranks, and allocates nothing.
/// T is float or double.
template <class T>
std::function<void()> summing_over_ranks(const Vector<T>& vector, const Communicator& ranks);

namespace detail {

void check_gradient(const GradientOptions& options, Index rows, Index features,
                    const Communicator& ranks);

/// Each rank changes `theta` after the one before it, and all end with the last one's.
template <class T>
void in_turn(const Vector<T>& theta, const Communicator& ranks,
             const std::function<void()>& change);

template <class T, class Label, class Hypothesis>
struct Residuals {
  Reference<const T, 2> x;
  Reference<const Label, 1> y;
  Reference<T, 1> theta;
  Hypothesis hypothesis;

  KOKKOS_FORCEINLINE_FUNCTION T error(Index i) const {
    const Reference<const T, 1> parameters{{}, theta.data, theta.rows, 1, 1};
    return static_cast<T>(y(i)) - static_cast<T>(hypothesis(parameters, x(i)));
  }
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index i) const {
    const auto term = error(i) * x(i);
    if constexpr (!team_form) {
      // The next row comes from memory while this one's term is added up.
      const Index ahead = i + 1 < x.rows ? simd::min(x.columns, Index{2048}) : 0;
      for (Index k = 0; k < ahead; k += 64 / sizeof(T)) simd::prefetch(x(i + 1).data + k);
    }
    return term;
  }
};

template <class T, class Terms>
struct StochasticPass {
  Terms terms;
  T rate;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    T* const theta = terms.theta.data;
    for (Index i = 0; i < terms.x.rows; ++i) {
      const T step = rate * error(block, i);
      const T* const sample = terms.x(i).data;
      block.template for_each_slice<T>(static_cast<int>(terms.x.columns), [&](auto at) {
        at.store(theta, at.load(theta) + step * at.load(sample));
      });
    }
  }

  /// A team shares a long product θ·x where the hypothesis is known to need no more. Else each of
  /// its threads evaluates the hypothesis, which for a short row is quicker than the barriers of a
  /// sum.
  template <class Block>
  KOKKOS_FORCEINLINE_FUNCTION T error([[maybe_unused]] const Block& block, Index i) const {
    using Hypothesis = decltype(terms.hypothesis);
    if constexpr (team_form && (std::is_same_v<Hypothesis, LinearHypothesis> ||
                                std::is_same_v<Hypothesis, LogisticHypothesis>)) {
      constexpr Index least_shared = 64;
      if (terms.x.columns >= least_shared) {
        const T* const sample = terms.x(i).data;
        const T product = block.template sum<T>(static_cast<int>(terms.x.columns), [&](auto at) {
          return at.load(terms.theta.data) * at.load(sample);
        });
        return static_cast<T>(terms.y(i)) - Hypothesis::of_product(product);
      }
    }
    return terms.error(i);
  }
};

template <class T, class Label, class Data, class Hypothesis>
class Descender {
 public:
  Descender(const Data& data, const Hypothesis& hypothesis, double rate, const Communicator& ranks)
      : data_(data), hypothesis_(hypothesis), rate_(rate), ranks_(ranks) {}

  void batch_pass(const Vector<T>& theta) const {
    total_.assign(0);
    data_.for_each_batch([&](const TestSet<T, Label>& batch) {
      ml::sum_into(part_, 0, batch.size(), residuals(batch, theta), workspace_);
      total_ += part_;
    });
    all_reduce(theta.exec(), ranks_, total_.view());
    theta += rate_ * total_;
  }

  void stochastic_pass(const Vector<T>& theta) const {
    in_turn<T>(theta, ranks_, [&] {
      data_.for_each_batch([&](const TestSet<T, Label>& batch) {
        for_each_block("plait::ml::stochastic_gradient", theta.exec(), {.blocks = 1},
                       StochasticPass<T, Terms>{residuals(batch, theta), static_cast<T>(rate_)});
      });
    });
  }

 private:
  using Terms = Residuals<T, Label, Hypothesis>;

  Terms residuals(const TestSet<T, Label>& batch, const Vector<T>& theta) const {
    return {batch.features().local(), batch.labels().local(), theta.local(), hypothesis_};
  }

  const Data& data_;
  const Hypothesis& hypothesis_;
  double rate_;
  const Communicator& ranks_;
  Vector<double> part_ = Vector<double>(data_.exec(), data_.feature_count());
  Vector<double> total_ = part_.clone();

  SumWorkspace workspace_;
};

template <class T, class Label, class Data, class Hypothesis>
Converged<Vector<T>> descend(const Data& data, const Hypothesis& hypothesis,
                             const GradientOptions& options, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const ProfileRegion region("plait::ml::gradient");
    check_gradient(options, data.size(), data.feature_count(), ranks);
    const Descender<T, Label, Data, Hypothesis> descender(data, hypothesis, options.rate, ranks);
    const auto pass = [&](const Vector<T>& theta) {
      if (options.descent == Descent::batch) {
        descender.batch_pass(theta);
      } else {
        descender.stochastic_pass(theta);
      }
      return theta;
    };
    return ml::until_converged(
        Vector<T>(data.exec(), data.feature_count()),
        {.tolerance = options.tolerance, .max_iterations = options.max_iterations}, pass);
  });
}

}  // namespace detail

/// Fits θ, from zero, by passes over the data. `hypothesis(θ, x)` runs in a kernel and takes two
/// `Reference<const T, 1>`. A rate that is too large ends with the status `non_finite`.
/// With several ranks, each passes its own rows and gets the same θ.
template <class T, class Label, class Hypothesis>
[[nodiscard]] Converged<Vector<T>> gradient(const TrainingSet<T, Label>& data,
                                            const Hypothesis& hypothesis,
                                            const GradientOptions& options = {},
                                            const Communicator& ranks = {}) {
  return detail::descend<T, Label>(data, hypothesis, options, ranks);
}

#ifdef PLAIT_ENABLE_IO
/// The same, reading the file again in every pass.
template <class T, class Label, class Hypothesis>
[[nodiscard]] Converged<Vector<T>> gradient(const StreamedSet<T, Label>& data,
                                            const Hypothesis& hypothesis,
                                            const GradientOptions& options = {}) {
  require(data.has_labels(), "the streamed set has no labels; expected one for each sample");
  return detail::descend<T, Label>(data, hypothesis, options, data.ranks());
}
#endif

}  // namespace plait::ml
