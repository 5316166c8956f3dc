#include "lbp/uai_words.hpp"

#include <utility>

namespace plait::ml::lbp {

UaiWords::UaiWords(UaiText text)
    : text_(std::move(text)), buffer_(std::min<Index>(text_.size + 1, 1 << 18)) {}

bool UaiWords::refill() {
  if (holds_end_) return at_ < filled_;
  std::shift_left(buffer_.begin(), buffer_.begin() + static_cast<Index>(filled_),
                  static_cast<Index>(at_));
  buffer_offset_ += static_cast<Index>(at_);
  filled_ -= std::exchange(at_, 0);
  unreadable_ = true;
  filled_ +=
      text_.read(buffer_offset_ + static_cast<Index>(filled_), std::span(buffer_).subspan(filled_));
  unreadable_ = false;
  holds_end_ = filled_ < buffer_.size();
  return filled_ > 0;
}

void UaiWords::seek(Position position) {
  const Index inside = position.offset - buffer_offset_;
  if (inside >= 0 && inside <= static_cast<Index>(filled_)) {
    at_ = inside;
  } else {
    buffer_offset_ = position.offset;
    at_ = filled_ = 0;
    holds_end_ = false;
  }
  word_ = position.word;
  word_offset_ = position.offset;
}

bool UaiWords::skip_line(Index limit) {
  while (position().offset < limit && (at_ < filled_ || refill())) {
    const char c = buffer_[at_++];
    if (c == '\n' || c == '\r') return true;
  }
  return false;
}

int UaiWords::count(const char* what) {
  const int value = number<int>(what);
  require(value >= 0, what, " is ", value, "; expected at least 0");
  require(Index{2} * value <= text_.size - position().offset, what, " is ", value,
          ", but the file ends too soon to hold as many");
  return value;
}

void UaiWords::require_end(const char* last) {
  if (at_end()) return;
  fail("found '", shown(next("the file to end")), "' after ", last, "; expected the file to end");
}

std::string UaiWords::shown(std::string_view word) {
  std::string printable(word.substr(0, 24));
  std::replace_if(
      printable.begin(), printable.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return printable;
}

void UaiWords::refuse(std::string_view word, const char* what) {
  fail("found '", shown(word), "'; expected ", what,
       word.find(',') == std::string_view::npos ? "" : ", with a decimal point and no commas");
}

Index UaiWords::line_of_last_word() const {
  std::vector<char> piece(buffer_.size());
  Index line = 1;
  for (Index offset = 0; offset < word_offset_; offset += std::ssize(piece)) {
    piece.resize(std::min<Index>(std::ssize(piece), word_offset_ - offset));
    line += std::count(piece.begin(), piece.begin() + text_.read(offset, piece), '\n');
  }
  return line;
}

WordIndex::WordIndex(UaiWords& words, const Communicator& ranks) {
  // No comment reaches past the start of a line, so marks are put there.
  const Index pieces = ranks.size() == 1 ? 1 : 16;
  std::vector<Index> own;
  for (Index piece = ranks.rank() * pieces; piece < (ranks.rank() + 1) * pieces; ++piece) {
    const Interval bytes = share_of(words.text_size(), piece, ranks.size() * pieces);
    words.seek({bytes.begin});
    if (piece == 0 || words.skip_line(bytes.end)) own.push_back(words.position().offset);
  }
  std::vector<Index> offsets = ranks.all_gather<Index>(own);
  offsets.push_back(words.text_size());
  std::vector<Index> counts;
  for (const Index offset : own) {
    const Index end = *std::upper_bound(offsets.begin(), offsets.end() - 1, offset);
    words.seek({offset});
    words.locating_errors([&] {
      while (!words.at_end() && words.position().offset < end) words.next("a number");
    });
    counts.push_back(words.position().word);
  }
  counts = ranks.all_gather<Index>(counts);
  marks_.emplace_back();
  for (std::size_t i = 0; i < counts.size(); ++i)
    marks_.push_back({offsets[i + 1], marks_.back().word + counts[i]});
}

void WordIndex::seek(UaiWords& words, Index word) const {
  // From a mark before the word, so that an error at the end names the last line with a word.
  const auto after = std::ranges::lower_bound(
      marks_.begin() + 1, marks_.end(), std::min(word, size()), {}, &UaiWords::Position::word);
  words.seek(after[-1]);
  while (words.position().word < word && !words.at_end()) words.next("a number");
}

}  // namespace plait::ml::lbp
