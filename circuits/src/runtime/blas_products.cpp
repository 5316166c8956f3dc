#include "runtime/blas_products.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <array>
#include <map>

namespace plait::circuits::detail {

template <class T>
BlasProducts<T>::BlasProducts(const Exec& exec, const Program& program,
                              const Workspace<T>& workspace)
    : multiply_(program.options.multiply), stages_(program.stage_starts.size() - 1) {
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    std::map<std::array<int, 4>, std::vector<const Op*>> by_shape;
    for (const int index :
         program.ops_of(program.stage_starts[stage], program.stage_starts[stage + 1])) {
      const Op& op = program.ops[index];
      if (!op.by_blas) continue;
      by_shape[{op.out.rows, op.depth, program.edges[op.first_edge].slot.rows,
                op.weights.pool == Pool::packed}]
          .push_back(&op);
      if (op.kind == OpKind::tucker) stages_[stage].has_tucker = true;
    }
    for (const auto& group : by_shape) {
      add_forward(exec, program, workspace, group.second, stages_[stage].forward);
      if (program.options.retention >= Retention::gradient)
        add_backward(exec, program, workspace, group.second, stages_[stage].backward);
    }
  }
}

template <class T>
template <class OperandsOf>
typename BlasProducts<T>::List BlasProducts<T>::add(const Exec& exec, ProductShape shape,
                                                    BatchedGemmOptions options,
                                                    const std::vector<const Op*>& ops,
                                                    Interval tiles, const OperandsOf& operands_of) {
  std::vector<Operands> operands;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    for (const Op* op : ops) operands.push_back(operands_of(*op, static_cast<int>(tile)));
  }
  if (!products_) products_.emplace();
  options.multiply = multiply_;
  return {products_->add(exec, shape, operands, options), std::ssize(ops), tiles};
}

template <class T>
void BlasProducts<T>::add_forward(const Exec& exec, const Program& program,
                                  const Workspace<T>& workspace, const std::vector<const Op*>& ops,
                                  std::vector<List>& lists) {
  const Op& first = *ops.front();
  const int depth = program.edges[first.first_edge].slot.rows;
  lists.push_back(add(exec, {first.depth / depth * first.out.rows, program.width, depth}, {}, ops,
                      {0, program.tiles()}, [&](const Op& op, int tile) {
                        const bool packed = op.weights.pool == Pool::packed;
                        return Operands{
                            packed ? nullptr : workspace.at(op.weights),
                            workspace.row(tile, program.edges[op.first_edge].slot.first),
                            workspace.row(tile, op.kind == OpKind::tucker ? op.work : op.out.first),
                            packed ? workspace.packed + op.weights.offset : nullptr};
                      }));
}

// The gradients of the weights come first: that of an outer product takes its place.
template <class T>
void BlasProducts<T>::add_backward(const Exec& exec, const Program& program,
                                   const Workspace<T>& workspace, std::vector<const Op*> ops,
                                   std::vector<List>& lists) {
  const int outputs = ops.front()->out.rows;
  const int depth = ops.front()->depth;
  const List to_inputs = add(
      exec, {depth, program.width, outputs}, {.transpose_left = false}, ops, {0, program.tiles()},
      [&](const Op& op, int tile) {
        const bool outer = op.kind == OpKind::tucker;
        return Operands{
            workspace.at(op.weights), workspace.row(tile, op.adjoint),
            workspace.row(tile, outer ? op.backward_work : program.edges[op.first_edge].adjoint)};
      });
  std::erase_if(ops, [](const Op* op) { return !op->has_gradient(); });
  // The tiles of one call add to different copies.
  const int copies = program.gradient_copies;
  for (int first = 0; first < program.tiles() && !ops.empty(); first += copies) {
    lists.push_back(add(
        exec, {depth, outputs, program.width},
        {.transpose_left = false, .transpose_right = true, .accumulate = true}, ops,
        {first, std::min(first + copies, program.tiles())}, [&](const Op& op, int tile) {
          return Operands{workspace.row(tile, op.backward_work), workspace.row(tile, op.adjoint),
                          workspace.at(op.gradient) + Index{tile - first} * depth * outputs};
        }));
  }
  lists.push_back(to_inputs);
}

template <class T>
void BlasProducts<T>::run(const Exec& exec, const std::vector<List>& lists, int tiles) const {
  if (!products_) return;
  for (const List& list : lists) {
    const Index count = std::min<Index>(tiles, list.tiles.end) - list.tiles.begin;
    if (count > 0) products_->run(exec, list.number, list.per_tile * count);
  }
}

PLAIT_INSTANTIATE_CLASS(BlasProducts);

}  // namespace plait::circuits::detail
