#pragma once

#include <plait/circuits/detail/workspace.hpp>

#include "planning/tensor_layout.hpp"

/// Kernels over the tensors of a store, one block each.
namespace plait::circuits::detail {

template <class T>
struct TensorRange {
  const TensorPlace* places;
  int first;
  int count;
  int most_rows;
  T* raw;
  /// May be `raw` itself.
  T* values;
  T* gradient;
};

template <class T>
void initialize_tensors(const Exec& exec, const TensorRange<T>& tensors, const Random& random);

template <class T>
void activate_tensors(const Exec& exec, const TensorRange<T>& tensors);

/// Replaces values, which lie in `raw`, by raw numbers that give them.
template <class T>
void deactivate_tensors(const Exec& exec, const TensorRange<T>& tensors);

/// A step up the gradient. The bias corrections of Adam are part of `rate` and `epsilon`.
template <class T>
struct AscentStep {
  T rate;
  /// Null for plain gradient ascent, and for momentum alone.
  T* first_moments;
  T* second_moments;
  T first_decay;
  T second_decay;
  T epsilon;
};

/// These two also clear the gradient and activate the new numbers, while they are in cache.
template <class T>
void ascend(const Exec& exec, const TensorRange<T>& tensors, const AscentStep<T>& step);

/// The parameters of densities must have had their own step.
template <class T>
void maximize_tensors(const Exec& exec, const TensorRange<T>& tensors, const EmStep<T>& step);

/// These two take the tensors one after another, without padding. The first sets the raw numbers
/// and activates them, and the second writes the gradient with respect to them.
template <class T>
void load_tensors(const Exec& exec, const TensorRange<T>& tensors, const T* source);
template <class T>
void raw_gradient(const Exec& exec, const TensorRange<T>& tensors, T* target);

/// The arrays of a packed store, and the places there of the tensors of a range.
template <class T>
struct PackedTensors {
  const TensorPlace* places;
  T* values;
  Bf16* packed;
};

/// Copies the values, and rounds those whose new place is packed.
template <class T>
void pack_tensors(const Exec& exec, const TensorRange<T>& tensors, const PackedTensors<T>& target);

/// Marks each tensor that holds a zero, or a value as good as zero, with 1.
template <class T>
void mark_sparse_tensors(const Exec& exec, const PackedTensors<T>& tensors, std::span<int> marks);

}  // namespace plait::circuits::detail
