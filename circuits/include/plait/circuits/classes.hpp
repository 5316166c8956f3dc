#pragma once

#include <plait/core/labels.hpp>

#include <vector>

/// Labels as a circuit's output units.
namespace plait::circuits {

/// What a model's units stand for, given the distinct labels that it first meets. Empty if those
/// are already numbers of units.
io::Labels classes_for(const io::Labels& seen, int units);

/// Each label's unit, for `train` and `score_of`. With no `classes`, a label is its unit's number.
/// Any other label is refused; messages count rows from `first_row`.
std::vector<int> label_units(const io::Labels& labels, const io::Labels& classes, int units,
                             Index first_row = 0);

}  // namespace plait::circuits
