#pragma once

#include <plait/core/block.hpp>

#include "kernels/normal_distribution.hpp"
#include "kernels/student_unit.hpp"

/// The probability that a unit of a student layer gives to a box. It is exact if the box bounds one
/// of the layer's variables. Several have no closed form, so they are separated, and integrated
/// over a fixed lattice.
namespace plait::circuits::detail {

/// Through the continued fraction of the incomplete beta function, taken from its tail upwards.
KOKKOS_INLINE_FUNCTION double log_student_cdf(double t, double degrees) {
  if (simd::abs(t) == simd::infinity<double>) return t > 0 ? 0 : t;
  const double total = degrees + t * t;
  // It converges quickly only on one side of the distribution's bulk.
  const bool in_tail = t * t > 3;
  const double x = (in_tail ? degrees : t * t) / total;
  const double a = in_tail ? degrees / 2 : 0.5;
  const double b = in_tail ? 0.5 : degrees / 2;
  double fraction = 1;
  for (int m = 24 + static_cast<int>(2 * std::sqrt(degrees)); m >= 0; --m) {
    fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1) * fraction);
    if (m > 0) fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m) * fraction);
  }
  const double log_beta = a * std::log(x) + b * std::log1p(-x) + std::lgamma(a + b) -
                          std::lgamma(a) - std::lgamma(b) - std::log(2 * a * fraction);
  const double log_tail = in_tail ? log_beta : std::log(0.5 - std::exp(log_beta));
  return t < 0 ? log_tail : std::log1p(-std::exp(log_tail));
}

/// Where an end of an interval lies among the coordinates.
KOKKOS_INLINE_FUNCTION double coordinate_of_end(const Quantity& quantity, double end) {
  if (has_mass(quantity)) {
    end -= simd::max(-quantity.margin, simd::min(end - quantity.mass, quantity.margin));
  }
  if (end <= lower_end(quantity)) return -simd::infinity<double>;
  if (end >= upper_end(quantity)) return simd::infinity<double>;
  Quantity cut = quantity;
  cut.mass = simd::not_a_number<double>;
  cut.lowest = lower_end(quantity) + quantity.margin;
  cut.highest = upper_end(quantity) - quantity.margin;
  return coordinate_of<double>(cut, end).value;
}

template <class T>
class StudentBox {
 public:
  KOKKOS_FUNCTION StudentBox(const StudentUnit<T>& unit, int degrees)
      : unit_(unit), degrees_(degrees) {}

  /// Bounds the layer's variable i. A recorded value stands for all that round to it.
  KOKKOS_FUNCTION void bound(int i, const Quantity& quantity, double lower, double upper) {
    const double mass = has_mass(quantity) ? unit_.mass(i) : 0;
    const bool holds_mass = lower <= quantity.mass && quantity.mass <= upper;
    if (const double step = quantity.whole ? simd::max(quantity.step, 1.0) : quantity.step;
        step > 0) {
      // A decimal such as 0.3 is a multiple of 0.1 only up to rounding.
      const auto slack = [](double steps) {
        return simd::min(0.25, 4 * simd::epsilon<T> * simd::abs(steps));
      };
      lower = (std::ceil(lower / step - slack(lower / step)) - 0.5) * step;
      upper = (std::floor(upper / step + slack(upper / step)) + 0.5) * step;
    }
    const double low = coordinate_of_end(quantity, lower) - unit_.location(i);
    const double high = coordinate_of_end(quantity, upper) - unit_.location(i);
    sides_[count_] = {low, simd::max(low, high), holds_mass ? mass : 0, 1 - mass};
    add_factor_row(i);
    ++count_;
  }

  KOKKOS_FUNCTION double log_probability() const {
    if (count_ != 1) return count_ == 0 ? 0 : std::log(lattice_mean());
    const Side& side = sides_[0];
    const double inside =
        log_symmetric_mass(side.lower / factor_[0], side.upper / factor_[0],
                           [&](double t) { return log_student_cdf(t, degrees_); });
    return side.anywhere > 0 ? std::log(side.anywhere + side.inside * std::exp(inside))
                             : std::log(side.inside) + inside;
  }

 private:
  static constexpr int lattice_points = 1024;

  /// A coordinate weighs `anywhere`, and `inside` more between the ends.
  struct Side {
    double lower;
    double upper;
    double anywhere;
    double inside;
  };

  /// Row i of W⁻¹, made orthogonal to the earlier ones, which gives a row of the Cholesky factor of
  /// the bounded coordinates' spread.
  KOKKOS_FUNCTION void add_factor_row(int i) {
    double* const row = basis_[count_];
    for (int j = unit_.size - 1; j >= 0; --j) {
      double rest = j == i ? 1 : 0;
      for (int k = j + 1; k <= i; ++k) rest -= row[k] * unit_.whitening(k, j);
      row[j] = rest / unit_.whitening(j, j);
    }
    for (int s = 0; s <= count_; ++s) {
      double along = 0;
      for (int j = 0; j <= i; ++j) along += row[j] * basis_[s][j];
      if (s == count_) along = std::sqrt(along);
      factor_[packed_at(count_, s)] = along;
      for (int j = 0; j <= i; ++j)
        row[j] = s == count_ ? row[j] / along : row[j] - along * basis_[s][j];
    }
  }

  /// Of one point, for normal coordinates with their ends times `widening`.
  KOKKOS_FUNCTION double weight_of(int point, double widening) const {
    double draws[most_joint_variables];
    double product = 1;
    for (int s = 0; s < count_ && product > 0; ++s) {
      const Side& side = sides_[s];
      double centre = 0;
      for (int r = 0; r < s; ++r) centre += factor_[packed_at(s, r)] * draws[r];
      const double low = (side.lower * widening - centre) / factor_[packed_at(s, s)];
      const double high = (side.upper * widening - centre) / factor_[packed_at(s, s)];
      const double sign = low > 0 ? -1 : 1;
      const double before = normal_cdf(sign > 0 ? low : -high);
      const double between = normal_cdf(sign > 0 ? high : -low) - before;
      const double total = side.anywhere + side.inside * between;
      product *= total;
      if (s + 1 == count_ || total <= 0) break;
      // The inverse of the weighted distribution function, which has three straight pieces.
      const double target = position_of(point, s, sign) * total;
      const double within = simd::max(
          0.0,
          simd::min((target - side.anywhere * before) / (side.anywhere + side.inside), between));
      const double share = within > 0 && within < between
                               ? before + within
                               : (target - side.inside * within) / simd::max(side.anywhere, 1e-300);
      draws[s] = sign * normal_quantile(side.anywhere > 0 ? share : before + within);
    }
    return product;
  }

  /// Multiples of irrational numbers, folded so that the integrand becomes periodic.
  KOKKOS_FUNCTION static double position_of(int point, int axis, double sign) {
    constexpr int primes[most_joint_variables] = {2,  3,  5,  7,   11,  13,  17,  19,  23,  29, 31,
                                                  37, 41, 43, 47,  53,  59,  61,  67,  71,  73, 79,
                                                  83, 89, 97, 101, 103, 107, 109, 113, 127, 131};
    const double turns = (point + 0.5) * std::sqrt(static_cast<double>(primes[axis]));
    const double folded = simd::abs(2 * (turns - std::floor(turns)) - 1);
    return sign > 0 ? folded : 1 - folded;
  }

  /// A t vector is a normal one over √(χ²/ν). ln of that square takes logistic nodes.
  KOKKOS_FUNCTION double lattice_mean() const {
    double sum = 0;
    double weights = 0;
    for (int point = 0; point < lattice_points; ++point) {
      const double share = (point + 0.5) / lattice_points;
      const double log_square = std::sqrt(2 / degrees_) * std::log(share / (1 - share));
      const double weight =
          std::exp(degrees_ / 2 * (log_square - std::expm1(log_square))) / (share * (1 - share));
      sum += weight * weight_of(point, std::exp(log_square / 2));
      weights += weight;
    }
    return sum / weights;
  }

  const StudentUnit<T>& unit_;
  double degrees_;
  int count_ = 0;
  Side sides_[most_joint_variables];
  double basis_[most_joint_variables][most_joint_variables];
  double factor_[most_packed_entries];
};

/// A block takes one leaf and one data row.
template <class T>
struct BoundStudents {
  DensityCall<T> call;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Workspace<T>& space = call.workspace;
    const DensityLeaf& leaf = call.leaves[block.index() % call.count];
    const auto row = static_cast<int>(block.index() / call.count);
    block.for_each(leaf.units, [&](int index) {
      const StudentUnit<T> unit(space, leaf, leaf.parameters, index);
      StudentBox<T> box(unit, leaf.degrees);
      for (int i = 0; i < leaf.quantities; ++i) {
        const LeafQuantity& quantity = call.quantities[leaf.first_quantity + i];
        const auto ends = space.evidence.bounds(row, quantity.variable);
        if (!ends.are_open()) box.bound(i, quantity, ends.lower, ends.upper);
      }
      space.row(row / space.width, leaf.value + index)[row % space.width] +=
          static_cast<T>(box.log_probability());
    });
  }
};

}  // namespace plait::circuits::detail
