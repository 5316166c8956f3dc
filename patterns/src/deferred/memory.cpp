#include "deferred/memory.hpp"

#include <algorithm>
#include <bit>

namespace plait::patterns::detail {
namespace {

/// Four sizes per doubling, so that at most a fifth of a block is wasted.
Index size_class(Index bytes) {
  const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  return round_up(std::max<Index>(bytes, 1), std::max<Index>(power / 4, 64));
}

template <class Space>
std::pair<char*, std::shared_ptr<void>> new_block(const Space& exec, Index bytes) {
  const auto array = allocate<char>(exec, "plait::patterns::buffer", bytes);
  return {array.data(), std::make_shared<std::remove_const_t<decltype(array)>>(array)};
}

}  // namespace

Block Pool::take(Place place, Index bytes) {
  const Index size = size_class(bytes);
  std::vector<char*>& unused = unused_[place][size];
  if (!unused.empty()) {
    const Block block{unused.back(), size};
    unused.pop_back();
    return block;
  }
  ++counts_.allocations;
  const auto block = place == Place::host ? new_block(HostExec(), size) : new_block(exec_, size);
  owners_.insert(block);
  return {block.first, size};
}

void Pool::give_back(Place place, Block block) {
  if (block.bytes > 0) unused_[place][block.bytes].push_back(block.data);
}

void Pool::release_unused() {
  exec_.fence();
  for (const Place place : {Place::host, Place::device}) {
    for (const auto& [size, blocks] : unused_[place]) {
      for (char* const data : blocks) owners_.erase(data);
    }
    unused_[place].clear();
  }
}

Storage::~Storage() {
  pool.give_back(Place::host, blocks.host);
  pool.give_back(Place::device, blocks.device);
}

void Storage::reserve(Place place) {
  if (blocks[place].data == nullptr) blocks[place] = pool.take(place, bytes());
}

void* address_of(const Storage& storage, Locate where) {
  if (where.cache == nullptr || !storage.cache_offset) return storage.blocks[where.place].data;
  // Entry `first` lies at the offset, so entry 0 lies outside the cache.
  const auto piece = reinterpret_cast<std::uintptr_t>(where.cache + *storage.cache_offset);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(piece -
                                 static_cast<std::uintptr_t>(where.first * storage.entry_bytes));
}

void* reserve_entries(Storage& storage, Index size) {
  const Place place = storage.current.host ? Place::host : Place::device;
  storage.size = size;
  storage.reserve(place);
  return storage.blocks[place].data;
}

}  // namespace plait::patterns::detail
