#pragma once

#include <plait/core/process_grid.hpp>
#include <plait/ml/dense.hpp>
#include <plait/neuro/network.hpp>

#include <span>

namespace plait::neuro::detail {

/// One area of some images, in Plait's memory. Like its matrix it is a handle.
template <class T>
struct Images {
  /// A row of the matrix is one sample, [rows, columns, channels].
  ml::Matrix<T> samples;
  Rectangle area;
  int channels = 1;

  /// A copy of [samples, area, channels] on the host.
  static Images of(const Exec& exec, Index samples, std::span<const T> pixels,
                   const Rectangle& area, int channels);

  bool empty() const { return samples.size() == 0; }
  BatchShape shape() const {
    return {samples.rows(), static_cast<int>(area.rows.size()),
            static_cast<int>(area.columns.size()), channels};
  }
  /// A row of this matrix is a row of pixels.
  ml::Matrix<T> lines() const {
    return samples.reshaped(samples.rows() * area.rows.size(), area.columns.size() * channels);
  }
  /// It does not keep the entries alive.
  Array<T, 4> view() const {
    return reshape(samples.view(), samples.rows(), area.rows.size(), area.columns.size(), channels);
  }

  /// The same area with other entries.
  Images with(const ml::Matrix<T>& other) const { return {other, area, channels}; }
  /// A copy of a part of the area.
  Images part(const Rectangle& wanted) const;
  /// Each entry's mean over its channel, weighted by a tent that ends `radius` pixels away.
  Images local_mean(int radius) const;
};

}  // namespace plait::neuro::detail
