#include "learning/tensor_shares.hpp"

#include <algorithm>

namespace plait::circuits::detail {

template <class T>
TensorShares<T>::TensorShares(const Exec& exec, const StoreState<T>& state,
                              const Communicator& ranks)
    : state_(state),
      ranks_(ranks),
      staging_(on_host<> || ranks.size() == 1 ? 0 : state.layout.size) {
  constexpr Index longest_part = Index{1} << 17;
  const Index size = state.layout.size;
  const Index rounds = ceil_div(size, longest_part * ranks.size());
  const Index parts = rounds * ranks.size();
  std::vector<TensorPlace> own;
  auto place = state.layout.places.begin();
  Index end = 0;
  for (Index part = 0; part < parts; ++part) {
    const bool mine = part % ranks.size() == ranks.rank();
    if (part % ranks.size() == 0) rounds_.push_back({{end, end}, {}});
    const Index begin = end;
    // Large tensors go round the ranks, instead of all falling to those that open a round.
    for (; end < size && end - begin < ceil_div(size, parts); ++place) {
      if (mine) own.push_back(*place);
      end += padded_size(place->extent);
    }
    rounds_.back().entries.end = end;
    rounds_.back().parts.push_back(static_cast<int>(end - begin));
  }
  std::erase_if(rounds_, [](const Round& round) { return round.entries.size() == 0; });
  own_places_ = upload(exec, "plait::circuits::own_tensors", own);
}

template <class T>
TensorRange<T> TensorShares<T>::own() const {
  TensorRange<T> range = state_.range(0, static_cast<int>(own_places_.size()));
  range.places = own_places_.data();
  return range;
}

template <class T>
template <class Exchange>
void TensorShares<T>::in_rounds(const Exec& exec, const Array<T, 1>& array,
                                const Exchange& exchange) {
  if (ranks_.size() == 1 || array.size() == 0) return;
  const std::span<T> entries = on_host<> ? std::span(array.data(), array.size()) : staging_;
  plait::copy(exec, entries, array);
  exec.fence();
  for (const Round& round : rounds_) {
    exchange(entries.subspan(round.entries.begin, round.entries.size()), round.parts);
  }
  plait::copy(exec, array, entries);
}

template <class T>
void TensorShares<T>::sum_gradient(const Exec& exec) {
  in_rounds(exec, state_.gradient, [this](std::span<T> entries, std::span<const int> parts) {
    ranks_.sum_to_owners(entries, parts);
  });
}

template <class T>
void TensorShares<T>::gather(const Exec& exec, const Array<T, 1>& array) {
  in_rounds(exec, array, [this](std::span<T> entries, std::span<const int> parts) {
    ranks_.gather_from_owners(entries, parts);
  });
}

template class TensorShares<float>;
template class TensorShares<double>;

}  // namespace plait::circuits::detail
