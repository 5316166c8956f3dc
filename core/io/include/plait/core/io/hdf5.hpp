#pragma once

#include <plait/core/detail/host_entries.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/core/io/box.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/core/settings.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace plait::io {
namespace detail {
struct Hdf5Object;
}

/// Whether all ranks of the file make a transfer together, which lets MPI-IO merge their parts.
enum class Transfer { independent, collective };

/// An array in an HDF5 file. T is float, double, int, Index or std::uint8_t, in host memory; a read
/// converts from any numeric type.
class Dataset {
 public:
  const Shape& shape() const { return shape_; }
  /// Such as "float32".
  std::string stored_type() const;

  template <class T>
  void read(const Box& box, std::span<T> values, Transfer transfer = Transfer::independent) const;
  template <class T>
  void write(const Box& box, std::span<const T> values,
             Transfer transfer = Transfer::independent) const;

  /// The entries from row-major position `first` on: for streaming through a small buffer.
  template <class T>
  void read_flat(Index first, std::span<T> values) const;
  template <class T>
  void write_flat(Index first, std::span<const T> values) const;

 private:
  friend class Group;
  explicit Dataset(std::shared_ptr<detail::Hdf5Object> object);

  std::shared_ptr<detail::Hdf5Object> object_;
  Shape shape_;
};

/// A handle to a group. Names may be paths ("layers/3/weight"); writing makes the groups on the
/// way. What is absent or of another type or shape throws an Error that names the file and the
/// object. In a file created by several ranks, all make every writing call with the same arguments.
class Group {
 public:
  /// Such as "model.h5:/layers/3", for messages.
  std::string location() const;
  bool has(const std::string& name) const;
  /// The groups and datasets in this one, sorted.
  std::vector<std::string> names() const;
  Group group(const std::string& name) const;
  Group create_group(const std::string& name) const;

  bool has_attribute(const std::string& name) const;
  void set(const std::string& name, const Setting& value) const;
  /// T is bool, int, Index, double, std::string or Shape.
  template <class T>
  T get(const std::string& name) const;
  Settings attributes() const;

  Dataset dataset(const std::string& name) const;
  template <class T>
  Dataset create_dataset(const std::string& name, const Shape& shape) const;

  /// `values` is a vector, a span of host memory or any View. Flat by default.
  template <class Values>
  void write(const std::string& name, const Values& values, const Shape& shape) const {
    using T = plait::detail::Plain<decltype(*values.data())>;
    const auto entries = detail::host_entries(values);
    write_whole(name, std::span<const T>(entries.data(), entries.size()), shape);
  }
  template <class Values>
  void write(const std::string& name, const Values& values) const {
    write(name, values, Shape{static_cast<Index>(values.size())});
  }

  /// Fills such a container from a dataset of as many entries.
  template <class Values>
  void read_into(const std::string& name, Values&& values) const {
    const auto entries = detail::host_entries(values);
    read_whole(name, std::span(entries.data(), entries.size()));
    if (entries.data() == values.data()) return;
    const Exec exec;
    plait::copy(exec, values, entries);
    exec.fence();
  }
  /// A whole dataset, flat; the second form refuses any other shape.
  template <class T>
  std::vector<T> read(const std::string& name) const;
  template <class T>
  std::vector<T> read(const std::string& name, const Shape& expected) const {
    require_shape(location(name), dataset(name).shape(), expected);
    return read<T>(name);
  }

  /// One text of any length, such as a JSON document.
  void write_text(const std::string& name, const std::string& text) const;
  std::string read_text(const std::string& name) const;
  void write_strings(const std::string& name, const std::vector<std::string>& strings) const;
  std::vector<std::string> read_strings(const std::string& name) const;

  void write_labels(const std::string& name, const Labels& labels) const;
  Labels read_labels(const std::string& name) const;
  void write_columns(const std::string& name, const Columns& columns) const;
  Columns read_columns(const std::string& name) const;

 protected:
  explicit Group(std::shared_ptr<detail::Hdf5Object> object) : object_(std::move(object)) {}
  const detail::Hdf5Object& object() const { return *object_; }

 private:
  std::string location(const std::string& name) const;
  template <class T>
  void write_whole(const std::string& name, std::span<const T> values, const Shape& shape) const;
  template <class T>
  void read_whole(const std::string& name, std::span<T> values) const;

  std::shared_ptr<detail::Hdf5Object> object_;
};

/// An HDF5 file of ours, with the header that docs/formats.md specifies. It is its root group.
/// It may also be a group of any other file, "restart.h5:/models/a", or its bytes in memory.
/// With several ranks, opening, creating, committing and destroying are collective.
class StoredFile : public Group {
 public:
  /// Refuses another kind, or a newer version.
  static StoredFile open(const Source& source, const FileKind& kind,
                         const Communicator& ranks = {});
  /// Nothing appears until `commit`. A group replaces only one that Plait wrote.
  static StoredFile create(const Sink& sink, const FileKind& kind, const Settings& settings,
                           const Communicator& ranks = {});

  FileKind kind() const;
  std::string plait_version() const;
  Settings settings() const;

  /// Closes the file, which ends all its handles, and renames it into place.
  void commit();

 private:
  using Group::Group;
};

/// Creates, fills and commits a file on the root rank, for state that every rank holds. `fill` runs
/// there alone and must not communicate. A failure throws on all ranks.
void write_stored(const std::string& path, const FileKind& kind, const Settings& settings,
                  const std::function<void(const Group&)>& fill, const Communicator& ranks = {});

/// Whether it is readable and has the HDF5 signature. A path that names one dataset is an array,
/// and not.
bool is_hdf5(const Source& source);

/// The kind of one of our files, for choosing its reader. Any other file is refused.
FileKind kind_of(const Source& source);

/// For the owner of the process. After a corrupt file, HDF5 would complain as it shuts down.
void silence_hdf5();

}  // namespace plait::io
