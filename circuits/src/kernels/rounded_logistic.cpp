#include <plait/circuits/custom_density.hpp>

#include "kernels/coordinates.hpp"

namespace plait::circuits {
namespace {

/// theta is the location μ and the scale s. With u and l the ends of x ± ½, as (· − μ)/s,
///
///     p(x) = σ(u) − σ(l) = σ(u) · σ(−l) · (1 − exp(−1/s)),
///
/// which has no cancellation. The lowest value has the whole tail, σ(u).
struct RoundedLogisticModel {
  static constexpr int parameter_count = 2;
  double lowest;

  template <class L>
  KOKKOS_FUNCTION L log_density(L x, const L* theta) const {
    using T = simd::Scalar<L>;
    const L w = T{1} / theta[1];
    const L inside = simd::log(detail::rise(w)) - simd::softplus((x - theta[0] - T{0.5}) * w);
    return (x > static_cast<T>(lowest) ? inside : L{}) -
           simd::softplus((theta[0] - x - T{0.5}) * w);
  }

  template <class L>
  KOKKOS_FUNCTION void gradient(L x, const L* theta, L* slopes) const {
    using T = simd::Scalar<L>;
    const L w = T{1} / theta[1];
    const L upper = (x - theta[0] + T{0.5}) * w;
    const L lower = (x - theta[0] - T{0.5}) * w;
    const L above = simd::sigmoid(-upper);
    const L below = x > static_cast<T>(lowest) ? simd::sigmoid(lower) : L{};
    const L of_width = x > static_cast<T>(lowest) ? w / detail::rise(w) - w : L{};
    slopes[0] = (below - above) * w;
    slopes[1] = (lower * below - upper * above - of_width) * w;
  }

  KOKKOS_FUNCTION double log_mass(double lower, double upper, const double* theta) const {
    const double first = simd::max(std::ceil(lower), lowest);
    const double last = std::floor(upper);
    if (first > last || first > largest_integer) return -simd::infinity<double>;
    const double up_to_last = -simd::softplus((theta[0] - last - 0.5) / theta[1]);
    if (first == lowest) return up_to_last;
    return up_to_last - simd::softplus((first - theta[0] - 0.5) / theta[1]) +
           std::log(detail::rise((last - first + 1) / theta[1]));
  }

  template <class T>
  KOKKOS_FUNCTION T rounded(T x) const {
    return simd::min(simd::max(std::floor(x + T{0.5}), static_cast<T>(lowest)), T{largest_integer});
  }

  template <class T>
  KOKKOS_FUNCTION T sample(const T* theta, const Random& random) const {
    const T share = random.uniform<T>(0);
    return rounded(theta[0] + theta[1] * simd::log(share / (1 - share)));
  }

  /// The lowest value plus Σ p(x ≥ k), which for a wide distribution is an integral.
  template <class T>
  KOKKOS_FUNCTION T mean(const T* theta) const {
    const double location = theta[0];
    const double scale = theta[1];
    if (scale > 8)
      return static_cast<T>(location + scale * simd::softplus((lowest - location) / scale));
    const double first = rounded(location - 24 * scale - 1);
    double sum = first;
    for (int k = 1; k < 48 * scale + 4; ++k)
      sum += simd::sigmoid((location + 0.5 - first - k) / scale);
    return static_cast<T>(sum);
  }

  template <class T>
  KOKKOS_FUNCTION T mode(const T* theta) const {
    const T peak = rounded(theta[0]);
    const auto end = static_cast<T>(lowest);
    return log_density(end, theta) > log_density(peak, theta) ? end : peak;
  }

  /// A step of Fisher scoring, with the information of the logistic before rounding: 1/3s² in μ and
  /// 1.43 in ln s. Rounding only loses information, so the step is short rather than long.
  template <class T>
  KOKKOS_FUNCTION void maximize(T* theta, const T* slopes) const {
    theta[0] += 3 * theta[1] * theta[1] * slopes[0];
    const T growth = simd::min(simd::max(theta[1] * slopes[1] / T(1.43), T{-1}), T{1});
    // At this floor one value has all but 10⁻⁴ of the probability.
    theta[1] = simd::max(theta[1] * simd::exp(growth), T(0.05));
  }
};

std::shared_ptr<const Density> rounded_logistic(const std::string& name, double lowest) {
  return make_density({.name = name,
                       .parameters = {{"location"}, {"scale", {.activation = Activation::exp}}},
                       .lowest = lowest,
                       .highest = largest_integer,
                       .whole = true},
                      RoundedLogisticModel{lowest});
}

}  // namespace

std::shared_ptr<const Density> count_density() { return rounded_logistic("count", 0); }

std::shared_ptr<const Density> integer_density() {
  return rounded_logistic("integer", -largest_integer);
}

}  // namespace plait::circuits
