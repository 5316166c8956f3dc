#pragma once

#include "decoder.hpp"
#include "hdf5_library.hpp"

namespace plait::io {

/// A dataset as the program that wrote it means it: MATLAB's with its axes reversed, and netCDF's
/// with `_FillValue` and `missing_value` missing, and with `scale_factor` and `add_offset` applied.
std::unique_ptr<Decoder> with_conventions(std::unique_ptr<Decoder> stored, const ForeignFile& file,
                                          const std::string& name);

}  // namespace plait::io
