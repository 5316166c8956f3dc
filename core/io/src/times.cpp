#include <plait/core/io/times.hpp>

#include <plait/core/options.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "words.hpp"

namespace plait::io {
namespace {

struct OneTime {
  double seconds;
  std::string spelling;
};

/// Moves past the pattern if the text starts with it.
bool take(const char*& at, const char* pattern, std::tm& fields) {
  std::tm read = fields;
  const char* const end = strptime(at, pattern, &read);
  // A year of under four digits is a number of something else.
  if (end == nullptr || is_digit(*end) || read.tm_year < 1000 - 1900) return false;
  at = end;
  fields = read;
  return true;
}

/// What follows a date, or stands alone.
bool take_clock(const char* at, std::tm& fields, OneTime& time) {
  const char* const start = at;
  for (const char* pattern : {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"}) {
    if (!take(at, pattern, fields)) continue;
    time.spelling += pattern;
    break;
  }
  // Not a score such as 2:1.
  if (at - start < 4 || (at[-1] != 'M' && at[-1] != 'm' && !is_digit(at[-2]))) return false;
  if (*at == '.' && is_digit(at[1]) && time.spelling.ends_with("%S")) {
    double unit = 1;
    for (++at; is_digit(*at); ++at) time.seconds += (*at - '0') * (unit /= 10);
    time.spelling += "%f";
  }
  if (*at != 0 && (take(at, "%z", fields) || take(at, " UTC", fields))) {
    time.seconds -= static_cast<double>(fields.tm_gmtoff);
    time.spelling += "Z";
  }
  return *at == 0;
}

std::optional<OneTime> read_time(const std::string& text, DateOrder order) {
  if (text.size() < 4 || text.size() > 48) return std::nullopt;
  const bool days = order == DateOrder::day_first;
  for (const char* pattern :
       {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", days ? "%d/%m/%Y" : "%m/%d/%Y",
        days ? "%d-%m-%Y" : "%m-%d-%Y", days ? "%d/%m/%y" : "%m/%d/%y", "%d-%b-%Y", "%d-%b-%y",
        "%d %b %Y", "%b %d, %Y", "%Y-%m", ""}) {
    std::tm fields{};
    fields.tm_year = 70;
    fields.tm_mday = 1;
    const char* at = text.c_str();
    OneTime time{0, pattern};
    const bool has_date = *pattern != 0;
    if (has_date && !take(at, pattern, fields)) continue;
    if (has_date && (*at == 'T' || *at == ' ')) time.spelling += *at++;
    if (*at != 0 && !take_clock(at, fields, time)) continue;
    const int day = fields.tm_mday;
    time.seconds += static_cast<double>(timegm(&fields));
    // 30 February would become a day in March.
    if (fields.tm_mday == day) return time;
  }
  return std::nullopt;
}

Times read_in_order(std::span<const std::string> texts, DateOrder order) {
  Times times;
  for (const std::string& text : texts) {
    const auto time = read_time(text, order);
    times.seconds.push_back(time ? time->seconds : NAN);
    if (time && time->spelling.size() > times.spelling.size()) times.spelling = time->spelling;
  }
  return times;
}

}  // namespace

std::optional<DateOrder> order_of(std::string_view spelling) {
  if (spelling.starts_with("%d/%m") || spelling.starts_with("%d-%m")) return DateOrder::day_first;
  if (spelling.starts_with("%m")) return DateOrder::month_first;
  return std::nullopt;
}

Times read_times(std::span<const std::string> texts, std::optional<DateOrder> order,
                 const std::string& operand) {
  Times days = read_in_order(texts, order.value_or(DateOrder::day_first));
  const auto count = [](const Times& times) {
    return std::ranges::count_if(times.seconds, [](double x) { return !std::isnan(x); });
  };
  const auto has_marks = [](const std::string& text) { return text.find_first_of("/-") < 3; };
  if (order || std::ranges::none_of(texts, has_marks)) return days;
  Times months = read_in_order(texts, DateOrder::month_first);
  if (count(days) != count(months)) return count(days) > count(months) ? days : months;
  for (std::size_t i = 0; 2 * count(days) > std::ssize(texts) && i < texts.size(); ++i) {
    if (!(std::abs(days.seconds[i] - months.seconds[i]) > 0)) continue;
    fail(operand, " has ", shown(texts[i]), ", which could have its day or its month first; give ",
         spelled("date_order", "text.date_order"), " dmy or mdy");
  }
  return days;
}

std::string spell_time(double seconds, std::string_view spelling) {
  const auto has = [&](std::string_view part) { return spelling.find(part) != std::string::npos; };
  const double unit = has("%f") ? 1e-6 : has("%S") ? 1 : has("%M") ? 60 : 86400;
  // The years 1000 to 9999, which read back.
  seconds = std::clamp(seconds, -30610224000.0, 253402214400.0);
  const double nearest = unit < 1 ? seconds + unit / 2 : std::round(seconds / unit) * unit;
  const auto whole = static_cast<std::time_t>(std::floor(nearest));
  std::string pattern(spelling);
  if (has("%f")) {
    const auto micros = static_cast<int>((nearest - std::floor(nearest)) * 1e6);
    pattern.replace(
        pattern.find("%f"), 2,
        micros % 1000 == 0 ? fmt::format(".{:03}", micros / 1000) : fmt::format(".{:06}", micros));
  }
  std::tm fields{};
  gmtime_r(&whole, &fields);
  std::array<char, 96> buffer{};
  return {buffer.data(), std::strftime(buffer.data(), buffer.size(), pattern.c_str(), &fields)};
}

}  // namespace plait::io
