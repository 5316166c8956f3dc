#include "description/batch_moments.hpp"

#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace plait::neuro::detail {
namespace {

/// A bin is a float's exponent and first two bits, so four bins make a factor of two.
constexpr int bins = 1 << 10;
constexpr int bins_per_tenfold = 13;

struct MagnitudeBin {
  KOKKOS_FORCEINLINE_FUNCTION int operator()(double value) const {
    return static_cast<int>(simd::bit_cast<std::uint32_t>(simd::abs(static_cast<float>(value))) >>
                            21U);
  }
};

}  // namespace

double to_three_digits(double value) {
  if (value == 0) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(std::abs(value))) - 2);
  return std::round(value / unit) * unit;
}

BatchMoments::BatchMoments(Index samples_per_batch)
    : of_samples_(batches * samples_per_batch), top_bins_(of_samples_.size()), of_bins_(bins) {}

void BatchMoments::add(Index first, const ml::Matrix<const double>& samples) {
  if (samples.size() == 0) return;
  std::ranges::copy(ml::column_moments(samples.transposed()), of_samples_.begin() + first);
  std::ranges::transform(row_max(abs(samples)).to_vector(), top_bins_.begin() + first,
                         MagnitudeBin{});
  const auto values = samples.view();
  ml::add_moments(of_bins_, ml::group_moments(samples.exec(), patterns::map(values, MagnitudeBin{}),
                                              values, bins));
}

void BatchMoments::reduce(const Communicator& ranks) {
  ml::join_moments(of_samples_, ranks);
  ml::join_moments(of_bins_, ranks);
  ranks.all_reduce(std::span(top_bins_), Reduction::max);

  double non_zeros = 0;
  for (int bin = 1; bin < bins; ++bin) non_zeros += of_bins_[bin].count;
  int usual = bins - 1;
  for (double above = 0; usual > 0 && (above += of_bins_[usual].count) <= non_zeros / 100;) --usual;
  const int fence = std::min(usual + bins_per_tenfold, bins - 1);

  // The local mean spreads a glitch over its neighbours, so whole samples go if enough remain.
  Index clean = 0;
  for (std::size_t sample = 0; sample < of_samples_.size(); ++sample) {
    if (top_bins_[sample] > fence) continue;
    kept_ += of_samples_[sample];
    ++clean;
  }
  if (4 * clean >= std::ssize(of_samples_)) return;
  kept_ = {};
  for (int bin = 0; bin <= fence; ++bin) kept_ += of_bins_[bin];
}

double BatchMoments::mean() const { return to_three_digits(kept_.mean); }

double BatchMoments::unit_scale(double centre) const {
  const double mean_square = kept_.variance() + (kept_.mean - centre) * (kept_.mean - centre);
  return mean_square > 0 ? to_three_digits(1 / std::sqrt(mean_square)) : 1;
}

}  // namespace plait::neuro::detail
