#pragma once

#include <plait/core/communicator.hpp>

#include <string>

namespace plait {

/// For a `main` that has not started MPI and Kokkos itself: starts both and ends them.
/// Nothing else in the library does. `--kokkos-*` arguments are consumed. If a launcher has started
/// several processes that MPI does not join, each writes a warning to standard error.
class Runtime {
 public:
  Runtime(int& argc, char**& argv);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  const Communicator& world() const { return world_; }

  /// Ends every rank with this status: for a failure that the others cannot know of.
  [[noreturn]] void abort(int status) const;

 private:
  Communicator world_;
  bool started_mpi_ = false;
};

struct BuildInfo {
  std::string version;
  std::string execution_space;
  std::string simd;
  std::string kokkos_version;
  int threads;
  bool mpi;
};

/// Kokkos must be running.
BuildInfo build_info();

}  // namespace plait
