#pragma once

#include <plait/core/array.hpp>
#include <plait/core/block.hpp>
#include <plait/core/simd_math.hpp>
#include <plait/ml/samples.hpp>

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
  Multiply multiply;
  /// The error of twice a product of rounded operands, as a share of their lengths.
  T rounding;

  /// The most that a squared distance from the product is off by, for a point with this
  /// |x − origin|².
  KOKKOS_FORCEINLINE_FUNCTION T product_error(T squared_norm) const {
    const T length = simd::sqrt(squared_norm);
    const T reach = length + *radius;
    const auto offset = static_cast<T>(origin_norm);
    const T flushed = rounding > 0 ? 4 * simd::smallest_normal<T> * static_cast<T>(features) : 0;
    return margin * (reach * reach + 4 * offset * *radius) +
           rounding * (length + offset) * *radius + flushed;
  }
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
    Multiply multiply = Multiply::full;
  };

  Centres(const Exec& exec, const Array<const T, 2>& start, Layout layout);

  /// `wanted` is [clusters, features].
  void move_to(const Exec& exec, const T* wanted);

  /// Writes |x − origin|² for each row.
  void measure_from_origin(const Exec& exec, const Samples<T>& samples, T* squares) const;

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
