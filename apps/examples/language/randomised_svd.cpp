// Usage: example_randomised_svd DATA RANK
// The leading singular values of a matrix, from its products with a few random vectors.
#include <plait/core/runtime.hpp>
#include <plait/core/stopwatch.hpp>
#include <plait/ml/language.hpp>

#include <iomanip>
#include <iostream>

using namespace plait;
using namespace plait::ml;

Svd<double> randomised_svd(const Matrix<const double>& a, Index rank) {
  Matrix<double> q = qr(a * random_normal<double>(a.exec(), {.seed = 1}, a.columns(), rank + 10)).q;
  for (int round = 0; round < 4; ++round) q = qr(a * qr(transpose(a) * q).q).q;
  const auto [u, values, vt] = svd(transpose(q) * a);
  return {q * u.slice({0, u.rows()}, {0, rank}), values.slice(0, rank), vt.slice(0, rank)};
}

int main(int argc, char** argv) {
  const Runtime runtime(argc, argv);
  require(argc == 3, "usage: example_randomised_svd DATA RANK");
  const auto a = TestSet<double>::read(Exec(), argv[1]).features();
  const Stopwatch watch;
  const auto [u, values, vt] = randomised_svd(a, std::stoi(argv[2]));
  const double seconds = watch.seconds();
  std::cout << std::setprecision(15) << norm(a - times(u, transpose(values)) * vt) << ' ' << seconds
            << '\n';
}
