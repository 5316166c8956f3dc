#pragma once

#include <plait/core/communicator.hpp>

#include "runtime/store_state.hpp"

namespace plait::circuits::detail {

/// Gives each tensor of a store to one rank, which alone updates it. Summing the gradient there
/// and spreading the new values moves as many bytes as an all-reduce.
template <class T>
class TensorShares {
 public:
  TensorShares(const Exec& exec, const StoreState<T>& state, const std::vector<TensorPlace>& places,
               const Communicator& ranks);

  TensorRange<T> own() const;

  /// Leaves the sum over the ranks in this rank's tensors of the gradient, and zeros in the others.
  void sum_gradient(const Exec& exec);

  /// Completes an array in the store's layout with the other ranks' tensors; it may be empty.
  void gather(const Exec& exec, const Array<T, 1>& array);

 private:
  /// A stretch of the layout with one part per rank, short enough to stay in cache inside MPI.
  struct Round {
    Interval entries;
    std::vector<int> parts;

    Array<T, 1> of(const Array<T, 1>& array) const {
      return Array<T, 1>(array.data() + entries.begin, entries.size());
    }
  };

  const StoreState<T>& state_;
  Communicator ranks_;
  std::vector<Round> rounds_;
  Array<TensorPlace, 1> own_places_;
};

}  // namespace plait::circuits::detail
