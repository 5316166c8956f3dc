#include <plait/circuits/operators.hpp>
#include <plait/circuits/recipe.hpp>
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
  circuits::Recipe recipe;
  DataFlags data;
  AxesFlag order;
  std::shared_ptr<const io::Settings> given;
  std::string output;
};

Report counts_of(const Circuit& circuit) {
  return {{"layers",
           {{"symbolic", circuit.size()},
            {"folded", compile(circuit, {.optimize = false}).folds.size()},
            {"optimized", compile(circuit).folds.size()}}},
          {"parameters", circuit.parameter_count()}};
}

void add_recipe_flags(const Command& command, NewFlags& flags) {
  circuits::Recipe& recipe = flags.recipe;
  command.option("--shape", recipe.shape, "C,H,W or H,W of an image, or the number of variables");
  add_data_flags(command, flags.data);
  flags.order.add_to(command);
  command
      .option("--region-graph", recipe.region_graph,
              "The structure; quad-graph for images and random-binary-tree for tables by default")
      .one_of(circuits::region_graph_names());
  command.option("--input", recipe.inputs,
                 "For all variables, or a list with one for each: categorical[:N], logits[:N], "
                 "binomial[:N], gaussian, count, integer, embedding[:N], polynomial[:DEGREE], or "
                 "auto from --data");
  command.option("--spacing", recipe.spacings, "Between the cuts of Poon-Domingos, coarsest first");
  reads_file(
      command.option("--sdd", recipe.sdd, "A formula of the SDD package, as a logic circuit"));
  flags.given = command.options(options_of(recipe));
}

void add_new_command(const Command& group) {
  const auto flags = std::make_shared<NewFlags>();
  const Command command = group.add("new", "Build a circuit with random parameters");
  add_recipe_flags(command, *flags);
  add_model_output_flag(command, flags->output);
  command.action([flags](const Invocation& invocation) {
    require_model_extension(flags->output);
    // Counts of models want all their digits.
    const Precision least = flags->recipe.sdd.empty() ? Precision::float32 : Precision::float64;
    return with_precision(precision_of_job(invocation, flags->data, least), [&]<class T>(T) {
      circuits::Recipe recipe = flags->recipe;
      recipe.seed = invocation.seed;
      recipe.keeps_activation = flags->given->contains("activation");
      const circuits::Built built = circuits::build_from<T>(
          recipe, flags->data.path, flags->data.options, flags->order.axes(), invocation.world);
      const Circuit& circuit = built.circuit;
      Report report = counts_of(circuit);
      invocation.world.fail_together([&] {
        if (flags->output.empty()) return;
        const circuits::ParameterStore<T> store(Exec(), circuit, invocation.seed, invocation.world,
                                                only_for_files);
        circuits::save_model<T>(Exec(), flags->output, {circuit, store, built.columns},
                                built.settings, invocation.world);
      });
      return report;
    });
  });
}

/// People get one line for each fold.
Report description_of(const Circuit& circuit, int batch, const Invocation& invocation) {
  Report report =
      Report::parse(describe(circuit, batch, invocation.precision.value_or(Precision::float32)));
  if (invocation.json) return report;
  for (Report& fold : report["folds"]) {
    fold = Report{{text(fold["type"].get<std::string>(), " x ", fold["layers"].dump()),
                   text("arity ", fold["arity"].dump(), ", units ", fold["units"].dump())}};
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
