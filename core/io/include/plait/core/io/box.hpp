#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/error.hpp>

#include <span>

namespace plait::io {

/// A rectangular part of an array: its first index and its length on every axis. A box with a
/// length of 0 is how a rank with nothing to move takes part in a collective call.
struct Box {
  Shape offset;
  Shape extent;
};

/// Whole rows of an array of this shape.
Box box_of_rows(const Shape& shape, Interval rows);

/// What three axes are taken for where nothing else tells: [H, W, C] with up to four channels, and
/// else [N, H, W].
inline bool is_one_picture(const Shape& shape) { return shape.size() == 3 && shape[2] <= 4; }

}  // namespace plait::io
