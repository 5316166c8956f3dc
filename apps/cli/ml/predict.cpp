#include <plait/core/io/writer.hpp>

#include <numeric>

#include "ml/shared.hpp"

namespace plait::cli {
namespace {

struct PredictFlags {
  std::string model;
  DataFlags data;
  std::string output;
  std::string scores;
  std::string probabilities;
};

template <class T>
class PredictRun {
 public:
  PredictRun(const PredictFlags& flags, const Invocation& invocation)
      : flags_(flags), invocation_(invocation), ranks_(invocation.world) {}

  Report run(io::Data<T> data) {
    loaded_.data = std::move(data);
    std::visit([&](const auto& model) { run_on(model); },
               ml::load_any<T>(Exec(), flags_.model, ranks_));
    return report_;
  }

 private:
  template <ml::FittedModel Model>
  void run_on(const Model& model) {
    report_["model"] = Model::kind().name;
    require(flags_.probabilities.empty() || model.info.classes.size() > 0, flags_.model,
            ": is no classifier, and has no class probabilities; leave out --probabilities");
    loaded_ = ranks_.fail_together([&] {
      return ml::to_sample_file(Exec(), std::move(loaded_.data), model.info.preparation());
    });
    report_["samples"] = loaded_.data.shape.front();
    apply(model);
  }

  template <class Model>
  auto timed_prediction(const Model& model) {
    return timed_on(flags_.data.path, invocation_, report_, [&] {
      return ranks_.fail_together([&] { return model.predict(Exec(), loaded_.samples); });
    });
  }

  bool has_labels() const { return loaded_.data.classes.size() > 0; }

  template <class View>
  void write(const std::string& path, const View& values, const io::WriteOptions& options) const {
    if (!path.empty()) io::write_array(path, values, shape_of(values), options, ranks_);
  }

  void report_classes(const Array<int, 1>& predicted, const io::Labels& classes) {
    if (has_labels())
      report_["accuracy"] = ml::accuracy(Exec(), predicted, classes, loaded_.data.labels, ranks_);
    if (flags_.output.empty()) return;
    io::write_labels(flags_.output, ml::decode_labels(Exec(), predicted, classes),
                     {.name = "labels"}, ranks_);
  }

  void apply(const ml::KMeans<T>& model) {
    require(flags_.scores.empty(), flags_.model,
            ": a k-means model has no scores; leave out --scores");
    const ml::Clustering clustering = timed_on(flags_.data.path, invocation_, report_, [&] {
      return model.assign(Exec(), loaded_.samples, ranks_);
    });
    report_["inertia"] = clustering.inertia;
    io::Labels numbers{.values = std::vector<double>(model.centres.extent(0))};
    std::iota(numbers.values.begin(), numbers.values.end(), 0.0);
    // The training file's own label column holds classes, not cluster numbers.
    const io::ReadOptions& asked = flags_.data.options;
    if (asked.labels.empty() && asked.label_column.empty()) loaded_.data.classes = {};
    report_classes(clustering.labels, numbers);
  }

  template <class Model>
  void write_probabilities(const std::string& path, const Model& model) {
    if (path.empty()) return;
    if constexpr (requires { model.probabilities(Exec(), loaded_.samples); }) {
      io::WriteOptions options{.name = "probabilities"};
      for (Index c = 0; c < model.info.classes.size(); ++c)
        options.column_names.push_back("p(" + model.info.classes.text_of(c) + ")");
      write(path,
            ranks_.fail_together([&] { return model.probabilities(Exec(), loaded_.samples); }),
            options);
    } else {
      fail(flags_.model, ": a model of its kind has no class probabilities");
    }
  }

  template <class Model>
  void write_decision_values(const Model& model) {
    if (flags_.scores.empty()) return;
    write(flags_.scores,
          ranks_.fail_together([&] { return model.decision_values(Exec(), loaded_.samples); }),
          {.name = "decision_values"});
  }

  template <class Model>
  void classify(const Model& model) {
    const auto predicted = timed_prediction(model);
    write_probabilities(flags_.probabilities, model);
    report_classes(predicted, model.info.classes);
  }

  void apply(const ml::Svm<T>& model) {
    classify(model);
    write_decision_values(model);
  }

  void regress(const ml::Linear<T>& model) {
    const auto values = timed_on(flags_.data.path, invocation_, report_, [&] {
      return ranks_.fail_together([&] { return model.decision_values(Exec(), loaded_.samples); });
    });
    if (has_labels()) {
      report_["mean_squared_error"] = model.mean_squared_error(
          Exec(), loaded_.samples, ml::to_responses(Exec(), loaded_.data.labels), ranks_);
    }
    write(flags_.output, reshape(values, values.size()), {.name = "predictions"});
  }

  void apply(const ml::Linear<T>& model) {
    model.is_regression() ? regress(model) : classify(model);
    write_decision_values(model);
  }

  void apply(const ml::Rbm<T>& model) {
    const auto error = [&] { return model.reconstruction_error(Exec(), loaded_.samples, ranks_); };
    if (flags_.output.empty()) {
      // The hidden units of all rows can be far larger than the samples.
      const double mean = timed_on(flags_.data.path, invocation_, report_, error);
      report_["reconstruction_error"] = mean;
    } else {
      write(flags_.output, timed_prediction(model), {.name = "hidden"});
      report_["reconstruction_error"] = error();
    }
    if (flags_.scores.empty()) return;
    write(flags_.scores,
          ranks_.fail_together([&] { return model.free_energy(Exec(), loaded_.samples); }),
          {.name = "free_energy"});
  }

  template <class Generative>
  void apply(const Generative& model) {
    classify(model);
    write_probabilities(flags_.scores, model);
  }

  const PredictFlags& flags_;
  const Invocation& invocation_;
  const Communicator& ranks_;
  ml::SampleFile<T> loaded_;
  Report report_;
};

}  // namespace

void add_predict_command(const Command& ml) {
  const Command command = ml.add("predict", "Apply a fitted model to samples");
  const auto flags = std::make_shared<PredictFlags>();
  reads_file(command.option("--model", flags->model, "A model from plait ml fit")).required();
  add_data_flags(command, flags->data).required();
  add_label_flags(command, flags->data);
  add_output_flag(command, flags->output, Output::array,
                  "Labels, clusters, a regression's values, or an RBM's hidden probabilities");
  add_output_flag(command, flags->probabilities, Output::array,
                  "[rows, classes], in the order of the sorted labels", "--probabilities");
  add_output_flag(command, flags->scores, Output::array,
                  "Class probabilities, the decision values of an SVM or linear model, or an RBM's "
                  "free energies",
                  "--scores");
  command.action([flags](const Invocation& invocation) {
    DataFlags matched = flags->data;
    matched.options.match = ml::load_info(flags->model, invocation.world).columns;
    const Precision of_model = precision_of_model(invocation, flags->model, ml::stored_precision);
    return std::visit(
        [&]<class T>(io::Data<T> data) {
          return PredictRun<T>(*flags, invocation).run(std::move(data));
        },
        read_for_job(invocation, matched, of_model));
  });
}

}  // namespace plait::cli
