#include <plait/core/run.hpp>

#include <plait/core/agreement.hpp>

namespace plait {

OptionList options_of(CheckpointOptions& all) {
  return {Option("checkpoint.path", all.path,
                 "Save the run here as it goes; resume from it if it exists")
              .keyword("checkpoint"),
          Option("checkpoint.every_seconds", all.every_seconds, "Time between checkpoints")
              .keyword("checkpoint_seconds")
              .at_least(0),
          Option("checkpoint.every_steps", all.every_steps, "Updates between checkpoints")
              .keyword("checkpoint_steps")
              .at_least(0),
          Option("checkpoint.stop_status", all.stop_status,
                 "The exit status when a signal has stopped the run at a checkpoint")
              .keyword("stop_status")
              .at_least(1)
              .at_most(255),
          Option("checkpoint.restart", all.restart, "Start over, and replace the checkpoint")
              .keyword("restart")};
}

RunRecord detail::run_steps(const Run& run, const Training& training, OpenCheckpoints open) {
  return run.ranks.fail_together([&] {
    require_same(run.ranks, {{"the number of steps", training.steps},
                             {"the checkpoint", run.checkpoint.path}});
    require(run.checkpoint.path.empty() || open != nullptr, run.checkpoint.path,
            ": a checkpoint is asked for, but Plait was built with PLAIT_ENABLE_IO=OFF");
    const auto checkpoints = run.checkpoint.path.empty() ? nullptr : open(run, training);
    const Index first = checkpoints ? checkpoints->resume() : 0;
    const auto work_before = [&](Index step) {
      return training.work_before ? training.work_before(step) : step;
    };
    Progress progress(run.progress, training.task, work_before(training.steps), training.unit,
                      work_before(first));
    const Stopwatch watch;
    if (training.begin) training.begin(first);
    Index done = first;
    while (done < training.steps && !(training.stops_early && training.stops_early())) {
      training.step(done++);
      const bool ends_line = training.steps_per_line > 0 && done % training.steps_per_line == 0;
      const std::string note =
          training.note && (ends_line || progress.due()) ? training.note() : "";
      if (ends_line) progress.print(work_before(done), note);
      progress.update(work_before(done), note);
      if (checkpoints) checkpoints->after_step(done);
    }
    run.exec.fence();
    const RunRecord record{{first, done}, watch.seconds()};
    if (checkpoints) checkpoints->finish(done);
    return record;
  });
}

}  // namespace plait
