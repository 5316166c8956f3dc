#pragma once

#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/output.hpp>

#include <hdf5.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "descriptor.hpp"
#include "elements.hpp"

namespace plait::io {

/// Keeps HDF5 from printing its error stack, and gives the application its own setting back.
class QuietHdf5 {
 public:
  QuietHdf5();
  QuietHdf5(const QuietHdf5&) = delete;
  QuietHdf5& operator=(const QuietHdf5&) = delete;
  ~QuietHdf5();

 private:
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Owns an HDF5 identifier of any kind.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(other.release()) {}
  Hdf5Id& operator=(Hdf5Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Id();

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

/// An open file, shared by the handles to what is in it.
class Hdf5File {
 public:
  /// To read, and to write.
  Hdf5File(const Source& source, Communicator ranks);
  Hdf5File(const Sink& sink, Communicator ranks);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  const std::string& path() const { return place_.file; }
  /// The one that stands for the root, or "".
  const std::string& group() const { return place_.group; }
  const Communicator& ranks() const { return ranks_; }
  bool is_parallel() const { return ranks_.size() > 1; }
  bool is_output() const { return !sink_.empty(); }
  hid_t id() const { return id_; }

  /// Makes sure that the disk has room for `bytes` more. HDF5 cannot close a file after a failed
  /// write, and then crashes at exit, so a full disk must be found before HDF5 meets it.
  void reserve(Index bytes);
  void commit();

  /// Whether handles must be left open: closing is collective, and an exception may be one rank's.
  bool is_abandoned() const { return is_parallel() && std::uncaught_exceptions() > exceptions_; }

  Hdf5Id transfer_list(Transfer transfer) const;

 private:
  Hdf5Id access_list(bool parallel) const;
  /// The name to give HDF5 for a file on the disk.
  std::string name_for(const std::string& file, bool parallel);
  void open();
  void create();
  void open_in_memory(const HeldArray& image);
  void commit_to_memory();
  /// HDF5 does not tell the size of a parallel file, so there it is estimated from above.
  Index size() const;

  GroupPath place_;
  Sink sink_;
  Communicator ranks_;
  int exceptions_ = std::uncaught_exceptions();
  /// On the root alone.
  std::optional<AtomicFile> output_;
  /// The bytes of a file that is written to memory.
  std::shared_ptr<std::vector<std::uint8_t>> image_;
  HeldArray held_;
  Index reserved_ = 0;
  Index claimed_ = 0;
  /// See `name_for`. MPI-IO may open the file again at any time.
  Descriptor alias_;
  Hdf5Id id_;
};

/// The innermost cause on HDF5's error stack, in one line.
std::string hdf5_cause();

/// Lets HDF5 read what h5py wrote with compression="lzf", if Plait was built with liblzf.
void register_lzf_filter();

namespace detail {

/// A group or dataset.
struct Hdf5Object {
  std::shared_ptr<Hdf5File> file;
  /// From the root, which is "".
  std::string name;
  Hdf5Id id;

  Hdf5Object(std::shared_ptr<Hdf5File> owner, std::string path, Hdf5Id handle)
      : file(std::move(owner)), name(std::move(path)), id(std::move(handle)) {}
  Hdf5Object(const Hdf5Object&) = delete;
  Hdf5Object& operator=(const Hdf5Object&) = delete;
  ~Hdf5Object() {
    if (file->is_abandoned()) id.release();
  }

  std::string location() const { return name.empty() ? file->path() : file->path() + ":" + name; }

  /// The result of an HDF5 call; a negative one throws.
  template <class Result>
  Result check(Result result) const {
    if (result < 0) fail_with_cause();
    return result;
  }
  [[noreturn]] void fail_with_cause() const;

  /// Refuses an absent object, or one of another type (H5I_GROUP or H5I_DATASET).
  std::shared_ptr<Hdf5Object> open(const std::string& child, H5I_type_t type) const;
  std::shared_ptr<Hdf5Object> adopt(const std::string& child, hid_t handle) const;
};

}  // namespace detail

std::shared_ptr<detail::Hdf5Object> open_root(const Source& source, const Communicator& ranks);
std::shared_ptr<detail::Hdf5Object> create_root(const Sink& sink, const Communicator& ranks);

/// Copies a whole file of ours into a group of another, which is created if need be.
void copy_into_group(const std::string& whole, const GroupPath& target);

/// How a dataset lies in its file.
struct DatasetLayout {
  std::shared_ptr<detail::Hdf5Object> dataset;
  /// Empty without chunks.
  Shape chunk{};
  /// The type of the numbers, if all are stored as they are, with no filter or fill value.
  std::optional<ElementType> plain{};
  /// Where plain numbers without chunks start.
  Index offset = 0;
};

/// The root of any HDF5 file, ours or not.
class ForeignFile : public Group {
 public:
  explicit ForeignFile(const Source& source, const Communicator& ranks = {})
      : Group(open_root(source, ranks)) {}

  hid_t id() const { return object().id; }
  /// The paths of all numeric datasets or, if there are none, of those with text.
  std::vector<std::string> dataset_paths() const;
  DatasetLayout layout_of(const std::string& name) const;
  /// Of a dataset or group; nothing if it has none, or one that a Setting cannot hold.
  std::optional<Setting> attribute_of(const std::string& name, const std::string& attribute) const;
  /// Refuses a virtual dataset of which a source is gone, since HDF5 would read zeros there.
  void require_sources(const std::string& name) const;
};

/// Makes the groups on the way to a new object, and marks its name as UTF-8.
Hdf5Id link_list();
/// Null-padded UTF-8 of this many bytes. Unlike strings of variable length, these can be written in
/// parallel and lie under the checksums of the metadata.
Hdf5Id string_type(std::size_t bytes);
Hdf5Id space_of(const Shape& shape);
Shape shape_of_space(const detail::Hdf5Object& object, hid_t space);

/// The strings of a dataset or attribute; `read(memory type, buffer)` makes the call that reads it.
std::vector<std::string> read_hdf5_strings(const detail::Hdf5Object& object, hid_t type,
                                           hid_t space,
                                           const std::function<herr_t(hid_t, void*)>& read);

}  // namespace plait::io
