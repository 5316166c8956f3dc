// The launches that may follow a stage of the backward pass.

#include "kernels/gradient_tile.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct AddPieces {
  ProgramTables tables;
  Workspace<T> workspace;
  const GradientPiece* pieces;
  int copies;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const GradientPiece piece = pieces[block.index() / copies];
    const auto copy = static_cast<int>(block.index() % copies);
    for (int index = copy; index < workspace.tiles(); index += copies) {
      const Tile<T, Block> tile(block, tables, workspace, index, copy);
      GradientTile<T, Block>(tile).add(tables.ops[piece.op], piece.first, piece.end, {});
    }
  }
};

/// With the BLAS, a task is one operation. A block takes one factor of one tile.
template <class T>
struct SplitOuterGradients {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_task;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const auto h = static_cast<int>(block.index() % 2);
    const Index task = first_task + block.index() / 2 / workspace.tiles();
    if (tables.task_starts[task] == tables.task_starts[task + 1]) return;
    const Op& op = tables.ops[tables.order[tables.task_starts[task]]];
    if (op.kind != OpKind::tucker || !op.by_blas) return;
    const Tile<T, Block> tile(block, tables, workspace,
                              static_cast<int>(block.index() / 2 % workspace.tiles()));
    const Edge own = tile.edge(op, h);
    const Slot other = tile.edge(op, 1 - h).slot;
    const Index own_step = h == 0 ? other.units : 1;
    const Index other_step = h == 0 ? 1 : own.slot.units;
    tile.for_rows(own.slot.units, [&](int i, auto at) PLAIT_INLINE {
      simd::LaneOf<decltype(at)> sum{};
      for (int j = 0; j < other.units; ++j) {
        sum += at.load(tile.row(op.backward_work + i * own_step + j * other_step)) *
               at.load(tile.row(other.first + j));
      }
      at.store(tile.row(own.adjoint + i), sum);
    });
  }
};

}  // namespace

template <class T>
void add_gradient_pieces(const Exec& exec, const ProgramTables& tables,
                         const Workspace<T>& workspace, std::span<const GradientPiece> pieces,
                         int gradient_copies) {
  for_each_block("plait::circuits::add_gradients", exec,
                 {.blocks = std::ssize(pieces) * gradient_copies,
                  .flush_subnormals = true,
                  .multiply = tables.multiply},
                 AddPieces<T>{tables, workspace, pieces.data(), gradient_copies});
}

template <class T>
void split_outer_gradients(const Exec& exec, const ProgramTables& tables,
                           const Workspace<T>& workspace, Stage stage) {
  for_each_block("plait::circuits::split_outer_gradients", exec,
                 {.blocks = Index{2} * stage.tasks * workspace.tiles(),
                  .flush_subnormals = true,
                  .multiplies = false},
                 SplitOuterGradients<T>{tables, workspace, stage.first_task});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE(T)                                                                  \
  template void add_gradient_pieces(const Exec&, const ProgramTables&, const Workspace<T>&,   \
                                    std::span<const GradientPiece>, int);                     \
  template void split_outer_gradients(const Exec&, const ProgramTables&, const Workspace<T>&, \
                                      Stage);
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_INSTANTIATE(float)
PLAIT_INSTANTIATE(double)
#undef PLAIT_INSTANTIATE

}  // namespace plait::circuits::detail
