#include <plait/ml/files.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include "points.hpp"
#include "statistics/class_statistics.hpp"
#include "svm/fit.hpp"

namespace plait::ml {
namespace {

/// [classes, features] of a stored classifier, which must have two classes or more.
Shape class_table(const Fields& fields, const ModelInfo& info) {
  require(!fields.is_reading() || info.classes.size() >= 2, fields.location(), ": the model has ",
          info.classes.size(), " classes; expected at least 2");
  return {info.classes.size(), info.columns.count};
}

template <class View>
void optional_array(const Fields& fields, const std::string& name, View& held, const Shape& shape) {
  if (fields.has(name, held.size() > 0)) fields.array(name, held, shape);
}

template <class T>
void list_support(const Fields& fields, Samples<T>& support, Index features) {
  if (!fields.is_reading()) support = prepare(fields.exec(), support);
  if (fields.has("support", !support.is_sparse())) {
    Array<const T, 2> dense = support.dense;
    fields.array("support", dense, {any_length, features});
    support = dense;
    return;
  }
  Array<const Index, 1> offsets = support.offsets;
  Array<const int, 1> columns = support.columns;
  Array<const T, 1> values = support.values;
  const Shape entries = fields.is_reading() ? fields.shape("support_values") : Shape(1);
  require(entries.size() == 1, fields.location(), ": 'support_values' must have one axis");
  fields.array("support_offsets", offsets, {any_length});
  fields.array("support_columns", columns, entries);
  fields.array("support_values", values, entries);
  if (!fields.is_reading()) return;
  support = {features, offsets, columns, values};
  try {
    require_values(fields.exec(), support, largest_coordinate<T>(features));
  } catch (const Error& error) {
    fail(fields.location(), ": in the support vectors, ", error.what());
  }
}

template <class... Models>
io::FileKind kind_among(const io::Source& source, const std::variant<Models...>* /*all*/) {
  return io::kind_among<Models...>(source);
}

template <class... Models>
auto load_among(const Exec& exec, const io::Source& source, const Communicator& ranks,
                const std::variant<Models...>* /*all*/) {
  return io::load_any<Models...>(exec, source, ranks);
}

}  // namespace

template <class T>
void list_fields(KMeans<T>& model, const Fields& fields) {
  fields.array("centres", model.centres, {any_length, model.info.columns.count});
}

template <class T>
void list_fields(Gda<T>& model, const Fields& fields) {
  const Shape table = class_table(fields, model.info);
  fields.array("priors", model.priors, {table[0]});
  fields.array("means", model.means, table);
  fields.array("covariance", model.covariance, {table[1], table[1]});
  fields.array("weights", model.weights, table);
  fields.array("biases", model.biases, {table[0]});
  fields.array("origin", model.origin, {table[1]});
  fields.value("rank", model.rank);
}

template <class T>
void list_fields(NaiveBayes<T>& model, const Fields& fields) {
  const Shape table = class_table(fields, model.info);
  fields.array("log_priors", model.log_priors, {table[0]});
  fields.value("likelihood", model.likelihood);
  optional_array(fields, "class_counts", model.class_counts, {table[0]});
  if (model.class_counts.size() > 0) fields.array("class_sums", model.class_sums, table);
  if (model.likelihood == Likelihood::multinomial)
    return fields.array("log_probabilities", model.log_probabilities, table);
  fields.array("means", model.means, table);
  fields.array("variances", model.variances, table);
  if (!fields.is_reading()) return;
  const double least = min(Matrix<double>(fields.exec(), model.variances));
  require(least >= statistics::smallest_variance, fields.location(), ": 'variances' holds ", least,
          "; expected at least ", statistics::smallest_variance);
}

template <class T>
void list_fields(Svm<T>& model, const Fields& fields) {
  fields.value("kernel/name", model.kernel.kind);
  fields.value("kernel/gamma", model.kernel.gamma);
  fields.value("kernel/degree", model.kernel.degree);
  fields.value("kernel/coef0", model.kernel.coef0);
  optional_array(fields, "origin", model.origin, {model.info.columns.count});
  list_support(fields, model.support, model.info.columns.count);
  fields.array("class_offsets", model.class_offsets, {model.info.classes.size() + 1});
  fields.array("coefficients", model.coefficients, {any_length, any_length});
  fields.array("intercepts", model.intercepts, {any_length});
  optional_array(fields, "sigmoids", model.sigmoids, {any_length, 2});
  if (fields.is_reading()) svm::check_model(model, "the model");
}

template <class T>
void list_fields(Linear<T>& model, const Fields& fields) {
  const Index outputs = model.info.classes.size() > 2 ? model.info.classes.size() : 1;
  fields.value("loss", model.loss);
  if (fields.has("multinomial", true)) fields.value("multinomial", model.multinomial);
  if (!is_regression(model.loss) || model.info.classes.size() > 0) class_table(fields, model.info);
  fields.array("weights", model.weights, {outputs, model.info.columns.count});
  fields.array("intercepts", model.intercepts, {outputs});
  optional_array(fields, "sigmoids", model.sigmoids, {outputs, 2});
}

template <class T>
void list_fields(Rbm<T>& model, const Fields& fields) {
  const Index visible = model.info.columns.count;
  fields.array("weights", model.weights, {visible, any_length});
  fields.array("visible_bias", model.visible_bias, {visible});
  fields.array("hidden_bias", model.hidden_bias, {extent(model.weights, 1)});
}

template <class T>
AnyModel<T> load_any(const Exec& exec, const io::Source& source, const Communicator& ranks) {
  return load_among(exec, source, ranks, static_cast<const AnyModel<T>*>(nullptr));
}

ModelInfo load_info(const io::Source& source, const Communicator& ranks) {
  return ranks.fail_together([&] {
    const io::FileKind kind = kind_among(source, static_cast<const AnyModel<float>*>(nullptr));
    const io::StoredFile file = io::StoredFile::open(source, kind);
    ModelInfo info;
    io::detail::naming_file(source.name(), [&] { info = read_model_info(file); });
    return info;
  });
}

Precision stored_precision(const io::Source& source) {
  return io::stored_precision(source, {"centres", "support", "support_values", "weights"});
}

PLAIT_INSTANTIATE(load_any);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_SIGNATURES(Model)                                                          \
  template void list_fields(Model&, const Fields&);                                      \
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
  PLAIT_SIGNATURES(Model<float>)                                                            \
  PLAIT_SIGNATURES(Model<double>)
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_STORE(KMeans)
PLAIT_STORE(Gda)
PLAIT_STORE(NaiveBayes)
PLAIT_STORE(Svm)
PLAIT_STORE(Linear)
PLAIT_STORE(Rbm)
#undef PLAIT_STORE
#undef PLAIT_SIGNATURES

}  // namespace plait::ml
