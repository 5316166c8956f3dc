#pragma once

#include <optional>
#include <string>

namespace plait::detail {

/// What started this process, as its environment tells.
struct Launcher {
  /// The processes that it started; 0 if it tells only that there are several, or nothing.
  long processes = 0;
  bool several = false;
  bool is_srun = false;
  /// Whether it offers an interface through which an MPI finds the other processes.
  bool offers_pmi = false;

  /// Nothing for a process that no launcher started.
  static std::optional<Launcher> find();

  /// For when MPI does not join the processes, with the remedy.
  std::string warning() const;
};

}  // namespace plait::detail
