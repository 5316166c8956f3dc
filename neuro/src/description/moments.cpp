#include "description/moments.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace plait::neuro::detail {
namespace {

/// A bin is a float's exponent and first two bits, so four bins make a factor of two.
constexpr int bins = 1 << 10;
constexpr int bins_per_tenfold = 13;

int bin_of(double value) {
  return static_cast<int>(std::bit_cast<std::uint32_t>(std::abs(static_cast<float>(value))) >> 21U);
}

}  // namespace

double to_three_digits(double value) {
  if (value == 0) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(std::abs(value))) - 2);
  return std::round(value / unit) * unit;
}

void Moments::Sums::add(const Sums& other) {
  count += other.count;
  values += other.values;
  squares += other.squares;
}

Moments::Moments(Index samples_per_batch)
    : of_samples_(batches * samples_per_batch), top_bins_(of_samples_.size()), of_bins_(bins) {}

void Moments::add(Index sample, double value) {
  const int bin = bin_of(value);
  of_samples_[sample].add({1, value, value * value});
  of_bins_[bin].add({1, value, value * value});
  top_bins_[sample] = std::max(top_bins_[sample], bin);
}

void Moments::reduce(const Communicator& ranks) {
  for (std::vector<Sums>* sums : {&of_samples_, &of_bins_})
    ranks.all_reduce(std::span(&sums->front().count, 3 * sums->size()));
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
    kept_.add(of_samples_[sample]);
    ++clean;
  }
  if (4 * clean >= std::ssize(of_samples_)) return;
  kept_ = {};
  for (int bin = 0; bin <= fence; ++bin) kept_.add(of_bins_[bin]);
}

double Moments::mean() const { return to_three_digits(kept_.values / kept_.count); }

double Moments::unit_scale(double centre) const {
  const double mean_square =
      (kept_.squares - 2 * centre * kept_.values) / kept_.count + centre * centre;
  return mean_square > 0 ? to_three_digits(1 / std::sqrt(mean_square)) : 1;
}

}  // namespace plait::neuro::detail
