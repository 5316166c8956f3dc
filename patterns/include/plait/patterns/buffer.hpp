#pragma once

#include <plait/patterns/sources.hpp>

#include <memory>
#include <vector>

namespace plait::patterns {

/// Where an op runs and an array lies. Without a GPU both are the host.
enum class Place { host, device };

/// What an op does to a buffer. A write replaces every entry and reads none.
enum class Access { read, write, update };

namespace detail {

struct Storage;
class Scheduler;
class Op;

/// Shared by the copies of a Buffer. When it ends, nothing can ask for the storage's value.
struct Handle {
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Storage> storage;

  Handle(std::shared_ptr<Scheduler> owner, std::shared_ptr<Storage> held);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  Index size() const;
  /// Computes the entries and brings them to the host.
  const void* read() const;

  /// For a language with ops of its own. `computed` gives the entries where wrapped Views lie;
  /// those of a new buffer may be written there.
  void* computed() const;
  std::shared_ptr<Handle> sibling(Index entries, Index entry_bytes) const;
  void submit(std::unique_ptr<Op> op) const;
  const Exec& exec() const;
  bool has_device() const;
};

}  // namespace detail

/// An array of a `Context`, whose entries may not be computed yet. Copies share it. It is a source
/// for the context's ops; reading it on the host runs those that it depends on.
template <class T>
class Buffer {
 public:
  static_assert(std::is_trivially_copyable_v<T>, "plait::patterns::Buffer needs plain entries");
  using value_type = T;

  Buffer() = default;
  explicit Buffer(std::shared_ptr<detail::Handle> handle) : handle_(std::move(handle)) {}

  /// This is a host read for the result of a filter, flat-map or group-by.
  Index size() const { return handle().size(); }

  T value(Index i = 0) const {
    require(i >= 0 && i < size(), "entry ", i, " of a buffer is asked for; expected 0 to ",
            size() - 1);
    return static_cast<const T*>(handle().read())[i];
  }

  std::vector<T> to_vector() const {
    const auto* const entries = static_cast<const T*>(handle().read());
    return {entries, entries + size()};
  }

  const detail::Handle& handle() const {
    require(handle_ != nullptr, "a buffer is empty; expected one that a context made");
    return *handle_;
  }

  template <class Leaf>
  auto bind(const Leaf& leaf) const {
    return leaf.template entries<T>(handle());
  }

 private:
  std::shared_ptr<detail::Handle> handle_;
};

/// A buffer and what a task, an external call or a for-each does to it. The body gets a `Span`.
template <class T, Access How>
struct Use {
  using value_type = Span<std::conditional_t<How == Access::read, const T, T>>;
  Buffer<T> buffer;

  Index size() const { return any_size; }
  template <class Leaf>
  auto bind(const Leaf& leaf) const {
    return leaf.template span<std::conditional_t<How == Access::read, const T, T>>(buffer.handle(),
                                                                                   How);
  }
};

/// Also a source whose every element is the whole buffer, for looking values up.
template <class T>
Use<T, Access::read> reads(const Buffer<T>& buffer) {
  return {buffer};
}

template <class T>
Use<T, Access::write> writes(const Buffer<T>& buffer) {
  return {buffer};
}

template <class T>
Use<T, Access::update> updates(const Buffer<T>& buffer) {
  return {buffer};
}

namespace detail {

struct OnlyEntry {
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T operator()(Span<const T> all) const {
    return all[0];
  }
};

struct RowAt {
  Index width;
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION Span<const T> operator()(Index i, Span<const T> all) const {
    return {all.data() + i * width, width};
  }
};

}  // namespace detail

/// A buffer of one entry, such as a reduction's, as a source that fits any other.
template <class T>
auto broadcast(const Buffer<T>& buffer) {
  require(buffer.size() == 1, "a broadcast buffer has ", buffer.size(), " entries; expected 1");
  return patterns::map(reads(buffer), detail::OnlyEntry{});
}

/// A buffer as a source of `Span`s of `width` entries.
template <class T>
auto rows_of(const Buffer<T>& buffer, Index width) {
  require(width > 0 && buffer.size() % width == 0, "a buffer has ", buffer.size(),
          " entries; expected whole rows of ", width);
  return patterns::zip(indices(buffer.size() / width), reads(buffer), detail::RowAt{width});
}

}  // namespace plait::patterns
