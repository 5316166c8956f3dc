// Parameters that differ by data row. Every entry becomes a run of one copy for each row, so lanes
// go along the rows in the parameters just as they do in the arena.
#include <algorithm>

#include "planning/program.hpp"

namespace plait::circuits::detail {
namespace {

void spread(Location& location, int copies) {
  if (location.offset >= 0) location.offset *= copies;
}

void spread(ParameterStep& step, int copies) {
  for (Location* location : {&step.target, &step.left, &step.right}) spread(*location, copies);
  if (step.kind != StepKind::contract) {
    step.axes[0].extent *= copies;
    return;
  }
  if (step.axes[0].extent > 1) {
    std::copy_backward(step.axes, step.axes + step.axis_count, step.axes + step.axis_count + 1);
    ++step.axis_count;
    ++step.parallel;
  }
  for (Axis& axis : step.axes)
    axis = Axis{axis.extent, axis.target * copies, axis.left * copies, axis.right * copies};
  step.axes[0] = Axis{copies, 1, 1, 1};
}

void spread(ParameterProgram& parameters, int copies) {
  for (StepLists* lists : {&parameters.forward, &parameters.backward}) {
    for (ParameterStep& step : lists->steps) spread(step, copies);
  }
  std::vector<double> constants;
  for (const double value : parameters.constants) constants.insert(constants.end(), copies, value);
  parameters.constants = std::move(constants);
  parameters.derived_size *= copies;
  parameters.partial_size *= copies;
}

}  // namespace

void spread_over_rows(Program& program) {
  const int copies = program.options.batch;
  spread(program.parameters, copies);
  for (Op& op : program.ops) {
    for (Location* location : {&op.weights, &op.gradient, &op.integral, &op.integral_gradient})
      spread(*location, copies);
  }
  for (DensityLeaf& leaf : program.density_leaves) {
    for (Location& location : leaf.parameters) spread(location, copies);
    for (Location& location : leaf.gradients) spread(location, copies);
    spread(leaf.log_partition, copies);
    spread(leaf.log_partition_gradient, copies);
  }
}

}  // namespace plait::circuits::detail
