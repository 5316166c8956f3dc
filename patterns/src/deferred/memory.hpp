#pragma once

#include <plait/patterns/context.hpp>

#include <array>
#include <unordered_map>

namespace plait::patterns::detail {

/// One T for the host and one for the device.
template <class T>
struct PerPlace {
  T host{};
  T device{};

  T& operator[](Place place) { return place == Place::host ? host : device; }
  const T& operator[](Place place) const { return place == Place::host ? host : device; }
};

inline Place other_than(Place place) { return place == Place::host ? Place::device : Place::host; }

struct Block {
  char* data = nullptr;
  Index bytes = 0;
};

/// Hands out memory in a few sizes, and keeps what comes back.
class Pool {
 public:
  Pool(const Exec& exec, Counts& counts) : exec_(exec), counts_(counts) {}

  Block take(Place place, Index bytes);
  void give_back(Place place, Block block);
  void release_unused();

 private:
  const Exec& exec_;
  Counts& counts_;
  PerPlace<std::unordered_map<Index, std::vector<char*>>> unused_;
  std::unordered_map<char*, std::shared_ptr<void>> owners_;
};

/// A buffer's entries, with a copy in each place that has needed one.
struct Storage {
  Storage(Pool& source, Index entries, Index bytes_each)
      : pool(source), size(entries), entry_bytes(bytes_each) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Index bytes() const { return size * entry_bytes; }
  void reserve(Place place);

  Pool& pool;
  /// `any_size` until a filter, flat-map or group-by has run.
  Index size;
  Index entry_bytes;
  PerPlace<Block> blocks;
  /// Which copies are current, and which will be if every submitted op runs. Placement looks at the
  /// second, so that it is the same in both modes.
  PerPlace<bool> current;
  PerPlace<bool> planned;
  /// Keeps a wrapped View alive. Its memory is a block of 0 bytes, which the pool never gets.
  std::shared_ptr<void> owner;
  /// Whether a Buffer still names it.
  bool held = true;
  /// Submitted ops that write it and have not run.
  Index waiting_writers = 0;
  /// While a chain keeps it in cache: where in that its piece lies.
  std::optional<Index> cache_offset;

  /// What one sweep over the ops knows of it.
  struct Marks {
    bool live = false;
    bool read_later = false;
    bool written_later = false;
    /// The first levels at which it may be read, and written: whole, and piece by piece.
    int readable[2] = {};
    int writable[2] = {};
    bool wanted = false;
    Index touches = 0;
    Index last_writer = -1;
    /// An op that writes it piece by piece, in the level in hand.
    Index chain = -1;
  };
  Marks marks;
};

}  // namespace plait::patterns::detail
