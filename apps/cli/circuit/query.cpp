#include <plait/circuits/classes.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/core/memory.hpp>

#include <nlohmann/json.hpp>

#include <charconv>

#include "circuit/shared.hpp"

namespace plait::cli::circuit {
namespace {

using circuits::Query;

struct QueryFlags {
  std::string model;
  DataFlags data;
  AxesFlag order;
  UnseenFlag unseen;
  std::string output;
  std::string phases;
  std::string semiring = "lse-sum";
  std::vector<std::string> hidden;
  std::vector<std::string> given;
  std::optional<Index> count;
  std::optional<int> asked_class;
  int batch = 128;
  bool no_fold = false;
  bool no_optimize = false;
  bool normalize = false;
};

/// Words such as "3", "10-19" or a column's name.
std::vector<int> listed_columns(const std::string& flag, const std::vector<std::string>& words,
                                int variables, const circuits::Names& names) {
  std::vector<int> columns;
  for (const std::string& word : words) {
    const char* const end = word.data() + word.size();
    int first = -1;
    auto parsed = std::from_chars(word.data(), end, first);
    int last = first;
    if (parsed.ptr != end && *parsed.ptr == '-')
      parsed = std::from_chars(parsed.ptr + 1, end, last);
    const auto named = std::find(names.begin(), names.end(), word);
    if ((parsed.ec != std::errc{} || parsed.ptr != end || last >= variables) &&
        named != names.end()) {
      columns.push_back(static_cast<int>(named - names.begin()));
      continue;
    }
    require(parsed.ec == std::errc{} && parsed.ptr == end && first >= 0 && first <= last &&
                last < variables,
            flag, " has '", word, "'; expected a column or a range FIRST-LAST within 0-",
            variables - 1);
    for (int column = first; column <= last; ++column) columns.push_back(column);
  }
  return columns;
}

/// A frozen model, and this rank's checked rows.
template <class T>
struct Job {
  const QueryFlags& flags;
  const Communicator& world;
  Exec exec;
  circuits::Model<T> model;
  io::Data<T> data;
  circuits::UnseenValues unseen;
  Array<T, 2> rows;

  Job(const QueryFlags& given, const Invocation& invocation)
      : flags(given), world(invocation.world), model(open_model<T>(invocation, given.model, true)) {
    if (flags.data.path.empty()) {
      data.shape = {*flags.count};
      data.rows = world.share_of(*flags.count);
      return;
    }
    data = read_rows_for(model, flags.data.path, flags.data.options, world, flags.order.axes());
    for (const int column :
         listed_columns("--hide", flags.hidden, variables(), model.columns.names)) {
      for (Index i = 0; i < data.rows.size(); ++i) data.values(i, column) = NAN;
    }
    unseen = flags.unseen.hide(model, data, flags.data.path, world);
    rows = to_device(exec, data.values);
    about_file(flags.data.path, world,
               [&] { circuits::check_data<T>(exec, model.circuit, rows, data.rows.begin); });
  }

  int variables() const { return model.circuit.variables(); }
  Index total() const { return data.shape.front(); }
  int batch() const {
    return static_cast<int>(std::clamp<Index>(data.rows.size(), 1, flags.batch));
  }

  Index unseen_count() const { return world.reduced(std::ssize(unseen.positions)); }

  /// Turns [rows, classes] logarithms of the circuit into those of the model.
  void add_unseen_terms(std::vector<T>& logs, const std::vector<int>& given = {}) const {
    const auto terms =
        circuits::unseen_terms<T>(model, {data.values.data(), data.values.size()}, unseen, given);
    for (std::size_t i = 0; i < logs.size(); ++i)
      logs[i] += static_cast<T>(terms[i / model.circuit.output_units()]);
  }

  /// A model with a probability for unseen values has observed them, so filled-in rows keep them.
  void restore_unseen(Index first_row, std::vector<T>& filled) const {
    if (model.unseen.empty()) return;
    const Index first = (first_row - data.rows.begin) * variables();
    const std::vector<Index>& at = unseen.positions;
    for (auto i = std::lower_bound(at.begin(), at.end(), first);
         i != at.end() && *i < first + std::ssize(filled); ++i)
      filled[*i - first] = static_cast<T>(unseen.values[i - at.begin()]);
  }

  circuits::Queries<T> queries(std::uint64_t seed) const {
    return {model.circuit,
            model.store,
            {batch(), flags.asked_class, seed, !flags.no_fold, !flags.no_optimize}};
  }
};

template <class T>
Report score_report(const Job<T>& job, const std::vector<T>& logs, Index dimensions) {
  const int units = job.model.circuit.output_units();
  const bool labelled = units > 1 && job.data.classes.size() > 0;
  circuits::Score score;
  about_file(job.flags.data.path, job.world, [&] {
    score = circuits::score_of<T>(
        logs, units,
        labelled
            ? circuits::label_units(job.data.labels, job.model.classes, units, job.data.rows.begin)
            : std::vector<int>{});
  });
  const auto mean = [&](double sum) {
    return job.world.reduced(sum) / static_cast<double>(job.total());
  };
  const double log_likelihood = mean(score.log_likelihood);
  Report report{{"mean_log_likelihood", log_likelihood},
                {"bits_per_dimension", circuits::bits_per_dimension(log_likelihood, dimensions)}};
  if (units > 1) report["mixture_log_likelihood"] = mean(score.mixture_log_likelihood);
  if (labelled) report["accuracy"] = mean(static_cast<double>(score.correct));
  report["unseen"] = job.unseen_count();
  return report;
}

template <class T>
void write_table(const Job<T>& job, const std::string& path, const std::vector<T>& values) {
  if (path.empty()) return;
  io::write_array(path, values, {job.data.rows.size(), job.model.circuit.output_units()},
                  {.name = "log_likelihood"}, job.world);
}

template <class T>
Report evaluate(const QueryFlags& flags, const Invocation& invocation) {
  const Job<T> job(flags, invocation);
  const circuits::Circuit& circuit = job.model.circuit;
  const auto semiring = circuits::named<circuits::Semiring>(flags.semiring, "--semiring");
  std::optional<circuits::Plan<T>> plan;
  std::vector<T> log_partition;
  about_file(flags.model, job.world, [&] {
    if (flags.normalize || circuit.square_root)
      log_partition = job.queries(0).log_partition(job.exec);
    plan.emplace(job.exec, circuit, job.model.store,
                 circuits::PlanOptions{semiring, !flags.no_fold, !flags.no_optimize, job.batch()});
  });
  const auto table = [&] {
    return allocate<T>(job.exec, "plait::circuits::results", job.data.rows.size(),
                       circuit.output_units());
  };
  const Array<T, 2> results = table();
  const Array<T, 2> phases = flags.phases.empty() ? Array<T, 2>{} : table();
  job.exec.fence();
  const Stopwatch watch;
  plan->evaluate(job.exec, job.rows, results, phases);
  job.exec.fence();
  const double seconds = job.world.reduced(watch.seconds(), Reduction::max);

  std::vector<T> logs = download(job.exec, results);
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (semiring == circuits::Semiring::sum_product) logs[i] = std::log(logs[i]);
    if (!log_partition.empty()) logs[i] -= log_partition[i % log_partition.size()];
  }
  job.add_unseen_terms(logs);
  Report report = score_report(job, logs, job.variables());
  write_table(job, flags.output, logs);
  write_table(job, flags.phases, download(job.exec, phases));
  report["normalized"] = !log_partition.empty() || !why_not_normalized(circuit);
  report["seconds"] = seconds;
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
  std::vector<T> logs;
  const Stopwatch watch;
  about_file(flags.model, job.world, [&] {
    logs = download(job.exec, given.empty() ? queries.log_marginal(job.exec, job.rows)
                                            : queries.log_conditional(job.exec, job.rows, given));
  });
  const double seconds = job.world.reduced(watch.seconds(), Reduction::max);
  job.add_unseen_terms(logs, given);
  Report report = score_report(job, logs, std::max<Index>(1, job.variables() - std::ssize(given)));
  write_table(job, flags.output, logs);
  report["seconds"] = seconds;
  return report;
}

/// Takes answers piece by piece. Only a picture is held whole.
template <class T>
class AnswerFile {
 public:
  AnswerFile(const Job<T>& job, Query query) : job_(job) {
    const std::string& path = job.flags.output;
    if (path.empty()) return;
    if (io::extension_of(path) == "png") {
      require(job.model.circuit.image && query != Query::posterior, path,
              ": a picture needs rows of pixels, from a model with an image shape");
      require_host_memory("a sheet of pictures", 3.0 * sizeof(T) * job.total() * job.variables());
      return;
    }
    Shape shape{job.total(), job.variables()};
    io::WriteOptions options;
    if (query == Query::posterior) {
      shape.push_back(most_states_of(job.model.circuit));
    } else {
      options.column_names = job.model.columns.names;
      // The file's own list goes on past the model's.
      options.categories =
          (job.data.columns.categories.empty() ? job.model.columns : job.data.columns).categories;
    }
    writer_.emplace(path, shape, options, job.world);
  }

  void add(Index first_row, const std::vector<T>& values) {
    if (writer_) return writer_->write_rows(first_row, values);
    if (!job_.flags.output.empty()) pixels_.insert(pixels_.end(), values.begin(), values.end());
  }

  void commit() {
    if (writer_) return writer_->commit();
    if (job_.flags.output.empty()) return;
    const std::vector<T> all = job_.world.template all_gather<T>(pixels_);
    job_.world.fail_together([&] {
      if (!job_.world.is_root()) return;
      const circuits::ImageShape image = *job_.model.circuit.image;
      const bool first = !job_.flags.order.keep;
      const Shape shape = first ? Shape{job_.total(), image.channels, image.height, image.width}
                                : Shape{job_.total(), image.height, image.width, image.channels};
      io::write_png(job_.flags.output,
                    io::tile_sheet<T>(all, shape, {.zoom = 2, .channels_first = first}));
    });
  }

 private:
  const Job<T>& job_;
  std::optional<io::ArrayWriter<T>> writer_;
  std::vector<T> pixels_;
};

template <class T>
std::vector<T> answer_rows(const Job<T>& job, circuits::Queries<T>& queries, Query query,
                           Index first, Index count) {
  const Exec& exec = job.exec;
  if (job.flags.data.path.empty()) return download(exec, queries.sample(exec, count, first));
  const Array<const T, 2> rows(job.rows.data() + (first - job.data.rows.begin) * job.variables(),
                               count, job.variables());
  if (query == Query::posterior) return download(exec, queries.posterior(exec, rows, first));
  if (query == Query::expectation) return impute(exec, queries, job.model.columns, rows, first);
  return download(exec, query == Query::sample ? queries.sample(exec, rows, first)
                                               : queries.complete(exec, rows, first));
}

template <class T>
Report answer(Query query, const QueryFlags& flags, const Invocation& invocation) {
  require(flags.count.has_value() == flags.data.path.empty(),
          "give either --count, or --data for one sample given each row");
  const Job<T> job(flags, invocation);
  circuits::Queries<T> queries = job.queries(invocation.seed);
  const Interval own = job.data.rows;
  // An empty piece compiles the model, or refuses the query.
  about_file(flags.model, job.world, [&] { answer_rows(job, queries, query, own.begin, 0); });
  AnswerFile<T> file(job, query);
  double seconds = 0;
  job.world.fail_together([&] {
    for (Index first = own.begin; first < own.end; first += job.batch()) {
      const Stopwatch watch;
      auto values =
          answer_rows(job, queries, query, first, std::min<Index>(job.batch(), own.end - first));
      seconds += watch.seconds();
      if (query != Query::posterior) job.restore_unseen(first, values);
      file.add(first, values);
    }
  });
  file.commit();
  return {{"rows", job.total()},
          {"unseen", job.unseen_count()},
          {"seconds", job.world.reduced(seconds, Reduction::max)}};
}

/// The flags of every query; returns --data.
Flag add_job_flags(const Command& command, QueryFlags& flags, const std::string& result) {
  add_model_flag(command, flags.model);
  const Flag data = add_data_flags(command, flags.data);
  flags.order.add_to(command);
  flags.unseen.add_to(command);
  command.option("--hide", flags.hidden, "Columns to treat as missing, by name or as 0,392-783");
  command.option("--batch", flags.batch, "Rows evaluated at once").at_least(1);
  command.flag("--no-fold", flags.no_fold, "Evaluate layer by layer");
  command.flag("--no-optimize", flags.no_optimize, "Apply no rewrite rule");
  add_output_flag(command, flags.output, Output::array, result);
  return data;
}

void add_eval_command(const Command& group) {
  const auto flags = std::make_shared<QueryFlags>();
  const Command command = group.add("eval", "Score rows; missing values are marginalised");
  add_job_flags(command, *flags, "[rows, classes] log-likelihoods").required();
  add_label_flags(command, flags->data);
  command.option("--semiring", flags->semiring, "How sums and products are taken")
      .one_of(names_of(circuits::Semiring{}));
  command.flag("--normalize", flags->normalize, "Divide by the integral, as is done for squares");
  add_output_flag(command, flags->phases, Output::array, "The values' arguments", "--phases");
  command.action([flags](const Invocation& invocation) {
    return invocation.with_precision([&]<class T>(T) { return evaluate<T>(*flags, invocation); });
  });
}

void add_probability_command(const Command& group, bool conditional) {
  const auto flags = std::make_shared<QueryFlags>();
  const Command command =
      conditional ? group.add("conditional", "ln p(the other observed columns | the given ones)")
                  : group.add("marginal", "ln p(the observed columns), normalised");
  add_job_flags(command, *flags, "[rows, classes] log-probabilities").required();
  add_label_flags(command, flags->data);
  if (conditional)
    command.option("--given", flags->given, "Columns, by name or as 0,5-9").required();
  command.action([flags](const Invocation& invocation) {
    return invocation.with_precision([&]<class T>(T) { return condition<T>(*flags, invocation); });
  });
}

void add_answer_command(const Command& group, Query query, const std::string& description) {
  const auto flags = std::make_shared<QueryFlags>();
  const Command command = group.add(name_of(query), description);
  const Flag data = add_job_flags(command, *flags,
                                  query == Query::posterior ? "[rows, variables, states]"
                                                            : "[rows, variables], or a PNG sheet");
  if (query == Query::sample) {
    command.option("--count", flags->count, "Samples with nothing observed").at_least(1);
  } else {
    data.required();
  }
  command.option("--class", flags->asked_class, "The output unit; by default the sum of all");
  command.action([flags, query](const Invocation& invocation) {
    return invocation.with_precision(
        [&]<class T>(T) { return answer<T>(query, *flags, invocation); });
  });
}

}  // namespace

void add_query_commands(const Command& group) {
  add_eval_command(group);
  add_probability_command(group, false);
  add_probability_command(group, true);
  add_answer_command(group, Query::posterior,
                     "Each variable's distribution, given what is observed");
  add_answer_command(group, Query::expectation, "Fill in missing values by their means");
  add_answer_command(group, Query::sample, "Draw rows, or the missing values of --data");
  add_answer_command(group, Query::complete,
                     "Fill in missing values by max-product: exact for deterministic circuits");
}

}  // namespace plait::cli::circuit
