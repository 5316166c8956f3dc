#include "launcher.hpp"

#include <plait/core/communicator.hpp>
#include <plait/core/error.hpp>

#include <cstdlib>

namespace plait::detail {
namespace {

/// The value of the first of these variables that is set.
std::optional<long> first_number(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return std::nullopt;
}

std::string remedy([[maybe_unused]] bool is_srun) {
#if !defined(PLAIT_ENABLE_MPI)
  return "this Plait was built without MPI, so build it with PLAIT_ENABLE_MPI=ON";
#elif defined(OPEN_MPI)
  return is_srun
             ? "give srun --mpi=pmix, or use Open MPI's mpirun (srun --mpi=list has the choices)"
             : "use the mpirun of Open MPI, which Plait was built with";
#else
  return is_srun ? "give srun --mpi=pmi2 or --mpi=pmix, as your MPI needs (srun --mpi=list has the "
                   "choices)"
                 : "use the mpiexec of the MPI that Plait was built with, which is not Open MPI";
#endif
}

}  // namespace

// These are set by Open MPI, by PMIx and PMI launchers, by Cray's and by Slurm. Inside a job,
// mpirun starts its daemons through srun, so what Slurm says counts last.
std::optional<Launcher> Launcher::find() {
  const auto size = first_number({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"});
  const auto rank = first_number({"PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"});
  const auto tasks = first_number({"SLURM_STEP_NUM_TASKS"});
  if (!size && !rank && !tasks) return std::nullopt;
  const bool is_srun = tasks && !first_number({"OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"});
  const long processes = is_srun ? *tasks : size.value_or(0);
  return Launcher{.processes = processes,
                  .several = processes > 1 || rank.value_or(0) > 0,
                  .is_srun = is_srun,
                  .offers_pmi = size || rank};
}

std::string Launcher::warning() const {
  return text(is_srun ? "srun" : "a launcher", " started ",
              processes > 1 ? text(processes) : "several",
              " processes that MPI does not join, so each that runs does the whole job and writes "
              "the same outputs; ",
              remedy(is_srun));
}

}  // namespace plait::detail
