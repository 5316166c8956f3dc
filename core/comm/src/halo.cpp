#include <plait/core/halo.hpp>

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/neighbour_exchange.hpp>

#include <utility>

namespace plait {
namespace {

/// An overlap in entries: where it starts in one sample of the tile and in the message buffer.
struct HaloPiece {
  Index in_sample;
  Index in_buffer;
  int rows;
  int run;
};

/// A block takes one sample and its pieces in turn, since they meet at the corners.
template <class T>
struct MoveHaloPieces {
  T* tile;
  T* buffer;
  const HaloPiece* pieces;
  int piece_count;
  Index row_stride;
  Index sample_stride;
  bool outward;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    for (int i = 0; i < piece_count; ++i) {
      const HaloPiece piece = pieces[i];
      T* const corner = tile + block.index() * sample_stride + piece.in_sample;
      T* const message = buffer + piece.in_buffer + block.index() * piece.rows * piece.run;
      block.template for_each_slice<T>(piece.rows, piece.run, [&](int y, auto at) PLAIT_INLINE {
        T* const held = corner + y * row_stride;
        T* const sent = message + Index{y} * piece.run;
        if (outward) {
          at.store(sent, at.load(held));
        } else {
          at.store(held, at.load(held) + at.load(sent));
        }
      });
    }
  }
};

std::vector<HaloPiece> pieces_of(const std::vector<Overlap>& overlaps, const HaloShape& shape) {
  std::vector<HaloPiece> pieces;
  Index entries = 0;
  for (const Overlap& overlap : overlaps) {
    const Rectangle& box = overlap.box;
    pieces.push_back({(box.rows.begin * shape.columns + box.columns.begin) * shape.channels,
                      entries, static_cast<int>(box.rows.size()),
                      static_cast<int>(box.columns.size() * shape.channels)});
    entries += overlap.entries;
  }
  return pieces;
}

}  // namespace

template <class T>
struct HaloExchange<T>::State {
  HaloShape shape;
  Array<HaloPiece, 1> pieces;
  NeighbourExchange<T> exchange;
  T* tile_in_flight = nullptr;

  void move_pieces(const Exec& exec, T* tile, bool outward) const {
    T* const buffer = (outward ? exchange.outgoing() : exchange.incoming()).data();
    const Index row_stride = shape.columns * shape.channels;
    for_each_block(outward ? "plait::core::pack_halo" : "plait::core::add_halo", exec,
                   {.blocks = shape.samples},
                   MoveHaloPieces<T>{tile, buffer, pieces.data(), static_cast<int>(pieces.size()),
                                     row_stride, shape.rows * row_stride, outward});
  }
};

template <class T>
HaloExchange<T>::HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
                              HaloOptions options) {
  grid.tiles().fail_together([&] {
    require((grid.shape().rows == 1 || shape.rows >= 2 * shape.shared_rows) &&
                (grid.shape().columns == 1 || shape.columns >= 2 * shape.shared_columns),
            "a tile with its halo is ", shape.rows, " x ", shape.columns, "; expected at least ",
            2 * shape.shared_rows, " x ", 2 * shape.shared_columns);
    const std::vector<Overlap> overlaps = overlaps_of(grid.shape(), grid.position(), shape);
    // Messages go through the whole grid's communicator, where a rank that has failed answers them.
    const int first_tile = grid.world().rank() - grid.tiles().rank();
    std::vector<Neighbour> neighbours;
    for (const Overlap& overlap : overlaps) {
      require(overlap.entries <= simd::largest<int> / Index{sizeof(T)}, "a halo message has ",
              overlap.entries, " entries; expected less than 2 GiB: use a smaller batch");
      neighbours.push_back({first_tile + overlap.neighbour, overlap.entries});
    }
    state_ = std::make_unique<State>(
        State{shape,
              upload(exec, "plait::core::halo_pieces", pieces_of(overlaps, shape)),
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
