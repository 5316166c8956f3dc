#pragma once

#include "source.hpp"

namespace plait::io {

/// Warns if, in the leading rows, float would erase much of what tells a column's values apart.
/// `shape` is the source's, or that of its first rows.
void warn_of_rounding(const std::string& path, Source& source, const Shape& shape);

}  // namespace plait::io
