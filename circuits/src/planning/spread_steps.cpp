#include <algorithm>
#include <numeric>
#include <span>

#include "planning/parameter_program.hpp"

namespace plait::circuits::detail {
namespace {

constexpr Index wanted_blocks = 256;
constexpr Index least_block_work = 1 << 12;

Index work_of(const ParameterStep& step) {
  Index work = 1;
  for (const Axis& axis : step.axes) work *= axis.extent;
  return work;
}

Index work_of(std::span<const ParameterStep> steps) {
  return std::accumulate(steps.begin(), steps.end(), Index{0},
                         [](Index sum, const ParameterStep& step) { return sum + work_of(step); });
}

/// Steps that together do this one, and write apart.
std::vector<ParameterStep> pieces_of(ParameterStep step) {
  if (step.kind == StepKind::row_maxima || step.operation == Operation::log_softmax) return {step};
  if (step.kind != StepKind::contract) {
    step.axes[0] = {step.axes[0].extent * step.axes[1].extent, 1, 1, 1};
    step.axes[1] = {};
    step.parallel = 1;
  }
  std::vector<ParameterStep> pieces{step};
  // The lanes' axis comes last, and keeps runs that coalesce.
  for (int axis = step.parallel - 1; axis >= 0; --axis) {
    const Axis whole = step.axes[axis];
    const Index wanted =
        std::min(wanted_blocks, work_of(step) / least_block_work) / std::ssize(pieces);
    if (wanted < 2) break;
    const auto length = static_cast<int>(
        round_up(ceil_div(Index{whole.extent}, wanted), Index{axis == 0 ? 32 : 1}));
    for (const ParameterStep& wide : std::exchange(pieces, {})) {
      for (int first = 0; first < whole.extent; first += length) {
        ParameterStep& piece = pieces.emplace_back(wide);
        piece.axes[axis].extent = std::min(length, whole.extent - first);
        piece.target.offset += first * whole.target;
        piece.left.offset += first * whole.left;
        if (piece.right.offset >= 0) piece.right.offset += first * whole.right;
      }
    }
  }
  return pieces;
}

}  // namespace

StepLists spread_over_blocks(const StepLists& lists) {
  using List = std::vector<ParameterStep>;
  std::vector<std::vector<List>> launches(1);
  const Index all_work = work_of(lists.steps);
  for (std::size_t list = 0; list + 1 < lists.starts.size(); ++list) {
    const List steps(lists.steps.begin() + lists.starts[list],
                     lists.steps.begin() + lists.starts[list + 1]);
    const Index work = work_of(steps);
    if (work < all_work / (wanted_blocks / 2) || work < 4 * least_block_work * std::ssize(steps)) {
      launches.front().push_back(steps);
      continue;
    }
    launches.resize(std::max(launches.size(), steps.size()));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const ParameterStep& piece : pieces_of(steps[i])) launches[i].push_back({piece});
    }
  }
  StepLists spread;
  for (const std::vector<List>& launch : launches) {
    if (&launch != launches.data())
      spread.breaks.push_back(static_cast<int>(spread.starts.size()) - 1);
    for (const List& steps : launch) {
      spread.steps.insert(spread.steps.end(), steps.begin(), steps.end());
      spread.starts.push_back(static_cast<int>(spread.steps.size()));
    }
  }
  return spread;
}

}  // namespace plait::circuits::detail
