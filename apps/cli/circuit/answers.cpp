// The commands that fill in rows.
#include <plait/circuits/properties.hpp>
#include <plait/core/io/filled_writer.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/memory.hpp>

#include <nlohmann/json.hpp>

#include "circuit/query_job.hpp"

namespace plait::cli::circuit {
namespace {

using circuits::Query;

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
    // The file's own categories go on past the model's.
    io::Columns columns = job.model.columns;
    if (!job.data.columns.categories.empty()) columns.categories = job.data.columns.categories;
    if (!job.data.columns.spellings.empty()) columns.spellings = job.data.columns.spellings;
    Shape shape{job.total(), job.variables()};
    if (query == Query::posterior) {
      shape.push_back(most_states_of(job.model.circuit));
      writer_.emplace(path, shape, io::WriteOptions{}, job.world);
    } else if (job.reader && job.reader->source().shape().size() <= 2) {
      filler_.emplace(path, job.reader->source(), columns, job.world);
    } else {
      writer_.emplace(path, shape, write_options_for(columns), job.world);
    }
  }

  void add(Index first_row, std::span<const T> asked, const std::vector<T>& values) {
    if (filler_) return filler_->write_rows(first_row, asked, values);
    if (writer_) return writer_->write_rows(first_row, values);
    if (!job_.flags.output.empty()) pixels_.insert(pixels_.end(), values.begin(), values.end());
  }

  void commit() {
    if (filler_) return filler_->commit();
    if (writer_) return writer_->commit();
    if (job_.flags.output.empty()) return;
    const std::vector<T> all = job_.world.template all_gather<T>(pixels_);
    job_.world.fail_together([&] {
      if (!job_.world.is_root()) return;
      const circuits::ImageShape image = *job_.model.circuit.image;
      const bool first = !job_.flags.order.keep;
      const Shape shape = first ? Shape{job_.total(), image.channels, image.height, image.width}
                                : Shape{job_.total(), image.height, image.width, image.channels};
      const io::Contrast contrast =
          circuits::has_byte_pixels(job_.model.circuit) ? io::Contrast::fixed : io::Contrast::sheet;
      io::write_png(job_.flags.output,
                    io::tile_sheet<T>(all, shape,
                                      {.zoom = 2, .contrast = contrast, .channels_first = first}));
    });
  }

 private:
  const Job<T>& job_;
  std::optional<io::ArrayWriter<T>> writer_;
  std::optional<io::FilledWriter<T>> filler_;
  std::vector<T> pixels_;
};

template <class T>
std::vector<T> answer_rows(const Job<T>& job, circuits::Queries<T>& queries, Query query,
                           const Piece<T>& piece, Index first, Index count) {
  const Exec& exec = job.exec;
  if (job.flags.data.path.empty()) return download(exec, queries.sample(exec, count, first));
  const Array<const T, 2> rows(
      piece.on_device.data() + (first - piece.rows.begin) * job.variables(), count,
      job.variables());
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

  // An empty piece compiles the model, or refuses the query.
  about_file(flags.model, job.world, [&] { answer_rows(job, queries, query, {}, 0, 0); });
  AnswerFile<T> file(job, query);
  double seconds = 0;
  job.for_each_piece([&](const Piece<T>& piece) {
    for (Index first = piece.rows.begin; first < piece.rows.end; first += job.batch()) {
      const Stopwatch watch;
      auto values = answer_rows(job, queries, query, piece, first,
                                std::min<Index>(job.batch(), piece.rows.end - first));
      seconds += watch.seconds();
      std::vector<T> asked;
      if (query != Query::posterior && job.reader) {
        const Index start = (first - piece.rows.begin) * job.variables();
        asked.assign(piece.values.begin() + start, piece.values.begin() + start + values.size());
        for (std::vector<T>* rows : {&asked, &values})
          circuits::restore_unseen<T>(job.model, piece.unseen, *rows, start);
      }
      file.add(first, asked, values);
    }
  });
  file.commit();
  return {{"rows", job.total()},
          {"unseen", job.unseen_count()},
          {"seconds", job.world.reduced(seconds, Reduction::max)}};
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
  command.option("--class", flags->asked_class, "The output unit; by default the mixture of all");
  command.action([flags, query](const Invocation& invocation) {
    return with_precision(precision_with(invocation, flags->model, flags->data),
                          [&]<class T>(T) { return answer<T>(query, *flags, invocation); });
  });
}

}  // namespace

void add_answer_commands(const Command& group) {
  add_answer_command(group, Query::posterior,
                     "Each variable's distribution, given what is observed");
  add_answer_command(group, Query::expectation, "Fill in missing values by their means");
  add_answer_command(group, Query::sample, "Draw rows, or the missing values of --data");
  add_answer_command(group, Query::complete,
                     "Fill in missing values by max-product: exact for deterministic circuits");
}

}  // namespace plait::cli::circuit
