#include "input_file.hpp"

#include <plait/core/memory.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "words.hpp"

namespace plait::io {
namespace {

constexpr Index input_block = Index{1} << 18;
constexpr Index deflate_best_ratio = 1032;

}  // namespace

void InputFile::CloseGzip::operator()(gzFile_s* file) const { gzclose(file); }

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  require(!path_.empty(), "the name of an input file is empty");
  descriptor_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (descriptor_.get() < 0 || fstat(descriptor_.get(), &status) != 0) {
    refuse("cannot be read: ", std::strerror(errno));
  }
  const bool pipe = S_ISFIFO(status.st_mode);
  if (!pipe && !S_ISREG(status.st_mode)) {
    refuse("is ", S_ISDIR(status.st_mode) ? "a folder" : "a device", "; expected a file");
  }
  size_bound_ = status.st_size;
  if (!pipe && head(2) != "\x1f\x8b") return;
  // zlib passes bytes that are not gzip through as they are, which serves a pipe.
  gzip_.reset(gzdopen(dup(descriptor_.get()), "rb"));
  if (!gzip_) refuse("cannot be read: ", std::strerror(errno));
  gzbuffer(gzip_.get(), input_block / 2);
  size_bound_ *= deflate_best_ratio;
  if (pipe) *this = InputFile(path_, whole());
}

InputFile::InputFile(std::string name, std::string bytes)
    : path_(std::move(name)),
      memory_(std::move(bytes)),
      size_bound_(static_cast<Index>(memory_->size())) {}

InputFile InputFile::duplicate() const {
  InputFile copy;
  copy.path_ = path_;
  copy.descriptor_ = Descriptor(dup(descriptor_.get()));
  copy.size_bound_ = size_bound_;
  return copy;
}

Index InputFile::read_gzip(Index offset, char* target, Index count) {
  gzFile file = gzip_.get();
  if (gztell(file) != offset && gzseek(file, offset, SEEK_SET) < 0) refuse("cannot be read twice");
  const auto done = static_cast<Index>(gzfread(target, 1, count, file));
  int status = Z_OK;
  gzerror(file, &status);
  if (status == Z_ERRNO) refuse("cannot be read: ", std::strerror(errno));
  if (status != Z_OK) refuse("the gzip data are ", status == Z_BUF_ERROR ? "truncated" : "corrupt");
  return done;
}

Index InputFile::read_plain(Index offset, char* target, Index count) {
  Index done = 0;
  while (done < count) {
    const ssize_t got = pread(descriptor_.get(), target + done, count - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) refuse("cannot be read: ", std::strerror(errno));
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

Index InputFile::read_some(Index offset, void* target, Index count) {
  char* bytes = static_cast<char*>(target);
  if (memory_) {
    return offset < size_bound_ ? static_cast<Index>(memory_->copy(bytes, count, offset)) : 0;
  }
  return gzip_ ? read_gzip(offset, bytes, count) : read_plain(offset, bytes, count);
}

void InputFile::read(Index offset, void* target, Index count) {
  if (read_some(offset, target, count) < count) {
    refuse("is truncated: it ends before byte ", offset + count);
  }
}

std::string InputFile::head(Index count) {
  std::string bytes(count, '\0');
  bytes.resize(read_some(0, bytes.data(), count));
  return bytes;
}

std::string InputFile::whole(Index max_bytes) {
  std::string bytes;
  Index size = 0;
  // One byte more than there are finds the end.
  for (Index room = gzip_ ? input_block : size_bound_ + 1;; room *= 2) {
    if ((gzip_ ? size : size_bound_) > max_bytes) break;
    room = std::min(room, max_bytes + 1);
    require_host_memory(path_ + ": reading it", static_cast<double>(room));
    bytes.resize(room);
    size += read_some(size, bytes.data() + size, room - size);
    if (size < room) {
      bytes.resize(size);
      return bytes;
    }
    if (size > max_bytes) break;
  }
  refuse("is larger than the limit of ", bytes_text(static_cast<double>(max_bytes)));
}

InputFile as_utf8(InputFile file) {
  const std::string mark = file.head(2);
  if (mark != "\xff\xfe" && mark != "\xfe\xff") return file;
  const std::string bytes = file.whole();
  require_host_memory(file.path() + ": decoding it", 2 * static_cast<double>(bytes.size()));
  return {file.path(), recode(bytes, "UTF-16", "UTF-8", file.path())};
}

LineReader::LineReader(InputFile file) : file_(as_utf8(std::move(file))) {}

bool LineReader::refill() {
  buffer_.erase(0, begin_);
  buffer_offset_ += static_cast<Index>(begin_);
  begin_ = 0;
  feed_ = return_ = 0;
  const auto kept = static_cast<Index>(buffer_.size());
  if (kept >= longest_line)
    file_.refuse("line ", line_ + 1, " is longer than the limit of 256 MiB");
  const Index wanted = std::min(std::max(input_block, kept), file_.size_bound());
  buffer_.resize(kept + wanted);
  const Index got = file_.read_some(buffer_offset_ + kept, buffer_.data() + kept, wanted);
  buffer_.resize(kept + got);
  if (buffer_.find('\0', kept) != std::string::npos) {
    file_.refuse(
        "holds zero bytes, so it is neither text nor in a format that Plait reads; `plait info` "
        "lists those");
  }
  has_quotes_ = buffer_.find('"') != std::string::npos;
  return got > 0;
}

std::optional<std::string_view> LineReader::next() {
  // The usual line is whole in the buffer, ends in LF alone, and starts with no mark.
  if (const std::string_view held = buffer_;
      return_ > begin_ && held[begin_] > '\x1a' && held[begin_] <= '~') {
    const auto* const feed =
        static_cast<const char*>(std::memchr(&held[begin_], '\n', return_ - begin_));
    if (feed != nullptr) {
      ++line_;
      return std::string_view(&held[std::exchange(begin_, feed + 1 - held.data())], feed);
    }
  }
  std::size_t end = 0;
  for (bool more = true;; more = refill()) {
    const std::string_view held = buffer_;
    feed_ = std::min(held.find('\n', std::max(feed_, begin_)), held.size());
    // Most files have none, and one search then serves the whole buffer.
    if (return_ <= begin_) return_ = std::min(held.find('\r', begin_), held.size());
    end = std::min(feed_, return_);
    // After a CR there must be one more byte, to see whether it is an LF.
    if (!more || end + (end < feed_ ? 1 : 0) < buffer_.size()) break;
  }
  if (begin_ == buffer_.size()) return std::nullopt;
  std::string_view line = std::string_view(buffer_).substr(begin_, end - begin_);
  begin_ = std::min(end + (end + 1 == feed_ ? 2 : 1), buffer_.size());
  ++line_;
  while (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
  if (line == "\x1a") line = {};
  return line;
}

void LineReader::seek(Position position) {
  const Index inside = position.offset - buffer_offset_;
  if (inside >= 0 && inside <= static_cast<Index>(buffer_.size())) {
    begin_ = inside;
  } else {
    buffer_.clear();
    buffer_offset_ = position.offset;
    begin_ = 0;
  }
  feed_ = return_ = 0;
  line_ = position.line;
}

}  // namespace plait::io
