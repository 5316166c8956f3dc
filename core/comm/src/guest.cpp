#include <plait/core/detail/plain.hpp>
#include <plait/core/guest.hpp>

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

#include <unistd.h>

#include <array>
#include <fstream>
#include <memory>

#ifdef KOKKOS_ENABLE_OPENMP
#include <omp.h>
#endif

#include "start_kokkos.hpp"

namespace plait {

namespace {

/// By the kernel's flag PF_FORKNOEXEC, in the ninth field.
[[maybe_unused]] bool is_forked_process() {
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 9; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & 0x40U) != 0;
}

}  // namespace

GuestRuntime::GuestRuntime() {
#ifdef KOKKOS_ENABLE_OPENMP
  made_after_fork_ = is_forked_process();
  threads_ = omp_get_max_threads();
#endif
}

GuestRuntime::Turn GuestRuntime::take_turn() {
  Turn turn(mutex_);
  if (!Kokkos::is_initialized()) {
#ifdef KOKKOS_ENABLE_OPENMP
    // Kokkos sets OpenMP's count, which other libraries on this thread go by.
    const int theirs = omp_get_max_threads();
    omp_set_num_threads(threads_);
#endif
    int argc = 0;
    std::array<char*, 1> argv{};
    detail::start_kokkos(argc, argv.data());
    started_kokkos_ = true;
#ifdef KOKKOS_ENABLE_OPENMP
    omp_set_num_threads(theirs);
#endif
  }
  adopt_this_thread();
  return turn;
}

GuestRuntime::Turn GuestRuntime::try_turn() {
  Turn turn(mutex_, std::try_to_lock);
  if (turn.owns_lock()) adopt_this_thread();
  return turn;
}

bool GuestRuntime::came_through_fork() const { return made_after_fork_ && gettid() == getpid(); }

/// Kokkos 3 lets only the thread that started it launch kernels.
void GuestRuntime::adopt_this_thread() {
#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 40000
  auto& pool = Kokkos::Impl::t_openmp_instance;
  if (thread_pool_ == nullptr) thread_pool_ = pool;
  pool = static_cast<plait::detail::Plain<decltype(pool)>>(thread_pool_);
#endif
}

GuestRuntime::Turn GuestRuntime::before_fork() {
  Turn turn(mutex_);
#ifdef KOKKOS_ENABLE_OPENMP
  // Another library may have started them. Those of an earlier fork are not there to be ended.
  if (!came_through_fork()) omp_pause_resource_all(omp_pause_soft);
#endif
  return turn;
}

/// The mutex knows its holder by a thread number that the child does not have.
void GuestRuntime::after_fork(Turn& turn) {
  turn.release();
  std::construct_at(&mutex_);
}

void GuestRuntime::finish() {
  const Turn turn(mutex_);
  if (!std::exchange(started_kokkos_, false)) return;
  adopt_this_thread();
  Kokkos::finalize();
}

Communicator communicator_of_handle([[maybe_unused]] int handle) {
#ifdef PLAIT_ENABLE_MPI
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  require(started != 0 && ended == 0, "the MPI that Plait was built with is not running; ",
          "expected a communicator of that same library");
  return Communicator(MPI_Comm_f2c(handle));
#else
  fail("this Plait was built without MPI, and takes no communicator");
#endif
}

}  // namespace plait
