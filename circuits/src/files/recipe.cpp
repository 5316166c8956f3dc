#include <plait/circuits/operators.hpp>
#include <plait/circuits/recipe.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>

namespace plait::circuits {
namespace {

template <class T>
class RecipeBuilder {
 public:
  RecipeBuilder(const Recipe& recipe, io::Source source, const io::ReadOptions& options, Axes axes,
                const Communicator& ranks)
      : recipe_(recipe), source_(std::move(source)) {
    const Shape shape(recipe.shape.begin(), recipe.shape.end());
    require(!shape.empty() || has_data(), "give ", spelled("shape"), ", or ", spelled("data"),
            " to take it from");
    if (has_data()) {
      auto rows = read_training_rows<T>(source_, options, shape, axes, true, ranks);
      data_ = std::move(rows.data);
      image_ = rows.image;
      summaries_ = summarize_columns<T>(Exec(), data_.values);
    } else {
      image_ = image_shape_of(shape);
    }
    variables_ = static_cast<int>(has_data() ? data_.columns.count : entry_count(shape));
    graph_ = recipe.region_graph;
    if (graph_.empty()) graph_ = image_ ? "quad-graph" : "random-binary-tree";
    position_of_name(region_graph_names(), graph_, spelled("region_graph"));
  }

  Built build() const {
    Circuit circuit = unsquared();
    circuit.image = image_;
    io::Settings settings = settings_of(circuit_options());
    settings.insert({{"region_graph", graph_}, {"seed", static_cast<Index>(recipe_.seed)}});
    return {recipe_.square ? square(circuit) : circuit, data_.columns, settings};
  }

 private:
  bool has_data() const { return !source_.empty(); }

  /// Pixels are categories, unless the file that gave their shape holds other numbers than bytes.
  std::string usual_input() const {
    const auto is_real = [](const ColumnSummary& column) { return column.states == 0; };
    const bool real_pictures = data_.shape.size() == 4 && recipe_.shape.empty() &&
                               std::any_of(summaries_.begin(), summaries_.end(), is_real);
    return !has_data() || (image_ && !real_pictures) ? "categorical" : "auto";
  }

  /// Such as "categorical" or "binomial:10".
  Input input_named(const std::string& word, int variable) const {
    require(word != "auto" || !summaries_.empty(), spelled("input", "inputs"), " auto needs ",
            spelled("data"));
    const io::Columns& file = data_.columns;
    InputOptions options = recipe_.of_inputs;
    if (file.is_text(variable))
      options.categories = static_cast<int>(file.categories[variable].size());
    options.what = spelled("input", "inputs");
    options.complex = recipe_.layers.weights.complex;
    if (summaries_.empty()) return parse_input(word, options);
    const io::ColumnKind kind = file.kind(variable);
    const char* const of_kind =
        file.is_text(variable)          ? "categorical"
        : kind == io::ColumnKind::count ? (summaries_[variable].lowest < 0 ? "integer" : "count")
        : kind == io::ColumnKind::real || kind == io::ColumnKind::time ? "gaussian"
                                                                       : "auto";
    return parse_input(word == "auto" ? of_kind : word, options, summaries_[variable]);
  }

  CircuitOptions circuit_options() const {
    CircuitOptions options = recipe_.layers;
    if ((recipe_.square || options.weights.complex) && !recipe_.keeps_activation)
      options.weights.activation = Activation::none;
    std::vector<std::string> words = recipe_.inputs;
    if (words.empty()) words = {usual_input()};
    require(words.size() == 1 || std::ssize(words) == variables_, spelled("input", "inputs"),
            " lists ", words.size(), " inputs; expected 1, or one for each of the ", variables_,
            " variables");
    if (!summaries_.empty() && !recipe_.homogeneous) words.resize(variables_, words.front());
    options.inputs.clear();
    for (int v = 0; v < std::ssize(words); ++v) options.inputs.push_back(input_named(words[v], v));
    return options;
  }

  RegionGraph learned_tree(const std::vector<Input>& inputs) const {
    require(!summaries_.empty(), spelled("region_graph"), " chow-liu needs ", spelled("data"));
    std::vector<int> states(variables_);
    for (int v = 0; v < variables_; ++v) states[v] = inputs[inputs.size() > 1 ? v : 0].states();
    std::vector<double> information;
    io::detail::naming_file(source_.name(), [&] {
      information = mutual_information<T>(Exec(), data_.values, states, recipe_.bins);
    });
    return chow_liu_tree(variables_, information);
  }

  Circuit unsquared() const {
    const CircuitOptions options = circuit_options();
    const int repetitions = recipe_.repetitions;
    const auto on = [&](const RegionGraph& graph) { return build_circuit(graph, options); };
    if (graph_ == "hmm") return hidden_markov_model(variables_, options, recipe_.homogeneous);
    if (graph_ == "mixture") return mixture_model(variables_, options);
    if (graph_ == "tensor-train") return tensor_train(variables_, options);
    if (graph_ == "chow-liu") return on(learned_tree(options.inputs));
    if (graph_ == "fully-factorized") return on(fully_factorized(variables_, repetitions));
    if (graph_ == "linear") {
      return on(linear_tree(
          variables_,
          {.repetitions = repetitions, .shuffle = repetitions > 1, .seed = recipe_.seed}));
    }
    if (graph_ == "random-binary-tree") {
      return on(random_binary_tree(variables_, {recipe_.depth, repetitions, recipe_.seed}));
    }
    const ImageShape shape = image_.value_or(ImageShape{1, 1, variables_});
    if (graph_ == "poon-domingos") return on(poon_domingos(shape, recipe_.spacings, recipe_.depth));
    return image_circuit(shape, named<ImageGraph>(graph_, spelled("region_graph")), options);
  }

  const Recipe& recipe_;
  io::Source source_;
  io::Data<T> data_;
  std::vector<ColumnSummary> summaries_;
  int variables_ = 0;
  std::optional<ImageShape> image_;
  std::string graph_;
};

}  // namespace

OptionList options_of(Recipe& all) {
  return options_of(all.layers) + options_of(all.of_inputs) +
         OptionList{
             Option("repetitions", all.repetitions, "Trees under one root").at_least(1),
             Option("depth", all.depth, "Of a random tree or Poon-Domingos graph; -1 for no limit"),
             Option("bins", all.bins, "Groups of values for the statistics of chow-liu"),
             Option("homogeneous", all.homogeneous, "Share parameters between the steps of an hmm"),
             Option("square", all.square, "Take the circuit's squared magnitude")};
}

Names region_graph_names() {
  Names graphs = names_of(ImageGraph{});
  graphs.insert(graphs.end(),
                {"linear", "fully-factorized", "chow-liu", "hmm", "mixture", "tensor-train"});
  return graphs;
}

template <class T>
Built build_from(const Recipe& recipe, const io::Source& data, const io::ReadOptions& options,
                 Axes axes, const Communicator& ranks) {
  return ranks.fail_together([&] {
    check(recipe);
    if (!recipe.sdd.empty()) {
      require(data.empty() && recipe.shape.size() <= 1 && recipe.region_graph.empty() &&
                  recipe.inputs.empty() && !recipe.square,
              spelled("sdd"),
              " gives the whole circuit; expected at most a number of variables as ",
              spelled("shape"));
      return Built{read_sdd(recipe.sdd, recipe.shape.empty() ? 0 : recipe.shape[0]), {}, {}};
    }
    return RecipeBuilder<T>(recipe, data, options, axes, ranks).build();
  });
}

PLAIT_INSTANTIATE(build_from);

}  // namespace plait::circuits
