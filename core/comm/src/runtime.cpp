#include <plait/core/runtime.hpp>

#include <plait/core/architecture.hpp>
#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "launcher.hpp"
#include "start_kokkos.hpp"

namespace plait {
namespace {

#ifdef PLAIT_ENABLE_MPI
constexpr bool has_mpi = true;
#else
constexpr bool has_mpi = false;
#endif

/// Under an srun that offers no PMI, Open MPI ends the process as it starts. Other MPIs may still
/// find their way through Slurm's own library.
#ifdef OPEN_MPI
constexpr bool needs_pmi = true;
#else
constexpr bool needs_pmi = false;
#endif

void warn_of(const detail::Launcher& launcher) {
  std::fputs(text("plait: warning: ", launcher.warning(), '\n').c_str(), stderr);
}

}  // namespace

void detail::start_kokkos(int& argc, char** argv) {
  // Kokkos's advice on thread binding would come before the output of every command.
  setenv("KOKKOS_DISABLE_WARNINGS", "TRUE", 0);
#if KOKKOS_VERSION < 30700
  // Today's --kokkos-num-threads had no "num-" then.
  constexpr std::string_view threads_flag = "--kokkos-num-threads";
  for (char* argument : std::span(argv, argc)) {
    if (std::string_view(argument).starts_with(threads_flag)) {
      const std::string renamed = text("--kokkos-threads", argument + threads_flag.size());
      std::copy_n(renamed.c_str(), renamed.size() + 1, argument);
    }
  }
#endif
  // Kokkos would answer the program's --help with its own, which --kokkos-help still gives.
  std::vector<char*> disguised;
  for (char* argument : std::span(argv, argc)) {
    if (std::string_view(argument) == "--help") *disguised.emplace_back(argument) = '+';
  }
  try {
    Kokkos::initialize(argc, argv);
    for (char* argument : disguised) *argument = '-';
  } catch (const std::runtime_error& error) {
    const std::string message = error.what();
    fail("Kokkos could not start: ", message.substr(0, message.find('\n')));
  }
}

Runtime::Runtime(int& argc, char**& argv) {
  // A lone process skips MPI, whose start takes a third of a second and is refused on many login
  // nodes.
  if (const auto launcher = detail::Launcher::find()) {
    const bool cannot_join = !has_mpi || (needs_pmi && !launcher->offers_pmi);
    if (launcher->several && cannot_join) warn_of(*launcher);
#ifdef PLAIT_ENABLE_MPI
    if (launcher->several || !cannot_join) {
      int provided = 0;
      MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
      started_mpi_ = true;
      world_ = Communicator(MPI_COMM_WORLD);
    }
#endif
    if (launcher->several && !cannot_join && world_.size() == 1) warn_of(*launcher);
  }
  detail::start_kokkos(argc, argv);
}

Runtime::~Runtime() {
  Kokkos::finalize();
#ifdef PLAIT_ENABLE_MPI
  world_ = {};
  if (started_mpi_) MPI_Finalize();
#endif
}

void Runtime::abort(int status) const {
#ifdef PLAIT_ENABLE_MPI
  if (started_mpi_) MPI_Abort(MPI_COMM_WORLD, status);
#endif
  std::_Exit(status);
}

BuildInfo build_info() {
  return {.version = PLAIT_VERSION,
          .execution_space = Exec::name(),
          .simd = architecture.simd,
          .kokkos_version = text(KOKKOS_VERSION / 10000, '.', KOKKOS_VERSION / 100 % 100, '.',
                                 KOKKOS_VERSION % 100),
          .threads = HostExec().concurrency(),
          .mpi = has_mpi};
}

}  // namespace plait
