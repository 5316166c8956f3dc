#include "description/images.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <plait/ml/sum.hpp>

namespace plait::neuro::detail {
namespace {

/// The line of a larger area that holds a line of a part of it.
struct LineOfPart {
  Index rows_of_part;
  Index rows;
  Index top;

  KOKKOS_FUNCTION Index operator()(Index line) const {
    return line / rows_of_part * rows + top + line % rows_of_part;
  }
};

/// Sums with tent weights over the entries of a row that lie multiples of `step` apart.
template <class T>
struct TentSums {
  ml::Reference<T, 2> values;
  ml::Reference<T, 2> sums;
  Index step;
  int radius;

  KOKKOS_FUNCTION void operator()(Index i, Index first, Index last) const {
    const T* __restrict const in = values(i).data;
    T* __restrict const out = sums(i).data;
    for (Index k = first; k < last; ++k) out[k] = 0;
    for (int offset = -radius; offset <= radius; ++offset) {
      const auto weight = static_cast<T>(radius + 1 - simd::abs(offset));
      const Index shift = offset * step;
      const Index end = simd::min(last, values.columns - shift);
      for (Index k = simd::max(first, -shift); k < end; ++k) out[k] += weight * in[k + shift];
    }
  }
};

template <class T>
ml::Matrix<T> tent_sums(const ml::Matrix<T>& values, Index step, int radius) {
  auto sums = ml::Matrix<T>::uninitialized(values.exec(), values.extents());
  patterns::for_each_run("plait::neuro::local_mean", values.exec(), values.rows(), values.columns(),
                         TentSums<T>{values.local(), sums.local(), step, radius});
  return sums;
}

}  // namespace

template <class T>
Images<T> Images<T>::of(const Exec& exec, Index samples, std::span<const T> pixels,
                        const Rectangle& area, int channels) {
  return {{exec, upload(exec, "plait::neuro::images", pixels, samples, area.size() * channels)},
          area,
          channels};
}

template <class T>
Images<T> Images<T>::part(const Rectangle& wanted) const {
  const Index left = (wanted.columns.begin - area.columns.begin) * channels;
  const ml::Matrix<T> band = lines().slice({0, samples.rows() * area.rows.size()},
                                           {left, left + wanted.columns.size() * channels});
  const ml::IndexVector rows = ml::make_vector(
      samples.exec(), 0, samples.rows() * wanted.rows.size(),
      LineOfPart{wanted.rows.size(), area.rows.size(), wanted.rows.begin - area.rows.begin});
  return {
      ml::Matrix<T>(unchecked_rows(band, rows)).reshaped(samples.rows(), wanted.size() * channels),
      wanted, channels};
}

template <class T>
Images<T> Images<T>::local_mean(int radius) const {
  const auto blurred = [&](const Images& images) {
    const ml::Matrix<T> across = tent_sums(images.lines(), channels, radius);
    return tent_sums(across.reshaped(images.samples.rows(), samples.columns()), across.columns(),
                     radius);
  };
  const auto ones = ml::Matrix<T>::uninitialized(samples.exec(), 1, samples.columns());
  ones.assign(1);
  const ml::Matrix<T> means = blurred(*this);
  return with(means.assign(divide(means, transpose(blurred(with(ones)).row(0)))));
}

PLAIT_INSTANTIATE_STRUCT(Images);

}  // namespace plait::neuro::detail
