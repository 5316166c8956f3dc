#include "learning/held_rows.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <numeric>

namespace plait::circuits::detail {

template <class T>
HeldRows<T>::HeldRows(const Array<const T, 2>& table, Index validation_rows,
                      const Communicator& holders)
    : holders_(holders), variables_(extent(table, 1)), table_(table) {
  number_rows(extent(table, 0), validation_rows);
}

template <class T>
HeldRows<T>::HeldRows(const Exec& exec, const RowSource<T>& source, Index variables,
                      Index validation_rows, const Communicator& holders, double memory)
    : holders_(holders), variables_(variables), read_(source.read) {
  require(source.rows >= 0 && source.read, "a source has ", source.rows,
          " rows; expected at least 0, and a function that reads them");
  number_rows(source.rows, validation_rows);
  const double fitting =
      std::max(1.0, memory / static_cast<double>(variables * sizeof(T) + sizeof(Index)));
  allocate_table(exec, static_cast<Index>(std::min(fitting, static_cast<double>(source.rows))));
  if (extent(table_, 0) < source.rows) return;
  std::vector<Index> all(source.rows);
  std::iota(all.begin(), all.end(), Index{0});
  read_rows(exec, all);
  read_ = nullptr;
}

template <class T>
void HeldRows<T>::number_rows(Index rows, Index validation_rows) {
  require(validation_rows <= rows, "the data have ", rows, " rows, of which ", validation_rows,
          " are held out; expected at least 1 to train on");
  std::vector<Index> counts(2 * holders_.size());
  counts[holders_.rank()] = rows - validation_rows;
  counts[holders_.size() + holders_.rank()] = validation_rows;
  holders_.all_reduce(std::span(counts));
  segments_ = intervals_of(counts);
}

template <class T>
void HeldRows<T>::allocate_table(const Exec& exec, Index rows) {
  exec.fence();
  table_ = buffer_ = {};
  require_memory(text("holding ", rows, " rows"),
                 static_cast<double>(rows * variables_) * sizeof(T));
  table_ = buffer_ = allocate<T>(exec, "plait::circuits::held_rows", rows, variables_);
}

template <class T>
RowPlace HeldRows<T>::place_of(Index row) const {
  const auto segment = std::partition_point(
      segments_.begin(), segments_.end(), [row](const Interval& rows) { return rows.end <= row; });
  const auto index = static_cast<int>(segment - segments_.begin());
  const int holder = index % holders_.size();
  return {holder, row - segment->begin + (index == holder ? 0 : segments_[holder].size())};
}

// A read passes over a short gap, which costs less than a seek.
template <class T>
void HeldRows<T>::read_rows(const Exec& exec, std::span<const Index> rows) {
  const Index row_bytes = variables_ * Index{sizeof(T)};
  const Index longest_step = 1 + (Index{1} << 13) / row_bytes;
  const Index most_rows = 1 + (Index{1} << 22) / row_bytes;
  std::vector<T> block;
  for (Index first = 0, end = 0; first < std::ssize(rows); first = end) {
    for (end = first + 1; end < std::ssize(rows); ++end) {
      if (rows[end] - rows[end - 1] > longest_step || rows[end] - rows[first] >= most_rows) break;
    }
    const Interval read{rows[first], rows[end - 1] + 1};
    block.resize(read.size() * variables_);
    read_(read, block);
    for (Index i = first; i < end; ++i) {
      const auto row = block.begin() + (rows[i] - read.begin) * variables_;
      if (rows[i] - read.begin > i - first)
        std::copy_n(row, variables_, block.begin() + (i - first) * variables_);
    }
    const Index entries = (end - first) * variables_;
    plait::copy(exec, std::span(buffer_.data() + first * variables_, entries),
                std::span(block).first(entries));
    exec.fence();
  }
}

template <class T>
void HeldRows<T>::for_each_block(
    const Exec& exec, const std::function<void(const Array<const T, 2>&, Index)>& visit) {
  forget_window();
  Index own = 0;
  for (const Interval& segment :
       {segments_[holders_.rank()], segments_[holders_.size() + holders_.rank()]}) {
    for (Index first = segment.begin; first < segment.end; first += extent(table_, 0)) {
      const Index count = std::min(extent(table_, 0), segment.end - first);
      if (streams()) {
        window_rows_.resize(count);
        std::iota(window_rows_.begin(), window_rows_.end(), own);
        read_rows(exec, window_rows_);
      }
      visit(Array<const T, 2>(table() + (streams() ? 0 : own) * variables_, count, variables_),
            first);
      own += count;
    }
  }
}

template <class T>
std::vector<int> HeldRows<T>::all_labels(std::span<const int> own) const {
  if (holders_.reduced(std::ssize(own)) == 0) return {};
  const Interval training = segments_[holders_.rank()];
  const Interval validation = segments_[holders_.size() + holders_.rank()];
  require_shape("the labels", {std::ssize(own)}, {training.size() + validation.size()});
  std::vector<int> all(total());
  std::copy_n(own.begin(), training.size(), all.begin() + training.begin);
  std::copy(own.begin() + training.size(), own.end(), all.begin() + validation.begin);
  holders_.all_reduce(std::span(all));
  return all;
}

template <class T>
void HeldRows<T>::interleave(std::span<Index> rows, Index piece) const {
  if (holders_.size() == 1 || std::ssize(rows) <= piece) return;
  const Index each = ceil_div(piece, Index{holders_.size()});
  // Keys sort faster than rows whose holders are looked up at each comparison.
  for (Index& row : rows) {
    const RowPlace place = place_of(row);
    row = (place.row / each * holders_.size() + place.holder) * each + place.row % each;
  }
  std::sort(rows.begin(), rows.end());
  for (Index& row : rows) {
    const Index holder = row / each % holders_.size();
    const Index own = row / each / holders_.size() * each + row % each;
    const Interval training = segments_[holder];
    row = own < training.size() ? training.begin + own
                                : segments_[holders_.size() + holder].begin + own - training.size();
  }
}

template <class T>
void HeldRows<T>::read_window(const Exec& exec, std::span<const Index> order, Interval positions) {
  window_rows_.clear();
  Index end = positions.begin;
  for (; end < std::ssize(order) &&
         (end < positions.end || std::ssize(window_rows_) < extent(table_, 0));
       ++end) {
    const RowPlace place = place_of(order[end]);
    if (place.holder == holders_.rank()) window_rows_.push_back(place.row);
  }
  std::sort(window_rows_.begin(), window_rows_.end());
  if (std::ssize(window_rows_) > extent(table_, 0)) allocate_table(exec, std::ssize(window_rows_));
  read_rows(exec, window_rows_);
  window_ = {positions.begin, end};
}

template <class T>
void HeldRows<T>::locate(const Exec& exec, std::span<const Index> order, Interval positions,
                         std::vector<RowPlace>& places) {
  if (streams() && (positions.begin < window_.begin || positions.end > window_.end))
    read_window(exec, order, positions);
  places.clear();
  for (const Index row : order.subspan(positions.begin, positions.size())) {
    RowPlace& place = places.emplace_back(place_of(row));
    if (!streams() || place.holder != holders_.rank()) continue;
    place.row = std::lower_bound(window_rows_.begin(), window_rows_.end(), place.row) -
                window_rows_.begin();
  }
}

PLAIT_INSTANTIATE_CLASS(HeldRows);

}  // namespace plait::circuits::detail
