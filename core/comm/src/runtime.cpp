#include <plait/core/runtime.hpp>

#include <plait/core/architecture.hpp>
#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace plait {
namespace {

#ifdef PLAIT_ENABLE_MPI
constexpr bool has_mpi = true;

/// A lone process skips MPI, whose start takes a third of a second and is refused on many login
/// nodes. These variables are set by Open MPI, by PMIx and PMI launchers, and by Cray's.
bool started_by_launcher() {
  const std::array names{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK",   "PMI_RANK",
                         "SLURM_STEP_NUM_TASKS", "PALS_RANKID", "ALPS_APP_PE"};
  return std::any_of(names.begin(), names.end(),
                     [](const char* name) { return std::getenv(name) != nullptr; });
}
#else
constexpr bool has_mpi = false;
#endif

void start_kokkos(int& argc, char** argv) {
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

}  // namespace

Runtime::Runtime(int& argc, char**& argv) {
#ifdef PLAIT_ENABLE_MPI
  if (started_by_launcher()) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    started_mpi_ = true;
    world_ = Communicator(MPI_COMM_WORLD);
  }
#endif
  start_kokkos(argc, argv);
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
