#pragma once

#include <plait/core/error.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/pvp.hpp>

#include <functional>
#include <span>
#include <string>

namespace plait::io {

/// Fills its buffer with the array's entries from a row-major position on.
using ReadFloats = std::function<void(Index, std::span<float>)>;

/// The four axes of a pvp file that holds this array; refuses one that none can.
Shape pvp_shape(const std::string& path, const Shape& shape, PvpKind kind);

void write_pvp(AtomicFile& file, const Shape& shape, PvpKind kind, const ReadFloats& read);

/// The text as a cell that reads back as itself, and that no spreadsheet runs as a formula.
std::string csv_cell(const std::string& text);

}  // namespace plait::io
