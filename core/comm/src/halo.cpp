#include <plait/core/halo.hpp>

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/machine.hpp>
#include <plait/core/neighbour_exchange.hpp>

#include <utility>

namespace plait {
namespace {

/// An overlap in entries, with its place in the messages. One that a tile has with itself goes
/// through a buffer of its own, and receives what its partner sent.
struct HaloPiece {
  int top, rows;
  int left, run;
  Index sent_at, received_at;
  bool is_local, flips_rows, flips_columns;
};

/// A block takes a band of one sample's rows, and the pieces in turn, since they meet at corners.
template <class T>
struct MoveHaloPieces {
  static constexpr int band_rows = work_sizes<>.block_threads > 1 ? 2 : 64;

  T* tile;
  T* messages;
  T* local;
  const HaloPiece* pieces;
  int piece_count;
  HaloShape shape;
  bool outward;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index sample = block.index() % shape.samples;
    const auto band = static_cast<int>(block.index() / shape.samples) * band_rows;
    const auto channels = static_cast<int>(shape.channels);
    for (int i = 0; i < piece_count; ++i) {
      const HaloPiece piece = pieces[i];
      const int first = simd::max(band, piece.top);
      const int rows = simd::min(band + band_rows, piece.top + piece.rows) - first;
      if (rows <= 0) continue;
      T* const message = (piece.is_local ? local : messages) +
                         (outward ? piece.sent_at : piece.received_at) +
                         sample * piece.rows * piece.run;
      const auto move = [&](int y, auto at, int shift) PLAIT_INLINE {
        const int row = first + y - piece.top;
        T* const held =
            tile + (sample * shape.rows + first + y) * shape.columns * channels + piece.left;
        T* const sent =
            message + Index{piece.flips_rows ? piece.rows - 1 - row : row} * piece.run + shift;
        outward ? at.store(sent, at.load(held)) : at.store(held, at.load(held) + at.load(sent));
      };
      if (!piece.flips_columns) {
        block.template for_each_slice<T>(rows, piece.run,
                                         [&](int y, auto at) PLAIT_INLINE { move(y, at, 0); });
        continue;
      }
      block.for_each(rows * piece.run, [&](int entry) {
        const int x = entry % piece.run;
        move(entry / piece.run, simd::Slice<T>{x, 1},
             piece.run - channels - 2 * (x - x % channels));
      });
    }
  }
};

const HaloShape& checked(const ProcessGrid& grid, const HaloShape& shape) {
  grid.tiles().fail_together([&] {
    require((grid.shape().rows == 1 || shape.rows >= 2 * shape.shared_rows) &&
                (grid.shape().columns == 1 || shape.columns >= 2 * shape.shared_columns),
            "a tile with its halo is ", shape.rows, " x ", shape.columns, "; expected at least ",
            2 * shape.shared_rows, " x ", 2 * shape.shared_columns);
  });
  return shape;
}

}  // namespace

template <class T>
struct HaloExchange<T>::State {
  HaloShape shape;
  Array<HaloPiece, 1> pieces;
  Array<T, 1> local;
  NeighbourExchange<T> exchange;
  T* tile_in_flight = nullptr;

  void move_pieces(const Exec& exec, T* tile, bool outward) const {
    T* const messages = (outward ? exchange.outgoing() : exchange.incoming()).data();
    for_each_block(
        outward ? "plait::core::pack_halo" : "plait::core::add_halo", exec,
        {.blocks = shape.samples * ceil_div(shape.rows, Index{MoveHaloPieces<T>::band_rows}),
         .multiplies = false},
        MoveHaloPieces<T>{tile, messages, local.data(), pieces.data(),
                          static_cast<int>(pieces.size()), shape, outward});
  }
};

template <class T>
HaloExchange<T>::HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
                              HaloOptions options)
    : HaloExchange(exec, grid, checked(grid, shape), options,
                   overlaps_of(grid.shape(), grid.position(), shape)) {}

template <class T>
HaloExchange<T>::HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
                              HaloOptions options, const std::vector<Overlap>& overlaps) {
  grid.tiles().fail_together([&] {
    // Messages go through the whole grid's communicator, where a rank that has failed answers them.
    const int first_tile = grid.world().rank() - grid.tiles().rank();
    std::vector<Neighbour> neighbours;
    std::vector<HaloPiece> pieces;
    Index sent = 0;
    Index kept = 0;
    for (const Overlap& overlap : overlaps) {
      const Rectangle& box = overlap.box;
      const Index entries = shape.samples * box.size() * shape.channels;
      if (entries == 0) continue;
      const bool is_local = overlap.partner >= 0;
      Index& end = is_local ? kept : sent;
      pieces.push_back({static_cast<int>(box.rows.begin), static_cast<int>(box.rows.size()),
                        static_cast<int>(box.columns.begin * shape.channels),
                        static_cast<int>(box.columns.size() * shape.channels), end, end, is_local,
                        overlap.flips_rows, overlap.flips_columns});
      end += entries;
      if (is_local) continue;
      if (neighbours.empty() || neighbours.back().rank != first_tile + overlap.neighbour)
        neighbours.push_back({first_tile + overlap.neighbour, 0});
      const Index length = neighbours.back().entries += entries;
      require(length <= simd::largest<int> / Index{sizeof(T)}, "a halo message has ", length,
              " entries; expected less than 2 GiB: use a smaller batch");
    }
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (pieces[i].is_local) pieces[i].received_at = pieces[overlaps[i].partner].sent_at;
    }
    state_ = std::make_unique<State>(
        State{shape,
              upload(exec, "plait::core::halo_pieces", pieces),
              allocate<T>(exec, "plait::core::halo_across_borders", kept),
              {exec, options.gpu_aware_mpi ? grid.world().with_gpu_aware_mpi() : grid.world(),
               neighbours}});
  });
}

template <class T>
HaloExchange<T>::HaloExchange(HaloExchange&&) noexcept = default;
template <class T>
HaloExchange<T>& HaloExchange<T>::operator=(HaloExchange&&) noexcept = default;
template <class T>
HaloExchange<T>::~HaloExchange() = default;

template <class T>
void HaloExchange<T>::start(const Exec& exec, const AnyView<T, 4>& view) {
  const Array<T, 4>& tile = view.in_place("the tile of a halo exchange");
  State& state = *state_;
  const HaloShape& shape = state.shape;
  if (extent(tile, 0) != shape.samples || extent(tile, 1) != shape.rows ||
      extent(tile, 2) != shape.columns || extent(tile, 3) != shape.channels) {
    require_shape("the tile of a halo exchange", shape_of(tile),
                  {shape.samples, shape.rows, shape.columns, shape.channels});
  }
  if (state.pieces.size() == 0) return;
  finish(exec);
  state.move_pieces(exec, tile.data(), true);
  state.exchange.start(exec);
  state.tile_in_flight = tile.data();
}

template <class T>
void HaloExchange<T>::finish(const Exec& exec) {
  State& state = *state_;
  if (state.tile_in_flight == nullptr) return;
  state.exchange.finish(exec);
  state.move_pieces(exec, std::exchange(state.tile_in_flight, nullptr), false);
}

PLAIT_INSTANTIATE_CLASS(HaloExchange);

}  // namespace plait
