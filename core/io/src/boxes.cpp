#include "boxes.hpp"

#include <algorithm>

namespace plait::io {

Box box_of_rows(const Shape& shape, Interval rows) {
  require(!shape.empty(), "a single number has no rows");
  Box box{Shape(shape.size()), shape};
  box.offset[0] = rows.begin;
  box.extent[0] = rows.size();
  return box;
}

Index row_size(const Shape& shape) { return entry_count(std::span(shape).subspan(1)); }

void require_box(const std::string& operand, const Shape& shape, const Box& box, Index entries) {
  bool inside = box.offset.size() == shape.size() && box.extent.size() == shape.size();
  for (std::size_t axis = 0; inside && axis < shape.size(); ++axis) {
    inside = box.offset[axis] >= 0 && box.extent[axis] >= 0 &&
             box.extent[axis] <= shape[axis] - box.offset[axis];
  }
  if (!inside) {
    fail(operand, ": a part of shape ", shape_text(box.extent), " at ", shape_text(box.offset),
         " is outside the shape ", shape_text(shape));
  }
  if (entry_count(box.extent) != entries) {
    fail(operand, ": got ", entries, " entries for the shape ", shape_text(box.extent));
  }
}

void for_each_run(const Shape& shape, const Box& box,
                  const std::function<void(Index, Index, Index)>& visit) {
  const Index total = entry_count(box.extent);
  Index length = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    length *= box.extent[axis];
    if (box.extent[axis] != shape[axis]) break;
  }
  for (Index done = 0; done < total; done += length) {
    Index position = 0;
    Index stride = 1;
    Index rest = done;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      position += (box.offset[axis] + rest % box.extent[axis]) * stride;
      rest /= box.extent[axis];
      stride *= shape[axis];
    }
    visit(position, done, length);
  }
}

std::vector<Box> boxes_of_range(const Shape& shape, Interval range) {
  std::vector<Box> boxes;
  while (range.size() > 0) {
    Box box{Shape(shape.size()), Shape(shape.size(), 1)};
    Index rest = range.begin;
    Index covered = 1;
    bool whole_so_far = true;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      box.offset[axis] = rest % shape[axis];
      rest /= shape[axis];
      if (!whole_so_far) continue;
      box.extent[axis] = std::min(shape[axis] - box.offset[axis], range.size() / covered);
      covered *= box.extent[axis];
      whole_so_far = box.extent[axis] == shape[axis];
    }
    range.begin += covered;
    boxes.push_back(std::move(box));
  }
  return boxes;
}

std::vector<Box> pieces_of(const Box& box, Index most) {
  std::vector<Box> pieces;
  for (Index first = 0, total = entry_count(box.extent); first < total; first += most) {
    for (Box& piece : boxes_of_range(box.extent, {first, std::min(total, first + most)})) {
      for (std::size_t axis = 0; axis < box.offset.size(); ++axis)
        piece.offset[axis] += box.offset[axis];
      pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

std::pair<Shape, Box> place_among(const Shape& own, const Communicator& ranks) {
  const std::vector<Interval> ranges = intervals_of(ranks.all_gather(std::span(own).first(1)));
  Shape whole = own;
  whole[0] = ranges.back().end;
  Box box{Shape(own.size()), own};
  box.offset[0] = ranges[ranks.rank()].begin;
  return {whole, box};
}

}  // namespace plait::io
