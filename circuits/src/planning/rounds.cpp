#include <algorithm>

#include "planning/program.hpp"

namespace plait::circuits::detail {
namespace {

/// An operation runs where its tensors are. One without any follows the last part among its inputs,
/// so that results only ever cross to later parts, unless a tensor is shared.
void place_ops(Program& program, const Ownership& ownership) {
  program.op_parts.assign(program.ops.size(), 0);
  program.op_rounds.assign(program.ops.size(), 0);
  for (int op = 0; op < std::ssize(program.ops); ++op) {
    int& part = program.op_parts[op];
    for (const Edge& edge : program.inputs_of(op)) part = std::max(part, program.op_parts[edge.op]);
    if (program.op_tensors[op] >= 0) part = ownership.owner_of(program.op_tensors[op]);
    for (const Edge& edge : program.inputs_of(op)) {
      const int ready = program.op_rounds[edge.op] + (program.op_parts[edge.op] != part ? 1 : 0);
      program.op_rounds[op] = std::max(program.op_rounds[op], ready);
    }
  }
}

}  // namespace

void cut_into_rounds(Program& program, const Ownership& ownership) {
  program.part = ownership.part;
  place_ops(program, ownership);
  program.rounds.assign(*std::max_element(program.op_rounds.begin(), program.op_rounds.end()) + 1,
                        {});
  const auto cross = [&](int edge, int reader) {
    const int op = program.edges[edge].op;
    const int maker = program.op_parts[op];
    if (maker == reader) return;
    const Slot& slot = program.ops[op].out;
    Round& round = program.rounds[program.op_rounds[op]];
    round.results.push_back({maker, reader, op, -1, slot.all_rows()});
    if (edge < program.first_output)
      round.gradients.push_back({reader, maker, op, edge, slot.rows});
  };
  for (int op = 0; op < std::ssize(program.ops); ++op) {
    for (int h = 0; h < program.ops[op].edge_count; ++h)
      cross(program.ops[op].first_edge + h, program.op_parts[op]);
  }
  // Every part gets the outputs, and so can start the backward pass for those that it made.
  for (int edge = program.first_output; edge < std::ssize(program.edges); ++edge) {
    for (int part = 0; part < ownership.parts; ++part) cross(edge, part);
  }
  for (Round& round : program.rounds) {
    std::sort(round.gradients.begin(), round.gradients.end());
    std::sort(round.results.begin(), round.results.end());
    round.results.erase(std::unique(round.results.begin(), round.results.end()),
                        round.results.end());
  }
}

}  // namespace plait::circuits::detail
