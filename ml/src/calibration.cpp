#include "calibration.hpp"

#include <plait/core/simd_math.hpp>

#include <array>
#include <cmath>

namespace plait::ml {
namespace {

class SigmoidLoss {
 public:
  enum Sum { loss, by_slope, by_offset, slope_slope, slope_offset, offset_offset, sums };
  using Sums = std::array<double, sums>;

  SigmoidLoss(const std::vector<double>& decisions, const std::vector<double>& signs,
              const Communicator& ranks)
      : decisions_(decisions), signs_(signs), ranks_(ranks) {
    for (const double sign : signs) counts_[sign > 0 ? 1 : 0] += std::abs(sign);
    ranks.all_reduce(std::span<double>(counts_));
  }

  Sigmoid start() const { return {0, std::log((counts_[1] + 1) / (counts_[0] + 1))}; }

  Sums at(Sigmoid sigmoid) const {
    Sums total{};
    for (std::size_t i = 0; i < decisions_.size(); ++i) {
      const double x = decisions_[i];
      const double target = signs_[i] > 0 ? 1 - 1 / (counts_[1] + 2) : 1 / (counts_[0] + 2);
      const double z = sigmoid.slope * x + sigmoid.offset;
      const double p = simd::sigmoid(z);
      const double curvature = p * (1 - p);
      const Sums terms{simd::softplus(z) - target * z,
                       (p - target) * x,
                       p - target,
                       curvature * x * x,
                       curvature * x,
                       curvature};
      for (int k = 0; k < sums; ++k) total[k] += std::abs(signs_[i]) * terms[k];
    }
    ranks_.all_reduce(std::span<double>(total));
    return total;
  }

 private:
  const std::vector<double>& decisions_;
  const std::vector<double>& signs_;

  const Communicator& ranks_;
  /// Of negative and of positive rows.
  std::array<double, 2> counts_{};
};

}  // namespace

/// Newton's method, halving any step that raises the loss.
Sigmoid fit_sigmoid(const std::vector<double>& decisions, const std::vector<double>& signs,
                    const Communicator& ranks) {
  using enum SigmoidLoss::Sum;
  const SigmoidLoss problem(decisions, signs, ranks);
  Sigmoid best = problem.start();
  SigmoidLoss::Sums here = problem.at(best);
  for (int iteration = 0; iteration < 100; ++iteration) {
    // The ridge keeps a step finite when all decisions are equal.
    const double a = here[slope_slope] * (1 + 1e-9) + 1e-100;
    const double b = here[slope_offset];
    const double c = here[offset_offset] * (1 + 1e-9) + 1e-100;
    const Sigmoid step{(c * here[by_slope] - b * here[by_offset]) / (a * c - b * b),
                       (a * here[by_offset] - b * here[by_slope]) / (a * c - b * b)};
    if (!(step.slope * here[by_slope] + step.offset * here[by_offset] > 1e-14 * here[loss])) break;
    for (int halvings = 0;; ++halvings) {
      if (halvings > 30) return best;
      const Sigmoid next{best.slope - std::ldexp(step.slope, -halvings),
                         best.offset - std::ldexp(step.offset, -halvings)};
      const SigmoidLoss::Sums there = problem.at(next);
      if (!(there[loss] < here[loss])) continue;
      best = next;
      here = there;
      break;
    }
  }
  return best;
}

}  // namespace plait::ml
