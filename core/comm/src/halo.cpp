#include <plait/core/halo.hpp>

#include <plait/core/block.hpp>
#include <plait/core/detail/mpi_buffer.hpp>

#include "failure_votes.hpp"

#include <array>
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

}  // namespace

/// The sends and receives of one exchange. They go through the whole grid's communicator, where a
/// rank that has failed can still answer them.
class detail::HaloRequests {
 public:
  HaloRequests() = default;
  HaloRequests(const HaloRequests&) = delete;
  HaloRequests& operator=(const HaloRequests&) = delete;
  ~HaloRequests() { wait(); }

#ifdef PLAIT_ENABLE_MPI
  void post(const Communicator& ranks, int peer, const void* out, void* in, int bytes) {
    constexpr int tag = FailureVotes::exchange_tag;
    MPI_Irecv(in, bytes, MPI_BYTE, peer, tag, ranks.native(), &requests_[posted_++]);
    MPI_Isend(out, bytes, MPI_BYTE, peer, tag, ranks.native(), &requests_[posted_++]);
    ranks.votes_->count_exchange(peer);
  }

  void wait() {
    if (posted_ > 0) MPI_Waitall(std::exchange(posted_, 0), requests_.data(), MPI_STATUSES_IGNORE);
  }

 private:
  /// Two for each of eight neighbours.
  std::array<MPI_Request, 16> requests_{};
  int posted_ = 0;
#else
  // A lone rank has no neighbours.
  void post(const Communicator& /*ranks*/, int /*peer*/, const void* /*out*/, void* /*in*/,
            int /*bytes*/) {}
  void wait() {}
#endif
};

template <class T>
struct HaloExchange<T>::State {
  Communicator ranks;
  /// The rank of this group's first tile.
  int first_tile = 0;
  HaloShape shape;
  std::vector<Overlap> overlaps;
  Array<HaloPiece, 1> pieces;
  Array<T, 1> outgoing, incoming;
  detail::MpiBuffer sent, received;
  T* tile_in_flight = nullptr;
  detail::HaloRequests requests;

  void prepare(const Exec& exec, GridShape grid) {
    require((grid.rows == 1 || shape.rows >= 2 * shape.shared_rows) &&
                (grid.columns == 1 || shape.columns >= 2 * shape.shared_columns),
            "a tile with its halo is ", shape.rows, " x ", shape.columns, "; expected at least ",
            2 * shape.shared_rows, " x ", 2 * shape.shared_columns);
    std::vector<HaloPiece> listed;
    Index entries = 0;
    for (const Overlap& overlap : overlaps) {
      require(overlap.entries <= simd::largest<int> / Index{sizeof(T)}, "a halo message has ",
              overlap.entries, " entries; expected less than 2 GiB: use a smaller batch");
      const Rectangle& box = overlap.box;
      listed.push_back({(box.rows.begin * shape.columns + box.columns.begin) * shape.channels,
                        entries, static_cast<int>(box.rows.size()),
                        static_cast<int>(box.columns.size() * shape.channels)});
      entries += overlap.entries;
    }
    pieces = upload(exec, "plait::core::halo_pieces", listed);
    outgoing = allocate<T>(exec, "plait::core::halo_outgoing", entries);
    incoming = allocate<T>(exec, "plait::core::halo_incoming", entries);
    sent = {ranks, detail::strided_of(outgoing)};
    received = {ranks, detail::strided_of(incoming)};
  }

  void move_pieces(const Exec& exec, T* tile, bool outward) const {
    const Index row_stride = shape.columns * shape.channels;
    for_each_block(outward ? "plait::core::pack_halo" : "plait::core::add_halo", exec,
                   {.blocks = shape.samples},
                   MoveHaloPieces<T>{tile, (outward ? outgoing : incoming).data(), pieces.data(),
                                     static_cast<int>(pieces.size()), row_stride,
                                     shape.rows * row_stride, outward});
  }
};

template <class T>
HaloExchange<T>::HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
                              HaloOptions options) {
  grid.tiles().fail_together([&] {
    state_ = std::make_unique<State>();
    State& state = *state_;
    state.ranks = options.gpu_aware_mpi ? grid.world().with_gpu_aware_mpi() : grid.world();
    state.first_tile = grid.world().rank() - grid.tiles().rank();
    state.shape = shape;
    state.overlaps = overlaps_of(grid.shape(), grid.position(), shape);
    state.prepare(exec, grid.shape());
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
  if (state.overlaps.empty()) return;
  finish(exec);
  state.move_pieces(exec, tile.data(), true);
  state.sent.load(exec);
  state.tile_in_flight = tile.data();

  const PhaseTimer timer(state.ranks.log(), Phase::halo_wait);
  const T* out = state.sent.template span<T>().data();
  T* in = state.received.template span<T>().data();
  for (const Overlap& overlap : state.overlaps) {
    const auto bytes = static_cast<int>(overlap.entries * sizeof(T));
    state.requests.post(state.ranks, state.first_tile + overlap.neighbour, out, in, bytes);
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
  state.received.store(exec);
  state.move_pieces(exec, std::exchange(state.tile_in_flight, nullptr), false);
}

template class HaloExchange<float>;
template class HaloExchange<double>;

}  // namespace plait
