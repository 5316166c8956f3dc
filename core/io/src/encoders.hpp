#pragma once

#include <plait/core/error.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/pvp.hpp>
#include <plait/core/table.hpp>

#include <functional>
#include <optional>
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

std::string in_quotes(const std::string& text);
char table_delimiter(const std::string& path);
std::string table_header(const std::vector<std::string>& names, char delimiter);

/// A value as its column spells it, if that is not as a number.
std::optional<std::string> word_for(const Columns& columns, Index column, double value);

}  // namespace plait::io
