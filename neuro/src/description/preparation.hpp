#pragma once

#include <plait/neuro/preparation.hpp>

#include <span>

#include "description/images.hpp"

namespace plait::neuro::detail {

Rectangle whole_area(BatchShape shape);
BatchShape shape_of_part(Index samples, const Rectangle& area, int channels);

/// `area` with the pixels around it that its local mean depends on.
Rectangle with_surround(const Rectangle& area, const Preparation& preparation, BatchShape image);

/// The part `wanted` of images that cover `held`, as a file's are read.
template <class T>
std::vector<T> cut_out(std::span<const T> images, const Rectangle& held, const Rectangle& wanted,
                       int channels);

/// Three channels as one, by the weights of ITU-R BT.601.
template <class T>
std::vector<T> luma_of(const std::vector<T>& colours);

template <class T>
struct Prepared {
  /// What is coded.
  Images<T> detail;
  /// Empty if none is taken away.
  Images<T> mean;
};

/// Prepares the part `wanted` of standardised images.
template <class T>
Prepared<T> prepare_part(const Images<T>& images, const Rectangle& wanted,
                         const Preparation& preparation);

}  // namespace plait::neuro::detail
