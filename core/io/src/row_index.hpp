#pragma once

#include <vector>

#include "input_file.hpp"

namespace plait::io {

/// Finds a row of a text file again, from the place of every 256th.
class RowIndex {
 public:
  Index count() const { return count_; }

  /// Notes one more row, which is the first one after `before`.
  void add(LineReader::Position before) {
    if (count_++ % stride == 0) marks_.push_back(before);
  }

  /// For another reader of the same file.
  RowIndex rewound() const {
    RowIndex copy = *this;
    copy.current_ = -1;
    return copy;
  }

  /// Makes `row` the current one; `advance` goes to the next row and returns false at the end.
  template <class Advance>
  void go_to(Index row, LineReader& lines, const Advance& advance) {
    if (current_ < 0 || row < current_ || row / stride > (current_ + 1) / stride) {
      lines.seek(marks_[row / stride]);
      current_ = row / stride * stride - 1;
    }
    for (; current_ < row; ++current_) {
      if (!advance()) lines.file().refuse("changed while it was being read");
    }
  }

 private:
  static constexpr Index stride = 256;

  std::vector<LineReader::Position> marks_;
  Index count_ = 0;
  Index current_ = -1;
};

}  // namespace plait::io
