// The checkpoints of `run_training`, in the files of a Checkpointer.
#include <plait/core/checkpoint.hpp>
#include <plait/core/io/group_fields.hpp>

namespace plait {
namespace {

class FileCheckpoints : public detail::Checkpoints {
 public:
  FileCheckpoints(const Run& run, const Training& training)
      : run_(run), training_(training), file_(run.checkpoint, training.identity, run.ranks) {}

  Index resume() override { return file_.resume(state(Fields::Direction::read)); }
  void after_step(Index done) override { file_.after_step(done, state(Fields::Direction::write)); }
  void finish(Index done) override { file_.finish(done, state(Fields::Direction::write)); }

 private:
  Checkpointer::Visit state(Fields::Direction direction) const {
    return [this, direction](const io::Group& group) {
      training_.state(io::GroupFields(run_.exec, group, direction));
    };
  }

  const Run& run_;
  const Training& training_;
  Checkpointer file_;
};

}  // namespace

std::unique_ptr<detail::Checkpoints> detail::open_checkpoints(const Run& run,
                                                              const Training& training) {
  return std::make_unique<FileCheckpoints>(run, training);
}

}  // namespace plait
