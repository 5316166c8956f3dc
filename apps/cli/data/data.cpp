#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/survey.hpp>

#include <nlohmann/json.hpp>

#include <memory>

#include "commands.hpp"
#include "file_flags.hpp"

namespace plait::cli {
namespace {

constexpr Index most_listed = 100;

/// By the columns' names or positions. A long list ends in the number left out.
Report describe_categories(const io::Columns& columns) {
  Report report;
  for (Index i = 0; i < columns.count; ++i) {
    if (!columns.is_text(i)) continue;
    const std::vector<std::string>& all = columns.categories[i];
    std::vector listed(all.begin(), all.begin() + std::min(std::ssize(all), most_listed));
    if (listed.size() < all.size())
      listed.push_back(text("... and ", all.size() - listed.size(), " more"));
    report[columns.names.empty() ? text(i) : columns.names[i]] = listed;
  }
  return report;
}

void add_kinds(const io::Columns& columns, Report& report) {
  for (Index i = 0; i < std::ssize(columns.kinds); ++i) {
    if (columns.kind(i) != io::ColumnKind::open)
      report["column_kinds"][columns.names.empty() ? text(i) : columns.names[i]] =
          name_of(columns.kind(i));
  }
}

Report describe_labels(const io::Labels& labels) {
  const io::Labels classes = io::classes_of(labels);
  Report report{{"type", labels.is_text() ? "text" : "number"}, {"classes", classes.size()}};
  if (classes.size() > most_listed) return report;
  std::vector<Index> counts(classes.size());
  for (const int index : io::class_indices(labels, classes)) ++counts[index];
  for (Index i = 0; i < classes.size(); ++i) report["counts"][classes.text_of(i)] = counts[i];
  return report;
}

Report describe_data(const DataFlags& data, const Communicator& world) {
  io::DataReader reader(data.path, data.options, world);
  const io::Summary summary = io::summarise(reader, world);
  Report report{{"format", reader.format()},  {"type", reader.stored_type()},
                {"shape", reader.shape()},    {"sparse", reader.is_sparse()},
                {"missing", summary.missing}, {"non_zeros", summary.non_zeros},
                {"min", summary.lowest},      {"max", summary.highest},
                {"mean", summary.mean}};
  if (!reader.columns().names.empty()) report["columns"] = reader.columns().names;
  if (!reader.columns().categories.empty())
    report["categories"] = describe_categories(reader.columns());
  add_kinds(reader.columns(), report);
  if (reader.labels().size() > 0) report["labels"] = describe_labels(reader.labels());
  return report;
}

Report describe_stored(const std::string& path) {
  const auto file = io::StoredFile::open(path, io::kind_of(path));
  Report report{{"kind", file.kind().name},
                {"format_version", file.kind().version},
                {"plait_version", file.plait_version()},
                {"settings", Report::object()}};
  for (const auto& setting : file.settings()) {
    std::visit([&](const auto& value) { report["settings"][setting.first] = value; },
               setting.second);
  }
  if (file.has_attribute("step")) report["step"] = file.get<Index>("step");
  if (file.has("columns/categories"))
    report["categories"] = describe_categories(file.read_columns("columns"));
  if (file.has("columns/kinds")) add_kinds(file.read_columns("columns"), report);
  report["contents"] = file.names();
  return report;
}

void add_describe(const Command& group) {
  struct Flags {
    DataFlags data{.options = {.allow_missing = true, .allow_text = true}};
    std::string model;
  };
  const auto flags = std::make_shared<Flags>();
  const Command command = group.add("describe", "Show a file as Plait reads it");
  add_data_flags(command, flags->data);
  add_label_flags(command, flags->data);
  reads_file(command.option("--model", flags->model,
                            "Show the header of a model, checkpoint or result instead"));
  command.action([flags](const Invocation& invocation) {
    require(flags->data.path.empty() != flags->model.empty(),
            "give either --data or --model; see --help");
    return flags->model.empty() ? describe_data(flags->data, invocation.world)
                                : describe_stored(flags->model);
  });
}

struct ConvertFlags {
  DataFlags data{.options = {.allow_missing = true}};
  std::string output;
  std::string labels_output;
  std::optional<std::string> type;
  std::vector<int> shape;
  std::string pvp = "dense";
};

Report convert_data(const ConvertFlags& flags, const Communicator& world) {
  io::ReadOptions reading = flags.data.options;
  reading.allow_text = io::is_table_output(flags.output);
  io::DataReader reader(flags.data.path, reading, world);
  if (!flags.labels_output.empty()) require_labels(flags.data, reader.labels());
  const std::string type = flags.type.value_or(io::lossless_type(reader));
  io::WriteOptions options = write_options_for(reader.columns());
  options.settings = {{"source", flags.data.path}};
  if (flags.pvp == "sparse") options.pvp = io::PvpKind::sparse_activity;
  if (flags.pvp == "weights") options.pvp = io::PvpKind::shared_weights;
  Shape shape(flags.shape.begin(), flags.shape.end());
  if (shape.empty()) shape.assign(reader.shape().begin() + 1, reader.shape().end());
  io::convert(reader, flags.output, type, options, world, shape);
  shape.insert(shape.begin(), reader.rows());
  if (!flags.labels_output.empty()) {
    world.fail_together([&] {
      if (!world.is_root()) return;
      io::write_labels(flags.labels_output, reader.labels(), {.settings = options.settings});
    });
  }
  return {{"shape", shape}, {"type", type}};
}

void add_convert(const Command& group) {
  const auto flags = std::make_shared<ConvertFlags>();
  const Command command =
      group.add("convert", "Write a file in another format, without loading it whole");
  add_data_flags(command, flags->data).required();
  add_label_flags(command, flags->data);
  add_output_flag(command, flags->output, Output::array,
                  "The data: npy, h5, csv, tsv, txt, pvp or png")
      .required();
  add_output_flag(command, flags->labels_output, Output::array, "The labels", "--labels-output");
  command.option("--type", flags->type, "The type written; by default one that loses nothing")
      .one_of({"uint8", "int64", "float32", "float64"});
  command.option("--shape", flags->shape, "Another shape for each row, such as 28,28");
  command.option("--pvp", flags->pvp, "What a pvp output holds")
      .one_of({"dense", "sparse", "weights"});
  command.action(
      [flags](const Invocation& invocation) { return convert_data(*flags, invocation.world); });
}

}  // namespace

void add_data_commands(const Command& plait) {
  const Command group = plait.add("data", "Look at and convert data files");
  add_describe(group);
  add_convert(group);
}

}  // namespace plait::cli
