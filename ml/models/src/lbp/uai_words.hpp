#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/error.hpp>

#include <algorithm>
#include <charconv>
#include <functional>

namespace plait::ml::lbp {

struct UaiText {
  /// For messages.
  std::string name;
  /// Fills the span from an offset on, and returns how many bytes there were.
  std::function<Index(Index, std::span<char>)> read;
  /// The length or, for one rank, a bound on it.
  Index size;
};

/// The words of a UAI file, through a small buffer: blanks part them, and # starts a comment.
class UaiWords {
 public:
  /// A place outside words and comments, and the number of words before it.
  struct Position {
    Index offset = 0;
    Index word = 0;
  };

  explicit UaiWords(UaiText text);

  Index text_size() const { return text_.size; }
  Position position() const { return {buffer_offset_ + static_cast<Index>(at_), word_}; }
  void seek(Position position);
  /// Goes past the next end of a line. False if there is none before this offset.
  bool skip_line(Index limit);

  bool at_end() {
    for (;; ++at_) {
      if (at_ + longest_word >= filled_ && !refill()) return true;
      if (buffer_[at_] == '#') {
        skip_line(text_.size);
        --at_;
      } else if (!is_blank(buffer_[at_])) {
        return false;
      }
    }
  }

  /// Whether no word is left on the present line.
  bool at_end_of_line() {
    for (; at_ < filled_ || refill(); ++at_) {
      const char c = buffer_[at_];
      if (c == '\n' || c == '\r' || c == '#') return true;
      if (!is_blank(c)) return false;
    }
    return true;
  }

  /// Valid until the next call.
  std::string_view next(const char* what) {
    require(!at_end(), "the file ends; expected ", what);
    word_offset_ = position().offset;
    ++word_;
    const char* const first = &buffer_[at_];
    const char* const last = std::find_if(first, first + std::min(filled_ - at_, longest_word),
                                          [](char c) { return is_blank(c) || c == '#'; });
    const std::string_view word(first, last);
    if (word.size() == longest_word) refuse(word, what);
    at_ += word.size();
    return word;
  }

  template <class Number>
  Number number(const char* what) {
    const std::string_view word = next(what);
    const char* const end = word.data() + word.size();
    Number value{};
    const auto result = std::from_chars(word.data() + (word.front() == '+' ? 1 : 0), end, value);
    if (result.ec != std::errc() || result.ptr != end) refuse(word, what);
    return value;
  }

  /// A number of things that follow, each of which takes at least a blank and a digit.
  int count(const char* what);
  void require_end(const char* last);

  /// Runs `parse`, and puts the file and the line before any message.
  template <class Parse>
  auto locating_errors(const Parse& parse) {
    try {
      return parse();
    } catch (const Error& error) {
      if (unreadable_) throw;
      fail(text_.name, ", line ", line_of_last_word(), ": ", error.what());
    }
  }

  static std::string shown(std::string_view word);

 private:
  /// Any double fits, with all its digits.
  static constexpr std::size_t longest_word = 4096;

  static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
  [[noreturn]] static void refuse(std::string_view word, const char* what);
  /// False at the end of the text.
  bool refill();
  Index line_of_last_word() const;

  UaiText text_;
  std::vector<char> buffer_;
  Index buffer_offset_ = 0;
  std::size_t at_ = 0;
  std::size_t filled_ = 0;
  bool holds_end_ = false;
  /// Whether reading failed, with a message that names the file.
  bool unreadable_ = false;
  Index word_ = 0;
  Index word_offset_ = 0;
};

/// Finds a word by its number, so that each rank can start in the middle of a file.
class WordIndex {
 public:
  /// Collective. Each rank counts the words of the lines that start in its share of the bytes.
  WordIndex(UaiWords& words, const Communicator& ranks);

  Index size() const { return marks_.back().word; }
  /// Goes to just before that word, or to the end.
  void seek(UaiWords& words, Index word) const;

 private:
  std::vector<UaiWords::Position> marks_;
};

}  // namespace plait::ml::lbp
