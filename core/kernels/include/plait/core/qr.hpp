#pragma once

#include <plait/core/index.hpp>

#include <span>

namespace plait {

/// Replaces a row-major matrix, at least as tall as wide, by the Q of its QR factorisation. Q is
/// orthonormal even where columns are dependent. LAPACK computes it on the host.
void orthonormalise_columns(std::span<double> matrix, int columns);

}  // namespace plait
