// The commands that score rows.
#include <plait/circuits/classes.hpp>
#include <plait/circuits/properties.hpp>

#include <nlohmann/json.hpp>

#include "circuit/query_job.hpp"
#include "circuit/state_weights.hpp"

namespace plait::cli::circuit {
namespace {

/// Takes log-likelihoods piece by piece, for --output and the report.
template <class T>
class Scores {
 public:
  explicit Scores(const Job<T>& job, std::vector<int> given = {})
      : job_(job),
        given_(std::move(given)),
        units_(job.model.circuit.output_units()),
        labelled_(units_ > 1 && job.data.classes.size() > 0) {
    about_file(job.flags.data.path, job.world, [&] {
      if (labelled_)
        labels_ =
            circuits::label_units(job.data.labels, job.model.classes, units_, job.data.rows.begin);
    });
    file_ = job.table_file(job.flags.output);
  }

  /// [rows, classes] logarithms of the circuit, which become those of the model.
  void add(const Piece<T>& piece, std::vector<T> logs) {
    circuits::add_unseen_terms<T>(job_.model, piece.values, piece.unseen, logs, given_);
    std::span<const int> labels = labels_;
    if (labelled_)
      labels = labels.subspan(piece.rows.begin - job_.data.rows.begin, piece.rows.size());
    const circuits::Score score =
        circuits::score_of<T>(logs, job_.model.store.class_shares(job_.model.circuit), labels);
    sums_.log_likelihood += score.log_likelihood;
    sums_.mixture_log_likelihood += score.mixture_log_likelihood;
    sums_.correct += score.correct;
    if (file_) file_->write_rows(piece.rows.begin, logs);
  }

  Report finish() {
    if (file_) file_->commit();
    const auto mean = [&](double sum) {
      return job_.world.reduced(sum) / static_cast<double>(job_.total());
    };
    const double log_likelihood = mean(sums_.log_likelihood);
    const Index dimensions = std::max<Index>(1, job_.variables() - std::ssize(given_));
    Report report{{"mean_log_likelihood", log_likelihood},
                  {"bits_per_dimension", circuits::bits_per_dimension(log_likelihood, dimensions)}};
    if (units_ > 1) report["mixture_log_likelihood"] = mean(sums_.mixture_log_likelihood);
    if (labelled_) report["accuracy"] = mean(static_cast<double>(sums_.correct));
    report["unseen"] = job_.unseen_count();
    report_split(report, job_.flags.split, job_.model.store.parts());
    return report;
  }

 private:
  const Job<T>& job_;
  std::vector<int> given_;
  int units_;
  bool labelled_;
  std::vector<int> labels_;
  std::unique_ptr<io::ArrayWriter<T>> file_;
  circuits::Score sums_;
};

template <class T>
Report evaluate(const QueryFlags& flags, const Invocation& invocation) {
  const Job<T> job(flags, invocation);
  const circuits::Circuit& circuit = job.model.circuit;
  circuits::PlanOptions options = flags.plan;
  options.batch = job.batch();
  // Each piece has been checked.
  options.check_data = false;
  std::optional<circuits::Plan<T>> plan;
  std::vector<T> log_partition;
  about_file(flags.model, job.world, [&] {
    if (flags.normalize || circuit.square_root)
      log_partition = job.queries(0).log_partition(job.exec);
    plan.emplace(job.exec, circuit, job.model.store, options);
  });
  Scores<T> scores(job);
  const auto phase_file = job.table_file(flags.phases);
  double seconds = 0;
  job.for_each_piece([&](const Piece<T>& piece) {
    const auto table = [&] {
      return allocate<T>(job.exec, "plait::circuits::results", piece.rows.size(),
                         circuit.output_units());
    };
    const Array<T, 2> results = table();
    const Array<T, 2> phases = phase_file ? table() : Array<T, 2>{};
    job.exec.fence();
    const Stopwatch watch;
    plan->evaluate(job.exec, piece.on_device, results, phases);
    job.exec.fence();
    seconds += watch.seconds();

    std::vector<T> logs = download(job.exec, results);
    for (std::size_t i = 0; i < logs.size(); ++i) {
      if (options.semiring == circuits::Semiring::sum_product) logs[i] = std::log(logs[i]);
      if (!log_partition.empty()) logs[i] -= log_partition[i % log_partition.size()];
    }
    scores.add(piece, std::move(logs));
    if (phase_file) phase_file->write_rows(piece.rows.begin, download(job.exec, phases));
  });
  Report report = scores.finish();
  if (phase_file) phase_file->commit();
  report["normalized"] = !log_partition.empty() || !why_not_normalized(circuit);
  report["seconds"] = job.world.reduced(seconds, Reduction::max);
  return report;
}

template <class T>
Report condition(const QueryFlags& flags, const Invocation& invocation) {
  const Job<T> job(flags, invocation);
  std::vector<int> given =
      listed_columns("--given", flags.given, job.variables(), job.model.columns.names);
  std::sort(given.begin(), given.end());
  given.erase(std::unique(given.begin(), given.end()), given.end());
  circuits::Queries<T> queries = job.queries(0);
  Scores<T> scores(job, given);
  std::optional<StateWeights<T>> soft;
  if (!flags.soft.empty()) soft.emplace(flags.soft, job.model.circuit, job.world, job.total());
  double seconds = 0;
  job.for_each_piece([&](const Piece<T>& piece) {
    std::vector<T> logs;
    const auto weights = soft ? soft->read(piece.rows, piece.unseen) : HostArray<T, 3>();
    const Stopwatch watch;
    about_file(soft ? flags.soft : flags.model, job.world, [&] {
      logs =
          download(job.exec,
                   soft ? queries.log_marginal(job.exec, piece.on_device, weights, piece.rows.begin)
                   : given.empty() ? queries.log_marginal(job.exec, piece.on_device)
                                   : queries.log_conditional(job.exec, piece.on_device, given));
    });
    seconds += watch.seconds();
    scores.add(piece, std::move(logs));
  });
  Report report = scores.finish();
  report["seconds"] = job.world.reduced(seconds, Reduction::max);
  return report;
}

void add_eval_command(const Command& group) {
  const auto flags = std::make_shared<QueryFlags>();
  const Command command = group.add("eval", "Score rows; missing values are marginalised");
  add_job_flags(command, *flags, "[rows, classes] log-likelihoods").required();
  add_label_flags(command, flags->data);
  flags->split = {};
  command.options(options_of(flags->split) +
                  only(options_of(flags->plan), {"semiring", "multiply"}));
  command.flag("--normalize", flags->normalize, "Divide by the integral, as is done for squares");
  add_output_flag(command, flags->phases, Output::array, "The values' arguments", "--phases");
  command.action([flags](const Invocation& invocation) {
    return with_precision(precision_with(invocation, flags->model, flags->data),
                          [&]<class T>(T) { return evaluate<T>(*flags, invocation); });
  });
}

void add_probability_command(const Command& group, bool conditional) {
  const auto flags = std::make_shared<QueryFlags>();
  const Command command =
      conditional ? group.add("conditional", "ln p(the other observed columns | the given ones)")
                  : group.add("marginal", "ln p(the observed columns), normalised");
  add_job_flags(command, *flags, "[rows, classes] log-probabilities").required();
  add_label_flags(command, flags->data);
  flags->split = {};
  command.options(options_of(flags->split) + only(options_of(flags->plan), {"multiply"}));
  if (conditional) {
    command.option("--given", flags->given, "Columns, by name or as 0,5-9").required();
  } else {
    reads_file(
        command.option("--soft", flags->soft,
                       "[rows, variables, states] weights for the states of missing values"));
  }
  command.action([flags](const Invocation& invocation) {
    return with_precision(precision_with(invocation, flags->model, flags->data),
                          [&]<class T>(T) { return condition<T>(*flags, invocation); });
  });
}

}  // namespace

void add_score_commands(const Command& group) {
  add_eval_command(group);
  add_probability_command(group, false);
  add_probability_command(group, true);
  add_measure_commands(group);
}

}  // namespace plait::cli::circuit
