#include <plait/core/communicator.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>

namespace plait {

double Communicator::memory_per_rank() const {
  int on_node = 1;
#ifdef PLAIT_ENABLE_MPI
  if (size_ > 1) {
    require_all_present();
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(native(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &on_node);
    MPI_Comm_free(&node);
  }
#endif
  return reduced(std::min(available_host_memory() / on_node, available_memory()), Reduction::min);
}

}  // namespace plait
