#include "runtime/blas_products.hpp"

#include <map>

namespace plait::circuits::detail {

template <class T>
BlasProducts<T>::BlasProducts(const Exec& exec, const Program& program,
                              const Workspace<T>& workspace)
    : stages_(program.stage_starts.size() - 1) {
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    std::map<std::pair<int, int>, std::vector<const Op*>> by_shape;
    for (int i = program.task_starts[program.stage_starts[stage]];
         i < program.task_starts[program.stage_starts[stage + 1]]; ++i) {
      const Op& op = program.ops[program.order[i]];
      if (!op.by_blas) continue;
      const int depth = program.edges[op.first_edge].slot.rows;
      by_shape[{op.depth / depth * op.out.rows, depth}].push_back(&op);
    }
    for (const auto& [shape, ops] : by_shape) {
      std::vector<typename BatchedGemm<T>::Operands> operands;
      for (int tile = 0; tile < program.tiles(); ++tile) {
        for (const Op* op : ops) {
          operands.push_back(
              {workspace.at(op->weights),
               workspace.row(tile, program.edges[op->first_edge].slot.first),
               workspace.row(tile, op->kind == OpKind::tucker ? op->work : op->out.first)});
        }
      }
      if (!products_) products_.emplace();
      const int number = products_->add(exec, {shape.first, program.width, shape.second}, operands);
      stages_[stage].push_back({number, std::ssize(ops)});
    }
  }
}

template <class T>
void BlasProducts<T>::run(const Exec& exec, int stage, int tiles) const {
  if (!products_) return;
  for (const List& list : stages_[stage]) products_->run(exec, list.number, list.per_tile * tiles);
}

template class BlasProducts<float>;
template class BlasProducts<double>;

}  // namespace plait::circuits::detail
