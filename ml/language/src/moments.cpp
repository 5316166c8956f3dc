#include <plait/ml/moments.hpp>

#include <plait/core/detail/instantiate.hpp>

#include <plait/ml/algebra.hpp>

namespace plait::ml {

Vector<double> detail::means_of(const Matrix<double>& totals) {
  return divide(totals.column(1), maximum(totals.column(0), 1));
}

std::vector<Moments> detail::moments_of(const Vector<double>& counts, const Vector<double>& means,
                                        const Vector<double>& squares) {
  std::vector<Moments> all(counts.size());
  for (const auto& [values, member] : {std::pair(&counts, &Moments::count),
                                       {&means, &Moments::mean},
                                       {&squares, &Moments::squares}}) {
    const std::vector<double> numbers = values->to_vector();
    for (std::size_t i = 0; i < all.size(); ++i) all[i].*member = numbers[i];
  }
  return all;
}

Moments& Moments::operator+=(const Moments& other) {
  if (other.count == 0) return *this;
  if (count == 0) return *this = other;
  const double gap = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + gap * gap * count * share;
  mean += gap * share;
  count += other.count;
  return *this;
}

template <class T>
std::vector<Moments> column_moments(const Matrix<const T>& matrix) {
  const auto x = cast<double>(matrix.own_rows());
  const auto counts = Vector<double>::uninitialized(matrix.exec(), matrix.columns());
  counts.assign(matrix.rows());
  const ByColumn<double> means = column_sums(x);
  if (!std::isnan(sum(means))) {
    means /= std::max<Index>(matrix.rows(), 1);
    return detail::moments_of(counts, means, column_sums(square(x - means)));
  }
  counts.assign(column_sums(!isnan(x)));
  means.assign(divide(column_sums(where(isnan(x), 0, x)), maximum(counts, 1)));
  return detail::moments_of(counts, means, column_sums(where(isnan(x), 0, square(x - means))));
}

template <class T>
std::vector<Moments> column_moments(const Exec& exec, const Samples<T>& samples) {
  if (!samples.is_sparse()) return column_moments(Matrix<const T>(exec, samples.dense));
  const Vector<const Index> offsets(exec, samples.offsets);
  const Index first = offsets.get(0);
  const Index stored = offsets.get(samples.rows) - first;
  std::vector<Moments> all =
      group_moments(exec, Array<const int, 1>(samples.columns.data() + first, stored),
                    Array<const T, 1>(samples.values.data() + first, stored), samples.features);
  for (Moments& column : all) column += {.count = static_cast<double>(samples.rows) - column.count};
  return all;
}

void add_moments(std::vector<Moments>& total, std::span<const Moments> more) {
  if (total.empty()) total.resize(more.size());
  require_shape("the moments to add", {std::ssize(more)}, {std::ssize(total)});
  for (std::size_t i = 0; i < more.size(); ++i) total[i] += more[i];
}

void join_moments(std::span<Moments> moments, const Communicator& ranks) {
  if (ranks.size() == 1) return;
  std::vector<double> sums;
  for (const Moments& own : moments) sums.insert(sums.end(), {own.count, own.count * own.mean});
  ranks.all_reduce(std::span(sums));
  std::vector<double> squares;
  for (std::size_t i = 0; i < moments.size(); ++i) {
    const Moments own =
        std::exchange(moments[i], {sums[2 * i], sums[2 * i + 1] / std::max(1.0, sums[2 * i])});
    const double gap = own.mean - moments[i].mean;
    squares.push_back(own.count > 0 ? own.squares + own.count * gap * gap : 0);
  }
  ranks.all_reduce(std::span(squares));
  for (std::size_t i = 0; i < moments.size(); ++i) moments[i].squares = squares[i];
}

PLAIT_INSTANTIATE_AS(column_moments, std::vector<Moments>(const Matrix<const T>&));
PLAIT_INSTANTIATE_AS(column_moments, std::vector<Moments>(const Exec&, const Samples<T>&));

}  // namespace plait::ml
