#pragma once

#include "deferred/graph.hpp"

namespace plait::patterns::detail {

/// Ops of one level that feed each other entry by entry, as one op. A result that only the chain
/// needs now exists a piece at a time, in cache. If something can still ask for it, its op goes
/// back to waiting, and is computed again should that happen.
class Chain final : public Op {
 public:
  /// The marks of the buffers are those that `in_chained_levels` sets.
  explicit Chain(Ops members);

  Index cached() const { return std::ssize(cached_); }

  /// Calls `done` with each op that has run for good, and returns the others.
  Ops finish(const std::function<void(const Op&)>& done);

  Index begin(int pass, const Exec& exec) override { return members_.front()->begin(pass, exec); }
  void run(int pass, Index first, Index last) override;
  Index launch(const Exec& exec, const Workspace& workspace) override;

 private:
  void choose_cached();
  void place_in_cache();

  Ops members_;
  std::vector<Storage*> cached_;
  /// By member.
  std::vector<bool> waits_again_;
  Index cache_bytes_ = 0;
};

/// `in_levels`, with the chains of each level joined. `waiting` has the ops that do not run now.
std::vector<Ops> in_chained_levels(Ops ops, const Ops& waiting,
                                   std::optional<std::span<Storage* const>> wanted);

}  // namespace plait::patterns::detail
