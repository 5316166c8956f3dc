#pragma once

/// Vectors and matrices with their expressions, reductions and products.
#include <plait/ml/axis_reductions.hpp>
#include <plait/ml/products.hpp>
#include <plait/ml/reductions.hpp>
