#include <plait/ml/svm.hpp>

#include <numeric>

#include "../sample_support.hpp"

namespace plait::test {
namespace {

double plain_kernel(const ml::KernelFunction& kernel, const double* a, const double* b,
                    Index features) {
  if (kernel.kind == ml::SvmKernel::rbf)
    return std::exp(-kernel.gamma * squared_gap(a, b, features));
  const double dot = std::inner_product(a, a + features, b, 0.0);
  return kernel.kind == ml::SvmKernel::linear
             ? dot
             : std::pow(kernel.gamma * dot + kernel.coef0, kernel.degree);
}

/// The support vectors, dense.
template <class T>
HostRows support_of(const ml::Svm<T>& model) {
  const ml::Samples<T>& support = model.support;
  HostRows rows{std::vector<double>(support.rows * support.features), support.features};
  if (!support.is_sparse()) {
    const auto values = download(Exec(), support.dense);
    rows.values.assign(values.begin(), values.end());
    return rows;
  }
  const auto offsets = download(Exec(), support.offsets);
  const auto columns = download(Exec(), support.columns);
  const auto values = download(Exec(), support.values);
  for (Index i = 0; i < support.rows; ++i) {
    for (Index e = offsets[i]; e < offsets[i + 1]; ++e)
      rows.values[i * rows.features + columns[e]] = values[e];
  }
  return rows;
}

/// Checks a two-class machine in plain loops: feasibility, its decision values, and the duality
/// gap, which bounds its distance from the optimum.
template <class T>
void expect_optimal(const HostRows& data, const ml::Samples<T>& samples,
                    const ml::SvmOptions& options) {
  const auto fit = ml::Svm<T>::fit(Exec(), samples, cyclic_targets(data.rows(), 2), options);
  ASSERT_TRUE(fit.converged);
  const HostRows support = support_of(fit.model);
  const auto beta = download(Exec(), fit.model.coefficients);
  const auto field = [&](const double* x) {
    double sum = 0;
    for (Index s = 0; s < support.rows(); ++s)
      sum += beta[s] * plain_kernel(fit.model.kernel, support.row(s), x, data.features);
    return sum;
  };
  double norm = 0;
  double alphas = 0;
  for (Index s = 0; s < support.rows(); ++s) {
    const double alpha = s < fit.model.class_offsets[1] ? beta[s] : -beta[s];
    EXPECT_TRUE(alpha > 0 && alpha <= options.c) << alpha;
    norm += beta[s] * field(support.row(s));
    alphas += alpha;
  }
  EXPECT_NEAR(std::accumulate(beta.begin(), beta.end(), 0.0), 0, 1e-9);
  EXPECT_NEAR(fit.objective, alphas - norm / 2, 1e-4 * fit.objective);

  const auto decisions = download(Exec(), fit.model.decision_values(Exec(), samples));
  const double intercept = decisions[0] - field(data.row(0));
  double hinge = 0;
  for (Index i = 0; i < data.rows(); ++i) {
    ASSERT_NEAR(decisions[i], field(data.row(i)) + intercept,
                2000 * std::numeric_limits<T>::epsilon() + 1e-9);
    hinge += std::max(0.0, 1 - (i % 2 == 0 ? 1 : -1) * decisions[i]);
  }
  const double duality_gap = norm + options.c * hinge - alphas;
  EXPECT_LT(duality_gap, options.c * options.tolerance * static_cast<double>(support.rows()));
}

template <class T>
void expect_optimal_for_every_shape() {
  const std::pair<Index, Index> shapes[] = {{2, 3}, {17, 1}, {100, 17}, {201, 100}};
  for (const auto kernel : {ml::SvmKernel::linear, ml::SvmKernel::rbf, ml::SvmKernel::polynomial}) {
    for (const auto& shape : shapes) {
      SCOPED_TRACE(text(name_of(kernel), ' ', shape.first, " x ", shape.second));
      const HostRows data = overlapping_groups(shape.first, shape.second, 2, 5);
      const ml::SvmOptions options{
          .kernel = kernel, .c = 2, .coef0 = 0.5, .working_set = shape.first > 100 ? 300 : 30};
      expect_optimal<T>(data, data.dense<T>(), options);
      expect_optimal<T>(data, data.sparse<T>(), options);
    }
  }
}

TEST(SvmKernels, ReachTheOptimumInDouble) { expect_optimal_for_every_shape<double>(); }

TEST(SvmKernels, ReachTheOptimumInFloat) { expect_optimal_for_every_shape<float>(); }

TEST(SvmKernels, ASmallCacheShrinkingAndRelaxationKeepTheOptimum) {
  const HostRows data = overlapping_groups(300, 3, 2, 8);
  const auto samples = data.dense<double>();
  const ml::SvmOptions plain{.c = 20, .shrinking = false, .working_set = 16};
  const auto run = [&](const ml::SvmOptions& options) {
    expect_optimal<double>(data, samples, options);
    return ml::Svm<double>::fit(Exec(), samples, cyclic_targets(data.rows(), 2), options);
  };
  const auto cached = run(plain);
  EXPECT_LE(cached.kernel_rows, data.rows());
  const auto evicting = run({.c = 20, .cache_megabytes = 0, .shrinking = false, .working_set = 16});
  EXPECT_GT(evicting.kernel_rows, data.rows());
  const auto shrunk = run({.c = 20, .cache_megabytes = 0, .working_set = 16});
  EXPECT_GT(shrunk.shrinks, 0);
  const auto relaxed = run({.c = 20, .working_set = 15, .relaxed_sets = 3});
  for (const auto* fit : {&evicting, &shrunk, &relaxed}) {
    EXPECT_NEAR(fit->objective, cached.objective, 1e-5 * cached.objective);
  }
}

}  // namespace
}  // namespace plait::test
