#pragma once

#include <plait/core/array.hpp>
#include <plait/core/block.hpp>

namespace plait::ml::nearest {

/// The centres as the searches read them.
template <class T>
struct CentreTable {
  int clusters;
  int features;
  /// `clusters` rounded up to whole lanes: the length of every row over centres.
  int stride;
  /// The relative error of a computed distance, by which every bound is widened.
  T margin;
  /// [clusters, features].
  T* positions;
  double* squared_norms;
  /// Products are taken with the centres less this point, which keeps their terms small.
  const T* origin;
  double origin_norm;
  /// [features, stride]: the centres less the origin.
  T* transposed;
  /// |c − origin|² + 2·origin·(c − origin), and infinity past the last centre.
  T* terms;
  /// One number: the largest |c − origin|.
  T* radius;
  /// The length of each centre's path so far, rounded down and up. A bound is stored with the
  /// path folded in, so it stays valid without being rewritten in each round.
  T* path_below;
  T* path_above;
  /// How much of a point's gap the last move may have used up, by the point's cluster.
  T* gap_loss;
};

/// Owns the table, and moves the centres.
template <class T>
class Centres {
 public:
  /// `centred` puts the origin at the centres' mean. `padding` fills the columns past the last
  /// centre. Without `bounded`, every gap is lost in each round.
  struct Layout {
    bool centred;
    T padding;
    bool bounded;
  };

  Centres(const Exec& exec, const Array<const T, 2>& start, Layout layout);

  /// `wanted` is [clusters, features].
  void move_to(const Exec& exec, const T* wanted);

  const CentreTable<T>& table() const { return table_; }

 private:
  bool bounded_;
  Array<T, 2> positions_;
  Array<T, 2> relative_;
  Array<T, 2> transposed_;
  Array<T, 1> origin_;
  Array<T, 2> per_centre_;
  Array<double, 2> measures_;
  CentreTable<T> table_;
};

}  // namespace plait::ml::nearest
