#pragma once

#include "deferred/memory.hpp"

/// The dependencies of ops follow from their order and their touches, so the list of waiting ops is
/// the graph. A read waits for the last write; a write waits for that and for the reads since.
namespace plait::patterns::detail {

using Ops = std::vector<std::unique_ptr<Op>>;

inline bool is_write(const Touch& touch) { return touch.access != Access::read; }

/// Starts a sweep over the buffers of these ops.
void clear_marks(const Ops& ops);

/// Removes the ops whose results nothing can read, and returns their number.
Index drop_unused(Ops& waiting);

/// Moves out the ops that the wanted buffers need, in their order.
Ops take_needed(Ops& waiting, std::span<Storage* const> wanted);

/// The ops of a level depend on earlier levels only, or on each other piece by piece.
std::vector<Ops> in_levels(Ops ops);

/// Tells the op's buffers that it no longer waits.
void retire(const Op& op);

std::string to_graphviz(const Ops& ops, const Storage* effects, bool with_places);

}  // namespace plait::patterns::detail
