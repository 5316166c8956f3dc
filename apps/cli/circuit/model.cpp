#include <plait/circuits/from_data.hpp>
#include <plait/circuits/operators.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/templates.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/memory.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "circuit/shared.hpp"

namespace plait::cli::circuit {
namespace {

using circuits::Circuit;

/// No rank holds more than its share of a model that is only written.
constexpr circuits::SplitOptions only_for_files{
    .split = circuits::Split::model, .batch = 1, .training = false};

struct NewFlags {
  std::vector<int> shape;
  DataFlags data;
  AxesFlag order;
  std::string graph;
  std::vector<std::string> inputs;
  circuits::CircuitOptions options{.units = 64};
  circuits::InputOptions of_inputs{.what = "--input"};
  std::shared_ptr<const io::Settings> given;
  int repetitions = 1;
  int depth = -1;
  std::vector<double> spacings;
  int bins = 16;
  bool homogeneous = false;
  bool square = false;
  std::string output;
};

/// Builds the circuit that the flags of `new` describe.
template <class T>
class CircuitBuilder {
 public:
  CircuitBuilder(const NewFlags& flags, std::uint64_t seed, const Communicator& world)
      : flags_(flags), seed_(seed) {
    const Shape shape(flags.shape.begin(), flags.shape.end());
    require(!shape.empty() || has_data(), "give --shape, or --data to take it from");
    if (has_data()) {
      auto rows = circuits::read_training_rows<T>(flags.data.path, flags.data.options, shape,
                                                  flags.order.axes(), true, world);
      data_ = std::move(rows.data);
      image_ = rows.image;
      summaries_ = circuits::summarize_columns(values(), data_.columns.count);
    } else {
      image_ = circuits::image_shape_of(shape);
    }
    variables_ = static_cast<int>(has_data() ? data_.columns.count : io::entry_count(shape));
    graph_ = !flags.graph.empty() ? flags.graph : image_ ? "quad-graph" : "random-binary-tree";
  }

  Circuit circuit() const {
    Circuit built = unsquared();
    built.image = image_;
    return flags_.square ? circuits::square(built) : built;
  }

  const io::Columns& columns() const { return data_.columns; }

  io::Settings settings() const {
    io::Settings all = settings_of(circuit_options());
    all.insert({{"region_graph", graph_}, {"seed", static_cast<Index>(seed_)}});
    return all;
  }

 private:
  bool has_data() const { return !flags_.data.path.empty(); }
  std::span<const T> values() const { return {data_.values.data(), data_.values.size()}; }

  /// Pixels are categories, unless the file that gave their shape holds other numbers than bytes.
  std::string usual_input() const {
    const auto is_real = [](const circuits::ColumnSummary& column) { return column.states == 0; };
    const bool real_pictures = data_.shape.size() == 4 && flags_.shape.empty() &&
                               std::any_of(summaries_.begin(), summaries_.end(), is_real);
    return !has_data() || (image_ && !real_pictures) ? "categorical" : "auto";
  }

  /// Such as "categorical" or "binomial:10".
  circuits::Input input_named(const std::string& word, int variable) const {
    require(word != "auto" || !summaries_.empty(), "--input auto needs --data");
    const io::Columns& file = data_.columns;
    circuits::InputOptions options = flags_.of_inputs;
    if (file.is_text(variable))
      options.categories = static_cast<int>(file.categories[variable].size());
    options.complex = flags_.options.weights.complex;
    if (summaries_.empty()) return circuits::parse_input(word, options);
    return circuits::parse_input(word == "auto" && file.is_text(variable) ? "categorical" : word,
                                 options, summaries_[variable]);
  }

  circuits::CircuitOptions circuit_options() const {
    circuits::CircuitOptions options = flags_.options;
    if ((flags_.square || options.weights.complex) && !flags_.given->contains("activation"))
      options.weights.activation = circuits::Activation::none;
    std::vector<std::string> words = flags_.inputs;
    if (words.empty()) words = {usual_input()};
    require(words.size() == 1 || std::ssize(words) == variables_, "--input lists ", words.size(),
            " inputs; expected 1, or one for each of the ", variables_, " variables");
    if (!summaries_.empty() && !flags_.homogeneous) words.resize(variables_, words.front());
    options.inputs.clear();
    for (int v = 0; v < std::ssize(words); ++v) options.inputs.push_back(input_named(words[v], v));
    return options;
  }

  circuits::RegionGraph learned_tree(const std::vector<circuits::Input>& inputs) const {
    require(!summaries_.empty(), "--region-graph chow-liu needs --data");
    std::vector<int> states(variables_);
    for (int v = 0; v < variables_; ++v) states[v] = inputs[inputs.size() > 1 ? v : 0].states();
    std::vector<double> information;
    about_file(flags_.data.path, {},
               [&] { information = circuits::mutual_information(values(), states, flags_.bins); });
    return circuits::chow_liu_tree(variables_, information);
  }

  Circuit unsquared() const {
    const circuits::CircuitOptions options = circuit_options();
    const int repetitions = flags_.repetitions;
    const auto on = [&](const circuits::RegionGraph& graph) {
      return build_circuit(graph, options);
    };
    if (graph_ == "hmm") return hidden_markov_model(variables_, options, flags_.homogeneous);
    if (graph_ == "mixture") return mixture_model(variables_, options);
    if (graph_ == "chow-liu") return on(learned_tree(options.inputs));
    if (graph_ == "fully-factorized")
      return on(circuits::fully_factorized(variables_, repetitions));
    if (graph_ == "linear") {
      return on(circuits::linear_tree(
          variables_, {.repetitions = repetitions, .shuffle = repetitions > 1, .seed = seed_}));
    }
    if (graph_ == "random-binary-tree") {
      return on(circuits::random_binary_tree(variables_, {flags_.depth, repetitions, seed_}));
    }
    const circuits::ImageShape shape = image_.value_or(circuits::ImageShape{1, 1, variables_});
    if (graph_ == "poon-domingos") return on(poon_domingos(shape, flags_.spacings, flags_.depth));
    return image_circuit(shape, named<circuits::ImageGraph>(graph_, "--region-graph"), options);
  }

  const NewFlags& flags_;
  std::uint64_t seed_;
  io::Data<T> data_;
  std::vector<circuits::ColumnSummary> summaries_;
  int variables_ = 0;
  std::optional<circuits::ImageShape> image_;
  std::string graph_;
};

Report counts_of(const Circuit& circuit) {
  return {{"layers",
           {{"symbolic", circuit.size()},
            {"folded", compile(circuit, {.optimize = false}).folds.size()},
            {"optimized", compile(circuit).folds.size()}}},
          {"parameters", circuit.parameter_count()}};
}

void add_structure_flags(const Command& command, NewFlags& flags) {
  Names graphs = names_of(circuits::ImageGraph{});
  graphs.insert(graphs.end(), {"linear", "fully-factorized", "chow-liu", "hmm", "mixture"});
  command.option("--shape", flags.shape, "C,H,W or H,W of an image, or the number of variables");
  add_data_flags(command, flags.data);
  flags.order.add_to(command);
  command
      .option("--region-graph", flags.graph,
              "The structure; quad-graph for images and random-binary-tree for tables by default")
      .one_of(graphs);
  flags.given = command.options(options_of(flags.options) + options_of(flags.of_inputs));
  command.option("--repetitions", flags.repetitions, "Trees under one root").at_least(1);
  command.option("--depth", flags.depth,
                 "Of a random tree or Poon-Domingos graph; -1 for no limit");
  command.option("--spacing", flags.spacings, "Between the cuts of Poon-Domingos, coarsest first");
  command.option("--bins", flags.bins, "Groups of values for the statistics of chow-liu");
  command.flag("--homogeneous", flags.homogeneous, "Share parameters between the steps of an hmm");
}

void add_parameter_flags(const Command& command, NewFlags& flags) {
  command.option("--input", flags.inputs,
                 "For all variables, or a list with one for each: categorical[:N], logits[:N], "
                 "binomial[:N], gaussian, count, integer, embedding[:N], polynomial[:DEGREE], or "
                 "auto from --data");
  command.flag("--square", flags.square, "The circuit's squared magnitude");
}

void add_new_command(const Command& group) {
  const auto flags = std::make_shared<NewFlags>();
  const Command command = group.add("new", "Build a circuit with random parameters");
  add_structure_flags(command, *flags);
  add_parameter_flags(command, *flags);
  add_model_output_flag(command, flags->output);
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    return with_precision(precision_of_job(invocation, flags->data), [&]<class T>(T) {
      const CircuitBuilder<T> builder(*flags, invocation.seed, invocation.world);
      const Circuit circuit = builder.circuit();
      Report report = counts_of(circuit);
      invocation.world.fail_together([&] {
        if (flags->output.empty()) return;
        const circuits::ParameterStore<T> store(Exec(), circuit, invocation.seed, invocation.world,
                                                only_for_files);
        circuits::save_model<T>(Exec(), flags->output, {circuit, store, builder.columns()},
                                builder.settings(), invocation.world);
      });
      return report;
    });
  });
}

/// Objects for scripts, and one line each for people.
Report folds_of(const circuits::CompiledCircuit& compiled, bool as_json) {
  Report folds = Report::array();
  for (const std::vector<int>& fold : compiled.folds) {
    const circuits::Layer& layer = compiled.circuit[fold.front()];
    if (!as_json) {
      folds.push_back({{text(layer.type(), " x ", fold.size()),
                        text("arity ", layer.inputs.size(), ", units ", layer.units)}});
      continue;
    }
    folds.push_back({{"type", layer.type()},
                     {"layers", fold.size()},
                     {"arity", layer.inputs.size()},
                     {"units", layer.units}});
  }
  return folds;
}

Report memory_of(const Circuit& circuit, int batch, int entry_bytes) {
  const auto inference = memory_need(circuit, {.batch = batch}, entry_bytes);
  const auto training =
      memory_need(circuit, {.batch = batch, .purpose = circuits::Purpose::gradient}, entry_bytes);
  // Raw numbers, values and gradient; then the counts of EM, or Adam's two moments.
  return {{"inference", static_cast<Index>(inference.parameters + inference.workspace)},
          {"em", static_cast<Index>(4 * training.parameters + training.workspace)},
          {"adam", static_cast<Index>(5 * training.parameters + training.workspace)}};
}

Report description_of(const Circuit& circuit, int batch, const Invocation& invocation) {
  const auto verdict = [](const circuits::Obstacle& obstacle) {
    return obstacle ? "no: " + *obstacle : "yes";
  };
  Report report = counts_of(circuit);
  report["variables"] = circuit.variables();
  report["classes"] = circuit.output_units();
  report["folds"] = folds_of(compile(circuit), invocation.json);
  report["memory_bytes"] =
      memory_of(circuit, batch, invocation.precision == Precision::float64 ? 8 : 4);
  report["properties"] = {{"smooth", verdict(why_not_smooth(circuit))},
                          {"decomposable", verdict(why_not_decomposable(circuit))},
                          {"monotonic", verdict(why_not_monotonic(circuit))},
                          {"normalized", verdict(why_not_normalized(circuit))}};
  for (const std::string& name : names_of(circuits::Query{})) {
    report["queries"][name] =
        verdict(why_unsupported(circuit, named<circuits::Query>(name, "a query")));
    if (name == "marginal") report["queries"]["conditional"] = Report(report["queries"][name]);
  }
  return report;
}

struct DescribeFlags {
  std::string model;
  std::string output;
  int batch = 128;
};

void add_describe_command(const Command& group) {
  const auto flags = std::make_shared<DescribeFlags>();
  const Command command = group.add("describe", "Show a model's layers, memory and queries");
  add_model_flag(command, flags->model);
  command.option("--batch", flags->batch, "The batch that memory is given for").at_least(1);
  add_output_flag(command, flags->output, Output::any, "The layers as Graphviz", "--graphviz");
  command.action([flags](const Invocation& invocation) {
    const Circuit circuit = circuits::load_circuit(flags->model);
    Report report = description_of(circuit, flags->batch, invocation);
    invocation.world.fail_together([&] {
      if (flags->output.empty() || !invocation.world.is_root()) return;
      io::write_text(flags->output, graphviz(circuit));
    });
    return report;
  });
}

void add_export_command(const Command& group) {
  const auto flags = std::make_shared<DescribeFlags>();
  const Command command = group.add("export", "Convert between HDF5 models and JSON layer lists");
  add_model_flag(command, flags->model);
  add_model_output_flag(command, flags->output).required();
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    return with_precision(precision_with(invocation, flags->model), [&]<class T>(T) {
      const auto model =
          circuits::load_model<T>(Exec(), flags->model, invocation.world, only_for_files);
      save_model(Exec(), flags->output, model, {}, invocation.world);
      return counts_of(model.circuit);
    });
  });
}

}  // namespace

void add_model_commands(const Command& group) {
  add_new_command(group);
  add_describe_command(group);
  add_export_command(group);
}

}  // namespace plait::cli::circuit
