#pragma once

#include "files/clip_source.hpp"

namespace plait::neuro::detail {

/// The side of the squares whose means move by less than a pixel a frame, as far as that leaves a
/// crop's worth of them. It leaves the source to be shrunk anew. Collective.
template <class T>
Index shrink_for_motion(ClipSource<T>& source, const Communicator& ranks);

/// One rank's share of the batches, in host memory.
template <class T>
struct ClipBatches {
  ClipSource<T>& source;
  BatchShape batch;
  Tiling tiling;
  std::uint64_t seed;
  /// Those that it draws from.
  Interval clips;
  /// A crop is the one of so many that is drawn in proportion to its change.
  int candidates;
  /// By entry of the file's first axis; empty without labels.
  std::vector<int> classes;
  /// Whether a batch is all the clips, in their order.
  bool is_full;
  std::vector<T> pixels{};
  std::vector<int> labels{};

  void read(Index update);
  void fit_scale(const Exec& exec, ClipFormat& format, const Communicator& ranks);

  /// The λ with which the model forecasts a few of these batches best. Collective.
  double best_lambda(const Exec& exec, SpmModel<T> model, const Distribution& distribution);

 private:
  Rectangle crop_of(Index clip, Index draw);
};

}  // namespace plait::neuro::detail
