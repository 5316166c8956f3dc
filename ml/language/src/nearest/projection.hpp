#pragma once

#include <optional>

#include "nearest/centres.hpp"
#include "points.hpp"

namespace plait::ml::nearest {

/// Short stand-ins for dense points and centres: the coordinates along the leading principal axes,
/// and then the length of the rest. No distance between those exceeds the true one, so a product
/// of a fraction of the depth rules out most centres and changes no answer.
template <class T>
class Projection {
 public:
  /// With the depth that is cheapest for a few of the points; nothing if none beats the full one.
  static std::optional<Projection> if_it_pays(const Exec& exec, const Samples<T>& samples,
                                              const CentreTable<T>& centres);

  /// Follows the centres, and returns a table of theirs for the product.
  CentreTable<T> project_centres(const Exec& exec, CentreTable<T> centres) const;
  /// How many searches cost as much as one with the full depth.
  double gain() const { return gain_; }
  DensePoints<T> points() const { return dense_points<T>(points_); }

 private:
  Projection(const Exec& exec, const Samples<T>& samples, const CentreTable<T>& centres,
             const Array<T, 2>& axes, int depth);

  /// [features, at least `depth_`].
  Array<T, 2> axes_;
  int depth_;
  double gain_ = 1;
  Array<T, 2> points_;
  Array<T, 2> centres_;
  Array<T, 2> transposed_;
  Array<T, 1> terms_;
};

}  // namespace plait::ml::nearest
