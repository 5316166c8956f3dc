// The checkpoints of training_state.hpp, in the files of a Checkpointer.
#include <plait/core/checkpoint.hpp>

namespace plait {
namespace {

class GroupSnapshot : public Snapshot {
 public:
  explicit GroupSnapshot(const io::Group& group) : group_(group) {}

  std::string location() const override { return group_.location(); }
  Shape shape(const std::string& name) const override { return group_.dataset(name).shape(); }

 private:
  void write_entries(const std::string& name, Stored values, const Shape& shape) const override {
    std::visit([&](auto entries) { group_.write(name, entries, shape); }, values);
  }
  void read_entries(const std::string& name, Wanted values) const override {
    std::visit([&](auto entries) { group_.read_into(name, entries); }, values);
  }

  void write_stretches(const std::string& name, Index size, Stored values,
                       std::span<const Stretch> stretches) const override {
    std::visit(
        [&]<class T>(std::span<const T> entries) {
          const io::Dataset dataset = group_.create_dataset<T>(name, {size});
          for (const Stretch& one : stretches)
            dataset.write_flat(one.stored, entries.subspan(one.held, one.size));
        },
        values);
  }
  void read_stretches(const std::string& name, Wanted values,
                      std::span<const Stretch> stretches) const override {
    const io::Dataset dataset = group_.dataset(name);
    std::visit(
        [&](auto entries) {
          for (const Stretch& one : stretches)
            dataset.read_flat(one.stored, entries.subspan(one.held, one.size));
        },
        values);
  }

  const io::Group& group_;
};

class FileCheckpoints : public Checkpoints {
 public:
  FileCheckpoints(const CheckpointOptions& options, const TrainingState& state,
                  const Communicator& ranks)
      : file_(options, state.kind, state.settings, ranks, state.layout),
        save_([save = state.save](const io::Group& group) { save(GroupSnapshot(group)); }),
        load_([load = state.load](const io::Group& group) { load(GroupSnapshot(group)); }) {
    file_.accept_other_start_if(state.started_from_result);
  }

  Index resume() override { return file_.resume(load_); }
  void after_step(Index steps_done) override { file_.after_step(steps_done, save_); }
  void finish(Index steps_done) override { file_.finish(steps_done, save_); }

 private:
  Checkpointer file_;
  Checkpointer::Visit save_;
  Checkpointer::Visit load_;
};

}  // namespace

std::unique_ptr<Checkpoints> open_checkpoints(const CheckpointOptions& options,
                                              const TrainingState& state,
                                              const Communicator& ranks) {
  return std::make_unique<FileCheckpoints>(options, state, ranks);
}

}  // namespace plait
