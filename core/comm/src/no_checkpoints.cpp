#include <plait/core/training_state.hpp>

#ifndef PLAIT_ENABLE_IO
namespace plait {

std::unique_ptr<Checkpoints> open_checkpoints(const CheckpointOptions& options,
                                              const TrainingState& /*state*/,
                                              const Communicator& /*ranks*/) {
  require(options.path.empty(), options.path,
          ": a checkpoint is asked for, but Plait was built with PLAIT_ENABLE_IO=OFF");
  return std::make_unique<Checkpoints>();
}

}  // namespace plait
#endif
