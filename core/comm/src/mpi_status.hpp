#pragma once

#include <plait/core/config.hpp>

#ifdef PLAIT_ENABLE_MPI
#include <mpi.h>

namespace plait::detail {

/// For the calls that name no communicator. Some MPIs report their errors to MPI_COMM_WORLD, which
/// is the program's and may ignore them; this hands them to the handler of ours.
inline void check_mpi(int status, MPI_Comm ours) {
  if (status != MPI_SUCCESS) MPI_Comm_call_errhandler(ours, status);
}

}  // namespace plait::detail
#endif
