#include <plait/core/io/text_input.hpp>

#include <vector>

#include "input_file.hpp"

namespace plait::io {

TextInput::TextInput(const std::string& path)
    : file_(std::make_shared<InputFile>(as_utf8(InputFile(path)))),
      start_(file_->head(std::ssize(utf8_mark)) == utf8_mark ? std::ssize(utf8_mark) : 0) {}

Index TextInput::read(Index offset, std::span<char> bytes) const {
  return file_->read_some(start_ + offset, bytes.data(), std::ssize(bytes));
}

Index TextInput::size_bound() const { return file_->size_bound() - start_; }

Index TextInput::size() const {
  if (!file_->is_gzip()) return size_bound();
  std::vector<char> piece(1 << 18);
  Index size = 0;
  while (const Index got = read(size, piece)) size += got;
  return size;
}

}  // namespace plait::io
