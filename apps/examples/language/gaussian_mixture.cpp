// Usage: [mpirun -n RANKS] example_gaussian_mixture DATA COMPONENTS ROUNDS
// A mixture of Gaussians with full covariances, by expectation-maximisation. Each rank holds its
// own rows.
#include <plait/core/runtime.hpp>
#include <plait/core/stopwatch.hpp>
#include <plait/ml/language.hpp>

#include <iomanip>
#include <iostream>
#include <numbers>

using namespace plait;
using namespace plait::ml;

/// The mean log-likelihood of the rows of x, after `rounds` rounds.
double fit_mixture(const Matrix<double>& x, Index k, Index rounds) {
  const Index d = x.columns();
  const Matrix<double> eye = identity<double>(x.exec(), d);
  // Each row starts in the component whose number its largest feature has.
  const auto start =
      equal(row_argmax(x.slice({0, x.rows()}, {0, k})), transpose(range(x.exec(), 0, k)));
  const Matrix<double> shares = cast<double>(start), logs = shares.clone(), gaps = x.clone();
  Vector<double> likelihoods;
  for (Index round = 0; round < rounds; ++round) {
    const Vector<double> counts = column_sums(shares);
    const Matrix<double> means = divide(transpose(shares) * x, counts);
    for (Index c = 0; c < k; ++c) {
      gaps.assign(x - transpose(means.row(c)));
      const Matrix<double> sigma =
          transpose(times(gaps, shares.column(c))) * gaps / counts.get(c) + 1e-6 * eye;
      const double constant = std::log(counts.get(c) / sum(counts)) -
                              (log_determinant(sigma) + d * std::log(2 * std::numbers::pi)) / 2;
      logs.column(c) = constant - row_sums(square(gaps * transpose(inverse(cholesky(sigma))))) / 2;
    }
    likelihoods = row_log_sum_exp(logs);
    shares.assign(exp(logs - likelihoods));
  }
  return mean(likelihoods);
}

int main(int argc, char** argv) {
  const Runtime runtime(argc, argv);
  require(argc == 4, "usage: example_gaussian_mixture DATA COMPONENTS ROUNDS");
  const auto rows = TestSet<double>::read(Exec(), argv[1], {}, runtime.world()).features();
  const Matrix<double> x = rows.clone().over_ranks(runtime.world());
  const Stopwatch watch;
  const double result = fit_mixture(x, std::stoi(argv[2]), std::stoi(argv[3]));
  if (runtime.world().is_root())
    std::cout << std::setprecision(15) << result << ' ' << watch.seconds() << '\n';
}
