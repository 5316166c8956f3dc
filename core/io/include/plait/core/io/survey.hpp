#pragma once

#include <plait/core/io/reader.hpp>
#include <plait/core/io/writer.hpp>

#include <string>

namespace plait::io {

/// Over all entries of a file. The last four leave out text and missing values; without a number,
/// the last three are NaN.
struct Summary {
  Index missing = 0;
  Index non_zeros = 0;
  double lowest = 0;
  double highest = 0;
  double mean = 0;
};

/// Streams the file, each rank its share. Collective.
Summary summarise(DataReader& reader, const Communicator& ranks = {});

/// Of all values, whatever the rank count: a `data_checksum` for a checkpoint. It streams the file,
/// each rank its share. Collective over `ranks`; the reader must be one without ranks, or of a
/// folder.
std::string checksum(DataReader& reader, const Communicator& ranks = {},
                     Shares shares = Shares::blocks);

/// The narrowest of "uint8", "int64", "float32" and "float64" that holds the file's values.
std::string lossless_type(const DataReader& reader);

/// Streams the file into another format, each rank its share, as one of those four types. A value
/// that an integer type cannot hold is refused. Collective.
void convert(DataReader& reader, const std::string& path, const std::string& type,
             const WriteOptions& options = {}, const Communicator& ranks = {});
/// The same, with each row in another shape.
void convert(DataReader& reader, const std::string& path, const std::string& type,
             const WriteOptions& options, const Communicator& ranks, const Shape& row_shape);

}  // namespace plait::io
