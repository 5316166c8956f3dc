#include <plait/ml/files.hpp>

#include <plait/ml/algebra.hpp>

#include "points.hpp"
#include "statistics/class_statistics.hpp"
#include "svm/fit.hpp"

namespace plait::ml {
namespace {

/// [classes, features] of a stored classifier, which must have two classes or more.
Shape class_table(const io::Group& file, const ModelInfo& info) {
  require(info.classes.size() >= 2, file.location(), ": the model has ", info.classes.size(),
          " classes; expected at least 2");
  return {info.classes.size(), info.columns.count};
}

template <class T>
Samples<T> read_support(const Exec& exec, const io::Group& file, Index features) {
  if (file.has("support"))
    return read_parameter<T, 2>(exec, file, "support", {any_length, features});
  const Shape entries = file.dataset("support_values").shape();
  require(entries.size() == 1, file.location(), ": 'support_values' must have one axis");
  Samples<T> support(features,
                     read_parameter<Index, 1>(exec, file, "support_offsets", {any_length}),
                     read_parameter<int, 1>(exec, file, "support_columns", entries),
                     read_parameter<T, 1>(exec, file, "support_values", entries));
  try {
    require_values(exec, support, largest_coordinate<T>(features));
  } catch (const Error& error) {
    fail(file.location(), ": in the support vectors, ", error.what());
  }
  return support;
}

}  // namespace

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const KMeans<T>& model) {
  write_parameter(exec, file, "centres", model.centres);
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, KMeans<T>& model) {
  model.centres =
      read_parameter<T, 2>(exec, file, "centres", {any_length, model.info.columns.count});
}

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const Gda<T>& model) {
  write_parameter(exec, file, "priors", model.priors);
  write_parameter(exec, file, "means", model.means);
  write_parameter(exec, file, "covariance", model.covariance);
  write_parameter(exec, file, "weights", model.weights);
  write_parameter(exec, file, "biases", model.biases);
  write_parameter(exec, file, "origin", model.origin);
  file.set("rank", model.rank);
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, Gda<T>& model) {
  const Shape table = class_table(file, model.info);
  model.priors = read_parameter<double, 1>(exec, file, "priors", {table[0]});
  model.means = read_parameter<double, 2>(exec, file, "means", table);
  model.covariance = read_parameter<double, 2>(exec, file, "covariance", {table[1], table[1]});
  model.weights = read_parameter<double, 2>(exec, file, "weights", table);
  model.biases = read_parameter<double, 1>(exec, file, "biases", {table[0]});
  model.origin = read_parameter<double, 1>(exec, file, "origin", {table[1]});
  model.rank = file.get<Index>("rank");
}

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const NaiveBayes<T>& model) {
  write_parameter(exec, file, "log_priors", model.log_priors);
  file.set("likelihood", name_of(model.likelihood));
  if (model.likelihood == Likelihood::multinomial) {
    write_parameter(exec, file, "log_probabilities", model.log_probabilities);
  } else {
    write_parameter(exec, file, "means", model.means);
    write_parameter(exec, file, "variances", model.variances);
  }
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, NaiveBayes<T>& model) {
  const Shape table = class_table(file, model.info);
  model.log_priors = read_parameter<double, 1>(exec, file, "log_priors", {table[0]});
  model.likelihood = named<Likelihood>(file.get<std::string>("likelihood"), "the likelihood");
  if (model.likelihood == Likelihood::multinomial) {
    model.log_probabilities = read_parameter<double, 2>(exec, file, "log_probabilities", table);
    return;
  }
  model.means = read_parameter<double, 2>(exec, file, "means", table);
  model.variances = read_parameter<double, 2>(exec, file, "variances", table);
  const double least = min(Matrix<double>(exec, model.variances));
  require(least >= statistics::smallest_variance, file.location(), ": 'variances' holds ", least,
          "; expected at least ", statistics::smallest_variance);
}

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const Svm<T>& model) {
  const io::Group function = file.create_group("kernel");
  function.set("name", name_of(model.kernel.kind));
  function.set("gamma", model.kernel.gamma);
  function.set("degree", model.kernel.degree);
  function.set("coef0", model.kernel.coef0);
  if (model.origin.size() > 0) write_parameter(exec, file, "origin", model.origin);
  const Samples<T> support = prepare(exec, model.support);
  if (support.is_sparse()) {
    write_parameter(exec, file, "support_offsets", support.offsets);
    write_parameter(exec, file, "support_columns", support.columns);
    write_parameter(exec, file, "support_values", support.values);
  } else {
    write_parameter(exec, file, "support", support.dense);
  }
  file.write("class_offsets", model.class_offsets);
  write_parameter(exec, file, "coefficients", model.coefficients);
  write_parameter(exec, file, "intercepts", model.intercepts);
  if (model.sigmoids.size() > 0) write_parameter(exec, file, "sigmoids", model.sigmoids);
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, Svm<T>& model) {
  const io::Group function = file.group("kernel");
  const Index features = model.info.columns.count;
  model.kernel = {named<SvmKernel>(function.get<std::string>("name"), "the kernel"),
                  function.get<double>("gamma"), function.get<int>("degree"),
                  function.get<double>("coef0")};
  if (file.has("origin")) model.origin = read_parameter<T, 1>(exec, file, "origin", {features});
  model.support = read_support<T>(exec, file, features);
  model.class_offsets = file.read<Index>("class_offsets", {model.info.classes.size() + 1});
  model.coefficients =
      read_parameter<double, 2>(exec, file, "coefficients", {any_length, any_length});
  model.intercepts = read_parameter<double, 1>(exec, file, "intercepts", {any_length});
  if (file.has("sigmoids"))
    model.sigmoids = read_parameter<double, 2>(exec, file, "sigmoids", {any_length, 2});
  svm::check_model(model, "the model");
}

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const Linear<T>& model) {
  file.set("loss", name_of(model.loss));
  file.set("multinomial", model.multinomial);
  write_parameter(exec, file, "weights", model.weights);
  write_parameter(exec, file, "intercepts", model.intercepts);
  if (model.sigmoids.size() > 0) write_parameter(exec, file, "sigmoids", model.sigmoids);
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, Linear<T>& model) {
  const Index outputs = model.info.classes.size() > 2 ? model.info.classes.size() : 1;
  model.loss = named<LinearLoss>(file.get<std::string>("loss"), "the loss");
  model.multinomial = file.has_attribute("multinomial") && file.get<bool>("multinomial");
  if (!is_regression(model.loss) || model.info.classes.size() > 0) class_table(file, model.info);
  model.weights = read_parameter<T, 2>(exec, file, "weights", {outputs, model.info.columns.count});
  model.intercepts = read_parameter<double, 1>(exec, file, "intercepts", {outputs});
  if (file.has("sigmoids"))
    model.sigmoids = read_parameter<double, 2>(exec, file, "sigmoids", {outputs, 2});
}

template <class T>
void write_parameters(const Exec& exec, const io::Group& file, const Rbm<T>& model) {
  write_parameter(exec, file, "weights", model.weights);
  write_parameter(exec, file, "visible_bias", model.visible_bias);
  write_parameter(exec, file, "hidden_bias", model.hidden_bias);
}

template <class T>
void read_parameters(const Exec& exec, const io::Group& file, Rbm<T>& model) {
  const Index visible = model.info.columns.count;
  model.weights = read_parameter<T, 2>(exec, file, "weights", {visible, any_length});
  model.visible_bias = read_parameter<T, 1>(exec, file, "visible_bias", {visible});
  model.hidden_bias = read_parameter<T, 1>(exec, file, "hidden_bias", {extent(model.weights, 1)});
}

template <class T>
AnyModel<T> load_any(const Exec& exec, const std::string& path, const Communicator& ranks) {
  return io::load_any<KMeans<T>, Gda<T>, NaiveBayes<T>, Svm<T>, Rbm<T>, Linear<T>>(exec, path,
                                                                                   ranks);
}

ModelInfo load_info(const std::string& path, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const io::FileKind kind = io::kind_among<KMeans<float>, Gda<float>, NaiveBayes<float>,
                                             Svm<float>, Rbm<float>, Linear<float>>(path);
    const io::StoredFile file = io::StoredFile::open(path, kind);
    ModelInfo info;
    io::detail::naming_file(path, [&] { info = read_model_info(file); });
    return info;
  });
}

Precision stored_precision(const std::string& path) {
  return io::stored_precision(path, {"centres", "support", "support_values", "weights"});
}

template AnyModel<float> load_any(const Exec&, const std::string&, const Communicator&);
template AnyModel<double> load_any(const Exec&, const std::string&, const Communicator&);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_INSTANTIATE(Model)                                                         \
  template void write_parameters(const Exec&, const io::Group&, const Model&);           \
  template void read_parameters(const Exec&, const io::Group&, Model&);                  \
  template void Model::save(const Exec&, const std::string&, const Communicator&) const; \
  template Model Model::load(const Exec&, const std::string&);

/// A model's own `save` and `load` are io's.
#define PLAIT_STORE(Model)                                                                  \
  template <class T>                                                                        \
  void Model<T>::save(const Exec& exec, const std::string& path, const Communicator& ranks) \
      const {                                                                               \
    io::save(exec, path, *this, {}, ranks);                                                 \
  }                                                                                         \
  template <class T>                                                                        \
  Model<T> Model<T>::load(const Exec& exec, const std::string& path) {                      \
    return io::load<Model>(exec, path);                                                     \
  }                                                                                         \
  PLAIT_INSTANTIATE(Model<float>)                                                           \
  PLAIT_INSTANTIATE(Model<double>)
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_STORE(KMeans)
PLAIT_STORE(Gda)
PLAIT_STORE(NaiveBayes)
PLAIT_STORE(Svm)
PLAIT_STORE(Linear)
PLAIT_STORE(Rbm)
#undef PLAIT_STORE
#undef PLAIT_INSTANTIATE

}  // namespace plait::ml
