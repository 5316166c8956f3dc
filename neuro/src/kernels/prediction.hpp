#pragma once

#include <plait/neuro/spm.hpp>

#include "kernels/tile.hpp"

namespace plait::neuro::detail {

/// Writes the first `visible_frames` of each clip as channels of `stacked`, and zeros for the rest.
/// `mask`, if not null, gets ones and zeros likewise.
template <class T>
void stack_clips(const Exec& exec, const ClipFormat& format, const Array<const T, 5>& clips,
                 int visible_frames, T* stacked, T* mask);

/// The future frames that a reconstruction of the stacked clips implies.
template <class T>
void unstack_future(const Exec& exec, const ClipFormat& format, const Array<const T, 5>& clips,
                    const T* stacked, const Array<T, 5>& future);

/// Sets a layer's biases: the pull between the Oracle's and the Muggle's codes, and the label's on
/// the first.
template <class T>
struct Pull {
  TileShape shape;
  /// The first copies' samples.
  Index samples;
  Transfer<T> transfer;
  const T* potentials;
  T on_oracle, on_muggle;
  /// [samples, atoms], or null.
  const T* label_drive;
  T* bias;
  /// [samples, site rows]: the squared distances between the two codes.
  double* distances;
};

template <class T>
void pull_codes(const Exec& exec, const Pull<T>& pull);

/// means[n, k] = `scale` · Σ over this rank's sites of the code. `row_sums` has room for [samples,
/// site rows, atoms].
template <class T>
void pool_code(const Exec& exec, const TileShape& shape, Index samples, Transfer<T> transfer,
               const T* potentials, T scale, T* row_sums, T* means);

/// errors = one-hot label − readout · means;  drive = gain · readoutᵀ · errors.
/// A label below zero is no class.
template <class T>
struct Readout {
  int classes, atoms;
  const T* weights;
  const T* means;
  const int* labels;
  T gain;
  T* errors;
  T* drive;
};

template <class T>
void read_out(const Exec& exec, Index samples, const Readout<T>& readout);

}  // namespace plait::neuro::detail
