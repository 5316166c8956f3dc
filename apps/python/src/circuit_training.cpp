#include <plait/circuits/classes.hpp>
#include <plait/circuits/training.hpp>

#include "circuit_model.hpp"
#include "options.hpp"

namespace plait::python {
namespace {

Report report_of(const circuits::TrainResult& result) {
  std::vector<double> training;
  std::vector<double> validation;
  for (const circuits::EpochLoss& epoch : result.epochs) {
    training.push_back(epoch.training);
    validation.push_back(epoch.validation);
  }
  return {{"losses", numbers_of(std::move(training))},
          {"validation_losses", numbers_of(std::move(validation))},
          {"steps", result.steps},
          {"log_likelihood", result.log_likelihood},
          {"seconds", result.seconds}};
}

OptionList train_options(circuits::TrainOptions& all, circuits::SplitOptions& split) {
  return options_of(all) + options_of(split) + checkpoint_options(all.checkpoint) +
         OptionList{Option("validation_rows", all.validation_rows,
                           "Hold out the last so many rows, in place of a share")
                        .at_least(0)};
}

/// Each rank passes its own rows. `classes` are the distinct labels of all.
Report train_circuit(const CircuitModel& self, const Tensor& data, const io::Labels& labels,
                     const io::Labels& classes, const nb::dict& given, Ranks ranks) {
  circuits::TrainOptions options;
  circuits::SplitOptions split;
  Options{given}(train_options(options, split)).finish();
  options.own_rows = true;
  split.batch = options.batch;
  return self.run_with(ranks, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const Exec& exec = call.exec;
    circuits::Model<T>& model = held.model;
    std::vector<int> units;
    const int outputs = model.circuit.output_units();
    if (classes.size() > 0 && outputs > 1) {
      if (model.classes.size() == 0) model.classes = circuits::classes_for(classes, outputs);
      units = circuits::label_units(labels, model.classes, outputs);
    }
    options.progress = call.progress;
    const auto train_on = [&](const circuits::ParameterStore<T>& store) {
      const circuits::TrainResult result = train<T>(
          exec, model.circuit, store, view_of<const T, 2>(data, "X"), options, units, call.ranks);
      model.settings = result.settings;
      return report_of(result);
    };
    if (call.ranks.size() == 1) return train_on(model.store);
    const circuits::ParameterStore<T> part(exec, model.circuit, 0, call.ranks, split);
    part.copy_shared(exec, model.store);
    options.restores = false;
    Report report = train_on(part);
    model.store.copy_shared(exec, part.whole(exec, model.circuit));
    return report;
  });
}

Report report_of(const circuits::Candidate& candidate) {
  return {{"region_graph", name_of(candidate.structure)},
          {"units", Index{candidate.units}},
          {"optimizer", name_of(candidate.optimizer)},
          {"pseudocount", candidate.pseudocount},
          {"numeric_inputs", name_of(candidate.inputs)},
          {"weight", candidate.weight},
          {"steps", candidate.steps},
          {"validation_log_likelihood", candidate.log_likelihood}};
}

/// Data of more than two axes are pictures, by the rule for files.
template <class T>
circuits::Fit<T> fit_in(const Call& call, const Tensor& data, const std::optional<Tensor>& held_out,
                        circuits::FitOptions options, const Shape& shape) {
  options.progress = call.progress;
  if (data.ndim() == 2) {
    if (!shape.empty()) options.image = circuits::image_shape_of(shape);
    return circuits::fit<T>(
        call.exec, view_of<const T, 2>(data, "X"), options,
        held_out ? view_of<const T, 2>(*held_out, "X_val") : AnyView<const T, 2>(), call.ranks);
  }
  const auto rows = circuits::read_training_rows<T>(source_of("X", data), {}, shape);
  io::Data<T> validation;
  if (held_out) validation = read_rows_like(rows, source_of("X_val", *held_out));
  return circuits::fit(call.exec, rows, options, validation, call.ranks);
}

/// The model, and then the best candidate before all that were tried.
std::pair<CircuitModel, std::vector<Report>> fit_circuit(const Tensor& data,
                                                         const std::optional<Tensor>& held_out,
                                                         const nb::dict& given, Ranks ranks) {
  circuits::FitOptions options;
  Shape shape;
  Options{given}(renamed(options_of(options), {{"validation", "validation_fraction"}}))(
      "columns", options.columns)("shape", shape)
      .finish();
  return run(ranks, [&](const Call& call) {
    return with_precision(is_double(data), [&]<class T>(T) {
      const circuits::Fit<T> fit = fit_in<T>(call, data, held_out, options, shape);
      std::vector<Report> candidates{report_of(fit.best)};
      for (const circuits::Candidate& tried : fit.candidates)
        candidates.push_back(report_of(tried));
      return std::pair(CircuitModel::of(fit.model), std::move(candidates));
    });
  });
}

}  // namespace

void bind_circuit_training(nb::module_& core, CircuitClass& type) {
  circuits::TrainOptions usual;
  circuits::SplitOptions split;
  offer_keywords(core, "train", train_options(usual, split));
  type.def("train", train_circuit).def_static("fit", fit_circuit);
}

}  // namespace plait::python
