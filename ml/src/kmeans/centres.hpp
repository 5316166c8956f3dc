#pragma once

#include <plait/core/array.hpp>
#include <plait/core/block.hpp>

namespace plait::ml::kmeans {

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

  /// Moves each centre to its mean and returns Σ|Δ|. `totals` holds the sums, [clusters, features],
  /// and then the counts. A centre without points stays, as all do if `totals` is null.
  double move_to_means(const Exec& exec, const double* totals);

  const CentreTable<T>& table() const { return table_; }
  const Array<T, 2>& positions() const { return positions_; }

 private:
  bool bounded_;
  Array<T, 2> positions_;
  Array<T, 2> relative_;
  Array<T, 2> transposed_;
  Array<T, 1> origin_;
  Array<T, 2> per_centre_;
  Array<double, 2> measures_;
  Array<double, 1> movement_;
  CentreTable<T> table_;
};

}  // namespace plait::ml::kmeans
