#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

/// Dates and times as seconds since 1970 began. One without a zone is taken to be in UTC, and a
/// time of day alone is on that first day.
namespace plait::io {

/// Which comes first in 01/02/2024.
enum class DateOrder { day_first, month_first };

struct Times {
  /// NaN for a text that is no time.
  std::vector<double> seconds;
  /// That of the most detailed, for `spell_time`; empty if there is no time.
  std::string spelling;
};

/// Reads the texts of one column. Without an `order`, their own dates must show it if it matters;
/// `operand` names the column in the message that says so.
Times read_times(std::span<const std::string> texts, std::optional<DateOrder> order,
                 const std::string& operand);

/// Nothing if the spelling has no such order.
std::optional<DateOrder> order_of(std::string_view spelling);

/// Rounded to what the spelling shows. That is a pattern of `strftime`, with %f for a fraction of a
/// second.
std::string spell_time(double seconds, std::string_view spelling);

}  // namespace plait::io
