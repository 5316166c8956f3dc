#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>

#include <memory>
#include <vector>

namespace plait {

struct Neighbour {
  int rank;
  /// How many go there, and how many come back.
  Index entries;
};

/// Swaps entries with a fixed list of ranks, behind other work. Two ranks must list each other with
/// as many entries: that lets one which has thrown inside `fail_together` still answer. Waits and
/// messages are recorded under Phase::halo_wait. T is float or double.
///
/// Several exchanges may be in flight if all ranks start them in one order.
template <class T>
class NeighbourExchange {
 public:
  /// Not collective.
  NeighbourExchange(const Exec& exec, const Communicator& ranks,
                    const std::vector<Neighbour>& neighbours);
  NeighbourExchange(NeighbourExchange&&) noexcept;
  NeighbourExchange& operator=(NeighbourExchange&&) noexcept;
  ~NeighbourExchange();

  /// Each holds the entries of one neighbour after another. Leave both alone from `start` to
  /// `finish`.
  const Array<T, 1>& outgoing() const;
  const Array<T, 1>& incoming() const;

  /// Sends `outgoing` once `exec` has written it.
  void start(const Exec& exec);
  /// Most MPIs move a long message only inside their calls, so call this between pieces of work.
  void advance();
  /// Waits for `incoming`. Does nothing if no exchange is in flight.
  void finish(const Exec& exec);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait
