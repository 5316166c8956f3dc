#include "deferred/chains.hpp"

#include <algorithm>
#include <numeric>

namespace plait::patterns::detail {
namespace {

void mark_uses(const std::vector<Ops>& levels, const Ops& waiting,
               std::optional<std::span<Storage* const>> wanted) {
  for (const Ops& level : levels) {
    for (const auto& op : level) {
      for (const Touch& touch : op->touches) {
        Storage::Marks& marks = touch.storage->marks;
        ++marks.touches;
        if (is_write(touch)) marks.last_writer = std::max(marks.last_writer, op->sequence);
        marks.wanted = touch.storage->owner != nullptr || (!wanted && touch.storage->held);
      }
    }
  }
  for (const auto& op : waiting) {
    for (const Touch& touch : op->touches) touch.storage->marks.live = true;
  }
  for (Storage* const storage : wanted.value_or(std::span<Storage* const>()))
    storage->marks.wanted = true;
}

/// Joins the ops that share a buffer which one of them writes.
Ops with_chains(Ops level) {
  std::vector<Index> leaders(level.size());
  std::iota(leaders.begin(), leaders.end(), Index{0});
  const auto leader_of = [&](Index op) {
    while (leaders[op] != op) op = leaders[op] = leaders[leaders[op]];
    return op;
  };
  const auto for_each_touch = [&](const auto& visit) {
    for (Index op = 0; op < std::ssize(level); ++op) {
      for (const Touch& touch : level[op]->touches) visit(op, touch, touch.storage->marks.chain);
    }
  };
  for_each_touch([](Index op, const Touch& touch, Index& chain) {
    if (touch.piecewise && is_write(touch)) chain = op;
  });
  for_each_touch([&](Index op, const Touch& /*touch*/, Index chain) {
    if (chain >= 0) leaders[leader_of(op)] = leader_of(chain);
  });
  for_each_touch([](Index /*op*/, const Touch& /*touch*/, Index& chain) { chain = -1; });

  std::vector<Ops> groups(level.size());
  for (Index op = 0; op < std::ssize(level); ++op)
    groups[leader_of(op)].push_back(std::move(level[op]));
  level.clear();
  for (Ops& group : groups) {
    if (group.size() > 1) {
      level.push_back(std::make_unique<Chain>(std::move(group)));
    } else if (!group.empty()) {
      level.push_back(std::move(group.front()));
    }
  }
  return level;
}

}  // namespace

Chain::Chain(Ops members)
    : Op({"plait::patterns::chain", Place::host, Kind::even,
          members.front()->elements * std::ssize(members)}),
      members_(std::move(members)),
      waits_again_(members_.size()) {
  is_chain = true;
  choose_cached();
  place_in_cache();
  // The executor provides memory for these. What the chain has written, it need not bring.
  std::vector<const Storage*> written;
  for (const auto& member : members_) {
    for (const Touch& touch : member->touches) {
      if (touch.storage->cache_offset || std::ranges::count(written, touch.storage.get()) > 0)
        continue;
      touches.push_back(touch);
      if (is_write(touch)) written.push_back(touch.storage.get());
    }
  }
}

// Backwards, since an op that waits again keeps its operands alive.
void Chain::choose_cached() {
  std::unordered_map<const Storage*, Index> later_reads;
  for (Index m = std::ssize(members_) - 1; m >= 0; --m) {
    const Op& op = *members_[m];
    const Touch& target = op.touches.back();
    Storage& result = *target.storage;
    const bool stays_inside = target.piecewise && target.access == Access::write &&
                              !result.marks.wanted &&
                              result.marks.touches == later_reads[&result] + 1;
    // An op is computed in passing once only, so a result that is read often gets stored.
    const bool can_repeat =
        !op.has_passed &&
        std::all_of(op.touches.begin(), op.touches.end(), [&](const Touch& touch) {
          return touch.storage->marks.last_writer <= op.sequence;
        });
    if (stays_inside && (!result.marks.live || can_repeat)) {
      cached_.push_back(&result);
      waits_again_[m] = result.marks.live;
    }
    for (const Touch& touch : op.touches) {
      if (is_write(touch)) continue;
      later_reads[touch.storage.get()] += touch.piecewise ? 1 : 0;
      if (waits_again_[m]) touch.storage->marks.live = true;
    }
  }
}

// A piece takes the place of one that has had its last read.
void Chain::place_in_cache() {
  Index widest = 0;
  for (const Storage* const storage : cached_) widest = std::max(widest, storage->entry_bytes);
  // The gap keeps the pieces off each other's addresses modulo a page.
  const Index slot_bytes = PiecewiseOp::piece * widest + 320;
  std::vector<Index> unused;
  for (const auto& member : members_) {
    Storage& result = *member->touches.back().storage;
    if (std::ranges::count(cached_, &result) > 0) {
      if (unused.empty()) unused.push_back(std::exchange(cache_bytes_, cache_bytes_ + slot_bytes));
      result.cache_offset = unused.back();
      unused.pop_back();
    }
    for (const Touch& touch : member->touches) {
      Storage& storage = *touch.storage;
      if (storage.cache_offset && --storage.marks.touches == 0)
        unused.push_back(*storage.cache_offset);
    }
  }
}

void Chain::run(int /*pass*/, Index first, Index last) {
  struct alignas(64) Line {
    char bytes[64];
  };
  const auto cache = std::make_unique_for_overwrite<Line[]>(cache_bytes_ / 64 + 1);
  for (Index piece = first; piece < last; ++piece) {
    for (const auto& member : members_) {
      static_cast<const PiecewiseOp&>(*member).run_piece(
          {Place::host, piece * PiecewiseOp::piece, cache[0].bytes});
    }
  }
}

Index Chain::launch(const Exec& /*exec*/, const Workspace& /*workspace*/) {
  throw Fault("a chain of ops runs on the host only");
}

Ops Chain::finish(const std::function<void(const Op&)>& done) {
  for (Storage* const storage : cached_) storage->cache_offset.reset();
  Ops again;
  for (std::size_t m = 0; m < members_.size(); ++m) {
    if (waits_again_[m]) {
      members_[m]->has_passed = true;
      again.push_back(std::move(members_[m]));
    } else {
      done(*members_[m]);
    }
  }
  return again;
}

std::vector<Ops> in_chained_levels(Ops ops, const Ops& waiting,
                                   std::optional<std::span<Storage* const>> wanted) {
  for (Index op = 0; op < std::ssize(ops); ++op) ops[op]->sequence = op;
  std::vector<Ops> levels = in_levels(std::move(ops));
  mark_uses(levels, waiting, wanted);
  for (Ops& level : levels) level = with_chains(std::move(level));
  return levels;
}

}  // namespace plait::patterns::detail
