#include <plait/circuits/custom_density.hpp>

#include "kernels/normal_distribution.hpp"

namespace plait::circuits {
namespace {

/// theta is the mean and the standard deviation.
struct GaussianModel {
  static constexpr int parameter_count = 2;

  template <class L>
  KOKKOS_FUNCTION L log_density(L x, const L* theta) const {
    using T = simd::Scalar<L>;
    const L z = (x - theta[0]) / theta[1];
    return T{-0.5} * z * z - (simd::log(theta[1]) + T(detail::log_root_of_two_pi));
  }

  template <class L>
  KOKKOS_FUNCTION void gradient(L x, const L* theta, L* slopes) const {
    const L inverse = simd::Scalar<L>{1} / theta[1];
    const L z = (x - theta[0]) * inverse;
    slopes[0] = z * inverse;
    slopes[1] = (z * z - simd::Scalar<L>{1}) * inverse;
  }

  KOKKOS_FUNCTION double log_mass(double lower, double upper, const double* theta) const {
    return detail::log_symmetric_mass((lower - theta[0]) / theta[1], (upper - theta[0]) / theta[1],
                                      [](double z) { return detail::log_normal_cdf(z); });
  }

  template <class T>
  KOKKOS_FUNCTION T sample(const T* theta, const Random& random) const {
    return theta[0] + theta[1] * random.normal<T>(0);
  }

  template <class T>
  KOKKOS_FUNCTION T mean(const T* theta) const {
    return theta[0];
  }

  template <class T>
  KOKKOS_FUNCTION T mode(const T* theta) const {
    return theta[0];
  }

  template <class T>
  KOKKOS_FUNCTION void maximize(T* theta, const T* slopes, T spread) const {
    const T variance = theta[1] * theta[1];
    const T shift = variance * slopes[0];
    theta[0] += shift;
    // The floor keeps a unit that sees one value from an infinite density.
    const T next = variance * (1 + theta[1] * slopes[1]) - shift * shift;
    theta[1] = simd::max(simd::sqrt(simd::max(next, T{0})), T(2e-5) * spread);
  }
};

/// theta is the probability of a success. Queries read a binomial as a table instead.
struct BinomialModel {
  static constexpr int parameter_count = 1;
  double trials;

  template <class L>
  KOKKOS_FUNCTION static L positive(L x) {
    return simd::max(simd::broadcast<L>(simd::smallest_normal<simd::Scalar<L>>), x);
  }

  KOKKOS_FUNCTION double log_base(double x) const {
    return std::lgamma(trials + 1) - std::lgamma(x + 1) - std::lgamma(trials - x + 1);
  }

  template <class L>
  KOKKOS_FUNCTION L log_density(L x, const L* theta) const {
    using T = simd::Scalar<L>;
    return x * simd::log(positive(theta[0])) +
           (static_cast<T>(trials) - x) * simd::log(positive(T{1} - theta[0]));
  }

  template <class L>
  KOKKOS_FUNCTION void gradient(L x, const L* theta, L* slopes) const {
    using T = simd::Scalar<L>;
    slopes[0] = x / positive(theta[0]) - (static_cast<T>(trials) - x) / positive(T{1} - theta[0]);
  }

  template <class T>
  KOKKOS_FUNCTION void maximize(T* theta, const T* slopes) const {
    // Only the user can have put it there.
    if (theta[0] == 0 || theta[0] == 1) return;
    const T next = theta[0] + slopes[0] * theta[0] * (1 - theta[0]) / static_cast<T>(trials);
    theta[0] = simd::max(T(1e-6), simd::min(next, T(1 - 1e-6)));
  }
};

}  // namespace

std::shared_ptr<const Density> gaussian_density() {
  return make_density(
      {.name = "gaussian",
       .parameters = {{"mean"}, {"stddev", {.activation = Activation::scaled_sigmoid}}}},
      GaussianModel{});
}

std::shared_ptr<const Density> binomial_density(int total_count) {
  require(total_count >= 1 && total_count < most_states, "a binomial has a total count of ",
          total_count, "; expected 1 to ", most_states - 1);
  return make_density({.name = "binomial",
                       .parameters = {{"probs", {.activation = Activation::sigmoid}}},
                       .states = total_count + 1},
                      BinomialModel{static_cast<double>(total_count)});
}

}  // namespace plait::circuits
