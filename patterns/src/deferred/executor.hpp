#pragma once

#include <plait/core/side_instances.hpp>

#include "deferred/graph.hpp"

namespace plait::patterns::detail {

/// Runs levels of independent ops, and moves their buffers to where they run.
class Executor {
 public:
  Executor(const Exec& exec, Pool& pool, Counts& counts)
      : exec_(exec), pool_(pool), counts_(counts) {}

  void run(std::span<const std::unique_ptr<Op>> level);

  /// Copies the entries if they are current elsewhere only.
  void bring(Storage& storage, Place place);

 private:
  struct Piece {
    Op* op;
    int pass;
    Index first;
    Index last;
  };

  static constexpr int stream_count = 4;

  void provide_memory(const Op& op);
  void launch_on_device();
  void run_on_host();
  void run_pass(int pass);

  const Exec& exec_;
  Pool& pool_;
  Counts& counts_;
  std::optional<SideInstances> streams_;
  Workspace workspace_;
  std::array<Workspace, stream_count> stream_workspaces_;
  PerPlace<std::vector<Op*>> placed_;
  std::vector<Index> scratch_offsets_;
  std::vector<Piece> pieces_;
};

}  // namespace plait::patterns::detail
