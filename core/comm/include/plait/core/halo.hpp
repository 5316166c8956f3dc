#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/process_grid.hpp>

#include <memory>

namespace plait {

struct HaloOptions {
  /// Hands device pointers to MPI, even if the grid's communicator is not GPU-aware.
  bool gpu_aware_mpi = false;
};

/// Sums overlapping tiles: after `finish`, an entry that several ranks hold is, on each of them,
/// the sum of what all of them had there at `start`. With zeros in the halo this is the usual halo
/// update. Waits and messages are recorded under Phase::halo_wait.
///
/// Several exchanges may be in flight if all ranks start them in one order.
template <class T>
class HaloExchange {
 public:
  HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
               HaloOptions options = {});
  /// With these overlaps in the place of those that the shape's shared rows and columns make.
  HaloExchange(const Exec& exec, const ProcessGrid& grid, const HaloShape& shape,
               HaloOptions options, const std::vector<Overlap>& overlaps);
  HaloExchange(HaloExchange&&) noexcept;
  HaloExchange& operator=(HaloExchange&&) noexcept;
  ~HaloExchange();

  /// The tile is used in place. Until `finish`, the entries that no neighbour holds are free to
  /// use.
  void start(const Exec& exec, const AnyView<T, 4>& tile);
  /// Does nothing if no exchange is in flight.
  void finish(const Exec& exec);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait
