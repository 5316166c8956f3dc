#include "description/levels.hpp"

#include <plait/core/detail/instantiate.hpp>

namespace plait::neuro::detail {
namespace {

template <class T>
struct ApplyLevels {
  ml::Reference<T, 2> samples;
  const patterns::Fixed<double, 2>* levels;
  Index groups;
  bool restores;

  KOKKOS_FUNCTION void operator()(Index sample, Index first, Index last) const {
    T* const entries = samples(sample).data;
    for (Index start = first; start < simd::min(first + groups, last); ++start) {
      const auto level = levels[sample * groups + start % groups];
      for (Index k = start; k < last; k += groups)
        entries[k] = static_cast<T>(restores ? entries[k] * level[1] + level[0]
                                             : (entries[k] - level[0]) / level[1]);
    }
  }
};

}  // namespace

template <class T>
Levels<T>::Levels(const Images<T>& images, const Images<T>& mask, const Preparation& preparation,
                  const JoinTiles& join_tiles) {
  if (!preparation.standardize) return;
  ml::Matrix<const T> seen = images.samples;
  if (!mask.empty()) seen = where(mask.samples, images.samples, simd::not_a_number<T>);
  std::vector<ml::Moments> moments;
  if (!preparation.signal) moments = ml::column_moments(seen.transposed());
  for (Index sample = 0; preparation.signal && sample < seen.rows(); ++sample) {
    const auto channels =
        ml::column_moments(seen.row(sample).reshaped(images.area.size(), images.channels));
    moments.insert(moments.end(), channels.begin(), channels.end());
  }
  if (join_tiles) join_tiles(moments);
  // A flat image becomes zeros, and not the rounding of its mean, magnified.
  for (const ml::Moments& group : moments)
    levels_.push_back({group.mean, group.is_flat() ? 1 : group.deviation()});
}

template <class T>
void Levels<T>::apply(const Images<T>& images, bool restores) const {
  if (levels_.empty()) return;
  const ml::Matrix<T>& samples = images.samples;
  const auto levels = upload(samples.exec(), "plait::neuro::levels", levels_);
  patterns::for_each_run(
      "plait::neuro::levels", samples.exec(), samples.rows(), samples.columns(),
      ApplyLevels<T>{samples.local(), levels.data(), size_of(levels) / samples.rows(), restores});
  samples.exec().fence();
}

PLAIT_INSTANTIATE_CLASS(Levels);

}  // namespace plait::neuro::detail
