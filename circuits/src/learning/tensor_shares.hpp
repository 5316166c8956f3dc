#pragma once

#include <plait/core/fields.hpp>

#include "runtime/store_state.hpp"

namespace plait::circuits::detail {

/// Gives each tensor of a part to one of the ranks that hold the part, which alone updates it and
/// keeps its optimiser's state. Summing the gradient there and spreading the new values moves as
/// many bytes as an all-reduce. All calls are collective.
template <class T>
class TensorShares {
 public:
  /// With `all_update`, every rank updates all its tensors, and the owner only sums and saves.
  TensorShares(const Exec& exec, const StoreState<T>& state, std::vector<TensorPlace> places,
               const Communicator& copies, const Communicator& world, bool all_update);

  TensorRange<T> updated() const;
  /// The entries of one of the optimiser's arrays.
  Index state_size() const { return state_size_; }

  /// Lets sums start during the backward pass. `finished_by` is that of `BackwardChunks`.
  void plan_early_sums(const Exec& exec, const std::vector<int>& finished_by);
  void start_sums(const Exec& exec, int chunk);
  /// Leaves the sum over the copies in this rank's own tensors of the gradient, and zeros in the
  /// others.
  void finish_sums(const Exec& exec);

  /// Completes an array in the store's layout with the other ranks' tensors.
  void gather(const Exec& exec, const Array<T, 1>& array);

  /// What a rank writes to a checkpoint, or reads, of an array in the store's layout or of one of
  /// the optimiser's.
  std::vector<OwnPart::Segment> segments(bool writing, bool of_optimizer) const;
  /// Of the whole model, whatever the split.
  std::string checksum_of(const Exec& exec, const Array<T, 1>& parameters) const;

 private:
  /// A range of the layout with one share per rank, short enough to stay in cache inside MPI.
  struct Round {
    Interval tensors;
    Interval entries;
    std::vector<int> shares;
    /// For an early sum: after which chunk, the others' shares, and the room for their terms.
    int chunk = 0;
    std::vector<Interval> sent{};
    std::vector<Interval> received{};
    Array<T, 1> terms{};

    Array<T, 1> of(const Array<T, 1>& array) const {
      return Array<T, 1>(array.data() + entries.begin, entries.size());
    }
  };

  void deal_rounds();
  void add_terms(const Exec& exec, const Round& round) const;

  const StoreState<T>& state_;
  Communicator copies_;
  Communicator world_;
  bool all_update_;
  std::vector<TensorPlace> places_;
  std::vector<bool> owned_;
  Index state_size_ = 0;
  Array<TensorPlace, 1> updated_places_;
  /// As many in every part. The early ones come first.
  std::vector<Round> rounds_;
  Index early_ = 0;
  std::vector<Pending> in_flight_;
};

}  // namespace plait::circuits::detail
