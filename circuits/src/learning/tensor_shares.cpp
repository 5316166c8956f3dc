#include "learning/tensor_shares.hpp"

#include <algorithm>

#include <plait/core/collectives.hpp>

namespace plait::circuits::detail {

template <class T>
TensorShares<T>::TensorShares(const Exec& exec, const StoreState<T>& state,
                              const std::vector<TensorPlace>& places, const Communicator& ranks)
    : state_(state), ranks_(ranks) {
  constexpr Index longest_part = Index{1} << 17;
  const Index size = state.layout.size;
  const Index rounds = ceil_div(size, longest_part * ranks.size());
  const Index parts = rounds * ranks.size();
  std::vector<TensorPlace> own;
  auto place = places.begin();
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
void TensorShares<T>::sum_gradient(const Exec& exec) {
  for (const Round& round : rounds_)
    sum_to_owners(exec, ranks_, round.of(state_.gradient), round.parts);
}

template <class T>
void TensorShares<T>::gather(const Exec& exec, const Array<T, 1>& array) {
  if (array.size() == 0) return;
  for (const Round& round : rounds_) gather_from_owners(exec, ranks_, round.of(array), round.parts);
}

template class TensorShares<float>;
template class TensorShares<double>;

}  // namespace plait::circuits::detail
