#include "words.hpp"

#include <plait/core/error.hpp>

#include <iconv.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <limits>

namespace plait::io {
namespace {

constexpr std::string_view no_break_space = "\u00a0";

bool skip_prefix(std::string_view& word, std::string_view prefix) {
  if (!word.starts_with(prefix)) return false;
  word.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& word) {
  const std::string_view digits(word.begin(), std::find_if_not(word.begin(), word.end(), is_digit));
  word.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_c_number(std::string_view word) {
  double value = 0;
  const char* end = word.data() + word.size();
  const auto result = std::from_chars(word.data(), end, value);
  if (result.ptr != end || word.empty()) return std::nullopt;
  if (result.ec == std::errc::result_out_of_range) {
    const bool tiny = word.find('-', 1) != std::string_view::npos || word.starts_with("0.") ||
                      word.starts_with("-0.");
    value = std::copysign(tiny ? 0 : HUGE_VAL, word.front() == '-' ? -1 : 1);
  }
  return value;
}

/// The same number in C's spelling, or something that is none.
std::string in_c_spelling(std::string_view cell, char decimal) {
  std::string plain;
  if (skip_prefix(cell, "-") || skip_prefix(cell, "\u2212")) {
    plain = "-";
  } else if (skip_prefix(cell, "+") && cell.starts_with('-')) {
    return "";
  }
  const std::string_view lead = take_digits(cell);
  plain += lead;
  if (!lead.empty() && lead.size() <= 3 && lead.front() != '0') {
    const std::array<std::string_view, 6> marks{
        decimal == '.' ? "," : ".", " ", "'", no_break_space, "\u202f", "\u2019"};
    for (const std::string_view mark : marks) {
      if (!cell.starts_with(mark)) continue;
      while (skip_prefix(cell, mark)) {
        const std::string_view group = take_digits(cell);
        if (group.size() != 3) return "";
        plain += group;
      }
      break;
    }
  }
  if (cell.ends_with(',')) return "";
  for (const char c : cell) {
    if (c == '.' && decimal != '.') return "";
    const bool fortran_exponent = (c == 'D' || c == 'd') && plain.find('.') != std::string::npos;
    plain += c == decimal ? '.' : (fortran_exponent ? 'e' : c);
  }
  return plain;
}

template <class T>
std::string shortest_text(T value) {
  if (std::isnan(value)) return "nan";
  std::array<char, 32> digits{};
  // 100000 is one character longer than 1e+05.
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e15;
  return {digits.data(),
          whole ? std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr
                : std::to_chars(digits.begin(), digits.end(), value).ptr};
}

bool starts_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(cell[first]) != std::string_view::npos;
}

}  // namespace

std::string_view trimmed(std::string_view word) {
  while (!word.empty()) {
    if (is_blank(word.front())) {
      word.remove_prefix(1);
    } else if (is_blank(word.back())) {
      word.remove_suffix(1);
    } else if (word.ends_with(no_break_space)) {
      word.remove_suffix(no_break_space.size());
    } else if (!skip_prefix(word, no_break_space)) {
      break;
    }
  }
  return word;
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string shown(std::string_view word) {
  constexpr std::size_t longest = 40;
  std::size_t length = std::min(word.size(), longest);
  while (length > 0 && length < word.size() && (word[length] & 0xc0) == 0x80) --length;
  std::string quoted = "'";
  for (const char c : word.substr(0, length)) {
    quoted += static_cast<unsigned char>(c) < ' ' ? '?' : c;
  }
  return quoted + (length < word.size() ? "...'" : "'");
}

std::string shown_list(const std::vector<std::string>& words) {
  constexpr std::size_t most = 8;
  std::string list;
  for (std::size_t i = 0; i < std::min(words.size(), most); ++i) {
    list += (i > 0 ? ", " : "") + shown(words[i]);
  }
  return words.size() > most ? list + ", ..." : list;
}

std::string_view take_word(std::string_view& rest) {
  const auto first = std::find_if_not(rest.begin(), rest.end(), [](char c) { return is_blank(c); });
  const auto last = std::find_if(first, rest.end(), [](char c) { return is_blank(c); });
  rest = {last, rest.end()};
  return {first, last};
}

bool is_missing(std::string_view cell) {
  if (cell.size() > 4) return false;
  constexpr std::array<std::string_view, 9> spellings{"",     "na",   "nan",  "-nan", "n/a",
                                                      "#n/a", "<na>", "null", "?"};
  return std::find(spellings.begin(), spellings.end(), lower_case(cell)) != spellings.end();
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  std::optional<double> value;
  if (decimal == '.') value = parse_c_number(cell);
  if (!value) value = parse_c_number(in_c_spelling(cell, decimal));
  return value && std::isnan(*value) ? std::nullopt : value;
}

std::optional<double> parse_value(std::string_view cell, char decimal) {
  if (const auto number = parse_number(cell, decimal)) return number;
  if (is_missing_number(cell)) return std::numeric_limits<double>::quiet_NaN();
  if (is_truth_value(cell)) return cell.size() == 4 ? 1 : 0;
  return std::nullopt;
}

bool is_truth_value(std::string_view cell) {
  const std::string lower = lower_case(cell.substr(0, 6));
  return lower == "true" || lower == "false";
}

bool is_padded_code(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && std::ranges::all_of(cell, is_digit);
}

bool are_short_codes(const std::vector<std::string>& texts) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_code = [&](const std::string& text) {
    return text.size() <= 5 && std::ranges::all_of(text, is_capital) && text != "YES" &&
           text != "NO";
  };
  const auto is_like_it = [](const std::string& text) { return text.size() == 2 && text != "NA"; };
  return std::ranges::all_of(texts, is_code) && std::ranges::any_of(texts, is_like_it);
}

std::string spell_number(float value) { return shortest_text(value); }
std::string spell_number(double value) { return shortest_text(value); }

std::string guard_formula(const std::string& cell) {
  return starts_formula(cell) ? "'" + cell : cell;
}

std::string_view unguard_formula(std::string_view cell) {
  return cell.starts_with('\'') && starts_formula(cell) ? cell.substr(1) : cell;
}

std::string recode(std::string_view bytes, const char* from, const char* to,
                   const std::string& operand) {
  const std::size_t growth = std::string_view(from) == "UTF-8" ? 4 : 2;
  std::string result(growth * bytes.size(), '\0');
  char* input = const_cast<char*>(bytes.data());
  char* output = result.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = result.size();
  iconv_t converter = iconv_open(to, from);
  require(reinterpret_cast<std::intptr_t>(converter) != -1, operand, ": this system lacks ", from);
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  require(input_left == 0, operand, ": the text is not valid ", from);
  result.resize(result.size() - output_left);
  return result;
}

}  // namespace plait::io
