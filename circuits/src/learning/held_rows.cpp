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
Index HeldRows<T>::segment_of(Index row) const {
  const auto segment = std::partition_point(
      segments_.begin(), segments_.end(), [row](const Interval& rows) { return rows.end <= row; });
  return segment - segments_.begin();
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
  window_ = {};
  Index own = 0;
  for (const Interval& segment : own_segments()) {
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
void HeldRows<T>::set_labels(std::span<const int> own) {
  has_labels_ = holders_.reduced(std::ssize(own)) > 0;
  const auto [training, validation] = own_segments();
  if (has_labels_)
    require_shape("the labels", {std::ssize(own)}, {training.size() + validation.size()});
  labels_ = own;
}

template <class T>
std::span<const int> HeldRows<T>::labels_of(Index first, Index count) const {
  if (!has_labels_ || count == 0) return {};
  const auto [training, validation] = own_segments();
  return labels_.subspan(
      first < training.end ? first - training.begin : training.size() + first - validation.begin,
      count);
}

template <class T>
void HeldRows<T>::follow(const RowOrder& order) {
  const auto [training, validation] = own_segments();
  const Index most = std::min(order.size, training.size() + validation.size());
  followed_ = std::vector<OwnRow>();
  window_ = {};
  require_host_memory(text("the order of ", most, " rows"),
                      static_cast<double>(most) * sizeof(OwnRow));
  followed_.reserve(most);
  Index own = 0;
  for (const Interval& segment : own_segments()) {
    for (Index row = segment.begin; row < segment.end; ++row, ++own) {
      const Index position = order.position_of(row);
      if (position != RowOrder::left_out)
        followed_.push_back({position, own, has_labels_ ? labels_[own] : 0});
    }
  }
  std::ranges::sort(followed_, {}, &OwnRow::position);
}

template <class T>
void HeldRows<T>::read_window(const Exec& exec, Interval entries) {
  window_ = {entries.begin, std::clamp(entries.begin + extent(table_, 0), entries.end,
                                       Index{std::ssize(followed_)})};
  window_rows_.resize(window_.size());
  std::ranges::transform(std::span(followed_).subspan(window_.begin, window_.size()),
                         window_rows_.begin(), &OwnRow::row);
  std::ranges::sort(window_rows_);
  if (window_.size() > extent(table_, 0)) allocate_table(exec, window_.size());
  read_rows(exec, window_rows_);
}

template <class T>
std::span<const OwnRow> HeldRows<T>::locate(const Exec& exec, Interval positions) {
  const auto entry_from = [&](Index position) -> Index {
    return std::ranges::lower_bound(followed_, position, {}, &OwnRow::position) - followed_.begin();
  };
  const Interval entries{entry_from(positions.begin), entry_from(positions.end)};
  const auto own = std::span<const OwnRow>(followed_).subspan(entries.begin, entries.size());
  if (!streams() || own.empty()) return own;
  if (entries.begin < window_.begin || entries.end > window_.end) read_window(exec, entries);
  located_.assign(own.begin(), own.end());
  for (OwnRow& place : located_)
    place.row = std::ranges::lower_bound(window_rows_, place.row) - window_rows_.begin();
  return located_;
}

PLAIT_INSTANTIATE_CLASS(HeldRows);

}  // namespace plait::circuits::detail
