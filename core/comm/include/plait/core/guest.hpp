#pragma once

#include <plait/core/communicator.hpp>

#include <mutex>

namespace plait {

/// What `Runtime` is to a `main`, for a library inside a process that it does not own, such as an
/// interpreter. Any of the process's threads may call Plait while it holds a turn. MPI is left to
/// the process.
class GuestRuntime {
 public:
  using Turn = std::unique_lock<std::recursive_mutex>;

  /// Notes how many threads OpenMP offers now, and starts none.
  GuestRuntime();
  GuestRuntime(const GuestRuntime&) = delete;
  GuestRuntime& operator=(const GuestRuntime&) = delete;

  /// Waits for the turn of any other thread to end. The first turn starts Kokkos.
  [[nodiscard]] Turn take_turn();
  /// A turn that owns no lock if another thread has its own now.
  [[nodiscard]] Turn try_turn();
  /// Only waits.
  void wait() { const Turn turn(mutex_); }
  /// A child process has none of its parent's threads, and OpenMP would wait for them. So this ends
  /// those of the calling thread; they start again on demand. Hold the turn across the fork, and
  /// let the child call `after_fork` instead of ending it.
  [[nodiscard]] Turn before_fork();
  void after_fork(Turn& turn);
  /// Whether this thread came through a fork that nothing prepared for, so that OpenMP may take
  /// the parent's threads for its own. Another thread has no such past, and should make the calls.
  bool came_through_fork() const;
  /// Ends Kokkos if this started it. No View may be freed afterwards.
  void finish();

 private:
  void adopt_this_thread();

  std::recursive_mutex mutex_;
  int threads_ = 0;
  bool made_after_fork_ = false;
  bool started_kokkos_ = false;
  void* thread_pool_ = nullptr;
};

/// The ranks of a communicator that another language names by its Fortran handle. Collective.
/// Refused if the MPI that Plait was built with is not the one that runs.
Communicator communicator_of_handle(int handle);

}  // namespace plait
