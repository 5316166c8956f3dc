#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/io/box.hpp>

#include <functional>
#include <string>

namespace plait::io {

/// Refuses a box that leaves `shape`, or that does not hold `entries` entries.
void require_box(const std::string& operand, const Shape& shape, const Box& box, Index entries);

/// Calls `visit(position in the array, position in the box, length)` for each range of the box
/// that is contiguous in the row-major array, in ascending order.
void for_each_run(const Shape& shape, const Box& box,
                  const std::function<void(Index, Index, Index)>& visit);

/// A few boxes that cover these row-major positions, in order.
std::vector<Box> boxes_of_range(const Shape& shape, Interval range);

/// Entries per row.
Index row_size(const Shape& shape);

/// A box cut into boxes of at most `most` entries, which follow one another in its own order.
std::vector<Box> pieces_of(const Box& box, Index most);

/// The shape of all ranks' rows, one after another, and this rank's part of it. Collective.
std::pair<Shape, Box> place_among(const Shape& own, const Communicator& ranks);

}  // namespace plait::io
