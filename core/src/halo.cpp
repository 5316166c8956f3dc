#include <plait/core/halo.hpp>

#include <plait/core/block.hpp>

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

/// The sends and receives of one exchange.
class HaloRequests {
 public:
  HaloRequests() = default;
  HaloRequests(const HaloRequests&) = delete;
  HaloRequests& operator=(const HaloRequests&) = delete;
  ~HaloRequests() { wait(); }

#ifdef PLAIT_ENABLE_MPI
  void post(const Communicator& ranks, int neighbour, const void* out, void* in, int bytes) {
    MPI_Irecv(in, bytes, MPI_BYTE, neighbour, 0, ranks.native(), &requests_.emplace_back());
    MPI_Isend(out, bytes, MPI_BYTE, neighbour, 0, ranks.native(), &requests_.emplace_back());
  }

  void wait() {
    if (requests_.empty()) return;
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }

 private:
  std::vector<MPI_Request> requests_;
#else
  // A lone rank has no neighbours.
  void post(const Communicator& /*ranks*/, int /*neighbour*/, const void* /*out*/, void* /*in*/,
            int /*bytes*/) {}
  void wait() {}
#endif
};

}  // namespace

template <class T>
struct HaloExchange<T>::State {
  Communicator ranks;
  HaloShape shape;
  std::vector<Overlap> overlaps;
  Array<HaloPiece, 1> pieces;
  Array<T, 1> outgoing, incoming;
  /// Empty where MPI reads the device's memory.
  std::vector<T> staged_outgoing, staged_incoming;
  T* tile_in_flight = nullptr;
  HaloRequests requests;

  void move_pieces(const Exec& exec, bool outward) const {
    const Index row_stride = shape.columns * shape.channels;
    for_each_block(outward ? "plait::core::pack_halo" : "plait::core::add_halo", exec,
                   {.blocks = shape.samples},
                   MoveHaloPieces<T>{tile_in_flight, (outward ? outgoing : incoming).data(),
                                     pieces.data(), static_cast<int>(pieces.size()), row_stride,
                                     shape.rows * row_stride, outward});
  }
};

template <class T>
HaloExchange<T>::HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
                              HaloOptions options)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.ranks = grid.tiles();
  state.shape = shape;
  state.overlaps = overlaps_of(grid.shape(), grid.position(), shape);
  std::vector<HaloPiece> pieces;
  Index entries = 0;
  grid.tiles().fail_together([&] {
    require((grid.shape().rows == 1 || shape.rows >= 2 * shape.shared_rows) &&
                (grid.shape().columns == 1 || shape.columns >= 2 * shape.shared_columns),
            "a tile with its halo is ", shape.rows, " x ", shape.columns, "; expected at least ",
            2 * shape.shared_rows, " x ", 2 * shape.shared_columns);
    for (const Overlap& overlap : state.overlaps) {
      require(overlap.entries <= simd::largest<int> / Index{sizeof(T)}, "a halo message has ",
              overlap.entries, " entries; expected less than 2 GiB: use a smaller batch");
      const Rectangle& box = overlap.box;
      pieces.push_back({(box.rows.begin * shape.columns + box.columns.begin) * shape.channels,
                        entries, static_cast<int>(box.rows.size()),
                        static_cast<int>(box.columns.size() * shape.channels)});
      entries += overlap.entries;
    }
  });
  state.pieces = upload(exec, "plait::core::halo_pieces", pieces);
  state.outgoing = allocate<T>(exec, "plait::core::halo_outgoing", entries);
  state.incoming = allocate<T>(exec, "plait::core::halo_incoming", entries);
  if (!options.gpu_aware_mpi) {
    state.staged_outgoing.resize(entries);
    state.staged_incoming.resize(entries);
  }
}

template <class T>
HaloExchange<T>::HaloExchange(HaloExchange&&) noexcept = default;
template <class T>
HaloExchange<T>& HaloExchange<T>::operator=(HaloExchange&&) noexcept = default;
template <class T>
HaloExchange<T>::~HaloExchange() = default;

template <class T>
void HaloExchange<T>::start(const Exec& exec, const Array<T, 4>& tile) {
  State& state = *state_;
  const HaloShape& shape = state.shape;
  if (extent(tile, 0) != shape.samples || extent(tile, 1) != shape.rows ||
      extent(tile, 2) != shape.columns || extent(tile, 3) != shape.channels) {
    require_shape("the tile of a halo exchange", shape_of(tile),
                  {shape.samples, shape.rows, shape.columns, shape.channels});
  }
  if (state.overlaps.empty()) return;
  finish(exec);
  state.tile_in_flight = tile.data();
  state.move_pieces(exec, true);
  const bool staged = !state.staged_outgoing.empty();
  if (staged) plait::copy(exec, state.staged_outgoing, state.outgoing);
  exec.fence();

  const PhaseTimer timer(state.ranks.log(), Phase::halo_wait);
  const T* out = staged ? state.staged_outgoing.data() : state.outgoing.data();
  T* in = staged ? state.staged_incoming.data() : state.incoming.data();
  for (const Overlap& overlap : state.overlaps) {
    const auto bytes = static_cast<int>(overlap.entries * sizeof(T));
    state.requests.post(state.ranks, overlap.neighbour, out, in, bytes);
    state.ranks.log().count_message(Phase::halo_wait, bytes);
    out += overlap.entries;
    in += overlap.entries;
  }
}

template <class T>
void HaloExchange<T>::finish(const Exec& exec) {
  State& state = *state_;
  if (state.tile_in_flight == nullptr) return;
  {
    const PhaseTimer timer(state.ranks.log(), Phase::halo_wait);
    state.requests.wait();
  }
  if (!state.staged_incoming.empty()) plait::copy(exec, state.incoming, state.staged_incoming);
  state.move_pieces(exec, false);
  state.tile_in_flight = nullptr;
}

template class HaloExchange<float>;
template class HaloExchange<double>;

}  // namespace plait
