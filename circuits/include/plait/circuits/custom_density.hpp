#pragma once

#include <plait/circuits/detail/density_kernels.hpp>
#include <plait/circuits/input.hpp>

namespace plait::circuits {

/// Makes an input distribution from a copyable model whose members are KOKKOS_FUNCTIONs. L is a
/// lane (see core/simd.hpp), T is float or double, and `theta` holds one unit's activated
/// parameters.
///
///     static constexpr int parameter_count;
///     template <class L> L log_density(L x, const L* theta) const;
///     template <class L> void gradient(L x, const L* theta, L* slopes) const;   of log_density
///
/// Each of these is optional, and enables what is named:
///
///     double log_base(double x) const;       a term of ln p that no parameter enters
///     template <class T> T sample(const T* theta, const Random& random) const;   sampling
///     template <class T> T mean(const T* theta) const;                           expectations
///     template <class T> T mode(const T* theta) const;                           completion
///     double log_mass(double lower, double upper, const double* theta) const;    intervals
///     template <class T> void maximize(T* theta, const T* gradient) const;       EM
///
/// `log_mass` is ln p(lower ≤ x ≤ upper), where an end may be infinite. `sample` may draw any
/// elements of `random`. `maximize` moves theta to the maximum of a weighted
/// mean of log densities, given that mean's gradient at theta. It may take a third argument, the
/// standard deviation of its variable in the training data, to set floors by.
template <class Model>
std::shared_ptr<const Density> make_density(Density description, const Model& model) {
  static_assert(Model::parameter_count >= 1 && Model::parameter_count <= most_density_parameters,
                "plait::circuits::make_density: a density has 1 to 4 parameters");
  require(std::ssize(description.parameters) == Model::parameter_count, "the density '",
          description.name, "' names ", description.parameters.size(), " parameters; expected ",
          int{Model::parameter_count});
  description.has_sample = detail::HasSample<Model>;
  description.has_mean = detail::HasMean<Model>;
  description.has_mode = detail::HasMode<Model>;
  description.has_maximize = detail::HasMaximize<Model>;
  description.has_log_mass = detail::HasLogMass<Model>;
  description.kernels = std::make_shared<detail::KernelsOf<Model>>(model);
  return std::make_shared<Density>(std::move(description));
}

}  // namespace plait::circuits
