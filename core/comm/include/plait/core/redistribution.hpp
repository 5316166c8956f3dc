#pragma once

#include <plait/core/array.hpp>
#include <plait/core/process_grid.hpp>

#include <vector>

namespace plait {

/// A part of an array [samples, rows, columns, channels], with all its channels.
struct ImageBox {
  Interval samples;
  Rectangle area;

  Index size() const { return samples.size() * area.size(); }
};

/// Moves such an array between two ways to divide it among ranks. Only ranks whose parts meet
/// exchange messages. T is float or double, and all calls are collective.
template <class T>
class Redistribution {
 public:
  /// Refuses `given` parts that do not cover the `wanted` ones exactly once.
  Redistribution(const Exec& exec, const Communicator& ranks, const ImageBox& given,
                 const ImageBox& wanted, Index channels);

  Shape given_shape() const { return given_.shape; }

  void to_wanted(const Exec& exec, const Array<const T, 4>& given, const Array<T, 4>& wanted) const;
  void to_given(const Exec& exec, const Array<const T, 4>& wanted, const Array<T, 4>& given) const;

 private:
  /// This rank's part in one division, cut by the ranks' parts in the other.
  struct Side {
    Shape shape;
    /// Counted from the part's corner.
    std::vector<ImageBox> pieces;
    std::vector<Interval> places;
    Array<T, 1> buffer;
  };

  static Side side_of(const Exec& exec, const ImageBox& own, const std::vector<ImageBox>& others,
                      Index channels);
  void move(const Exec& exec, const Side& from, const Array<const T, 4>& source, const Side& to,
            const Array<T, 4>& target) const;

  Communicator ranks_;
  Side given_;
  Side wanted_;
};

}  // namespace plait
