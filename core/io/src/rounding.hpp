#pragma once

#include "decoder.hpp"

namespace plait::io {

/// Whether float holds every value of a stored type.
bool fits_in_float(std::string_view type);

/// Whether the name is that of a video.
bool is_video(const std::string& path);

/// Warns if, in the leading rows, float would erase much of what tells a column's values apart.
/// `shape` is the source's, or that of its first rows.
void warn_of_rounding(const std::string& path, Decoder& source, const Shape& shape);

}  // namespace plait::io
