#pragma once

#include <plait/ml/data_sets.hpp>

#include "ml/shared.hpp"

namespace plait::cli {

struct FitFlags {
  DataFlags data;
  double divisor = 1;
  bool standardize = false;
  bool stream = false;
  std::string weights;
  std::vector<std::string> class_weights;
  std::string output;

  void add_standardize_flag(const Command& command) {
    command.flag("--standardize", standardize,
                 "Give each feature a mean of 0 and a variance of 1, now and at prediction; sparse "
                 "samples are only scaled");
  }
  void add_stream_flag(const Command& command) {
    command.flag("--stream", stream, "Read the file in pieces, for one larger than memory");
  }
};

/// What every fit does around its own call: read, time, name the columns and save.
template <class T>
class FitRun {
 public:
  /// `data` is empty for a stream.
  FitRun(const FitFlags& flags, const Invocation& invocation, io::Data<T> data = {})
      : flags_(flags), invocation_(invocation), data_(std::move(data)) {}

  const Communicator& ranks() const { return invocation_.world; }
  std::uint64_t seed() const { return invocation_.seed; }

  ml::SampleFile<T> load_unstandardized() {
    auto loaded = ranks().fail_together(
        [&] { return ml::to_sample_file(Exec(), std::move(data_), {flags_.divisor}); });
    note_file(loaded.data.shape.front(), loaded.data.columns);
    return loaded;
  }

  ml::SampleFile<T> load() {
    auto loaded = load_unstandardized();
    if (!flags_.standardize) return loaded;
    loaded.samples = timed([&] { return ml::standardize(Exec(), loaded.samples, ranks()); });
    loaded.data.values = {};
    return loaded;
  }

  ml::StreamedSet<T, int> stream() {
    ml::StreamedSet<T, int> set(Exec(), flags_.data.path,
                                {.read = flags_.data.options,
                                 .divide_by = flags_.divisor,
                                 .standardize = flags_.standardize},
                                ranks());
    note_file(ranks().reduced(set.size()), set.columns());
    return set;
  }

  ml::StreamedSet<T, int> labelled_stream() {
    auto set = stream();
    if (!set.has_labels()) require_labels(flags_.data, {});
    return set;
  }

  ml::Targets targets(const io::Data<T>& data) {
    require_labels(flags_.data, data.classes);
    ml::Targets targets = ml::encode_labels(Exec(), data.labels, ranks());
    targets.weights = weights(data);
    targets.class_weights = ml::parse_class_weights(flags_.class_weights);
    return targets;
  }

  ml::Responses responses(const io::Data<T>& data) {
    require_labels(flags_.data, data.classes);
    require(flags_.class_weights.empty(), "a regression has no classes; leave out --class-weight");
    return {ml::to_responses(Exec(), data.labels).values, weights(data)};
  }

  template <class Work>
  auto timed(const Work& work) {
    const double before = report.value("seconds", 0.0);
    auto result = timed_on(flags_.data.path, invocation_, report, work);
    report["seconds"] = before + report.value("seconds", 0.0);
    return result;
  }

  template <class Model>
  Report finish(Model model) {
    model.info.columns = columns_;
    if (model.info.classes.size() > 0) report["classes"] = model.info.classes.size();
    if (!flags_.output.empty()) model.save(Exec(), flags_.output, ranks());
    return report;
  }

  Report report = Report::object();

 private:
  void note_file(Index rows, const io::Columns& columns) {
    columns_ = columns;
    report["samples"] = rows;
    report["features"] = columns.count;
  }

  Array<double, 1> weights(const io::Data<T>& data) const {
    if (flags_.weights.empty()) return {};
    const PhaseTimer timer(ranks().log(), Phase::io);
    return ranks().fail_together(
        [&] { return ml::read_weights(Exec(), flags_.weights, data, flags_.data.options); });
  }

  const FitFlags& flags_;
  const Invocation& invocation_;
  io::Data<T> data_;
  io::Columns columns_;
};

/// `Job` has the flags of `FitFlags`, `add_flags(command)` and `fit<T>(run, invocation)`.
template <class Job>
void add_fit_command(const Command& group, const std::string& name,
                     const std::string& description) {
  const Command command = group.add(name, description);
  const auto job = std::make_shared<Job>();
  add_data_flags(command, job->data).required();
  command.option("--divide-by", job->divisor, "Divide the samples by this, now and at prediction")
      .above(0);
  add_output_flag(command, job->output, Output::model, "The model");
  job->add_flags(command);
  command.action([job](const Invocation& invocation) {
    const auto fit_to = [&]<class T>(io::Data<T> data) {
      FitRun<T> run(*job, invocation, std::move(data));
      return job->fit(run, invocation);
    };
    if (!job->stream) return std::visit(fit_to, read_for_job(invocation, job->data));
    return with_precision(precision_of_job(invocation, job->data),
                          [&]<class T>(T) { return fit_to(io::Data<T>()); });
  });
}

}  // namespace plait::cli
