#pragma once

#include <plait/neuro/preparation.hpp>

#include <functional>
#include <span>
#include <vector>

namespace plait::neuro::detail {

/// Adds up, over the tiles of each sample, numbers of which a sample has equally many.
using SumOverTiles = std::function<void(std::vector<double>&)>;

/// The means and standard deviations that standardise some images. It does nothing unless the
/// preparation asks for it.
class Levels {
 public:
  Levels() = default;
  /// Of the entries of `part` that `mask`, unless it is empty, does not hide.
  template <class T>
  Levels(std::span<const T> images, std::span<const T> mask, BatchShape part,
         const Preparation& preparation, const SumOverTiles& sum_over_tiles = {});

  /// On any part of the same samples.
  template <class T>
  void standardize(std::vector<T>& images) const {
    for_each_entry(images.size(), [&](std::size_t i, Index group) {
      images[i] = static_cast<T>((images[i] - means_[group]) / deviations_[group]);
    });
  }

  template <class T>
  void restore(std::vector<T>& images) const {
    for_each_entry(images.size(), [&](std::size_t i, Index group) {
      images[i] = static_cast<T>(images[i] * deviations_[group] + means_[group]);
    });
  }

 private:
  template <class Visit>
  void for_each_entry(std::size_t entries, const Visit& visit) const {
    std::size_t i = 0;
    for (Index sample = 0; sample < samples_; ++sample) {
      while (i < entries / samples_ * (sample + 1)) {
        for (Index group = sample * groups_; group < (sample + 1) * groups_; ++group)
          visit(i++, group);
      }
    }
  }

  Index samples_ = 0;
  /// Per sample: one, or one for each channel.
  Index groups_ = 1;
  std::vector<double> means_, deviations_;
};

}  // namespace plait::neuro::detail
