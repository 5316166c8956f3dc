#pragma once

#include <plait/ml/data_sets.hpp>
#include <plait/ml/jobs.hpp>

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

  template <class Model>
  void add_to(const Command& command) {
    add_data_flags(command, data).required();
    command.option("--divide-by", divisor, "Divide the samples by this, now and at prediction")
        .above(0);
    command.flag("--standardize", standardize,
                 "Give each feature a mean of 0 and a variance of 1, now and at prediction; sparse "
                 "samples are only scaled");
    add_output_flag(command, output, Output::model, "The model");
    if (ml::Supervised<Model>) add_label_flags(command, data);
    if (!ml::TakesWeights<Model>) return;
    if (ml::Supervised<Model>)
      command.option("--class-weight", class_weights, "balanced, or a list such as cat=2,dog=0.5");
    reads_file(command.option("--weights", weights, "A file with one weight per sample"));
  }
};

/// What every fit does around its own call: read, time, name the columns and save.
template <class T>
class FitRun {
 public:
  /// `data` is empty for a stream.
  FitRun(const FitFlags& flags, const Invocation& invocation, io::Data<T> data = {})
      : flags_(flags), invocation_(invocation), loaded_{std::move(data)} {}

  const Communicator& ranks() const { return invocation_.world; }
  const Invocation& invocation() const { return invocation_; }

  const ml::SampleFile<T>& load(bool standardize) {
    loaded_ = ranks().fail_together(
        [&] { return ml::to_sample_file(Exec(), std::move(loaded_.data), {flags_.divisor}); });
    note_file(loaded_.data.shape.front(), loaded_.data.columns);
    if (!standardize) return loaded_;
    loaded_.samples = timed([&] { return ml::standardize(Exec(), loaded_.samples, ranks()); });
    loaded_.data.values = {};
    return loaded_;
  }

  ml::StreamedSet<T, int> stream() {
    require(flags_.weights.empty() && flags_.class_weights.empty(),
            "a streamed fit takes no weights; leave out --stream");
    ml::StreamedSet<T, int> set(Exec(), flags_.data.path,
                                {.read = flags_.data.options,
                                 .divide_by = flags_.divisor,
                                 .standardize = flags_.standardize},
                                ranks());
    note_file(ranks().reduced(set.size()), set.columns());
    return set;
  }

  /// Of the loaded samples.
  Array<double, 1> weights() const {
    if (flags_.weights.empty()) return {};
    const PhaseTimer timer(ranks().log(), Phase::io);
    return ranks().fail_together([&] {
      return ml::read_weights(Exec(), flags_.weights, loaded_.data, flags_.data.options);
    });
  }

  struct Labels {
    ml::Targets of_classes;
    ml::Responses of_values;

    const ml::Targets& targets() const { return of_classes; }
    const ml::Responses& responses() const { return of_values; }
  };

  Labels labels(bool as_responses) const {
    const io::Data<T>& data = loaded_.data;
    require_labels(flags_.data, data.classes);
    Labels all;
    if (as_responses) {
      require(flags_.class_weights.empty(),
              "a regression has no classes; leave out --class-weight");
      all.of_values = {ml::to_responses(Exec(), data.labels).values, weights()};
      return all;
    }
    all.of_classes = ml::encode_labels(Exec(), data.labels, ranks());
    all.of_classes.weights = weights();
    all.of_classes.class_weights = ml::parse_class_weights(flags_.class_weights);
    return all;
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
    if (!flags_.output.empty()) io::save(Exec(), flags_.output, model, {}, ranks());
    return report;
  }

  Report report = Report::object();

 private:
  void note_file(Index rows, const io::Columns& columns) {
    columns_ = columns;
    report["samples"] = rows;
    report["features"] = columns.count;
  }

  const FitFlags& flags_;
  const Invocation& invocation_;
  ml::SampleFile<T> loaded_;
  io::Columns columns_;
};

/// `Job` has the flags of `FitFlags`, `add_flags(command)` and `fit<T>(run)`.
template <class Job, class Model>
void add_fit_command(const Command& group) {
  const Command command = group.add(Model::kind().name, Model::description);
  const auto job = std::make_shared<Job>();
  job->template add_to<Model>(command);
  job->add_flags(command);
  command.action([job](const Invocation& invocation) {
    const auto fit_to = [&]<class T>(io::Data<T> data) {
      FitRun<T> run(*job, invocation, std::move(data));
      return job->fit(run);
    };
    if (!job->stream) return std::visit(fit_to, read_for_job(invocation, job->data));
    return with_precision(precision_of_job(invocation, job->data),
                          [&]<class T>(T) { return fit_to(io::Data<T>()); });
  });
}

}  // namespace plait::cli
