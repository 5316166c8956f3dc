#include "calibration.hpp"

#include <plait/ml/sum.hpp>

#include <cmath>

namespace plait::ml {
namespace {

struct SigmoidSum {
  enum Name { loss, by_slope, by_offset, slope_slope, slope_offset, offset_offset, count };
};
using SigmoidSums = patterns::Fixed<double, SigmoidSum::count>;

/// A row's part of the loss, of its gradient and of its Hessian.
struct SigmoidTerms {
  const double* decisions;
  const double* signs;
  /// Platt's targets for negative and for positive rows.
  double targets[2];
  Sigmoid sigmoid;

  KOKKOS_FUNCTION SigmoidSums operator()(Index i) const {
    if (signs[i] == 0) return {};
    const double x = decisions[i];
    const double target = targets[signs[i] > 0 ? 1 : 0];
    const double z = sigmoid.slope * x + sigmoid.offset;
    const double p = simd::sigmoid(z);
    const double curvature = p * (1 - p);
    return {simd::softplus(z) - target * z,
            (p - target) * x,
            p - target,
            curvature * x * x,
            curvature * x,
            curvature};
  }
};

class SigmoidLoss {
 public:
  SigmoidLoss(const Exec& exec, const std::vector<double>& decisions,
              const std::vector<double>& signs, const Communicator& ranks)
      : decisions_(exec, upload(exec, label, decisions)),
        signs_(Vector<double>(exec, upload(exec, label, signs)).over_ranks(ranks)),
        negatives_(static_cast<double>(sum(signs_ < 0))),
        positives_(static_cast<double>(sum(signs_ > 0))) {}

  Sigmoid start() const { return {0, std::log((positives_ + 1) / (negatives_ + 1))}; }

  SigmoidSums at(Sigmoid sigmoid) const {
    const SigmoidTerms terms{decisions_.data(),
                             signs_.data(),
                             {1 / (negatives_ + 2), 1 - 1 / (positives_ + 2)},
                             sigmoid};
    SigmoidSums total = sum(signs_.exec(), 0, signs_.size(), terms);
    signs_.ranks().all_reduce(std::span<double>(total.entries));
    return total;
  }

 private:
  static constexpr const char* label = "plait::ml::calibration";

  Vector<double> decisions_;
  Vector<double> signs_;
  double negatives_;
  double positives_;
};

}  // namespace

/// Newton's method, halving any step that raises the loss.
Sigmoid fit_sigmoid(const Exec& exec, const std::vector<double>& decisions,
                    const std::vector<double>& signs, const Communicator& ranks) {
  using enum SigmoidSum::Name;
  const SigmoidLoss problem(exec, decisions, signs, ranks);
  Sigmoid best = problem.start();
  SigmoidSums here = problem.at(best);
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
      const SigmoidSums there = problem.at(next);
      if (!(there[loss] < here[loss])) continue;
      best = next;
      here = there;
      break;
    }
  }
  return best;
}

}  // namespace plait::ml
