#include <plait/core/memory.hpp>

#include <algorithm>

#include "boxes.hpp"
#include "elements.hpp"
#include "hdf5_library.hpp"

namespace plait::io {
namespace {

using detail::Hdf5Object;

hid_t native_type(const float* /*values*/) { return H5T_NATIVE_FLOAT; }
hid_t native_type(const double* /*values*/) { return H5T_NATIVE_DOUBLE; }
hid_t native_type(const int* /*values*/) { return H5T_NATIVE_INT; }
hid_t native_type(const Index* /*values*/) { return H5T_NATIVE_INT64; }
hid_t native_type(const std::uint8_t* /*values*/) { return H5T_NATIVE_UINT8; }

/// Both sides of a transfer.
struct BoxSelection {
  Hdf5Id memory;
  Hdf5Id file;

  BoxSelection(const Hdf5Object& dataset, const Shape& shape, const Box& box, Index entries) {
    // With the box's own shape in memory, HDF5 maps chunks without visiting each entry.
    memory = space_of(entries > 0 ? box.extent : Shape{1});
    file = dataset.check(H5Dget_space(dataset.id));
    if (entries == 0) {
      H5Sselect_none(memory);
      H5Sselect_none(file);
    } else if (!shape.empty()) {
      const std::vector<hsize_t> start(box.offset.begin(), box.offset.end());
      const std::vector<hsize_t> count(box.extent.begin(), box.extent.end());
      dataset.check(
          H5Sselect_hyperslab(file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    }
  }
};

/// Calls `move(selection, transfer list, entries done)` until the whole box has moved. MPI-IO
/// counts bytes in ints, so in a parallel file that takes a call per GiB.
template <class Move>
void move_in_pieces(const Hdf5Object& dataset, const Shape& shape, const Box& box,
                    Transfer transfer, const Move& move) {
  if (entry_count(shape) == 0) return;
  const Hdf5File& file = *dataset.file;
  const Hdf5Id stored = dataset.check(H5Dget_type(dataset.id));
  const auto widest = static_cast<Index>(std::max(H5Tget_size(stored), sizeof(double)));
  const Index most = std::max<Index>(1, (Index{1} << 30) / widest);
  const Index entries = entry_count(box.extent);
  const bool cut = file.is_parallel() && entry_count(shape) > most;
  const std::vector<Box> pieces = cut ? pieces_of(box, most) : std::vector{box};
  Index calls = std::ssize(pieces);
  if (cut && transfer == Transfer::collective) calls = file.ranks().reduced(calls, Reduction::max);
  for (Index call = 0, done = 0; call < calls; ++call) {
    const bool idle = done == entries;
    const Box& piece = idle ? box : pieces[call];
    const Index count = idle ? 0 : entry_count(piece.extent);
    move(BoxSelection(dataset, shape, piece, count), file.transfer_list(transfer), done);
    done += count;
  }
}

void write_as(hid_t type, const Hdf5Object& dataset, const Shape& shape, const Box& box,
              const void* values, Transfer transfer) {
  move_in_pieces(
      dataset, shape, box, transfer, [&](const BoxSelection& piece, hid_t list, Index done) {
        dataset.check(H5Dwrite(dataset.id, type, piece.memory, piece.file, list,
                               static_cast<const char*>(values) + done * H5Tget_size(type)));
      });
}

/// The type as one that convert_elements takes, if it is: that is many times faster than HDF5's
/// conversion of half floats and swapped bytes.
std::optional<ElementType> plain_type_of(hid_t type) {
  const auto bytes = static_cast<Index>(H5Tget_size(type));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return std::nullopt;
  if (static_cast<Index>(H5Tget_precision(type)) != 8 * bytes || bytes > 8) return std::nullopt;
  ElementType plain{'f', bytes, H5Tget_order(type) == H5T_ORDER_BE};
  if (kind == H5T_INTEGER) {
    plain.kind = H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i';
  } else if (H5Tget_ebias(type) != (bytes == 2 ? 15U : (bytes == 4 ? 127U : 1023U))) {
    return std::nullopt;
  }
  return plain.is_supported() ? std::optional(plain) : std::nullopt;
}

/// Widens elements that fill the start of `values`, from the back so that none is overwritten.
void widen_in_place(ElementType type, const Reals& values, char* bytes, Index count) {
  constexpr Index step = 4096;
  std::vector<char> block(std::min(step, count) * type.bytes);
  for (Index end = count; end > 0; end -= step) {
    const Index first = std::max<Index>(0, end - step);
    std::copy(bytes + first * type.bytes, bytes + end * type.bytes, block.begin());
    convert_elements(type, block.data(), part_of(values, first, end - first));
  }
}

enum class Guard { none, checksum };

/// Small datasets lie in their header, under its checksum. Larger ones get their own if asked.
std::shared_ptr<Hdf5Object> create_in(const Hdf5Object& group, const std::string& name, hid_t type,
                                      const Shape& shape, Guard guard) {
  const Index bytes = entry_count(shape) * static_cast<Index>(H5Tget_size(type));
  group.file->reserve(bytes);
  const Hdf5Id creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_obj_track_times(creation, false);
  H5Pset_fill_time(creation, H5D_FILL_TIME_IFSET);
  if (!group.file->is_parallel() && bytes > 0) {
    if (bytes <= 1 << 15) {
      H5Pset_layout(creation, H5D_COMPACT);
    } else if (guard == Guard::checksum && !shape.empty() && bytes <= 1 << 23) {
      const std::vector<hsize_t> chunk(shape.begin(), shape.end());
      H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
      H5Pset_fletcher32(creation);
    }
  }
  const Hdf5Id space = space_of(shape);
  const Hdf5Id links = link_list();
  return group.adopt(name,
                     H5Dcreate2(group.id, name.c_str(), type, space, links, creation, H5P_DEFAULT));
}

/// Writes what every rank holds, from the root.
void write_from_root(const Hdf5Object& group, const std::string& name, hid_t type,
                     const Shape& shape, const void* values) {
  const Guard guard = H5Tget_class(type) == H5T_FLOAT ? Guard::none : Guard::checksum;
  const auto dataset = create_in(group, name, type, shape, guard);
  const Communicator& ranks = group.file->ranks();
  ranks.fail_together([&] {
    if (ranks.is_root())
      write_as(type, *dataset, shape, {Shape(shape.size()), shape}, values, Transfer::independent);
  });
}

void write_packed(const Hdf5Object& group, const std::string& name,
                  std::span<const std::string> strings, const Shape& shape) {
  const QuietHdf5 quiet;
  std::size_t width = 1;
  for (const std::string& string : strings) width = std::max(width, string.size());
  require_host_memory(group.location() + ": its texts",
                      static_cast<double>(width * strings.size()));
  std::string packed(width * strings.size(), '\0');
  for (std::size_t i = 0; i < strings.size(); ++i) strings[i].copy(&packed[i * width], width);
  write_from_root(group, name, string_type(width), shape, packed.data());
}

template <class Transfer>
void for_each_flat_box(const Hdf5Object& dataset, const Shape& shape, Interval range,
                       const Transfer& transfer) {
  require_box(dataset.location(), {entry_count(shape)}, {{range.begin}, {range.size()}},
              range.size());
  Index done = 0;
  for (const Box& box : boxes_of_range(shape, range)) {
    transfer(box, done, entry_count(box.extent));
    done += entry_count(box.extent);
  }
}

}  // namespace

Dataset::Dataset(std::shared_ptr<Hdf5Object> object) : object_(std::move(object)) {
  const QuietHdf5 quiet;
  const Hdf5Id space = object_->check(H5Dget_space(object_->id));
  shape_ = shape_of_space(*object_, space);
  if (object_->file->is_output()) return;
  // HDF5 believes the shape, and would read past what is stored.
  const Hdf5Id creation = object_->check(H5Dget_create_plist(object_->id));
  const Hdf5Id type = object_->check(H5Dget_type(object_->id));
  const H5D_layout_t layout = H5Pget_layout(creation);
  if ((layout != H5D_CONTIGUOUS && layout != H5D_COMPACT) || stored_type() == "text") return;
  const auto held = static_cast<double>(H5Dget_storage_size(object_->id));
  const double claimed =
      static_cast<double>(entry_count(shape_)) * static_cast<double>(H5Tget_size(type));
  require(held == 0 || claimed <= held, object_->location(), ": is corrupt: its shape ",
          shape_text(shape_), " is more than the file holds");
}

std::string Dataset::stored_type() const {
  const QuietHdf5 quiet;
  const Hdf5Id type = object_->check(H5Dget_type(object_->id));
  const auto bytes = static_cast<Index>(H5Tget_size(type));
  switch (H5Tget_class(type)) {
    case H5T_FLOAT:
      return ElementType{'f', bytes}.name();
    case H5T_INTEGER:
      return ElementType{H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', bytes}.name();
    case H5T_ENUM:
      return bytes == 1 && H5Tget_nmembers(type) == 2 ? "bool" : "enum";
    case H5T_STRING:
      return "text";
    default:
      return "compound";
  }
}

template <class T>
void Dataset::read(const Box& box, std::span<T> values, Transfer transfer) const {
  const PhaseTimer timer(object_->file->ranks().log(), Phase::io);
  const QuietHdf5 quiet;
  const std::string stored = stored_type();
  require(stored != "text" && stored != "compound", object_->location(), ": holds ", stored,
          " data; expected real, integer or boolean numbers");
  require_box(object_->location(), shape_, box, std::ssize(values));
  T none{};
  T* target = values.empty() ? &none : values.data();
  const auto read_as = [&](hid_t type) {
    move_in_pieces(
        *object_, shape_, box, transfer, [&](const BoxSelection& piece, hid_t list, Index done) {
          object_->check(H5Dread(object_->id, type, piece.memory, piece.file, list,
                                 reinterpret_cast<char*>(target) + done * H5Tget_size(type)));
        });
  };
  if constexpr (std::is_floating_point_v<T>) {
    const Hdf5Id type = H5Dget_type(object_->id);
    const auto plain = plain_type_of(type);
    if (plain && plain->bytes <= Index{sizeof(T)} && H5Tequal(type, native_type(target)) <= 0) {
      read_as(type);
      return widen_in_place(*plain, values, reinterpret_cast<char*>(target), std::ssize(values));
    }
  }
  read_as(native_type(target));
}

template <class T>
void Dataset::write(const Box& box, std::span<const T> values, Transfer transfer) const {
  const PhaseTimer timer(object_->file->ranks().log(), Phase::io);
  const QuietHdf5 quiet;
  require_box(object_->location(), shape_, box, std::ssize(values));
  const T none{};
  write_as(native_type(&none), *object_, shape_, box, values.empty() ? &none : values.data(),
           transfer);
}

template <class T>
void Dataset::read_flat(Index first, std::span<T> values) const {
  for_each_flat_box(
      *object_, shape_, {first, first + std::ssize(values)},
      [&](const Box& box, Index done, Index count) { read(box, values.subspan(done, count)); });
}

template <class T>
void Dataset::write_flat(Index first, std::span<const T> values) const {
  for_each_flat_box(
      *object_, shape_, {first, first + std::ssize(values)},
      [&](const Box& box, Index done, Index count) { write(box, values.subspan(done, count)); });
}

DatasetLayout ForeignFile::layout_of(const std::string& name) const {
  const QuietHdf5 quiet;
  DatasetLayout layout{object().open(name, H5I_DATASET)};
  const Hdf5Object& stored = *layout.dataset;
  const Hdf5Id creation = stored.check(H5Dget_create_plist(stored.id));
  const Hdf5Id type = stored.check(H5Dget_type(stored.id));
  const Shape shape = dataset(name).shape();
  const auto held = static_cast<double>(H5Dget_storage_size(stored.id));
  if (H5Pget_layout(creation) == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(shape.size(), 1);
    stored.check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
    auto whole = static_cast<double>(H5Tget_size(type));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Index length = layout.chunk.emplace_back(std::max<hsize_t>(chunk[axis], 1));
      const Index chunks = (shape[axis] + length - 1) / length;
      whole *= static_cast<double>(chunks * length);
    }
    if (H5Pget_nfilters(creation) == 0 && held == whole) layout.plain = plain_type_of(type);
  } else if (H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0) {
    // A link may lead to another file.
    std::string file(stored.check(H5Fget_name(stored.id, nullptr, 0)), '\0');
    H5Fget_name(stored.id, file.data(), file.size() + 1);
    const haddr_t offset = H5Dget_offset(stored.id);
    if (held == 0 || file != object().file->path() || offset >= haddr_t{1} << 60) return layout;
    layout.plain = plain_type_of(type);
    layout.offset = static_cast<Index>(offset);
  }
  return layout;
}

Dataset Group::dataset(const std::string& name) const {
  return Dataset(object_->open(name, H5I_DATASET));
}

template <class T>
Dataset Group::create_dataset(const std::string& name, const Shape& shape) const {
  const QuietHdf5 quiet;
  return Dataset(
      create_in(*object_, name, native_type(static_cast<T*>(nullptr)), shape, Guard::none));
}

template <class T>
void Group::write_whole(const std::string& name, std::span<const T> values,
                        const Shape& shape) const {
  const QuietHdf5 quiet;
  require_box(location(name), shape, {Shape(shape.size()), shape}, std::ssize(values));
  write_from_root(*object_, name, native_type(values.data()), shape, values.data());
}

template <class T>
void Group::read_whole(const std::string& name, std::span<T> values) const {
  const Dataset whole = dataset(name);
  const Shape& shape = whole.shape();
  require(entry_count(shape) == std::ssize(values), location(name), ": has shape ",
          shape_text(shape), "; expected ", values.size(), " entries");
  whole.read({Shape(shape.size()), shape}, values);
}

template <class T>
std::vector<T> Group::read(const std::string& name) const {
  const Index count = entry_count(dataset(name).shape());
  require_host_memory(location(name), static_cast<double>(count) * sizeof(T));
  std::vector<T> values(count);
  read_whole(name, std::span(values));
  return values;
}

void Group::write_text(const std::string& name, const std::string& text) const {
  write_packed(*object_, name, {&text, 1}, {});
}

void Group::write_strings(const std::string& name, const std::vector<std::string>& strings) const {
  write_packed(*object_, name, strings, {std::ssize(strings)});
}

std::vector<std::string> Group::read_strings(const std::string& name) const {
  const QuietHdf5 quiet;
  const auto strings = object_->open(name, H5I_DATASET);
  const Hdf5Id type = strings->check(H5Dget_type(strings->id));
  const Hdf5Id space = strings->check(H5Dget_space(strings->id));
  return read_hdf5_strings(*strings, type, space, [&](hid_t memory_type, void* buffer) {
    return H5Dread(strings->id, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
  });
}

std::string Group::read_text(const std::string& name) const {
  std::vector<std::string> strings = read_strings(name);
  require(strings.size() == 1, location(name), ": holds ", strings.size(), " texts; expected one");
  return std::move(strings.front());
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE_DATASET(T)                                                            \
  template void Dataset::read(const Box&, std::span<T>, Transfer) const;                        \
  template void Dataset::write(const Box&, std::span<const T>, Transfer) const;                 \
  template void Dataset::read_flat(Index, std::span<T>) const;                                  \
  template void Dataset::write_flat(Index, std::span<const T>) const;                           \
  template Dataset Group::create_dataset<T>(const std::string&, const Shape&) const;            \
  template void Group::write_whole(const std::string&, std::span<const T>, const Shape&) const; \
  template void Group::read_whole(const std::string&, std::span<T>) const;                      \
  template std::vector<T> Group::read(const std::string&) const;
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_INSTANTIATE_DATASET(float)
PLAIT_INSTANTIATE_DATASET(double)
PLAIT_INSTANTIATE_DATASET(int)
PLAIT_INSTANTIATE_DATASET(Index)
PLAIT_INSTANTIATE_DATASET(std::uint8_t)

}  // namespace plait::io
