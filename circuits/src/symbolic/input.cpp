#include <plait/circuits/input.hpp>

#include <cmath>
#include <numbers>

namespace plait::circuits {
namespace {

/// Of the logistic distribution with a standard deviation of 1.
constexpr double logistic_scale = std::numbers::sqrt3 / std::numbers::pi;

/// A density of a location and a scale, with units spread as the data are.
Input located(const std::shared_ptr<const Density>& density, double mean, double stddev,
              double unit_scale) {
  require_positive("the standard deviation of a " + density->name + " input", stddev);
  Input input = input_of(density);
  input.parameterizations = {
      {.activation = Activation::none, .location = mean, .scale = stddev},
      {.activation = Activation::exp, .location = std::log(unit_scale * stddev), .scale = 0.1}};
  return input;
}

Input starting_from_data(Input input) {
  input.starts_from_data = true;
  return input;
}

}  // namespace

Names names_of(LayerKind /*any*/) {
  Names names;
  while (const char* name = traits_of(static_cast<LayerKind>(names.size())).name)
    names.emplace_back(name);
  return names;
}

int Input::states() const {
  if (density) return density->states;
  return traits_of(kind).is_table ? columns : 0;
}

Input categorical(int categories, const Parameterization& probabilities) {
  return {.columns = categories, .parameterizations = {probabilities}};
}

Input categorical_logits(int categories) {
  return {.columns = categories,
          .logarithmic = true,
          .parameterizations = {{.activation = Activation::none}}};
}

Input embedding(int states, const Parameterization& entries) {
  return {.kind = LayerKind::embedding, .columns = states, .parameterizations = {entries}};
}

Input polynomial(int degree, const Parameterization& coefficients) {
  require(degree >= 0 && degree < most_states, "a polynomial has degree ", degree,
          "; expected 0 to ", most_states - 1);
  return {
      .kind = LayerKind::polynomial, .columns = degree + 1, .parameterizations = {coefficients}};
}

Input input_of(const std::shared_ptr<const Density>& density) {
  require(density && density->kernels, "a density has no kernels; expected one from make_density");
  Input input{
      .kind = LayerKind::density, .columns = 1, .density = density, .parameterizations = {}};
  for (const DensityParameter& parameter : density->parameters) {
    input.parameterizations.push_back(parameter.parameterization);
  }
  return input;
}

Input student(std::vector<Quantity> quantities, int degrees) {
  require(!quantities.empty() && quantities.size() <= most_joint_variables, "a student input has ",
          quantities.size(), " variables; expected 1 to ", most_joint_variables);
  Input input = input_of(student_density());
  input.quantities = std::move(quantities);
  input.degrees = degrees;
  return input;
}

Input binomial(int total_count) { return input_of(binomial_density(total_count)); }

Input gaussian() { return starting_from_data(gaussian(0, 1)); }

Input count() { return starting_from_data(count(0, 1)); }

Input integer() { return starting_from_data(integer(0, 1)); }

Input gaussian(double mean, double stddev) { return located(gaussian_density(), mean, stddev, 1); }

Input count(double mean, double stddev) {
  return located(count_density(), mean, stddev, logistic_scale);
}

Input integer(double mean, double stddev) {
  return located(integer_density(), mean, stddev, logistic_scale);
}

}  // namespace plait::circuits
