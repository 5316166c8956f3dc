#include "description/hole_filling.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "description/local_mean.hpp"

namespace plait::neuro::detail {
namespace {

/// Without tension the spline carries the slopes at a hole's rim too far in. This value gains about
/// 1 dB on square holes of 30 and 60 pixels in photographs.
constexpr double spline_tension = 0.1;

/// The spline over one channel, by conjugate gradients. A step costs only as much as the holes.
class HoleSpline {
 public:
  HoleSpline(std::vector<Index> hidden, Index rows, Index columns)
      : hidden_(std::move(hidden)), size_(rows * columns), columns_(columns), bends_(size_) {
    std::vector<bool> near(size_);
    for (const Index p : hidden_) {
      near[p] = true;
      for_neighbours(p, [&](Index q) { near[q] = true; });
    }
    for (Index p = 0; p < size_; ++p) {
      if (near[p]) near_.push_back(p);
    }
  }

  /// `plane` is zero in the holes.
  void solve(std::vector<double>& plane) {
    std::vector<double> residual = forces(plane);
    std::vector<double> direction(size_);
    double square = dot(residual, residual);
    const double enough = 1e-13 * square;
    double kept = 0;
    for (std::size_t step = 0; square > enough && step < 10 * hidden_.size(); ++step) {
      for (std::size_t i = 0; i < hidden_.size(); ++i)
        direction[hidden_[i]] = residual[i] + kept * direction[hidden_[i]];
      const std::vector<double> change = forces(direction);
      double curvature = 0;
      for (std::size_t i = 0; i < hidden_.size(); ++i)
        curvature -= direction[hidden_[i]] * change[i];
      const double length = square / curvature;
      for (std::size_t i = 0; i < hidden_.size(); ++i) {
        plane[hidden_[i]] += length * direction[hidden_[i]];
        residual[i] += length * change[i];
      }
      const double before = std::exchange(square, dot(residual, residual));
      kept = square / before;
    }
  }

 private:
  static double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  template <class Visit>
  void for_neighbours(Index p, const Visit& visit) const {
    const Index column = p % columns_;
    if (column > 0) visit(p - 1);
    if (column + 1 < columns_) visit(p + 1);
    if (p >= columns_) visit(p - columns_);
    if (p + columns_ < size_) visit(p + columns_);
  }

  double laplacian(const std::vector<double>& plane, Index p) const {
    double sum = 0;
    for_neighbours(p, [&](Index q) { sum += plane[q] - plane[p]; });
    return sum;
  }

  /// t ∇²u − ∇⁴u in the holes.
  std::vector<double> forces(const std::vector<double>& plane) {
    for (const Index p : near_) bends_[p] = laplacian(plane, p);
    std::vector<double> all(hidden_.size());
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = spline_tension * bends_[hidden_[i]] - laplacian(bends_, hidden_[i]);
    return all;
  }

  std::vector<Index> hidden_;
  /// The hidden pixels and their neighbours.
  std::vector<Index> near_;
  Index size_;
  Index columns_;
  std::vector<double> bends_;
};

}  // namespace

template <class T>
void fill_holes(std::span<T> images, std::span<const T> mask, BatchShape shape) {
  const Index pixels = Index{shape.rows} * shape.columns;
  for (Index index = 0; index < shape.samples * shape.channels; ++index) {
    const auto at = [&](Index p) {
      return (index / shape.channels * pixels + p) * shape.channels + index % shape.channels;
    };
    std::vector<Index> hidden;
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    for (Index p = 0; p < pixels; ++p) {
      if (mask[at(p)] == 0) {
        hidden.push_back(p);
      } else {
        lowest = std::min<double>(lowest, images[at(p)]);
        highest = std::max<double>(highest, images[at(p)]);
      }
    }
    if (hidden.empty()) continue;
    if (lowest > highest) lowest = highest = 0;
    std::vector<double> plane(pixels);
    for (Index p = 0; p < pixels; ++p) plane[p] = mask[at(p)] == 0 ? 0 : images[at(p)] - lowest;
    HoleSpline(hidden, shape.rows, shape.columns).solve(plane);
    for (const Index p : hidden)
      images[at(p)] = static_cast<T>(std::clamp(lowest + plane[p], lowest, highest));
  }
}

template <class T>
std::vector<T> depths_in_holes(std::span<const T> mask, BatchShape shape, Plane patch) {
  // The visible share of a patch from which the code is trusted alone, and the spline alone.
  constexpr T trusted = T(0.45);
  constexpr T lost = T(0.3);
  std::vector<T> visible(mask.size());
  for (std::size_t i = 0; i < mask.size(); ++i) visible[i] = mask[i] != 0 ? 1 : 0;
  std::vector<T> depths =
      local_mean<T>(visible, shape, std::max({patch.rows / 2, patch.columns / 2, 1}));
  for (std::size_t i = 0; i < mask.size(); ++i)
    depths[i] = (1 - visible[i]) * std::clamp<T>((trusted - depths[i]) / (trusted - lost), 0, 1);
  return depths;
}

PLAIT_INSTANTIATE(depths_in_holes);
PLAIT_INSTANTIATE(fill_holes);

}  // namespace plait::neuro::detail
