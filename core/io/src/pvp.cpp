// PetaVision's files; docs/formats.md gives their layout.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "elements.hpp"
#include "encoders.hpp"

namespace plait::io {
namespace {

enum PvpFileType : std::int32_t { pvp_spikes = 2, pvp_dense = 4, pvp_weights = 5, pvp_sparse = 6 };
enum PvpDataType : std::int32_t { pvp_byte = 1, pvp_int = 2, pvp_float = 3 };

struct PvpHeader {
  std::int32_t header_bytes = 80;
  std::int32_t header_words = 20;
  std::int32_t file_type = 0;
  std::int32_t nx = 1, ny = 1, nf = 1;
  std::int32_t records = 1;
  std::int32_t record_size = 0;
  std::int32_t item_bytes = 4;
  std::int32_t data_type = pvp_float;
  std::array<std::int32_t, 2> process_grid{1, 1};
  std::array<std::int32_t, 2> extended{1, 1};
  std::array<std::int32_t, 2> origin{0, 0};
  std::int32_t batch = 1;
  std::int32_t frames = 1;
  double time = 0;
};
static_assert(sizeof(PvpHeader) == 80);

struct PvpWeightHeader {
  std::int32_t width, height, channels;
  float lowest, highest;
  std::int32_t patches;
};

struct PvpPatchHeader {
  std::uint16_t width, height;
  std::uint32_t offset;
};

struct PvpPair {
  std::uint32_t index;
  float value;
};

constexpr Index pvp_most = std::numeric_limits<std::int32_t>::max();
constexpr Index pvp_time_bytes = sizeof(double);

Index pvp_frame_size(const InputFile& file, const Shape& lengths) {
  double entries = 1;
  for (const Index length : lengths) entries *= static_cast<double>(std::max<Index>(length, 0));
  if (entries < 1 || entries > pvp_most) {
    file.refuse("is corrupt: its pvp header claims the shape ", shape_text(lengths));
  }
  return entry_count(lengths);
}

/// A run that was killed may have written more frames than its header says, but never fewer.
void require_pvp_frames(const InputFile& file, const PvpHeader& header, Index frames) {
  if (frames >= header.frames) return;
  file.refuse("is truncated: its header claims ", header.frames, " frames and it holds ", frames);
}

class PvpDenseDecoder : public Decoder {
 public:
  PvpDenseDecoder(InputFile file, const PvpHeader& header)
      : file_(std::move(file)),
        start_(header.header_bytes),
        type_{header.data_type == pvp_int ? 'i' : 'f', 4} {
    if (header.item_bytes != 4 || (header.data_type != pvp_float && header.data_type != pvp_int)) {
      file_.refuse("has pvp data type ", header.data_type, "; expected 4-byte reals or integers");
    }
    size_ = pvp_frame_size(file_, {header.ny, header.nx, header.nf});
    const Index held = file_.size_bound() - start_;
    require_pvp_frames(file_, header, held / frame_bytes());
    if (held % frame_bytes() != 0) file_.refuse("is truncated: its last frame is incomplete");
    stored_type = type_.name();
    shape = {held / frame_bytes(), header.ny, header.nx, header.nf};
  }

  void read(Interval rows, const Reals& values) override {
    read_runs(box_of_rows(shape, rows), values);
  }

  void read_box(const Box& box, const Reals& values, const Communicator& ranks) override {
    ranks.fail_together([&] { read_runs(box, values); });
  }

 private:
  Index frame_bytes() const { return pvp_time_bytes + 4 * size_; }

  void read_runs(const Box& box, const Reals& values) {
    for_each_run(shape, box, [&](Index position, Index done, Index length) {
      for (Index at = 0; at < length; at += size_) {
        const Index frame = (position + at) / size_;
        read_elements(file_, start_ + (frame + 1) * pvp_time_bytes + 4 * (position + at), type_,
                      part_of(values, done + at, std::min(size_, length)), buffer_);
      }
    });
  }

  InputFile file_;
  Index start_;
  ElementType type_;
  Index size_ = 0;
  std::vector<char> buffer_;
};

class PvpSparseDecoder : public SparseDecoder {
 public:
  PvpSparseDecoder(InputFile file, const PvpHeader& header)
      : file_(std::move(file)), item_words_(header.file_type == pvp_sparse ? 2 : 1) {
    size_ = pvp_frame_size(file_, {header.ny, header.nx, header.nf});
    non_zeros = 0;
    for (Index offset = header.header_bytes; offset < file_.size_bound();) {
      const Index count = file_.value_at<std::int32_t>(offset + pvp_time_bytes);
      if (count < 0 || count > size_) {
        file_.refuse("is corrupt: frame ", frames_.size() + 1, " claims ", count, " of ", size_,
                     " units");
      }
      offset += pvp_time_bytes + 4;
      frames_.push_back({offset, offset + 4 * item_words_ * count});
      offset = frames_.back().end;
      if (offset > file_.size_bound()) file_.refuse("is truncated: its last frame is incomplete");
      non_zeros += count;
    }
    require_pvp_frames(file_, header, std::ssize(frames_));
    stored_type = "float32";
    shape = {std::ssize(frames_), header.ny, header.nx, header.nf};
  }

  void read_entries(Index row, std::vector<SparseEntry>& entries) override {
    words_.resize(frames_[row].size() / 4);
    file_.read(frames_[row].begin, words_.data(), frames_[row].size());
    entries.clear();
    for (std::size_t i = 0; i < words_.size(); i += item_words_) {
      if (words_[i] >= size_) {
        file_.refuse("is corrupt: frame ", row + 1, " names unit ", words_[i], " of ", size_);
      }
      entries.push_back({static_cast<int>(words_[i]),
                         item_words_ == 2 ? std::bit_cast<float>(words_[i + 1]) : 1.0});
    }
    if (!put_in_order(entries)) file_.refuse("is corrupt: frame ", row + 1, " names a unit twice");
  }

 private:
  InputFile file_;
  Index item_words_;
  Index size_ = 0;
  std::vector<Interval> frames_;
  std::vector<std::uint32_t> words_;
};

/// The last frame of shared weights.
class PvpWeightDecoder : public Decoder {
 public:
  PvpWeightDecoder(InputFile file, const PvpHeader& header) : file_(std::move(file)) {
    if (header.records != 1) file_.refuse("has ", header.records, " arbors; expected 1");
    if (header.header_bytes < 104 ||
        (header.data_type != pvp_float && header.data_type != pvp_byte)) {
      file_.refuse("is corrupt: its pvp header is not that of weights");
    }
    type_ = header.data_type == pvp_byte ? ElementType{'u', 1} : ElementType{'f', 4};
    const auto first = file_.value_at<PvpWeightHeader>(sizeof header);
    shape = {first.patches, first.height, first.width, first.channels};
    pvp_frame_size(file_, shape);
    const Index frame_bytes = header.header_bytes + shape[0] * patch_bytes();
    if (file_.size_bound() % frame_bytes != 0)
      file_.refuse("is truncated: its last frame is incomplete");
    const Index last = file_.size_bound() - frame_bytes;
    weights_ = file_.value_at<PvpWeightHeader>(last + Index{sizeof header});
    if (shape != Shape{weights_.patches, weights_.height, weights_.width, weights_.channels}) {
      file_.refuse("is corrupt: its frames differ in shape");
    }
    start_ = last + header.header_bytes;
    stored_type = "float32";
  }

  void read(Interval rows, const Reals& values) override {
    const Index size = row_size(shape);
    for (Index patch = rows.begin; patch < rows.end; ++patch) {
      read_elements(file_, start_ + patch * patch_bytes() + Index{sizeof(PvpPatchHeader)}, type_,
                    part_of(values, (patch - rows.begin) * size, size), buffer_);
    }
    const auto expand = [&]<class T>(std::span<T> levels) {
      const T range = static_cast<T>(weights_.highest) - weights_.lowest;
      for (T& level : levels) level = weights_.lowest + range * level / 255;
    };
    if (type_.bytes == 1) std::visit(expand, values);
  }

 private:
  Index patch_bytes() const {
    return Index{sizeof(PvpPatchHeader)} + row_size(shape) * type_.bytes;
  }

  InputFile file_;
  ElementType type_{};
  PvpWeightHeader weights_{};
  Index start_ = 0;
  std::vector<char> buffer_;
};

template <class T>
void append_raw(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Visits a range of the array in blocks of bounded size, with each block's place in it.
void for_each_float_block(const ReadFloats& read, Index first, Index count,
                          const std::function<void(Index, std::span<const float>)>& visit) {
  std::vector<float> block;
  for (Index done = 0; done < count; done += std::ssize(block)) {
    block.resize(std::min<Index>(count - done, 1 << 18));
    read(first + done, block);
    visit(done, block);
  }
}

std::string pvp_header_bytes(const Shape& shape, PvpKind kind, const ReadFloats& read) {
  const std::vector<std::int32_t> axes(shape.begin(), shape.end());
  std::string bytes;
  if (kind != PvpKind::shared_weights) {
    const bool dense = kind == PvpKind::dense_activity;
    append_raw(bytes, PvpHeader{.file_type = dense ? pvp_dense : pvp_sparse,
                                .nx = axes[2],
                                .ny = axes[1],
                                .nf = axes[3],
                                .record_size = dense ? axes[1] * axes[2] * axes[3] : 0,
                                .item_bytes = dense ? 4 : 8,
                                .extended = {axes[2], axes[1]},
                                .frames = axes[0]});
    return bytes;
  }
  constexpr float largest = std::numeric_limits<float>::max();
  PvpWeightHeader weights{axes[2], axes[1], axes[3], largest, -largest, axes[0]};
  for_each_float_block(read, 0, entry_count(shape), [&](Index, std::span<const float> block) {
    weights.lowest = std::min(weights.lowest, *std::min_element(block.begin(), block.end()));
    weights.highest = std::max(weights.highest, *std::max_element(block.begin(), block.end()));
  });
  append_raw(
      bytes,
      PvpHeader{.header_bytes = 104, .header_words = 26, .file_type = pvp_weights, .nf = axes[0]});
  append_raw(bytes, weights);
  return bytes;
}

}  // namespace

std::unique_ptr<Decoder> open_pvp(InputFile file) {
  // The frames are counted from the file's size, which gzip does not tell.
  if (file.is_gzip()) file = InputFile(file.path(), file.whole());
  const auto header = file.value_at<PvpHeader>(0);
  if (header.header_bytes < 80 || header.header_bytes != Index{4} * header.header_words ||
      header.header_bytes > file.size_bound()) {
    file.refuse("is corrupt, or not a pvp file: its header is invalid");
  }
  std::unique_ptr<Decoder> source;
  if (header.file_type == pvp_dense) {
    source = std::make_unique<PvpDenseDecoder>(std::move(file), header);
  } else if (header.file_type == pvp_sparse || header.file_type == pvp_spikes) {
    source = std::make_unique<PvpSparseDecoder>(std::move(file), header);
  } else if (header.file_type == pvp_weights) {
    source = std::make_unique<PvpWeightDecoder>(std::move(file), header);
  } else {
    file.refuse("has pvp type ", header.file_type,
                "; expected activity (2, 4, 6) or shared weights (5)");
  }
  source->format = "pvp";
  source->channels_last = true;
  return source;
}

Shape pvp_shape(const std::string& path, const Shape& shape, PvpKind kind) {
  const bool weights = kind == PvpKind::shared_weights;
  Shape axes = shape;
  if (axes.size() == 3)
    axes.insert(!weights && is_one_picture(axes) ? axes.begin() : axes.end(), 1);
  if (shape.size() == 2) axes = {shape[0], 1, 1, shape[1]};
  require(axes.size() == 4, path, ": got the shape ", shape_text(shape), "; a pvp file holds ",
          weights ? "[K, Ph, Pw, C]" : "[N, H, W, C]");
  require(axes[0] <= pvp_most && row_size(axes) <= pvp_most &&
              (!weights || std::max(axes[1], axes[2]) <= 0xffff),
          path, ": the shape ", shape_text(shape), " is too large for a pvp file");
  return axes;
}

void write_pvp(AtomicFile& file, const Shape& shape, PvpKind kind, const ReadFloats& read) {
  std::string bytes = pvp_header_bytes(shape, kind, read);
  const auto flush_past = [&](std::size_t size) {
    if (bytes.size() <= size) return;
    file.append(bytes);
    bytes.clear();
  };
  const Index size = row_size(shape);
  for (Index row = 0; row < shape[0]; ++row) {
    if (kind == PvpKind::shared_weights) {
      append_raw(bytes, PvpPatchHeader{static_cast<std::uint16_t>(shape[2]),
                                       static_cast<std::uint16_t>(shape[1]), 0});
    } else {
      append_raw(bytes, static_cast<double>(row));
    }
    const bool sparse = kind == PvpKind::sparse_activity;
    if (sparse) {
      std::int32_t active = 0;
      for_each_float_block(read, row * size, size, [&](Index, std::span<const float> block) {
        for (const float value : block) active += value != 0 ? 1 : 0;
      });
      append_raw(bytes, active);
    }
    for_each_float_block(read, row * size, size, [&](Index first, std::span<const float> block) {
      if (!sparse) bytes.append(reinterpret_cast<const char*>(block.data()), block.size_bytes());
      for (std::size_t i = 0; sparse && i < block.size(); ++i) {
        if (block[i] != 0)
          append_raw(bytes, PvpPair{static_cast<std::uint32_t>(first + i), block[i]});
      }
      flush_past(1 << 20);
    });
  }
  flush_past(0);
}

}  // namespace plait::io
