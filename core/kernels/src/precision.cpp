#include <plait/core/precision.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace plait {
namespace {

constexpr unsigned hash_bits = 15;
constexpr Index slots = Index{1} << hash_bits;
/// Sums of the squares of values between these neither overflow nor vanish.
constexpr double least_magnitude = 1e-15;
constexpr double most_magnitude = 1e15;

}  // namespace

void PrecisionSurvey::add(Index column, double value) {
  ++values_;
  const double magnitude = std::abs(value);
  if (!std::isfinite(value) || value == 0) return;
  if (!is_table_) column = 0;
  if (largest_.empty()) largest_.resize(slots);
  largest_[column % slots] = std::max(largest_[column % slots], magnitude);
  // Such as pixels and counts, which are never close.
  if (magnitude < 0x1p15 && value == static_cast<int>(value)) return;
  if (magnitude > most_magnitude) found_ = found_.value_or(column);

  if (groups_.empty()) groups_.resize(slots);
  const auto key = static_cast<Index>(static_cast<std::uint64_t>(column) << 12U |
                                      std::bit_cast<std::uint64_t>(value) >> 52U);
  Group& group =
      groups_[static_cast<std::uint64_t>(key) * 0x9e3779b97f4a7c15U >> (64U - hash_bits)];
  if (group.key != key) {
    // The larger values keep a place that two groups share, since those are the ones at risk.
    if (group.key >= 0 && std::abs(group.last) > magnitude && group.close_changes > 0) return;
    group = {key, value};
  }
  ++group.values;
  const double gap = std::abs(value - std::exchange(group.last, value));
  // The rounding of doubles is nothing to lose.
  if (gap <= 1e-14 * magnitude) return;
  ++group.changes;
  const bool close = is_close_in_float(value, gap);
  group.close_changes += close ? 1 : 0;
  group.close_in_a_row = close ? group.close_in_a_row + 1 : 0;
  if (is_table_ && group.close_in_a_row >= 8) found_ = found_.value_or(column);
}

[[gnu::flatten]] void PrecisionSurvey::add_rows(std::span<const double> values, Index width) {
  for (Index first = 0; first < std::ssize(values) && !found_; first += width) {
    for (Index column = 0; column < width; ++column) add(column, values[first + column]);
  }
}

/// By chance about one change in 20,000 is close. A smooth field has close ones at every peak.
bool PrecisionSurvey::is_too_fine(const Group& group) const {
  if (group.close_changes == 0) return false;
  const bool mostly = 2 * group.close_changes >= group.changes;
  if (!is_table_) return mostly && 100 * group.values >= values_;
  if (mostly && (group.values >= 8 || values_ < 1000)) return true;
  return group.close_changes >= 3 && 200 * group.close_changes >= group.changes;
}

std::optional<Index> PrecisionSurvey::finding() const {
  if (found_) return found_;
  for (const Group& group : groups_) {
    if (is_too_fine(group)) return group.key >> 12;
  }
  for (Index column = 0; column < std::ssize(largest_); ++column) {
    if (largest_[column] > 0 && largest_[column] < least_magnitude) return column;
  }
  return std::nullopt;
}

}  // namespace plait
