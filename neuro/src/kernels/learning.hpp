#pragma once

#include <plait/core/random.hpp>
#include <plait/neuro/learner.hpp>

#include "kernels/tile.hpp"

namespace plait::neuro::detail {

/// out[k] = Σ over the active units of atom k of a^power · (the patch of `image` at their site).
template <class T>
struct Correlation {
  TileShape shape;
  const Site* sites;
  SparseCode<T> code;
  /// A padded tile.
  const T* image;
  int power;
  /// Sites from this index on count `muggle_weight` times.
  Index first_muggle;
  T muggle_weight;
  /// Of `correlation_workspace` entries.
  T* workspace;
  T* out;
};

template <class T>
Index correlation_workspace(const TileShape& shape);

template <class T>
void correlate(const Exec& exec, const Correlation<T>& correlation);

/// Where an atom has been silent for `patience` updates, replaces its sums by the residual's patch
/// at a random site of the whole batch. Ranks that do not own the site give zeros.
template <class T>
struct Renewal {
  TileShape shape;
  LayerTile tile;
  Interval samples;
  Random random;
  int patience;
  const int* silent_updates;
  const T* residual;
  T* sums;
};

template <class T>
void draw_renewals(const Exec& exec, const Renewal<T>& renewal);

template <class T>
struct AtomUpdate {
  int depth;
  T rate, momentum, decay;
  bool divide;
  int patience;
  const T* sums;
  const T* divisors;
  int* silent_updates;
  T* velocity;
  T* dictionary;
};

template <class T>
void update_atoms(const Exec& exec, int atoms, const AtomUpdate<T>& update);

}  // namespace plait::neuro::detail
