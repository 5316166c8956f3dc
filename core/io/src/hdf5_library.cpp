#include "hdf5_library.hpp"

#include <plait/core/memory.hpp>

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "input_file.hpp"
#ifdef PLAIT_HAS_LZF
extern "C" {
#include <lzf.h>
}
#endif

namespace plait::io {
namespace {

using Operation = H5FD_file_image_op_t;

/// For an image that HDF5 neither copies nor frees.
H5FD_file_image_callbacks_t borrowing(void* owner) {
  H5FD_file_image_callbacks_t calls{};
  calls.udata = owner;
  calls.udata_copy = [](void* image) { return image; };
  calls.udata_free = [](void*) { return 0; };
  calls.image_free = [](void*, Operation, void*) { return 0; };
  return calls;
}

/// Has a file in memory live in `bytes`, where it stays once closed. HDF5 1.10's own copy of an
/// open file has a wrong checksum.
void write_into(std::vector<std::uint8_t>& bytes, hid_t access) {
  H5FD_file_image_callbacks_t calls = borrowing(&bytes);
  calls.image_realloc = [](void*, std::size_t size, Operation, void* image) -> void* {
    auto& grown = *static_cast<std::vector<std::uint8_t>*>(image);
    try {
      // Room to spare, so that a large array is not moved for the small ones after it.
      if (size > grown.capacity()) grown.reserve(size + size / 2);
      grown.resize(size);
      return grown.data();
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  H5Pset_file_image_callbacks(access, &calls);
}

/// Has a read-only file use `bytes` where they lie. HDF5 would copy them with each property list.
void read_from(std::span<const std::uint8_t> bytes, hid_t access) {
  H5FD_file_image_callbacks_t calls = borrowing(const_cast<std::uint8_t*>(bytes.data()));
  calls.image_malloc = [](std::size_t, Operation, void* image) { return image; };
  calls.image_memcpy = [](void* target, const void*, std::size_t, Operation, void*) {
    return target;
  };
  H5Pset_file_image_callbacks(access, &calls);
  H5Pset_file_image(access, calls.udata, bytes.size());
}

#ifdef PLAIT_HAS_LZF
std::size_t lzf_filter(unsigned flags, std::size_t value_count, const unsigned* values,
                       std::size_t bytes, std::size_t* room, void** buffer) {
  // h5py records the size of a chunk as the filter's third value.
  if ((flags & H5Z_FLAG_REVERSE) == 0 || value_count < 3 || values[2] == 0) return 0;
  const std::size_t most = std::size_t{values[2]} + 4;
  auto* plain = static_cast<unsigned char*>(H5allocate_memory(most, false));
  if (plain == nullptr) return 0;
  const std::size_t size = bytes == 0 ? 0
                                      : lzf_decompress(*buffer, static_cast<unsigned>(bytes), plain,
                                                       static_cast<unsigned>(most));
  if (size < values[2]) {
    H5free_memory(plain);
    return 0;
  }
  H5free_memory(std::exchange(*buffer, plain));
  *room = most;
  return size;
}
#endif

Hdf5Id creation_list() {
  Hdf5Id list = H5Pcreate(H5P_FILE_CREATE);
  H5Pset_obj_track_times(list, false);
  return list;
}

herr_t note_cause(unsigned /*depth*/, const H5E_error2_t* error, void* data) {
  auto& cause = *static_cast<std::string*>(data);
  const std::string_view said = error->desc != nullptr ? error->desc : "";
  // These follow the search for a plug-in, which says less than the missing filter does.
  if (cause.empty() && error->maj_num != H5E_PLUGIN)
    cause = said.substr(0, said.find_first_of(":\n"));
  if (const auto at = said.find("error message = '"); at != std::string_view::npos) {
    const std::string_view reason = said.substr(at + 17);
    cause = reason.substr(0, reason.find('\''));
  }
  return 0;
}

}  // namespace

QuietHdf5::QuietHdf5() {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

QuietHdf5::~QuietHdf5() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

void silence_hdf5() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

Hdf5Id::~Hdf5Id() {
  if (id_ < 0) return;
  const QuietHdf5 quiet;
  H5Idec_ref(id_);
}

std::string hdf5_cause() {
  std::string cause;
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &cause);
  if (cause.find("version") != std::string::npos)
    cause +=
        text("; it may need a newer HDF5 than this build's ", H5_VERS_MAJOR, '.', H5_VERS_MINOR);
  return cause.empty() ? "HDF5 gives no cause" : cause;
}

void register_lzf_filter() {
#ifdef PLAIT_HAS_LZF
  constexpr H5Z_filter_t lzf = 32000;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, lzf, 0, 1, "lzf", nullptr, nullptr, lzf_filter};
  if (H5Zfilter_avail(lzf) <= 0) H5Zregister(&filter);
#endif
}

Hdf5File::Hdf5File(const Source& source, Communicator ranks)
    : place_(split_group(source.name())), ranks_(std::move(ranks)) {
  const PhaseTimer timer(ranks_.log(), Phase::io);
  const QuietHdf5 quiet;
  source.held() != nullptr ? open_in_memory(*source.held()) : open();
}

Hdf5File::Hdf5File(const Sink& sink, Communicator ranks)
    : place_(split_group(sink.name())), sink_(sink), ranks_(std::move(ranks)) {
  require(!sink.empty(), "the path of the file to write is empty");
  require(!group().empty() || path() == sink.name(), sink,
          ": expected the name of a group after the colon");
  const PhaseTimer timer(ranks_.log(), Phase::io);
  const QuietHdf5 quiet;
  sink.held() != nullptr ? open_in_memory({}) : create();
}

Hdf5File::~Hdf5File() {
  if (is_abandoned() || (id_ >= 0 && !ranks_.all_present())) id_.release();
}

Hdf5Id Hdf5File::access_list([[maybe_unused]] bool parallel) const {
  Hdf5Id list = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fclose_degree(list, is_output() ? H5F_CLOSE_STRONG : H5F_CLOSE_DEFAULT);
#if H5_VERSION_GE(1, 10, 7)
  // Many cluster file systems refuse locks. Our outputs need none: they are private until renamed.
  // A file with a group of ours may be open in the application, whose setting must be matched.
  if (is_output() || group().empty()) H5Pset_file_locking(list, false, true);
#endif
  // From the 1.8 format on, all metadata carry checksums.
  if (is_output()) H5Pset_libver_bounds(list, H5F_LIBVER_V18, H5F_LIBVER_V18);
  H5Pset_cache(list, 0, 10007, std::size_t{4} << 20, 1);
#ifdef PLAIT_ENABLE_MPI
  if (parallel) H5Pset_fapl_mpio(list, ranks_.native(), MPI_INFO_NULL);
#endif
  return list;
}

std::string Hdf5File::name_for(const std::string& file, bool parallel) {
  // ROMIO takes what precedes a colon for the name of a file system.
  if (!parallel || file.find(':') == std::string::npos) return file;
  ranks_.fail_together([&] {
    alias_ = Descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    require(alias_.get() >= 0, path(), ": cannot be opened: ", std::strerror(errno));
  });
  return text("/proc/self/fd/", alias_.get());
}

void Hdf5File::open() {
  const auto open_as = [&](bool parallel) {
    id_ = {};
    const Hdf5Id access = access_list(parallel);
    const hid_t id = H5Fopen(name_for(path(), parallel).c_str(), H5F_ACC_RDONLY, access);
    if (id < 0) fail(path(), ": cannot be read as HDF5: ", hdf5_cause());
    id_ = id;
  };
  // Each rank tries alone first: a collective open that fails on some would hang.
  ranks_.fail_together([&] {
    const InputFile readable(path());
    require(is_hdf5(path()), path(), ": is not an HDF5 file");
    open_as(false);
  });
  if (is_parallel()) open_as(true);
}

void Hdf5File::create() {
  constexpr Index first_block = Index{1} << 16;
  ranks_.fail_together([&] {
    if (ranks_.is_root()) output_.emplace(path()).reserve(first_block);
  });
  const auto name = ranks_.all_gather<char>(output_ ? output_->temporary_path() : std::string());
  const Hdf5Id creation = creation_list();
  const Hdf5Id access = access_list(is_parallel());
  const std::string temporary = name_for({name.begin(), name.end()}, is_parallel());
  ranks_.require_all_present();
  const hid_t id = H5Fcreate(temporary.c_str(), H5F_ACC_TRUNC, creation, access);
  if (id < 0) throw Fault(text(path(), ": cannot be written: ", hdf5_cause()));
  id_ = id;
  reserve(0);
}

void Hdf5File::open_in_memory(const HeldArray& image) {
  require(!is_parallel(), path(), ": a file in memory belongs to one rank");
  const Hdf5Id access = access_list(false);
  H5Pset_fapl_core(access, std::size_t{1} << 16, false);
  // HDF5 takes files of one name for the same, and refuses a name that is on the disk.
  const std::string name = text(path(), '/', this);
  if (is_output()) {
    image_ = std::make_shared<std::vector<std::uint8_t>>();
    write_into(*image_, access);
    id_ = H5Fcreate(name.c_str(), H5F_ACC_TRUNC, creation_list(), access);
  } else if (const auto* const bytes = std::get_if<std::span<const std::uint8_t>>(&image.values)) {
    held_ = image;
    read_from(*bytes, access);
    id_ = H5Fopen(name.c_str(), H5F_ACC_RDONLY, access);
  }
  require(id_ >= 0, path(), ": is not the bytes of an HDF5 file");
}

void Hdf5File::commit_to_memory() {
  const Index bytes = H5Fflush(id_, H5F_SCOPE_GLOBAL) < 0 ? -1 : H5Fget_file_image(id_, nullptr, 0);
  if (bytes < 0 || H5Fclose(id_.release()) < 0)
    throw Fault(text(path(), ": cannot be written: ", hdf5_cause()));
  image_->resize(bytes);
  *sink_.held() = {{bytes}, std::span<const std::uint8_t>(*image_), image_};
}

Index Hdf5File::size() const {
  if (is_parallel()) return claimed_;
  hsize_t bytes = 0;
  if (H5Fget_filesize(id_, &bytes) < 0)
    throw Fault(text(path(), ": cannot be written: ", hdf5_cause()));
  return static_cast<Index>(bytes);
}

void Hdf5File::reserve(Index bytes) {
  require(is_output() && id_ >= 0, path(), ": is not open for writing");
  // The margin holds the metadata of one more object, whose index of names may double.
  const Index needed = size() + bytes + (Index{1} << 17);
  claimed_ += bytes + 1024;
  // Every call that changes the file starts here, and is collective.
  if (needed <= reserved_) return ranks_.require_all_present();
  ranks_.fail_together([&] {
    if (output_) output_->reserve(needed);
  });
  reserved_ = needed;
}

void Hdf5File::commit() {
  const PhaseTimer timer(ranks_.log(), Phase::io);
  const QuietHdf5 quiet;
  require(is_output() && id_ >= 0, path(), ": is not open for writing");
  if (sink_.held() != nullptr) return commit_to_memory();
  ranks_.require_all_present();
  std::string cause;
  if (H5Fflush(id_, H5F_SCOPE_GLOBAL) < 0) cause = hdf5_cause();
  const Index used = size();
  if (H5Fclose(id_.release()) < 0 && cause.empty()) cause = hdf5_cause();
  ranks_.fail_together([&] {
    if (!cause.empty()) throw Fault(text(path(), ": cannot be written: ", cause));
  });
  ranks_.fail_together([&] {
    if (!output_) return;
    // What was reserved and not used goes back; MPI-IO has seen to that itself.
    std::error_code ignored;
    if (!is_parallel()) std::filesystem::resize_file(output_->temporary_path(), used, ignored);
    group().empty() ? output_->commit() : copy_into_group(output_->temporary_path(), place_);
  });
}

Hdf5Id Hdf5File::transfer_list([[maybe_unused]] Transfer transfer) const {
  Hdf5Id list = H5Pcreate(H5P_DATASET_XFER);
#ifdef PLAIT_ENABLE_MPI
  if (is_parallel() && transfer == Transfer::collective) {
    H5Pset_dxpl_mpio(list, H5FD_MPIO_COLLECTIVE);
    ranks_.require_all_present();
  }
#endif
  return list;
}

namespace detail {

void Hdf5Object::fail_with_cause() const {
  if (file->is_output()) throw Fault(text(location(), ": cannot be written: ", hdf5_cause()));
  fail(location(), ": is corrupt or cannot be read: ", hdf5_cause());
}

std::shared_ptr<Hdf5Object> Hdf5Object::adopt(const std::string& child, hid_t handle) const {
  const std::string cause = handle < 0 ? hdf5_cause() : "";
  auto object = std::make_shared<Hdf5Object>(
      file, child.starts_with('/') ? child : name + "/" + child, handle);
  require(handle >= 0, object->location(), ": cannot be ", file->is_output() ? "written" : "read",
          ": ", cause);
  return object;
}

std::shared_ptr<Hdf5Object> Hdf5Object::open(const std::string& child, H5I_type_t type) const {
  const QuietHdf5 quiet;
  auto object = adopt(child, H5Oopen(id, child.c_str(), H5P_DEFAULT));
  require(H5Iget_type(object->id) == type, object->location(), ": is not a ",
          type == H5I_GROUP ? "group" : "dataset");
  return object;
}

}  // namespace detail

namespace {

std::shared_ptr<detail::Hdf5Object> root_of(const std::shared_ptr<Hdf5File>& file) {
  const QuietHdf5 quiet;
  auto root = std::make_shared<detail::Hdf5Object>(file, "", Hdf5Id());
  root->id = root->check(H5Gopen2(file->id(), "/", H5P_DEFAULT));
  return root;
}

}  // namespace

std::shared_ptr<detail::Hdf5Object> open_root(const Source& source, const Communicator& ranks) {
  const auto root = root_of(std::make_shared<Hdf5File>(source, ranks));
  const std::string& group = root->file->group();
  return group.empty() ? root : root->open(group, H5I_GROUP);
}

std::shared_ptr<detail::Hdf5Object> create_root(const Sink& sink, const Communicator& ranks) {
  return root_of(std::make_shared<Hdf5File>(sink, ranks));
}

bool is_hdf5(const Source& source) {
  if (const HeldArray* const held = source.held()) {
    const auto* const bytes = std::get_if<std::span<const std::uint8_t>>(&held->values);
    return bytes != nullptr && bytes->size() >= 4 && std::memcmp(bytes->data(), "\x89HDF", 4) == 0;
  }
  const GroupPath path = split_group(source.name());
  std::error_code ignored;
  const QuietHdf5 quiet;
  if (!std::filesystem::is_regular_file(path.file, ignored) || H5Fis_hdf5(path.file.c_str()) <= 0)
    return false;
  if (path.group.empty()) return true;
  const Hdf5File file(source, {});
  return Hdf5Id(H5Dopen2(file.id(), path.group.c_str(), H5P_DEFAULT)) < 0;
}

Hdf5Id link_list() {
  Hdf5Id list = H5Pcreate(H5P_LINK_CREATE);
  H5Pset_create_intermediate_group(list, 1);
  H5Pset_char_encoding(list, H5T_CSET_UTF8);
  return list;
}

Hdf5Id string_type(std::size_t bytes) {
  Hdf5Id type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, std::max<std::size_t>(bytes, 1));
  H5Tset_strpad(type, H5T_STR_NULLPAD);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

Hdf5Id space_of(const Shape& shape) {
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  return shape.empty() ? H5Screate(H5S_SCALAR)
                       : H5Screate_simple(static_cast<int>(shape.size()), lengths.data(), nullptr);
}

Shape shape_of_space(const detail::Hdf5Object& object, hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> lengths(object.check(H5Sget_simple_extent_ndims(space)));
  std::vector<hsize_t> most(lengths.size());
  object.check(H5Sget_simple_extent_dims(space, lengths.data(), most.data()));
  Shape shape(lengths.begin(), lengths.end());
  require(std::equal(lengths.begin(), lengths.end(), most.begin(), std::less_equal<>()),
          object.location(), ": is corrupt: its shape ", shape_text(shape),
          " is more than its own maximum");
  double entries = 1;
  for (const hsize_t length : lengths) entries *= std::max(1.0, static_cast<double>(length));
  require(entries <= 0x1p56, object.location(), ": has the impossible shape ", shape_text(shape));
  return shape;
}

std::vector<std::string> read_hdf5_strings(const detail::Hdf5Object& object, hid_t type,
                                           hid_t space,
                                           const std::function<herr_t(hid_t, void*)>& read) {
  require(H5Tget_class(type) == H5T_STRING, object.location(), ": holds numbers; expected text");
  const Index count = entry_count(shape_of_space(object, space));
  const std::size_t width = H5Tget_size(type);
  require_host_memory(object.location(),
                      static_cast<double>(count) * static_cast<double>(2 * width + 32));
  std::vector<std::string> strings;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    if (count > 0) object.check(read(type, pointers.data()));
    for (char* pointer : pointers) {
      strings.emplace_back(pointer != nullptr ? pointer : "");
      H5free_memory(pointer);
    }
    return strings;
  }
  std::string packed(count * width, '\0');
  if (count > 0) object.check(read(type, packed.data()));
  for (Index i = 0; i < count; ++i) {
    strings.emplace_back(&packed[i * width], strnlen(&packed[i * width], width));
  }
  return strings;
}

}  // namespace plait::io
