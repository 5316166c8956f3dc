#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::io {

inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Without blanks and no-break spaces at either end.
std::string_view trimmed(std::string_view word);

std::string lower_case(std::string_view word);

/// In quotes for a message: shortened, and on one line.
std::string shown(std::string_view word);

/// The first few, each `shown`.
std::string shown_list(const std::vector<std::string>& words);

/// Removes the first blank-separated word from `rest` and returns it; empty at the end.
std::string_view take_word(std::string_view& rest);

/// The spellings of a missing value: nothing, NA, nan and the like.
bool is_missing(std::string_view cell);

/// Those, and Python's None, which among texts could be a name.
inline bool is_missing_number(std::string_view cell) { return is_missing(cell) || cell == "None"; }

/// A number as people type it: with a sign, an exponent, or groups of thousands. `decimal` is
/// '.' or ','.
std::optional<double> parse_number(std::string_view cell, char decimal = '.');

/// A cell of data: a number, true or false, or NaN for a missing value.
std::optional<double> parse_value(std::string_view cell, char decimal);

/// Whether it is true or false, in upper or lower case.
bool is_truth_value(std::string_view cell);

/// Digits that start with a 0, such as 007, which as a number would come back otherwise.
bool is_padded_code(std::string_view cell);

/// Whether NA among these texts is one of them, as it is among the regions EU and AS.
bool are_short_codes(const std::vector<std::string>& texts);

/// The shortest text that reads back as the same number.
std::string spell_number(float value);
std::string spell_number(double value);

/// The text behind an apostrophe if a spreadsheet would run it as a formula, and the reverse.
std::string guard_formula(const std::string& cell);
std::string_view unguard_formula(std::string_view cell);

/// Throws an Error if `bytes` are not valid in the encoding `from`.
std::string recode(std::string_view bytes, const char* from, const char* to,
                   const std::string& operand);

}  // namespace plait::io
