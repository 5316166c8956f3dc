#pragma once

#include "hdf5_library.hpp"

namespace plait::io {

/// Reads rows of a dataset of chunks whose layout is `plain`. HDF5 only fetches the chunks; the
/// host's threads put their entries in order, which HDF5 would do on one.
void read_raw_chunks(const DatasetLayout& layout, const Shape& shape, Interval rows,
                     const Reals& values);

}  // namespace plait::io
