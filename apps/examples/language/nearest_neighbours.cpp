// Usage: example_nearest_neighbours DATA QUERIES K
// The k rows of the data that are nearest to each query.
#include <plait/core/runtime.hpp>
#include <plait/core/stopwatch.hpp>
#include <plait/ml/language.hpp>

#include <iostream>

using namespace plait;
using namespace plait::ml;

/// [queries, k], the nearest first. |q − x|² is least where q·x − |x|²/2 is largest.
Matrix<Index> nearest_neighbours(const Matrix<const double>& x, const Matrix<const double>& queries,
                                 Index k) {
  const Matrix<double> columns = transpose(x);
  const auto halves = evaluate(column_sums(square(columns)) / 2);
  Matrix<Index> nearest(x.exec(), queries.rows(), k);
  for (Index first = 0; first < queries.rows(); first += 96) {
    const Index last = std::min(first + 96, queries.rows());
    nearest.slice(first, last) =
        row_top_k((queries.slice(first, last) * columns) -= halves, k).positions;
  }
  return nearest;
}

int main(int argc, char** argv) {
  const Runtime runtime(argc, argv);
  require(argc == 4, "usage: example_nearest_neighbours DATA QUERIES K");
  const auto x = TestSet<double>::read(Exec(), argv[1]).features();
  const auto queries = TestSet<double>::read(Exec(), argv[2]).features();
  const Stopwatch watch;
  const Matrix<Index> nearest = nearest_neighbours(x, queries, std::stoi(argv[3]));
  const double seconds = watch.seconds();
  std::cout << sum(nearest * range(x.exec(), 1, nearest.columns() + 1)) << ' ' << seconds << '\n';
}
