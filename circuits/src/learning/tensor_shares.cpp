#include "learning/tensor_shares.hpp"

#include <plait/core/checksum.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>
#include <numeric>

#include "planning/backward_chunks.hpp"
#include "planning/partition.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct AddTerm {
  T* sums;
  const T* terms;
  KOKKOS_FUNCTION void operator()(Index i) const { sums[i] += terms[i]; }
};

}  // namespace

template <class T>
TensorShares<T>::TensorShares(const Exec& exec, const StoreState<T>& state,
                              std::vector<TensorPlace> places, const Communicator& copies,
                              const Communicator& world, bool all_update)
    : state_(state),
      copies_(copies),
      world_(world),
      all_update_(all_update),
      places_(std::move(places)),
      owned_(places_.size(), copies.size() == 1) {
  if (copies.size() > 1) deal_rounds();
  std::vector<TensorPlace> updated;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (places_[i].extent == 0 || !(owned_[i] || all_update)) continue;
    places_[i].state_offset = state_size_;
    state_size_ += padded_size(places_[i].extent);
    updated.push_back(places_[i]);
  }
  updated_places_ = upload(exec, "plait::circuits::updated_tensors", updated);
}

template <class T>
void TensorShares<T>::deal_rounds() {
  const Index size = state_.layout.size;
  rounds_.resize(
      ceil_div(world_.reduced(size, Reduction::max), longest_gradient_share * copies_.size()));
  Index tensor = 0;
  Index end = 0;
  for (Round& round : rounds_) {
    const Index share = ceil_div(size, std::ssize(rounds_) * copies_.size());
    round.tensors.begin = tensor;
    round.entries.begin = end;
    for (int rank = 0; rank < copies_.size(); ++rank) {
      const Index begin = end;
      // Large tensors go round the ranks, instead of all falling to those that open a round.
      for (; end < size && end - begin < share; ++tensor) {
        owned_[tensor] = rank == copies_.rank();
        end += padded_size(places_[tensor].extent);
      }
      round.shares.push_back(static_cast<int>(end - begin));
    }
    round.tensors.end = tensor;
    round.entries.end = end;
  }
}

template <class T>
TensorRange<T> TensorShares<T>::updated() const {
  TensorRange<T> range = state_.range({0, size_of(updated_places_)});
  range.places = updated_places_.data();
  return range;
}

template <class T>
void TensorShares<T>::plan_early_sums(const Exec& exec, const std::vector<int>& finished_by) {
  if (copies_.size() == 1) return;
  constexpr int last = BackwardChunks::count - 1;
  std::vector<int> chunks;
  for (const Round& round : rounds_) {
    int chunk = round.entries.size() > 0 ? 0 : last;
    for (Index i = round.tensors.begin; i < round.tensors.end; ++i) {
      if (places_[i].extent > 0) chunk = std::max(chunk, finished_by[i]);
    }
    chunks.push_back(chunk);
  }
  // The copies must agree on the order, and all parts on how many sums follow each chunk.
  copies_.all_reduce(std::span(chunks), Reduction::max);
  for (std::size_t i = 0; i < chunks.size(); ++i) rounds_[i].chunk = chunks[i];
  std::stable_sort(rounds_.begin(), rounds_.end(),
                   [](auto& a, auto& b) { return a.chunk < b.chunk; });
  std::sort(chunks.begin(), chunks.end());
  world_.all_reduce(std::span(chunks), Reduction::max);
  for (; early_ < std::ssize(chunks) && chunks[early_] < last; ++early_) {
    Round& round = rounds_[early_];
    round.chunk = chunks[early_];
    round.sent = intervals_of(std::vector<Index>(round.shares.begin(), round.shares.end()));
    round.sent[copies_.rank()].end = round.sent[copies_.rank()].begin;
    std::vector<Index> terms(copies_.size(), round.shares[copies_.rank()]);
    terms[copies_.rank()] = 0;
    round.received = intervals_of(terms);
    round.terms = allocate<T>(exec, "plait::circuits::gradient_terms", round.received.back().end);
  }
  in_flight_.reserve(early_);
}

template <class T>
void TensorShares<T>::start_sums(const Exec& exec, int chunk) {
  for (Index i = std::ssize(in_flight_); i < early_ && rounds_[i].chunk <= chunk; ++i) {
    const Round& round = rounds_[i];
    in_flight_.push_back(start_all_to_all(exec, copies_, round.of(state_.gradient), round.sent,
                                          round.terms, round.received, Phase::all_reduce));
  }
}

template <class T>
void TensorShares<T>::add_terms(const Exec& exec, const Round& round) const {
  T* const gradient = round.of(state_.gradient).data();
  const Index first = round.sent[copies_.rank()].begin;
  const Index end = first + round.shares[copies_.rank()];
  for (const Interval& term : round.received) {
    if (term.size() == 0) continue;
    patterns::for_each("plait::circuits::sum_gradient", exec, term.size(),
                       AddTerm<T>{gradient + first, round.terms.data() + term.begin});
  }
  fill(exec, Array<T, 1>(gradient, first), T{0});
  fill(exec, Array<T, 1>(gradient + end, round.entries.size() - end), T{0});
}

template <class T>
void TensorShares<T>::finish_sums(const Exec& exec) {
  for (Index i = 0; i < std::ssize(rounds_); ++i) {
    const Round& round = rounds_[i];
    if (i < std::ssize(in_flight_)) {
      in_flight_[i].wait();
      add_terms(exec, round);
    } else {
      sum_to_owners(exec, copies_, round.of(state_.gradient), round.shares);
    }
  }
  in_flight_.clear();
}

template <class T>
void TensorShares<T>::gather(const Exec& exec, const Array<T, 1>& array) {
  for (const Round& round : rounds_)
    gather_from_owners(exec, copies_, round.of(array), round.shares);
}

template <class T>
std::vector<OwnPart::Segment> TensorShares<T>::segments(bool writing, bool of_optimizer) const {
  const bool only_own = writing || (of_optimizer && !all_update_);
  std::vector<OwnPart::Segment> all;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const TensorPlace& place = places_[i];
    if (place.extent == 0 || (only_own && !owned_[i])) continue;
    const OwnPart::Segment next{state_.layout.whole_offsets[i],
                                of_optimizer ? place.state_offset : place.offset,
                                padded_size(place.extent)};
    // No other tensor lies between two that are stored side by side.
    if (!all.empty() && all.back().stored + all.back().size == next.stored) {
      all.back().size += next.size;
    } else {
      all.push_back(next);
    }
  }
  return all;
}

template <class T>
std::string TensorShares<T>::checksum_of(const Exec& exec, const Array<T, 1>& parameters) const {
  const auto values = to_host(exec, parameters);
  Checksum sum;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const TensorPlace& place = places_[i];
    if (!owned_[i]) continue;
    sum.add_all<T>(
        state_.layout.whole_offsets[i],
        {values.data() + place.offset, static_cast<std::size_t>(place.rows) * place.columns});
  }
  return sum.total(world_);
}

PLAIT_INSTANTIATE_CLASS(TensorShares);

}  // namespace plait::circuits::detail
