// The launches beside a stage, which spread one operation over several blocks.

#include "kernels/gradient_tile.hpp"
#include "kernels/tucker.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/detail/plain.hpp>

namespace plait::circuits::detail {
namespace {

template <class T>
struct AddPieces {
  ProgramTables tables;
  Workspace<T> workspace;
  const WeightPiece* pieces;
  int copies;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const WeightPiece piece = pieces[block.index() / copies];
    const auto copy = static_cast<int>(block.index() % copies);
    for (int index = copy; index < workspace.tiles(); index += copies) {
      const Tile<T, Block> tile(block, tables, workspace, index, copy);
      GradientTile<T, Block>(tile).add(tables.ops[piece.op], piece.first, piece.end, {});
    }
  }
};

template <class T, class Shape>
struct MultiplyPieces {
  ProgramTables tables;
  Workspace<T> workspace;
  const WeightPiece* pieces;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const WeightPiece piece = pieces[block.index() / workspace.tiles()];
    const Tile<T, Block> tile(block, tables, workspace,
                              static_cast<int>(block.index() % workspace.tiles()));
    const Op& op = tables.ops[piece.op];
    const int outputs = op.out.rows;
    T* const sums = tile.row(op.work + Index{piece.first / op.piece_depth} * outputs);
    tile.with_entries(op.weights, [&](const auto* weights) {
      using Entry = plait::detail::Plain<decltype(*weights)>;
      block.multiply(Shape{ProductShape{outputs, tile.columns, piece.end - piece.first}},
                     Transposed<Entry>{weights + Index{piece.first} * outputs, outputs},
                     outer_rows(tile, op, piece.first), StoreRows<T>{sums, tile.stride});
    });
  }
};

/// Where a piece leaves its share of the fast input's gradient.
KOKKOS_INLINE_FUNCTION Index rows_of_piece(const Op& op, int inner, int piece) {
  return op.backward_work + op.out.rows + Index{inner} * piece;
}

template <class T>
struct PiecesToInputs {
  ProgramTables tables;
  Workspace<T> workspace;
  const WeightPiece* pieces;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const WeightPiece piece = pieces[block.index() / workspace.tiles()];
    const Tile<T, Block> tile(block, tables, workspace,
                              static_cast<int>(block.index() % workspace.tiles()));
    const Op& op = tables.ops[piece.op];
    const int inner = tile.edge(op, 1).slot.units;
    tucker_to_inputs_by_outer_products(tile, op, piece.first / inner, piece.end / inner,
                                       rows_of_piece(op, inner, piece.first / op.piece_depth));
  }
};

/// With the BLAS or pieces, a task is one operation. A block takes one input of one tile.
template <class T>
struct FinishTuckerInputs {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_task;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const auto h = static_cast<int>(block.index() % 2);
    const Index task = first_task + block.index() / 2 / workspace.tiles();
    if (tables.task_starts[task] == tables.task_starts[task + 1]) return;
    const Op& op = tables.ops[tables.order[tables.task_starts[task]]];
    if (op.kind != OpKind::tucker || !(op.by_blas || (op.piece_depth > 0 && h == 1))) return;
    const Tile<T, Block> tile(block, tables, workspace,
                              static_cast<int>(block.index() / 2 % workspace.tiles()));
    const Edge own = tile.edge(op, h);
    const Slot other = tile.edge(op, 1 - h).slot;
    const int own_step = h == 0 ? other.units : 1;
    const int other_step = h == 0 ? 1 : own.slot.units;
    const int units = own.slot.units;
    const StoreRows<T> target{tile.row(own.adjoint), tile.stride};
    if (op.by_blas) {
      const Rows<T> outer{tile.row(op.backward_work), tile.stride};
      const Rows<T> values{tile.row(other.first), tile.stride};
      tile.add_up(
          units, other.units,
          [=](int j, int i, auto at)
              PLAIT_INLINE { return outer(i * own_step + j * other_step, at) * values(j, at); },
          target);
    } else {
      const Rows<T> shares{tile.row(rows_of_piece(op, units, 0)), tile.stride};
      tile.add_up(
          units, op.pieces(),
          [=](int piece, int i, auto at) PLAIT_INLINE { return shares(piece * units + i, at); },
          target);
    }
  }
};

}  // namespace

template <class T>
void add_gradient_pieces(const Exec& exec, const ProgramTables& tables,
                         const Workspace<T>& workspace, std::span<const WeightPiece> pieces,
                         int gradient_copies) {
  for_each_block("plait::circuits::add_gradients", exec,
                 {.blocks = std::ssize(pieces) * gradient_copies,
                  .flush_subnormals = true,
                  .multiply = tables.multiply},
                 AddPieces<T>{tables, workspace, pieces.data(), gradient_copies});
}

// Only teams have pieces, so the host compiles none of their products.
template <class T>
void multiply_pieces([[maybe_unused]] const Exec& exec,
                     [[maybe_unused]] const ProgramTables& tables,
                     [[maybe_unused]] const Workspace<T>& workspace,
                     [[maybe_unused]] std::span<const WeightPiece> pieces) {
  if constexpr (team_form) {
    const std::string label = "plait::circuits::tucker_forward";
    const BlockLaunch launch{.blocks = std::ssize(pieces) * workspace.tiles(),
                             .flush_subnormals = true,
                             .multiply = tables.multiply};
    if (workspace.columns(0) > 64) {
      for_each_block(label, exec, launch,
                     MultiplyPieces<T, WideShape>{tables, workspace, pieces.data()});
    } else {
      for_each_block(label, exec, launch,
                     MultiplyPieces<T, ProductShape>{tables, workspace, pieces.data()});
    }
  }
}

template <class T>
void carry_pieces_back([[maybe_unused]] const Exec& exec,
                       [[maybe_unused]] const ProgramTables& tables,
                       [[maybe_unused]] const Workspace<T>& workspace,
                       [[maybe_unused]] std::span<const WeightPiece> pieces) {
  if constexpr (team_form) {
    for_each_block("plait::circuits::tucker_backward", exec,
                   {.blocks = std::ssize(pieces) * workspace.tiles(),
                    .flush_subnormals = true,
                    .multiply = tables.multiply},
                   PiecesToInputs<T>{tables, workspace, pieces.data()});
  }
}

template <class T>
void finish_tucker_inputs(const Exec& exec, const ProgramTables& tables,
                          const Workspace<T>& workspace, Stage stage) {
  for_each_block("plait::circuits::finish_tucker_inputs", exec,
                 {.blocks = Index{2} * stage.tasks * workspace.tiles(),
                  .flush_subnormals = true,
                  .multiplies = false},
                 FinishTuckerInputs<T>{tables, workspace, stage.first_task});
}

PLAIT_INSTANTIATE(add_gradient_pieces);
PLAIT_INSTANTIATE(multiply_pieces);
PLAIT_INSTANTIATE(carry_pieces_back);
PLAIT_INSTANTIATE(finish_tucker_inputs);

}  // namespace plait::circuits::detail
