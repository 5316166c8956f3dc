#pragma once

#include <plait/ml/moments.hpp>
#include <plait/neuro/preparation.hpp>

#include <functional>

#include "description/images.hpp"

namespace plait::neuro::detail {

/// Joins, over the tiles of each sample, moments of which a sample has equally many.
using JoinTiles = std::function<void(std::vector<ml::Moments>&)>;

/// The means and standard deviations that standardise some images. It does nothing unless the
/// preparation asks for it.
template <class T>
class Levels {
 public:
  Levels() = default;
  /// Of the entries that `mask`, unless it is empty, does not hide.
  Levels(const Images<T>& images, const Images<T>& mask, const Preparation& preparation,
         const JoinTiles& join_tiles = {});

  /// In place, on any area of the same samples.
  void standardize(const Images<T>& images) const { apply(images, false); }
  void restore(const Images<T>& images) const { apply(images, true); }

 private:
  void apply(const Images<T>& images, bool restores) const;

  /// For each sample one mean and deviation, or those of each channel.
  std::vector<patterns::Fixed<double, 2>> levels_;
};

}  // namespace plait::neuro::detail
