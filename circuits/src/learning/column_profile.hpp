#pragma once

#include <plait/circuits/quantity.hpp>
#include <plait/core/table.hpp>
#include <plait/ml/dense.hpp>

#include <vector>

namespace plait::circuits::detail {

/// How the values of a numeric column lie, from up to 4,096 of its order statistics.
class ColumnProfile {
 public:
  /// The column has a value that is not missing.
  template <class T>
  explicit ColumnProfile(const ml::Vector<T>& column);

  /// The values outside this are strays: slips, or codes for "unknown", over twenty times as far
  /// from the median as all but a hundredth of the values.
  std::pair<double, double> reach() const;
  double lowest() const { return values_.front(); }
  double highest() const { return values_.back(); }

  /// The largest round number of which nine in ten values are multiples; 0 if there is none.
  double step(io::ColumnKind kind) const;

  /// With the column's step, mass and bounds, and coordinates that are linear up to the bounds or
  /// logarithmic throughout.
  Quantity quantity(int variable, io::ColumnKind kind, bool logarithmic) const;

  /// The mean log-likelihood of one Gaussian over these coordinates, but for a constant.
  double normality(const Quantity& quantity) const;

 private:
  double count_near(double value, double margin) const;
  bool is_pile(double value, double step) const;
  double commonest() const;
  std::vector<double> without(double mass) const;
  void set_bounds(Quantity& quantity, io::ColumnKind kind) const;

  /// Ascending.
  std::vector<double> values_;
  /// Of the type that they came in.
  double epsilon_;
};

}  // namespace plait::circuits::detail
