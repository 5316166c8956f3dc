#include <plait/core/neighbour_exchange.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/detail/mpi_buffer.hpp>

#include "failure_votes.hpp"
#include "mpi_status.hpp"

#include <limits>
#include <utility>

namespace plait {

/// The sends and receives of one exchange, in the form that a rank which has failed can answer.
class detail::ExchangeRequests {
 public:
  ExchangeRequests() = default;
  ExchangeRequests(const ExchangeRequests&) = delete;
  ExchangeRequests& operator=(const ExchangeRequests&) = delete;
  ~ExchangeRequests() { wait(); }

#ifdef PLAIT_ENABLE_MPI
  void reserve(std::size_t neighbours) { requests_.resize(2 * neighbours); }

  void post(const Communicator& ranks, int peer, const void* out, void* in, int bytes) {
    constexpr int tag = FailureVotes::exchange_tag;
    comm_ = ranks.native();
    MPI_Irecv(in, bytes, MPI_BYTE, peer, tag, ranks.native(), &requests_[posted_++]);
    MPI_Isend(out, bytes, MPI_BYTE, peer, tag, ranks.native(), &requests_[posted_++]);
    ranks.votes_->count_exchange(peer);
  }

  void advance() {
    int done = 0;
    if (posted_ > 0)
      check_mpi(MPI_Testall(posted_, requests_.data(), &done, MPI_STATUSES_IGNORE), comm_);
    if (done != 0) posted_ = 0;
  }

  void wait() {
    if (posted_ > 0)
      check_mpi(MPI_Waitall(std::exchange(posted_, 0), requests_.data(), MPI_STATUSES_IGNORE),
                comm_);
  }

 private:
  std::vector<MPI_Request> requests_;
  int posted_ = 0;
  MPI_Comm comm_ = MPI_COMM_NULL;
#else
  // A lone rank has no neighbours.
  void reserve(std::size_t /*neighbours*/) {}
  void post(const Communicator& /*ranks*/, int /*peer*/, const void* /*out*/, void* /*in*/,
            int /*bytes*/) {}
  void advance() {}
  void wait() {}
#endif
};

template <class T>
struct NeighbourExchange<T>::State {
  Communicator ranks;
  std::vector<Neighbour> neighbours;
  Array<T, 1> outgoing, incoming;
  detail::MpiBuffer sent, received;
  bool in_flight = false;
  /// Last, so that it waits before the buffers go.
  detail::ExchangeRequests requests;
};

template <class T>
NeighbourExchange<T>::NeighbourExchange(const Exec& exec, const Communicator& ranks,
                                        const std::vector<Neighbour>& neighbours)
    : state_(std::make_unique<State>()) {
  Index entries = 0;
  for (const auto [rank, count] : neighbours) {
    require(rank >= 0 && rank < ranks.size() && rank != ranks.rank(), "rank ", ranks.rank(),
            " has the neighbour ", rank, "; expected another of the ", ranks.size(), " ranks");
    require(count >= 0 && count <= std::numeric_limits<int>::max() / Index{sizeof(T)},
            "a message to a neighbour has ", count, " entries; expected 0 to less than 2 GiB");
    entries += count;
  }
  State& state = *state_;
  state.ranks = ranks;
  state.requests.reserve(neighbours.size());
  state.neighbours = neighbours;
  state.outgoing = allocate<T>(exec, "plait::core::exchange_outgoing", entries);
  state.incoming = allocate<T>(exec, "plait::core::exchange_incoming", entries);
  state.sent = {ranks, detail::strided_of(state.outgoing)};
  state.received = {ranks, detail::strided_of(state.incoming)};
}

template <class T>
NeighbourExchange<T>::NeighbourExchange(NeighbourExchange&&) noexcept = default;
template <class T>
NeighbourExchange<T>& NeighbourExchange<T>::operator=(NeighbourExchange&&) noexcept = default;
template <class T>
NeighbourExchange<T>::~NeighbourExchange() = default;

template <class T>
const Array<T, 1>& NeighbourExchange<T>::outgoing() const {
  return state_->outgoing;
}

template <class T>
const Array<T, 1>& NeighbourExchange<T>::incoming() const {
  return state_->incoming;
}

template <class T>
void NeighbourExchange<T>::start(const Exec& exec) {
  State& state = *state_;
  if (state.neighbours.empty()) return;
  require(!state.in_flight, "an exchange starts while it is in flight; expected `finish` first");
  state.sent.load(exec);
  state.in_flight = true;

  const PhaseTimer timer(state.ranks.log(), Phase::halo_wait);
  const T* out = state.sent.template span<T>().data();
  T* in = state.received.template span<T>().data();
  for (const auto [rank, entries] : state.neighbours) {
    const auto bytes = static_cast<int>(entries * sizeof(T));
    state.requests.post(state.ranks, rank, out, in, bytes);
    state.ranks.log().count_message(Phase::halo_wait, bytes);
    out += entries;
    in += entries;
  }
}

template <class T>
void NeighbourExchange<T>::advance() {
  if (!state_->in_flight) return;
  const PhaseTimer timer(state_->ranks.log(), Phase::halo_wait);
  state_->requests.advance();
}

template <class T>
void NeighbourExchange<T>::finish(const Exec& exec) {
  State& state = *state_;
  if (!std::exchange(state.in_flight, false)) return;
  {
    const PhaseTimer timer(state.ranks.log(), Phase::halo_wait);
    state.requests.wait();
  }
  state.received.store(exec);
}

PLAIT_INSTANTIATE_CLASS(NeighbourExchange);

}  // namespace plait
