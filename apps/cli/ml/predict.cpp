#include <plait/core/io/writer.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/ml/naive_bayes.hpp>
#include <plait/ml/rbm.hpp>
#include <plait/ml/svm.hpp>

#include <filesystem>
#include <numeric>

#include "ml/shared.hpp"

namespace plait::cli {
namespace {

struct PredictFlags {
  std::string model;
  DataFlags data;
  std::string output;
  std::string scores;
};

template <class T>
class PredictRun {
 public:
  PredictRun(const PredictFlags& flags, const Invocation& invocation)
      : flags_(flags), invocation_(invocation), ranks_(invocation.world) {}

  Report run() {
    for (const std::string& output : {flags_.output, flags_.scores}) {
      std::error_code absent;
      require(!std::filesystem::equivalent(output, flags_.model, absent), output,
              ": is the model, and the predictions would replace it");
    }
    std::string kind;
    ranks_.fail_together([&] { kind = io::kind_of(flags_.model).name; });
    report_["model"] = kind;
    const bool known = run_if<ml::KMeans<T>>(kind) || run_if<ml::Gda<T>>(kind) ||
                       run_if<ml::NaiveBayes<T>>(kind) || run_if<ml::Svm<T>>(kind) ||
                       run_if<ml::Rbm<T>>(kind);
    require(known, flags_.model, ": is of the kind '", kind,
            "'; expected a model from plait ml fit");
    return report_;
  }

 private:
  template <class Model>
  bool run_if(const std::string& kind) {
    if (kind != Model::kind().name) return false;
    const Model model = on_each_rank([&] { return Model::load(Exec(), flags_.model); });
    DataFlags data = flags_.data;
    data.options.match = model.info.columns;
    loaded_ = load_samples<T>(data, divisor_of(model.info), ranks_);
    report_["samples"] = loaded_.data.shape.front();
    apply(model);
    return true;
  }

  double divisor_of(const ml::ModelInfo& info) const {
    const auto setting = info.settings.find(divisor_setting);
    if (setting == info.settings.end()) return 1;
    const double* const divisor = std::get_if<double>(&setting->second);
    require(divisor != nullptr && *divisor > 0, flags_.model, ": the setting ", divisor_setting,
            " is ", io::setting_text(setting->second), "; expected a real number above 0");
    return *divisor;
  }

  template <class Work>
  auto on_each_rank(const Work& work) const {
    decltype(work()) result;
    ranks_.fail_together([&] { result = work(); });
    return result;
  }

  template <class Model>
  auto timed_prediction(const Model& model) {
    return timed_on(flags_.data.path, invocation_, report_, [&] {
      return on_each_rank([&] { return model.predict(Exec(), loaded_.samples); });
    });
  }

  bool has_labels() const { return loaded_.data.classes.size() > 0; }

  template <class View>
  void write(const std::string& path, const View& values, const io::WriteOptions& options) const {
    if (!path.empty())
      io::write_array(path, to_host(Exec(), values), shape_of(values), options, ranks_);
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

  void apply(const ml::Svm<T>& model) {
    report_classes(timed_prediction(model), model.info.classes);
    if (flags_.scores.empty()) return;
    write(flags_.scores,
          on_each_rank([&] { return model.decision_values(Exec(), loaded_.samples); }),
          {.name = "decision_values"});
  }

  void apply(const ml::Rbm<T>& model) {
    const auto features = timed_prediction(model);
    report_["reconstruction_error"] = model.reconstruction_error(Exec(), loaded_.samples, ranks_);
    write(flags_.output, features, {.name = "hidden"});
    if (flags_.scores.empty()) return;
    write(flags_.scores, on_each_rank([&] { return model.free_energy(Exec(), loaded_.samples); }),
          {.name = "free_energy"});
  }

  template <class Generative>
  void apply(const Generative& model) {
    const io::Labels& classes = model.info.classes;
    report_classes(timed_prediction(model), classes);
    if (flags_.scores.empty()) return;
    io::WriteOptions options{.name = "probabilities"};
    for (Index c = 0; c < classes.size(); ++c)
      options.column_names.push_back("p(" + classes.text_of(c) + ")");
    write(flags_.scores, on_each_rank([&] { return model.probabilities(Exec(), loaded_.samples); }),
          options);
  }

  const PredictFlags& flags_;
  const Invocation& invocation_;
  const Communicator& ranks_;
  LoadedSamples<T> loaded_;
  Report report_;
};

}  // namespace

void add_predict_command(const Command& ml) {
  const Command command = ml.add("predict", "Apply a fitted model to samples");
  const auto flags = std::make_shared<PredictFlags>();
  command.option("--model", flags->model, "A model from plait ml fit").required();
  add_data_flags(command, flags->data).required();
  add_label_flags(command, flags->data);
  add_output_flag(command, flags->output, Output::array,
                  "Labels, clusters, or an RBM's hidden probabilities");
  add_output_flag(command, flags->scores, Output::array,
                  "Class probabilities, an SVM's decision values, or an RBM's free energies",
                  "--scores");
  command.action([flags](const Invocation& invocation) {
    return invocation.with_precision(
        [&](auto zero) { return PredictRun<decltype(zero)>(*flags, invocation).run(); });
  });
}

}  // namespace plait::cli
