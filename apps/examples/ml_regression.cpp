// Linear and logistic regression, each one call of `gradient`.

#include <plait/core/runtime.hpp>
#include <plait/ml/gradient.hpp>

#include <iostream>

namespace ml = plait::ml;

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  // The column of ones gives the intercept.
  const ml::Matrix<double> x(exec, {{1, 0}, {1, 1}, {1, 2}, {1, 3}, {1, 4}, {1, 5}});

  const ml::TrainingSet<double, double> line(x, ml::Vector<double>(3 * x.column(1) - 2));
  const auto linear = ml::gradient(line, ml::LinearHypothesis{}, {.rate = 0.02, .tolerance = 1e-8});
  std::cout << "y = " << linear.value.get(0) << " + " << linear.value.get(1) << " x, "
            << name_of(linear.status) << " after " << linear.iterations << " passes\n";

  const ml::TrainingSet<double, double> coin(x, ml::Vector<double>(exec, {0, 0, 1, 0, 1, 1}));
  const auto logistic = ml::gradient(coin, ml::LogisticHypothesis{}, {.rate = 0.1});
  const double even_odds = -logistic.value.get(0) / logistic.value.get(1);
  std::cout << "even odds at x = " << even_odds << '\n';

  return std::abs(linear.value.get(1) - 3) < 1e-5 && std::abs(even_odds - 2.5) < 0.01 ? 0 : 1;
}
